"""mflq.learn, on environments that NumPy and Gymnasium simulate."""

import _thread
import pickle
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from scipy.linalg import solve_discrete_are

import mflq

A, B = np.array([[1.2, 0.3], [0, 0.9]]), np.array([[0.0], [1.0]])


def lqr(A, B, Q, R):
    P = solve_discrete_are(A, B, Q, R)
    return np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A)


K = lqr(A, B, np.eye(2), np.eye(1))


def error(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)


class Plant(gym.Env):
    """An unstable plant in float32, whose episodes end when it strays, or after `length` steps."""

    def __init__(self, noise=0.0, unit=1.0, length=np.inf, edge=np.inf, limit=np.inf):
        self.noise, self.unit, self.length, self.edge = noise, unit, length, edge
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
        self.action_space = gym.spaces.Box(-limit, limit, (1,), np.float32)
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.age, self.over = self.np_random.standard_normal(2), 0, False
        return self.x.astype(np.float32), {}

    def step(self, u):
        assert self.action_space.contains(u) and not self.over
        self.x = A @ self.x + self.unit * B @ u + self.noise * self.np_random.standard_normal(2)
        self.age, self.steps = self.age + 1, self.steps + 1
        terminated, truncated = abs(self.x[0]) > self.edge, self.age >= self.length
        self.over = terminated or truncated
        return self.x.astype(np.float32), 0.0, terminated, truncated, {}


class Crowd:
    """Coupled agents and an adversary, with no spaces. It returns the array that it changes."""

    A_bar, B2 = np.array([[-0.1, 0], [0.2, 0.1]]), np.array([[0.2], [0.1]])

    def reset(self, seed=None):
        self.random = np.random.default_rng(seed)
        self.x = self.random.standard_normal((6, 2)) + self.random.standard_normal(2)
        return self.x, {}

    def step(self, u):
        assert u.shape == (6, 2)
        noise = 0.1 * self.random.standard_normal((6, 2))
        self.x[:] = (
            self.x @ A.T + self.A_bar @ self.x.mean(0) + u @ np.hstack([B, self.B2]).T + noise
        )
        return self.x, 0, np.zeros(6, bool), np.zeros(6, bool), {}


@pytest.mark.filterwarnings("ignore::mflq.SetpointWarning")  # its pole leans by 0.1 degrees
@pytest.mark.parametrize("seed", range(5))
def test_it_balances_the_inverted_pendulum(seed):
    env = gym.make("InvertedPendulum-v5")
    result = mflq.learn(env, Q=1, R1=1, samples=2000, seed=seed)
    assert result.converged and result.samples == 2000
    assert (result.policy.u_min, result.policy.u_max) == (-3, 3)
    controller, (x, _) = mflq.Controller(result.policy), env.reset(seed=seed)
    for _ in range(1000):
        x, _, fallen, _, _ = env.step(controller.step(x, x))
        assert not fallen


def test_a_swing_up_is_not_taken_for_linear():
    with pytest.warns(mflq.PolicyWarning):
        result = mflq.learn(gym.make("Pendulum-v1"), Q=1, R1=1, x_ref=[1, 0, 0], samples=10_000)
    assert not result.converged and "not linear" in result.reason


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
@pytest.mark.parametrize("cost_in_units", [True, False])
def test_the_units_of_an_input_do_not_matter(unit, cost_in_units):
    R = unit**2 if cost_in_units else 1
    result = mflq.learn(Plant(noise=0.1, unit=unit), Q=1, R1=R, samples=10_000)
    want = lqr(A, unit * B, np.eye(2), R * np.eye(1))
    assert result.converged and error(result.policy.K1, want) < min(0.01, 2 * result.error_bound)


def test_it_keeps_within_the_action_space_and_its_own_limits():
    env = Plant(noise=0.05, limit=0.7, edge=5)
    result = mflq.learn(env, Q=1, R1=1, u_max=0.5)
    assert result.converged and error(result.policy.K1, K) < 0.02
    assert result.samples == env.steps
    assert (result.policy.u_min, result.policy.u_max) == (np.float32(-0.7), 0.5)


@pytest.mark.parametrize("mode", [*AutoresetMode, None])
def test_a_reset_is_never_a_transition(mode):
    env = SyncVectorEnv(
        [lambda: Plant(length=5, edge=1.5)] * 4, autoreset_mode=mode or AutoresetMode.NEXT_STEP
    )
    if mode is None:  # a vector environment that does not say

        class Silent:
            num_envs, single_action_space = env.num_envs, env.single_action_space
            reset, step = env.reset, env.step

        result = mflq.learn(Silent, Q=1, R1=1, samples=2000)
    else:
        result = mflq.learn(env, Q=1, R1=1, samples=2000)
    # The plant has no noise, so that one false transition would be an outlier.
    assert result.fit.outliers == 0 and error(result.policy.K1, K) < 1e-5
    assert not result.game.A_bar.any() and result.samples == 2000


