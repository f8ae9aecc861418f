"""A masked entry is refused by name, however it arrives."""

import socket
from collections import deque

import numpy as np
import pytest

import mflq

MASKED = np.ma.array([[0.5, 0.1], [0.0, 0.5]], mask=[[0, 1], [0, 0]])
EYE = np.eye(2)


class Variable:
    """Gives a masked array when converted, as a netCDF variable does."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def objects(array):
    holder = np.empty(array.shape, object)
    for index in np.ndindex(array.shape):
        holder[index] = array[index]
    return holder


FORMS = {
    "array": lambda array: array,
    "rows": list,
    "deque": deque,
    "entries": lambda array: [tuple(row) for row in array],
    "objects": objects,
    "variable": Variable,
    "variables": lambda array: [Variable(row) for row in array],
}
CALLS = {
    "A": lambda value: mflq.Game(A=value, B=EYE, Q=1, R=1),
    "B": lambda value: mflq.dare(EYE / 2, value, 1, 1),
    "K1": lambda value: mflq.Policy(K1=value, L1=EYE),
    "X": lambda value: mflq.Controller(mflq.Policy(K1=EYE, L1=EYE)).step_all(value),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("name", CALLS)
def test_only_masked_entries_are_refused(name, form):
    CALLS[name](form(np.ma.array(MASKED.data, mask=False)))
    with pytest.raises(mflq.InputError, match=f"^{name} has masked entries"):
        CALLS[name](form(MASKED))


def test_a_stack_may_not_hide_a_mask():
    with pytest.raises(mflq.InputError, match="A has masked entries"):
        mflq.dare([MASKED.data, MASKED], EYE, 1, 1)


def test_an_output_may_not_be_masked():
    controller = mflq.Controller(mflq.Policy(K1=EYE, L1=EYE))
    with pytest.raises(mflq.InputError, match="out has masked entries"):
        controller.step_all(EYE, out=MASKED.copy())
    out = np.ma.zeros((2, 2))
    assert controller.step_all(EYE, out=out) is out
    assert (out == -EYE).all()


def test_an_oracle_may_not_mask_its_results(game):
    def oracle(*batch, **options):
        cost, Sy, Sz = mflq.Simulator(game)(*batch, **options)
        return cost, list(np.ma.masked_greater(Sy, 0)), Sz

    with pytest.raises(mflq.InputError, match="Sy has masked entries"):
        mflq.train(game, oracle=oracle, iterations=1)


@pytest.mark.parametrize("dtype", [np.uint64, np.int64])
@pytest.mark.parametrize("form", [FORMS["array"], Variable])
def test_seeds_may_not_be_masked(form, dtype):
    simulator = mflq.Simulator(mflq.Game(A=0.5, B=1, Q=1, R=1))

    def costs(seeds):
        return simulator(*[np.zeros((2, 1, 1))] * 2, None, None, seeds, gamma=1, horizon=3)[0]

    assert (costs(form(np.ma.array([1, 2], dtype))) == costs([1, 2])).all()
    with pytest.raises(mflq.InputError, match="seeds has masked entries"):
        costs(form(np.ma.array([1, 2], dtype, mask=[0, 1])))


def test_a_client_sends_no_masked_state():
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.bind(("127.0.0.1", 0))
        client = mflq.Client(f"127.0.0.1:{peer.getsockname()[1]}")
        with client, pytest.raises(mflq.InputError, match="X has masked entries"):
            client.step_all(list(MASKED))


def test_a_list_that_holds_itself_is_refused():
    loop = [1.0]
    loop.append(loop)
    with pytest.raises(mflq.InputError, match="rows of equal length"):
        mflq.dlyap(loop, 1)
