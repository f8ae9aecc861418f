"""Tables, frames, equality and figures."""

import pickle
import sys
from xml.etree import ElementTree

import matplotlib.figure
import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import NumpySimulator, gains, relative_error

import mflq

SENSED = dict(C=np.eye(3)[:2], sensor_cov=1e-4, bias=[1, 0, 0], delay=1, dt=0.1, u_max=50)


def fitted(game, policy):
    return mflq.fit(game, mflq.simulate(game, policy, agents=3, dither=1, adversary="silent"))


SHOWN = {
    "Game": (lambda g, p: g.replace(**SENSED), lambda g: g.B1[2, 1]),
    "Policy": (lambda g, p: mflq.solve(g.replace(**SENSED)).policy, lambda p: p.L2[0, 2]),
    "Policy with a horizon": (
        lambda g, p: mflq.solve(g.replace(horizon=50, drift=np.ones((50, 3)))).policy,
        lambda p: p.K1[48, 1, 2],
    ),
    "Solution": (lambda g, p: mflq.solve(g), lambda s: s.policy.K1[1, 2]),
    "Evaluation": (mflq.evaluate, lambda e: e.gradient.L1[1, 0]),
    "Certificate": (mflq.certify, lambda c: c.mean.H2),
    "Stability": (mflq.stability, lambda s: s.deviation.spectral_radius),
    "Margins": (mflq.margins, lambda m: m.gain_high),
    "Assumptions": (lambda g, p: mflq.assumptions(g), lambda a: a.mean.O1),
    "PLBounds": (mflq.pl_bounds, lambda b: b.mean.player2.bound),
    "Result": (lambda g, p: mflq.train(g), lambda r: r.certificate.mean.P),
    "History": (lambda g, p: mflq.train(g).history, lambda h: h.cost[0]),
    "GradientSample": (mflq.sampled_gradient, lambda s: s.gradient.K2[0, 0]),
    "Run": (lambda g, p: mflq.simulate(g, p, agents=2, rollouts=2), lambda r: r.xbar[-1, 2]),
    "Fit": (fitted, lambda f: f.game.A[0, 1]),
}


def cells(value):
    return [cell.text for cell in ElementTree.fromstring(value._repr_html_()).iter("td")]


@pytest.mark.parametrize("name", SHOWN)
def test_numbers_show_as_text_and_html(game, policy, name):
    make, number = SHOWN[name]
    value = make(game, policy)
    text, figure = str(value), f"{number(value):.5g}"
    assert text.startswith(f"mflq.{name.split()[0]}\n")
    assert figure in text.split()
    assert figure in cells(value)
    assert max(map(len, text.splitlines())) <= 100
    assert value._repr_mimebundle_(include=None, exclude=None) == {"text/plain": text}
    assert str(pickle.loads(pickle.dumps(value))) == text


def test_a_large_matrix_shows_its_corners():
    K = np.arange(40 * 300).reshape(40, 300)
    policy = mflq.Policy(K1=K, L1=K)
    assert {"0", "299", "11700", "11999", "..."} <= set(cells(policy))
    assert "K1 (40 x 300)" in str(policy)
    assert len(str(policy)) < 2000


def test_text_is_escaped_and_cut_short(game, policy):
    found = mflq.certify(game, policy)
    reason = "<b>a & b</b>\x1b[0m" + "long " * 1000
    odd = mflq.Certificate(False, reason, found.deviation, found.mean)
    assert cells(odd)[1].startswith("<b>a & b</b> [0m")
    assert len(str(odd)) < 1500


def test_a_historys_frame_is_its_csv_file(game, tmp_path):
    result = mflq.train(game)
    result.write_csv(tmp_path / "history.csv")
    written = pd.read_csv(tmp_path / "history.csv")
    pd.testing.assert_frame_equal(result.history.to_frame(), written, check_dtype=False)


def test_a_runs_frame_has_a_row_for_each_agent_and_step(game):
    sensed = game.replace(**SENSED)
    run = mflq.simulate(sensed, mflq.solve(sensed).policy, agents=4, steps=9, rollouts=2)
    frame = run.to_frame().set_index(["step", "agent"])
    assert len(frame) == 40
    assert frame.loc[(7, 2)][["time", "x3", "y2", "u2", "w1", "xbar1", "x2_hat"]].tolist() == [
        7 * 0.1,
        *(run.x[7, 2, 2], run.y[7, 2, 1], run.u1[7, 2, 1], run.u2[7, 2, 0]),
        *(run.xbar[7, 0], run.x_hat[7, 2, 1]),
    ]
    assert frame.loc[9]["u1"].isna().all()


