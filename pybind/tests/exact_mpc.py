"""The whole population's problem as one sparse QP for OSQP. It shares nothing with the planner."""

import numpy as np
import osqp
from scipy import linalg, sparse

SOFTNESS = 0.01  # as docs/limits.md states it


def blocks_of(game):
    """Return A, B, Q, R and the value P of the deviation and of the mean."""
    game = game.discrete()
    own = {"A": game.A, "B": game.B1, "Q": game.Q, "R": game.R1}
    bars = {"A": game.A_bar, "B": game.B1_bar, "Q": game.Q_bar, "R": game.R1_bar}
    blocks = [own, {key: own[key] + (0 if bar is None else bar) for key, bar in bars.items()}]
    root = np.sqrt(game.gamma)
    for b in blocks:
        b["P"] = linalg.solve_discrete_are(root * b["A"], root * b["B"], b["Q"], b["R"])
    return blocks


def reach(b, gamma, steps):
    """The square of how far a unit of cost can move each state within the horizon."""
    curvature = b["R"] + gamma * b["B"].T @ b["P"] @ b["B"]
    gain = np.linalg.solve(curvature, gamma * b["B"].T @ b["P"] @ b["A"])
    closed, moved = np.sqrt(gamma) * (b["A"] - b["B"] @ gain), np.zeros_like(b["A"])
    for _ in range(steps):
        moved = closed @ moved @ closed.T + b["B"] @ np.linalg.solve(curvature, b["B"].T)
    return np.diag(moved)


def limits(low, high, length):
    sides = zip((low, high), (-np.inf, np.inf), strict=True)
    return np.array([np.full(length, none) if side is None else side for side, none in sides])


class ExactMPC:
    """The unknowns are all inputs, all next states, and the limited states' excesses."""

    def __init__(self, game, agents, steps, tolerance):
        blocks, gamma, average = blocks_of(game), game.gamma, np.full((agents, agents), 1 / agents)
        n, m = blocks[0]["B"].shape
        self.whole = whole = {
            key: np.kron(np.eye(agents) - average, own) + np.kron(average, blocks[1][key])
            for key, own in blocks[0].items()
        }
        self.steps = steps
        self.u_limits = limits(game.u_min, game.u_max, m)
        self.x_limits = limits(game.x_min, game.x_max, n)
        self.limited = np.flatnonzero(np.isfinite(self.x_limits).any(axis=0))
        reaches = np.max([reach(b, gamma, steps) for b in blocks], axis=0)[self.limited]

        discounts = gamma ** np.arange(steps)
        cost = [sparse.kron(sparse.diags(discounts), whole["R"])]
        cost += [gamma**t * whole["Q" if t < steps else "P"] for t in range(1, steps + 1)]
        penalties = np.kron(discounts, np.tile(1 / (SOFTNESS * reaches), agents))
        cost.append(sparse.diags(penalties, shape=(penalties.size,) * 2))
        later = sparse.kron(sparse.eye(steps, k=-1), whole["A"])
        picked = sparse.kron(sparse.eye(steps * agents), np.eye(n)[self.limited])
        rows = [
            [-sparse.kron(sparse.eye(steps), whole["B"]), sparse.eye(later.shape[0]) - later, None],
            [sparse.eye(steps * agents * m), None, None],
            [None, picked, sparse.eye(penalties.size)],
        ]
        rows = sparse.csc_matrix(sparse.bmat(rows))
        hessian, zeros = sparse.csc_matrix(sparse.block_diag(cost)), np.zeros(rows.shape[0])
        settings = {"eps_abs": tolerance, "eps_rel": tolerance, "max_iter": 10**6, "verbose": False}
        settings |= {"polishing": True, "adaptive_rho_interval": 100}
        self.solver = osqp.OSQP()
        self.solver.setup(hessian, np.zeros(rows.shape[1]), rows, zeros, zeros, **settings)

    def step(self, X, x_ref=0.0, u_ref=0.0):
        """The errors from the references follow the dynamics, and the limits are absolute."""
        agents, n = X.shape
        x_ref = np.broadcast_to(x_ref, X.shape)
        u_ref = np.broadcast_to(u_ref, (agents, self.u_limits.shape[1]))
        start = np.zeros(self.steps * agents * n)
        start[: X.size] = self.whole["A"] @ (X - x_ref).ravel()
        low, high = (
            np.r_[
                start,
                np.tile((u - u_ref).ravel(), self.steps),
                np.tile((x - x_ref)[:, self.limited].ravel(), self.steps),
            ]
            for u, x in zip(self.u_limits, self.x_limits, strict=True)
        )
        self.solver.update(l=low, u=high)
        return u_ref + self.solver.solve(raise_error=True).x[: u_ref.size].reshape(u_ref.shape)
