// DAQP, with a warm-started workspace for each agent. The problem is condensed about the law's own plan v = Px,
// so a tick changes only the bounds. The first setting chooses the form:
//
//   0   min |c|²      with low ≤ v + Tc ≤ high
//   1   min d'Hd      with low ≤ v + d ≤ high, and H = (TT')⁻¹
//
// If the second is set, the working set moves a step on in time, at the price of a new factorisation.
// If the third is, an agent with no active limit first has DAQP check the unconstrained optimum.
#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "utils.h"

#include "flight.h"

enum { MOST_ROWS = 30 * INPUTS };

static DAQPProblem qp;
static DAQPWorkspace *works;
static double lower[MOST_ROWS], upper[MOST_ROWS];
static long tick;

static void setup(long calls, const double *in, double *out) {
    const problem *p = (const problem *)in;
    int n = p->horizon * INPUTS;
    const double *t = p->matrices + STATES * n, *h = t + n * n;
    for (int i = 0; i < n; i++) lower[i] = p->low, upper[i] = p->high;
    qp = (DAQPProblem){.n = n, .m = n, .A = t, .blower = lower, .bupper = upper};
    if (p->settings[0]) qp.ms = n, qp.H = h, qp.A = NULL;
    works = calloc(p->agents, sizeof *works);
    for (DAQPWorkspace *w = works; w < works + (long)p->agents; w++) {
        if (setup_daqp(&qp, w, NULL) < 0) abort();
        // All agents share one copy of what is fixed, which keeps it in the cache.
        if (w > works) free(w->M), free(w->Rinv);
        w->M = works->M, w->Rinv = works->Rinv;
    }
    tick = 0;
}

static void shift(DAQPWorkspace *w) {
    memmove(w->sense, w->sense + INPUTS, (w->m - INPUTS) * sizeof *w->sense);
    reset_daqp_workspace(w);
    daqp_activate_constraints(w);
}

static void answer(long ticks, const double *in, double *out) {
    const problem *p = (const problem *)in;
    const int n = qp.n;
    const double *plan = p->matrices, *t = plan + STATES * n, low = p->low, high = p->high;
    for (; ticks > 0; ticks--) {
        double *x = states_at(p, out, tick++), *u = x + (long)p->agents * STATES;
        for (DAQPWorkspace *w = works; w < works + (long)p->agents; w++, x += STATES, u += INPUTS) {
            double v[MOST_ROWS];
            for (int i = 0; i < n; i++) {
                double sum = 0;
                for (int l = 0; l < STATES; l++) sum += plan[l * n + i] * x[l];
                v[i] = sum, lower[i] = low - sum, upper[i] = high - sum;
            }
            if (p->settings[1] && w->n_active > 0) shift(w);
            for (int j = 0; j < INPUTS; j++) u[j] = v[j];
            if (p->settings[2] && daqp_check_unconstrained(w, DAQP_UPDATE_unconstrained | DAQP_UPDATE_d) == DAQP_UNCONSTRAINED_OPTIMAL) continue;
            daqp_update_d(w, upper, lower);
            if (daqp_ldp(w) < 0) abort();
            if (w->n_active == 0) continue;
            ldp2qp_solution(w);
            for (int j = 0; j < INPUTS; j++) {
                if (qp.H) u[j] += w->x[j];
                else for (int l = 0; l < INPUTS; l++) u[j] += t[j * n + l] * w->x[l];
            }
        }
    }
}

way lookahead_ways[] = {setup, answer, NULL};