def test_identify_reads_a_runs_frame(game, policy):
    run = mflq.simulate(game, policy, agents=3, dither=1, adversary="silent", rollouts=2)
    assert_allclose(mflq.identify(game, run.to_frame()).A, mflq.identify(game, run).A)


@pytest.mark.parametrize("C", [[[1, 0]], [[0, 2], [1, 1]]])
def test_identify_reads_the_sensors_of_a_run_and_of_its_frame(C):
    plain = mflq.Game(A=[[0.9, 0.1], [0, 0.8]], B1=[0.2, 1], B1_bar=[0, 0.3], Q=1, R1=1)
    sensed = plain.replace(C=C, sensor_cov=1e-4, noise_cov=1e-4)
    options = dict(agents=3, dither=1, rollouts=2)
    run = mflq.simulate(sensed, mflq.solve(sensed).policy, **options)
    for data in run, run.to_frame():
        assert_allclose(mflq.identify(sensed, data).B1, sensed.B1, atol=0.02)
    with pytest.raises(mflq.InputError, match="no readings"):
        mflq.identify(sensed, mflq.simulate(plain, mflq.solve(plain).policy, **options))


def test_identify_finds_the_sensor_noise_of_a_run():
    noisy = mflq.Game(A=0.9, B1=1, Q=1, R1=1, sensor_cov=1e-2, noise_cov=1e-3)
    run = mflq.simulate(noisy, mflq.solve(noisy).policy, agents=4, dither=1, rollouts=2)
    assert_allclose(mflq.identify(noisy, run).sensor_cov, 1e-2, rtol=0.2)


def test_a_frame_without_pandas_says_how_to_get_it(game, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    history = mflq.train(game).history
    assert "gradient_norm" in str(history)
    with pytest.raises(ImportError, match="pip install pandas"):
        history.to_frame()


def test_equal_games_are_one_key():
    game = mflq.Game(A=[[1, 0], [0, 1]], B=[0, 1], Q=2, R=1, u_max=1)
    same = [
        mflq.Game(A=[[1, -0.0], [0, 1]], B1=[[0], [1]], Q=[2, 2], R1=[[1]], u_max=[1]),
        game.replace(gamma=1, A_bar=0, init_cov=1, delay=0),
        pickle.loads(pickle.dumps(game)),
    ]
    assert len({game, *same}) == 1
    changes = [{"Q": 2 + 1e-15}, {"dt": 1}, {"u_max": 2}, {"lookahead": 1}, {"lookahead": True}]
    others = [game.replace(**change) for change in changes]
    assert len({game, *others}) == 6
    assert game not in [*others, None, mflq.Policy(K1=1, L1=1)]


def test_equal_policies_are_one_key(game, tmp_path):
    policy = mflq.solve(game.replace(**SENSED)).policy
    policy.save(tmp_path / "policy.json")
    same = [mflq.Policy.load(tmp_path / "policy.json"), pickle.loads(pickle.dumps(policy))]
    assert len({policy, policy.replace(), *same}) == 1
    assert policy != policy.replace(u_max=49)
    other_filter = mflq.solve(game.replace(**SENSED, noise_cov=1)).policy
    assert_array_equal(gains(other_filter), gains(policy))
    assert other_filter != policy


def test_a_sampled_plot_marks_the_final_policys_error(game, policy):
    result = mflq.train(game, oracle="mkv", samples=5e5)
    final = result.plot().axes[0].lines[1].get_ydata()
    assert_allclose(final, relative_error(gains(result.policy), gains(policy)))


def test_a_plot_claims_no_error_without_a_model(game):
    result = mflq.train(game, oracle=NumpySimulator(game), iterations=3, batch=64, horizon=20)
    axes = result.plot().axes[0]
    assert "from the final policy" in axes.get_title()
    start = relative_error(gains(result.history.policy(0)), gains(result.policy))
    assert axes.lines[0].get_ydata()[0] == pytest.approx(start)


def test_a_failed_plot_leaves_the_old_file(game, tmp_path, monkeypatch):
    result, path = mflq.train(game), tmp_path / "curve.png"
    result.plot(tmp_path / "curve")
    assert matplotlib.image.imread(path).shape == (650, 1000, 4)
    with pytest.raises(mflq.InputError, match="ending"):
        result.plot(tmp_path / "curve.doc")
    with pytest.raises(mflq.FileError, match="absent"):
        result.plot(tmp_path / "absent" / "curve.svg")

    def interrupted(figure, file, **options):
        file.write(b"half")
        raise KeyboardInterrupt

    old = path.read_bytes()
    monkeypatch.setattr(matplotlib.figure.Figure, "savefig", interrupted)
    with pytest.raises(KeyboardInterrupt):
        result.plot(path)
    assert path.read_bytes() == old
    assert list(tmp_path.iterdir()) == [path]
