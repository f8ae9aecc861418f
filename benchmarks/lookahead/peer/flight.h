// What the peers share with main.go. A peer's first way sets it up, and its second answers the next ticks.
#include <stddef.h>

enum { STATES = 12, INPUTS = 4 };

typedef void (*way)(long calls, const double *in, double *out);

// A problem is the input of both ways. The settings and what follows them are the peer's own.
typedef struct {
    double agents, ticks, horizon, low, high, settings[3], matrices[];
} problem;

// The output has, for each tick, every agent's state and then every agent's input.
static double *states_at(const problem *p, double *out, long tick) {
    return out + tick % (long)p->ticks * (long)p->agents * (STATES + INPUTS);
}
