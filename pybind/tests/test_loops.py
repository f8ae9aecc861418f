"""The whole loop as a state-space system, against python-control, `margins` and a `Fleet`."""

import control
import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose

import mflq

PENDULUM = dict(A=[[1, 0.1], [0.2, 1]], B1=[0.005, 0.1], Q=4, R1=1, dt=0.1)
FILTERED = dict(C=[1, 0], sensor_cov=1e-2, noise_cov=[0, 1], bias=[0.005, 0.1])
LOOPS = {
    "plain": PENDULUM,
    "late": PENDULUM | dict(delay=2),
    "filtered": PENDULUM | FILTERED | dict(delay=1.5),
    "barred": PENDULUM | FILTERED | dict(delay=1, A_bar=0.02 * np.eye(2), Q_bar=3),
    "more inputs than states": dict(A=1.1, B1=[1, 2, -1], Q=1, R1=[1, 2, 3], delay=0.5),
}


def solved(name):
    game = mflq.Game(**LOOPS[name])
    return game, mflq.solve(game).policy


def test_without_memory_it_is_the_plant_and_its_gain(game, policy):
    for block, A, B, K in (
        ("deviation", game.A, game.B1, policy.K1),
        ("mean", game.A + game.A_bar, game.B1 + game.B1_bar, policy.L1),
    ):
        plant, z = control.ss(A, B, np.eye(3), 0, True), np.exp(0.3j)
        assert_allclose(mflq.open_loop(game, policy, block=block).to_control()(z), K @ plant(z))
        states = control.feedback(plant, K)(z)
        closed = mflq.closed_loop(game, policy, block=block).to_control()
        assert_allclose(closed(z), np.vstack([states, -K @ states]))


@pytest.mark.parametrize("name", LOOPS)
def test_it_is_lost_at_the_margins(name):
    game, policy = solved(name)
    margins = mflq.margins(game, policy)
    loops = [mflq.open_loop(game, policy, block=b).to_control() for b in ("deviation", "mean")]

    def radius(gain):
        return max(max(abs(control.feedback(gain * L, np.eye(L.ninputs)).poles())) for L in loops)

    assert loops[0].nstates == margins.states
    assert radius(1) == pytest.approx(margins.spectral_radius)
    assert radius(margins.gain_low * 1.001) < 1 < radius(margins.gain_low / 1.001)
    assert radius(margins.gain_high / 1.001) < 1 < radius(margins.gain_high * 1.001)


@pytest.mark.parametrize("name", ["plain", "late", "filtered"])
def test_python_control_finds_the_same_margins(name):
    game, policy = solved(name)
    margins, loop = mflq.margins(game, policy), mflq.open_loop(game, policy).to_control()
    response = control.frd(loop, np.geomspace(0.01, 31, 1000))
    gains, phases, _, _, crossings, _ = control.stability_margins(response, returnall=True)
    assert min(gains[gains > 1], default=margins.gain_high) == pytest.approx(
        margins.gain_high, rel=1e-3
    )
    # A fraction of a step mixes two inputs, which is nearly a pure delay.
    steps = np.radians(phases % 360) / crossings / game.dt
    assert min(steps) == pytest.approx(margins.delay, rel=0.03)


def test_its_response_is_that_of_a_fleet_on_the_plant():
    game, policy = solved("filtered")
    pushes = 0.01 * np.random.default_rng(0).standard_normal((40, 1))
    fleet, x, sent, expected = mflq.Fleet(policy, agents=1), np.zeros(2), [np.zeros(1)] * 2, []
    for push in pushes:
        sent.append(fleet.step(game.C @ x))
        acting = (sent[-2] + sent[-3]) / 2
        expected.append([*x, *acting])
        x = game.A @ x + game.B1 @ (acting + push)
    system = mflq.closed_loop(game, policy).to_scipy()
    assert system.dt == 0.1
    assert_allclose(scipy.signal.dlsim(system, pushes)[1], expected, atol=1e-12)


def test_bad_arguments_are_named(game, policy):
    with pytest.raises(mflq.InputError, match="block is 'both'"):
        mflq.closed_loop(game, policy, block="both")
    finite = game.replace(horizon=3)
    with pytest.raises(mflq.InputError, match="horizon"):
        mflq.open_loop(finite, mflq.solve(finite).policy)
    with pytest.raises(mflq.InputError, match="K1 is"):
        mflq.open_loop(mflq.Game(**PENDULUM), policy)