def test_the_step_that_ends_an_episode_counts():
    for mode in AutoresetMode:
        env = SyncVectorEnv([lambda: Plant(length=1)] * 3, autoreset_mode=mode)
        assert error(mflq.learn(env, Q=1, R1=1).policy.K1, K) < 1e-5


def test_copies_in_other_processes():
    env = AsyncVectorEnv([lambda: Plant(length=5)] * 2)
    try:
        assert error(mflq.learn(env, Q=1, R1=1).policy.K1, K) < 1e-5
    finally:
        env.close()


def test_a_population_with_an_adversary(tmp_path):
    weights = {"Q": 1, "R1": 1, "R2": 5, "Q_bar": [2, 0], "gamma": 0.95}
    result = mflq.learn(Crowd(), adversary_inputs=1, **weights)
    truth = mflq.solve(mflq.Game(A=A, A_bar=Crowd.A_bar, B1=B, B2=Crowd.B2, **weights)).policy
    for gain in ("K1", "L1", "K2", "L2"):
        assert error(getattr(result.policy, gain), getattr(truth, gain)) < result.error_bound
    assert isinstance(result, mflq.Result) and result.converged and result.error_bound <= 0.01
    np.testing.assert_allclose(result.game.A_bar, Crowd.A_bar, atol=0.01)

    history = result.history
    assert len(history) == len(result.error_bounds) and history.samples[-1] == result.samples
    np.testing.assert_array_equal(history.policy(-1).L2, result.policy.L2)
    assert len(result.plot(tmp_path / "learning.png").axes[0].lines) == 1
    result.write_csv(tmp_path / "learning.csv")
    assert len((tmp_path / "learning.csv").read_text().splitlines()) == len(history) + 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).game.A, result.game.A)
    again = mflq.learn(Crowd(), adversary_inputs=1, **weights)
    np.testing.assert_array_equal(again.policy.K1, result.policy.K1)


def test_no_saddle_point_names_the_remedy():
    with pytest.raises(mflq.NoSolution, match=r"R2.* times larger"):
        mflq.learn(Crowd(), adversary_inputs=1, Q=1, R1=1, R2=0.01)


def test_an_exception_reaches_the_caller():
    class Broken(Plant):
        def step(self, u):
            if self.steps == 50:
                raise ZeroDivisionError("mine")
            return super().step(u)

    with pytest.raises(ZeroDivisionError, match="mine"):
        mflq.learn(Broken(), Q=1, R1=1, samples=1000)


def test_progress_and_ctrl_c():
    seen = []

    def progress(done, total):
        seen.append((done, total))
        if len(seen) == 3:
            threading.Thread(target=_thread.interrupt_main).start()

    with pytest.raises(KeyboardInterrupt):
        mflq.learn(Plant(noise=0.1), Q=1, R1=1, samples=1e7, progress=progress)
    assert 0 < seen[0][0] <= seen[2][0] < seen[2][1] == 1e7


def test_in_a_greenlet():
    gevent = pytest.importorskip("gevent")

    class Yielding(Plant):
        def step(self, u):
            gevent.sleep(0)
            return super().step(u)

    runs = [gevent.spawn(mflq.learn, Yielding(), Q=1, R1=1) for _ in range(2)]
    assert all(error(run.get().policy.K1, K) < 1e-5 for run in runs)


class Old(Plant):
    def step(self, u):
        return super().step(u)[:4]


class Shrinking(Plant):
    def step(self, u):
        return np.zeros(1), 0, False, False, {}


@pytest.mark.parametrize(
    ("env", "keys", "message"),
    [
        (3, {}, "must have reset and step"),
        (Plant(), {"A": A}, "A belongs to the dynamics"),
        (Plant(), {"noise_cov": 1}, "noise_cov belongs to the dynamics"),
        (Plant(), {"Q": [1, 1, 1]}, "Q has 3 states, but the observation has 2"),
        (Plant(), {"Q": None}, "Q"),
        (Plant(), {"R1": [1, 1]}, "an action has 1 inputs"),
        (Plant(), {"R2": 1}, "adversary_inputs is 0"),
        (Plant(), {"R2": 1, "adversary_inputs": 1}, "leaves player 1 none"),
        (Plant(), {"gama": 1}, "gamma"),
        (Plant(), {"samples": 0}, "samples"),
        (Plant(), {"dither": [1, 1]}, "dither"),
        (Old(), {}, "terminated, truncated"),
        (Shrinking(), {}, "had 2 at first"),
        (gym.make("CartPole-v1"), {}, "must be a Box"),
    ],
)
def test_refusals(env, keys, message):
    with pytest.raises(mflq.InputError, match=message):
        mflq.learn(env, **{"Q": 1, "R1": 1} | keys)
