/* roundtrip PORT|PATH STATES INPUTS AGENTS COUNT prints the time of each round trip, in ns.
 *
 * Every gain is 1, so each input must be minus the sum of its agent's states. With
 * INPUTS 0 the server is an echo, and the states themselves must come back. */
#include "mflq_client.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 6) return 2;
    const int states = atoi(argv[2]), echo = atoi(argv[3]) == 0, inputs = echo ? states : atoi(argv[3]);
    const int agents = atoi(argv[4]), count = atoi(argv[5]);
    double *x = calloc(agents * states, sizeof *x), *u = calloc(agents * inputs, sizeof *u);
    int64_t *times = calloc(count, sizeof *times);
    mflq_client client;
    if (argv[1][0] == '/' ? mflq_open_shm(&client, argv[1], states, inputs) : mflq_open_udp(&client, "127.0.0.1", argv[1], states, inputs)) {
        perror(argv[1]);
        return 1;
    }
    for (int i = 0; i < count; i++) {
        x[0] = i;
        const int64_t start = mflq_now_(CLOCK_MONOTONIC);
        const int status = mflq_step(&client, x, agents, NULL, NULL, u);
        times[i] = mflq_now_(CLOCK_MONOTONIC) - start;
        if (status != MFLQ_OK || fabs(u[0] - (echo ? i : -i)) > 1e-6) {
            fprintf(stderr, "step %d: status %d, input %g\n", i, status, u[0]);
            return 1;
        }
    }
    for (int i = 0; i < count; i++) printf("%lld\n", (long long)times[i]);
    return 0;
}
