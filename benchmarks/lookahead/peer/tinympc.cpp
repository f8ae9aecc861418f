// TinyMPC, with a warm-started solver for each agent. The settings are rho, the tolerance and the most iterations.
#include <vector>

// One translation unit lets the compiler inline across TinyMPC's files.
#include "admm.cpp"
#include "rho_benchmark.cpp"
#include "tiny_api.cpp"

#include "flight.h"

namespace {

template <int Rows, int Cols> using Given = Map<const Matrix<double, Rows, Cols, RowMajor>>;

struct Agent {
    TinySolution solution;
    TinyWorkspace work;
};

TinySolver *solver;
std::vector<Agent> agents;
long tick;

void setup(long, const double *in, double *) {
    auto p = (const problem *)in;
    const double *a = p->matrices, *b = a + STATES * STATES, *q = b + STATES * INPUTS, *r = q + STATES * STATES;
    int knots = p->horizon + 1;
    double rho = p->settings[0];
    std::cout.setstate(std::ios::failbit); // it would print a line for each solve
    // Its setup adds rho to the weights once more than the iteration takes away, so this gives it the true cost.
    tiny_setup(&solver, Given<STATES, STATES>(a), Given<STATES, INPUTS>(b), tinyMatrix::Zero(STATES, 1),
               Given<STATES, STATES>(q) - rho * tinyMatrix::Identity(STATES, STATES),
               Given<INPUTS, INPUTS>(r) - rho * tinyMatrix::Identity(INPUTS, INPUTS), rho, STATES, INPUTS, knots, 0);
    solver->work->u_min.setConstant(p->low);
    solver->work->u_max.setConstant(p->high);
    TinySettings *s = solver->settings;
    s->abs_pri_tol = s->abs_dua_tol = p->settings[1];
    s->max_iter = p->settings[2];
    s->en_input_bound = 1;
    s->en_state_bound = s->en_state_soc = s->en_input_soc = s->en_state_linear = s->en_input_linear = 0;
    agents.assign(p->agents, {*solver->solution, *solver->work});
    tick = 0;
}

void answer(long ticks, const double *in, double *out) {
    auto p = (const problem *)in;
    for (; ticks > 0; ticks--) {
        double *x = states_at(p, out, tick++), *u = x + agents.size() * STATES;
        for (Agent &agent : agents) {
            solver->solution = &agent.solution;
            solver->work = &agent.work;
            agent.work.x.col(0) = Map<Matrix<double, STATES, 1>>(x);
            tiny_solve(solver);
            Map<Matrix<double, INPUTS, 1>>{u} = agent.solution.u.col(0);
            x += STATES, u += INPUTS;
        }
    }
}

} // namespace

extern "C" {
way lookahead_ways[] = {setup, answer, nullptr};
}
