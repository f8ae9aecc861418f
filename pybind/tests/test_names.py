"""Names, and the labelled arrays that follow them."""

import pickle
import re
import subprocess
from copy import deepcopy

import control
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import mflq

STATES, INPUTS = ["height", "pitch rate", "A"], ["thrust", "B"]
A = np.array([[0.9, 0.2, 0], [0, 0.8, 0.3], [0.1, 0, 0.7]])
B = np.array([[0, 0.3], [1, 0], [0.2, 1]])
Q, R = np.array([[5, 1, 0], [1, 2, 0], [0, 0, 0.1]]), np.diag([1.0, 7])
PLAIN = dict(A=A, B=B, Q=Q, R=R)
NAMED = mflq.Game(**PLAIN, states=STATES, inputs=INPUTS, noise_cov=0.01)
POLICY = mflq.solve(NAMED).policy
LABELLED = dict(
    A=pd.DataFrame(A, STATES, STATES).iloc[:, ::-1],
    B=pd.DataFrame(B, STATES, INPUTS).iloc[[1, 2, 0]],
    Q=pd.DataFrame(Q, STATES, STATES).iloc[[2, 0, 1], ::-1],
    R=pd.DataFrame(R, INPUTS, INPUTS).iloc[::-1, ::-1],
)
X = pd.Series([1.0, 2, 3], STATES)


def test_labels_are_aligned_and_become_names():
    assert mflq.Game(**LABELLED, noise_cov=0.01) == NAMED
    assert_array_equal(mflq.Game(**LABELLED, states=pd.Index(STATES[::-1])).Q, Q[::-1, ::-1])
    assert_array_equal(NAMED.replace(init_mean=X[::-1]).init_mean, X)
    assert_array_equal(NAMED.replace(x_ref=X[::-1]).x_ref, X)
    assert mflq.Game(**{key: pd.DataFrame(m) for key, m in PLAIN.items()}) == mflq.Game(**PLAIN)
    gain = pd.DataFrame(POLICY.K1, INPUTS, STATES)
    policy = mflq.Policy(K1=gain, L1=gain.iloc[::-1, ::-1])
    assert policy == mflq.Policy(K1=POLICY.K1, states=STATES, inputs=INPUTS)
    assert pickle.loads(pickle.dumps(policy)).replace(dt=1).states == tuple(STATES)


def test_equations_align():
    expected = scipy.linalg.solve_discrete_are(A, B, Q, R)
    assert_allclose(mflq.dare(**LABELLED), expected)
    assert_allclose(mflq.dlqr(**LABELLED)[1], expected)
    system = control.ss(A, B, np.eye(3), 0, 1, states=STATES, inputs=INPUTS)
    assert_allclose(mflq.dlqr(system, LABELLED["Q"], LABELLED["R"])[1], expected)
    expected = scipy.linalg.solve_discrete_lyapunov(A / 2, Q)
    assert_allclose(mflq.dlyap(LABELLED["A"] / 2, LABELLED["Q"]), expected)


def test_labels_that_do_not_fit():
    with pytest.raises(mflq.InputError, match=r"Q has rows labelled 'yaw', .* but A has 'height'"):
        mflq.Game(**LABELLED | {"Q": LABELLED["Q"].rename({"height": "yaw"})})
    with pytest.warns(mflq.PolicyWarning, match="labels of A are not kept"):
        assert mflq.Game(A=pd.DataFrame(0.5, ["time"], ["time"]), B=1, Q=1, R=1).states is None


def test_states_follow_a_policys_names():
    u, rows = -POLICY.K1 @ X.to_numpy(), pd.DataFrame([X[::-1]] * 2)
    controller = mflq.Controller(POLICY)
    assert_allclose(controller.step(X[::-1], xbar=X[::-1]), u)
    assert_allclose(controller.step(X.to_numpy(), X.to_numpy()), u)
    assert_allclose(controller.step_all(rows), [u, u])
    assert_allclose(mflq.Fleet(POLICY).step(rows), [u, u])
    assert_allclose(mflq.simulate(NAMED, POLICY, agents=1, steps=2, start=X[::-1]).x[0, 0], X)
    assert_allclose(
        mflq.feedforward(NAMED, rows)[0], mflq.feedforward(NAMED, [X.to_numpy()] * 2)[0]
    )
    with pytest.raises(mflq.InputError, match="x has entries labelled 'yaw'"):
        controller.step(X.rename({"A": "yaw"}), X)


def test_names_come_from_other_tools(tmp_path):
    system = control.ss(A, B, np.eye(3), 0, 1, states=STATES, inputs=INPUTS)
    game = mflq.Game.from_system(system, Q=Q, R=1, R2=99, adversary_inputs=1)
    assert (game.states, game.inputs) == (tuple(STATES), ("thrust",))
    assert mflq.Game.from_system(control.ss(A, B, np.eye(3), 0, 1), Q=1, R=1).states is None
    names = dict(states=np.array(STATES, dtype=object), inputs=INPUTS)  # cells, and a char matrix
    scipy.io.savemat(tmp_path / "g.mat", PLAIN | names | {"noise_cov": 0.01})
    assert mflq.Game(**scipy.io.loadmat(tmp_path / "g.mat")) == NAMED


def test_awkward_names_stay_text(tmp_path):
    states, inputs = ['=a, "b"; c', r"$\nope$ */ ??/", "law_x θ"], ["+a", "-a"]
    game = NAMED.replace(states=states, inputs=inputs)
    policy = mflq.solve(game).policy
    run = mflq.simulate(game, policy, agents=3, steps=200, dither=1, rollouts=2)
    run.plot(tmp_path / "run.svg")
    assert list(run.to_frame())[2:7] == states + inputs
    fitted = mflq.identify(game, run.to_frame().iloc[:, ::-1])
    assert fitted.states == tuple(states)
    assert_allclose(fitted.A, A, atol=0.05)

    mflq.export(policy, tmp_path / "ctl.h")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "ctl.h"\n'
        "int main(void) { const char *s[] = CTL_NAMES_OF_STATES;\n"
        'printf("%s|%s|%s|%d", s[CTL_STATE_A_B_C], s[1], s[2], CTL_INPUT_A_1); }\n'
    )
    subprocess.run(["cc", "-std=c99", "-pedantic-errors", "main.c"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out").decode() == "|".join([*states, "1"])


def test_a_gain_that_was_left_out_follows_the_other():
    lone = deepcopy(mflq.Policy(K1=1).replace(u_max=9))
    assert lone.replace(K1=2).L1 == 2
    assert lone.replace(L1=3).replace(K1=2).L1 == 3
    assert lone == mflq.Policy(K1=1, L1=1, u_max=9)


def test_tables_of_lqr():
    for shown in (NAMED, mflq.solve(NAMED), mflq.evaluate(NAMED, mflq.Policy(K1=POLICY.K1 / 2))):
        assert "pitch rate" in str(shown)
        assert not re.search("block|deviation|player|agent|x1", str(shown))


def test_python_counts_from_zero_and_files_from_one(tmp_path):
    with pytest.raises(mflq.NoSolution, match=r"\(mostly state 1\)"):
        mflq.dare(np.diag([0.5, 2]), [[1], [0]], 1, 1)
    with pytest.raises(mflq.InputError, match="entry 0 is NaN"):
        mflq.Game(**PLAIN, x_ref=[np.nan, 0, 0])
    (tmp_path / "g.yaml").write_text("{A: 1, B: 1, Q: 1, R: 1, x_ref: [.nan]}")
    with pytest.raises(mflq.InputError, match="entry 1 is NaN"):
        mflq.Game.load(tmp_path / "g.yaml")
