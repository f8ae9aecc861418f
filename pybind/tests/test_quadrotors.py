"""The MuJoCo study on real sensors, and with faults, which MFLQ_CRAFT=1000 flies at full size."""

import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import mflq

sys.path.insert(0, str(Path(__file__).parents[2] / "examples/quadrotors"))
import formation
import sensors as study

pytestmark = pytest.mark.slow

CRAFT = int(os.environ.get("MFLQ_CRAFT", 6))
ONSET = 6


@pytest.fixture
def through_daemon(environment, monkeypatch):
    monkeypatch.setenv("PATH", environment["PATH"])

    def fly(sensors, **options):
        with study.daemon(mflq.solve(study.real_problem(sensors)).policy) as client:
            return study.fly(client.step, sensors, **options)

    return fly


def test_poses_alone_hold_the_formation(through_daemon):
    assert study.rms(through_daemon(study.CAPTURE)) < 0.025
    assert study.rms(through_daemon(study.COARSE, pace=0, seconds=15)) < 0.1


@pytest.mark.parametrize("start", [6, 7, 8])
def test_every_craft_survives_a_blackout(through_daemon, start):
    def blackout(t, Y, model):
        Y[:] = np.nan if start < t <= start + 0.8 else Y

    errors = through_daemon(study.CAPTURE, seconds=start + 5, fault=blackout)
    assert errors[round(start / study.DT) :].max() < 0.3
    assert errors[-1].max() < 0.05


def reports_nan(Y, model):
    Y[0] = np.nan


def reports_65535(Y, model):
    Y[0] = 65535


def falls(Y, model):
    study.lose_rotors(model)


@cache
def others_error(filtered, fault):
    sensors = study.CAPTURE if filtered else None
    game = study.real_problem(sensors).replace(coast=None) if filtered else study.hover_problem()[0]
    errors = study.fly(
        mflq.Fleet(mflq.solve(game).policy, agents=CRAFT).step,
        sensors,
        agents=CRAFT,
        seconds=ONSET + 4,
        fault=lambda t, Y, model: fault(Y, model) if fault and t > ONSET else None,
    )
    return study.rms(errors[:, 1:], since=ONSET)


@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize("fault", [reports_nan, reports_65535, falls])
def test_one_bad_craft_leaves_the_others_alone(filtered, fault):
    ratio = others_error(filtered, fault) / others_error(filtered, None)
    print(f"the others' error is {ratio:.3f} times as large")
    assert ratio < 1.1


def test_feedforward_halves_the_error_on_the_figure_of_eight(environment, monkeypatch):
    monkeypatch.setenv("PATH", environment["PATH"])
    game, _ = formation.hover_problem()
    calm, policy = 0 * formation.gusts(), mflq.solve(game).policy
    x_ref, u_ref = mflq.feedforward(game, formation.PATH)
    plain, fed = (
        np.sqrt(np.mean(flight.path_error() ** 2))
        for flight in (formation.fly(policy, calm), formation.fly(policy, calm, x_ref, u_ref))
    )
    print(f"{100 * plain:.2f} cm, and {100 * fed:.2f} cm with feedforward")
    assert fed < plain / 2
