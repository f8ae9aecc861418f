// The most that one core does with fused multiply-adds on vectors of LANES values.
#include <string.h>

typedef double vector __attribute__((vector_size(8 * LANES)));
enum { CHAINS = 12, ROUNDS = 100 };

// Each call is CHAINS * ROUNDS operations, or 2400 flops a lane.
static void peak(long calls, const double *in, double *out) {
  vector factor, sums[CHAINS];
  memcpy(&factor, in, sizeof factor);
  for (int i = 0; i < CHAINS; i++) sums[i] = factor * (double)(i + 1);
  for (long round = calls * ROUNDS; round > 0; round--) {
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * factor + factor;
  }
  for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];
  memcpy(out, &sums[0], sizeof factor);
}

void (*peak_ways[])(long, const double *, double *) = {peak, 0};
