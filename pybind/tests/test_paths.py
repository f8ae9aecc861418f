import numpy as np
import pytest
from scipy.linalg import block_diag

import mflq


def plant(seed, **keys):
    random = np.random.default_rng(seed)
    A, A_bar, B1, B1_bar = (0.4 * random.normal(size=(3, k)) for k in (3, 3, 2, 2))
    weights = dict(Q=[1, 2, 3], Q_bar=[2, -1, 0], R1=[0.5, 0.1], R1_bar=0.2)
    return mflq.Game(A=2 * A, A_bar=A_bar, B1=B1, B1_bar=B1_bar, **weights, **keys)


def whole(own, bar, agents):
    return np.kron(np.eye(agents), own) + np.kron(np.full((agents, agents), 1 / agents), bar)


def nearest(game, path):
    """One dense solve over every state and input of the whole population."""
    steps, agents, n = path.shape
    A, B = whole(game.A, game.A_bar, agents), whole(game.B1, game.B1_bar, agents)
    Q, R = whole(game.Q, game.Q_bar, agents), whole(game.R1, game.R1_bar, agents)
    S = np.kron(np.eye(agents), game.S1)
    weight = block_diag(*[np.block([[Q, S], [S.T, R]])] * steps)
    after = np.hstack([np.eye(len(A)), np.zeros_like(B)])
    moves = np.kron(np.eye(steps - 1, steps, 1), after)
    moves -= np.kron(np.eye(steps - 1, steps), np.hstack([A, B]))
    wanted = np.hstack([(path - game.x_ref).reshape(steps, -1), np.zeros((steps, len(R)))])
    system = np.block([[weight, moves.T], [moves, np.zeros((len(moves),) * 2)]])
    sides = np.concatenate([weight @ wanted.ravel(), np.tile(game.drift, agents * (steps - 1))])
    z = np.linalg.solve(system, sides)[: wanted.size].reshape(steps, -1)
    x, u = z[:, : len(A)].reshape(steps, agents, n), z[:, len(A) :].reshape(steps, agents, -1)
    return x + game.x_ref, u + game.u_ref


@pytest.mark.parametrize("agents", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_the_references_are_the_nearest_trajectory(seed, agents):
    levels = dict(x_ref=[1, -2, 3], u_ref=[0.5, 4], drift=[0.1, 0, -0.3])
    game = plant(seed, S1=[[0.1, 0], [0, 0.1], [0.2, 0]], gamma=0.8, **levels)
    path = np.random.default_rng(seed).normal(size=(20, agents, 3))
    path[-1] = path[-2]
    held = np.concatenate([path, np.repeat(path[-1:], 80, axis=0)])
    for ours, theirs in zip(mflq.feedforward(game, path), nearest(game, held), strict=True):
        np.testing.assert_allclose(ours, theirs[:20], atol=1e-7)


def test_a_steady_pace_needs_no_change_and_a_free_state_no_weight():
    path = np.column_stack([3 + 0.2 * np.arange(50), np.full(50, 2.0)])
    for Q in [1, 1], [0, 1]:
        cart = mflq.Game(A=[[1, 0.1], [0, 1]], B1=[0.005, 0.1], Q=Q, R1=1)
        x_ref, u_ref = mflq.feedforward(cart, path)
        np.testing.assert_allclose(x_ref, path, atol=1e-9)
        np.testing.assert_allclose(u_ref, np.zeros((50, 1)), atol=1e-9)


def test_the_references_allow_for_a_fractional_delay():
    game = plant(0, delay=0.4)
    x_ref, u_ref = mflq.feedforward(game, np.random.default_rng(0).normal(size=(30, 3)))
    A, B = game.A + game.A_bar, game.B1 + game.B1_bar
    acting = 0.4 * u_ref[:-2] + 0.6 * u_ref[1:-1]
    np.testing.assert_allclose(x_ref[2:], x_ref[1:-1] @ A.T + acting @ B.T, atol=1e-9)


@pytest.mark.parametrize("delay", [0, 0.4])
@pytest.mark.parametrize("units", [[1e-4, 1e4], [1e4, 1e-4]])
def test_the_references_do_not_depend_on_the_units(units, delay):
    path = np.random.default_rng(0).normal(size=(20, 2))
    results = []
    for scale in np.ones(2), np.array(units):
        A, B1 = np.outer(scale, 1 / scale) * [[1, 0.1], [0, 1]], scale * [0.005, 0.1]
        game = mflq.Game(A=A, B1=B1, Q=[1, 0] / scale**2, R1=1, delay=delay)
        x_ref, u_ref = mflq.feedforward(game, path * scale)
        results.append(np.hstack([x_ref / scale, u_ref]))
    np.testing.assert_allclose(*results, atol=1e-7)


def test_inputs_past_a_limit_draw_a_warning():
    game = mflq.Game(A=1, B1=1, Q=100, R1=1, u_max=1)
    with pytest.warns(mflq.SetpointWarning, match="at step 2 "):
        mflq.feedforward(game, [0, 0, 0, 5, 5])


@pytest.mark.parametrize(
    "path, words",
    [
        (1, "each step"),
        (np.ones((5, 2)), "shape"),
        ([[0, np.nan, 0]], "path"),
        ([], "path"),
    ],
)
def test_a_bad_path_is_refused(path, words):
    with pytest.raises(mflq.InputError, match=words):
        mflq.feedforward(plant(0), path)
