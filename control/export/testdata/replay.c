/* Makes the calls that stdin lists, and prints a line of results for each. "other.h" has the gains to change to. */
#include "law.h"
#include "other.h"
#include <stdio.h>
#include <stdlib.h>

static double next(void)
{
    double value;
    if (scanf("%lf", &value) != 1) exit(0);
    return value;
}

/* A length and then that many values, in a block of just that size, so that a sanitizer sees any overrun. */
static law_real *vector(unsigned long *length)
{
    *length = (unsigned long)next();
    law_real *v = *length ? (law_real *)malloc(*length * sizeof *v) : NULL;
    for (unsigned long i = 0; i < *length; i++) v[i] = (law_real)next();
    return v;
}

static void print(const law_real *v, int n)
{
    for (int j = 0; j < n; j++) printf(" %.17g", (double)v[j]);
}

static void update(law_fleet *fleet)
{
    unsigned long length, rows;
    law_real *y = vector(&rows), *xbar = vector(&length), *x_ref = vector(&length);
    const int x_ref_each = length > LAW_STATES;
    law_real *u_ref = vector(&length);
    const int u_ref_each = length > LAW_INPUTS;
    length = (unsigned long)next();
    long long *ids = length ? (long long *)malloc(length * sizeof *ids) : NULL;
    for (unsigned long i = 0; i < length; i++) ids[i] = (long long)next();
    rows /= LAW_SENSORS;
    law_real *u = (law_real *)malloc(rows * LAW_INPUTS * sizeof *u);
    const law_fleet_options options = {xbar, x_ref, u_ref, x_ref_each, u_ref_each, ids};
    const int result = law_fleet_update(fleet, y, rows, xbar || x_ref || u_ref || ids ? &options : NULL, u);
    printf("%d", result);
    for (unsigned long i = 0; i < rows; i++) {
        print(u + i * LAW_INPUTS, LAW_INPUTS);
        if (result == LAW_REFUSED) continue;
        printf(" %d", fleet->agents[i].status);
#ifdef ESTIMATES
        if (fleet->agents[i].known) print(fleet->agents[i].estimate, LAW_STATES + LAW_BIASES);
#endif
    }
#ifdef PLANS
    if (result != LAW_REFUSED) printf(" %d", fleet->plan);
#endif
    free(y), free(xbar), free(x_ref), free(u_ref), free(ids), free(u);
}

int main(void)
{
    static const law_fleet_gains gains[] = {LAW_FLEET_GAINS, OTHER_FLEET_GAINS};
    static law_fleet fleet;
    unsigned long length = (unsigned long)next();
    law_fleet_init(&fleet, (law_fleet_agent *)malloc(length * sizeof(law_fleet_agent)), length);
    for (;; printf("\n")) {
        const int call = (int)next();
        if (call == 0) update(&fleet);
        if (call == 1) {
            law_real *u = vector(&length);
            printf("%d", law_fleet_sent(&fleet, u));
            free(u);
        }
        if (call == 2) law_fleet_hold(&fleet);
        if (call == 3) law_fleet_reset(&fleet);
        if (call == 4) printf("%d", law_fleet_retune(&fleet, &gains[(int)next()]));
    }
}
