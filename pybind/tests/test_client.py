import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import mflq

ROOT = Path(__file__).parents[2]
CART = ROOT / "control/testdata/cart.json"


@pytest.fixture(params=["udp", "shm"])
def serve(request, environment, tmp_path):
    @contextmanager
    def running(*flags):
        listen = ":0" if request.param == "udp" else f"shm:{tmp_path}/region"
        command = ["ctrlrun", "run", CART, "--json", "--listen", listen, "--timeout", "1m", *flags]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        ) as daemon:
            try:
                yield json.loads(daemon.stderr.readline())["address"]
            finally:
                daemon.terminate()

    return running


@pytest.mark.parametrize("flags", [[], ["--rate", "10"]])
def test_steps_follow_the_law(serve, flags):
    X, given = np.array([[1.0, 0], [2, 0], [-3, 0]]), np.array([1.0, 1])
    with serve(*flags) as address, mflq.Client(address, timeout=10) as client:
        first = client.step_all(X)
        assert client.status == "clamped"
        np.testing.assert_allclose(client.step([2, 1], given), [0.5 - 0.9 + 1.5 - 2.5])
        np.testing.assert_allclose(client.step_all(X[:2], given, x_ref=given), [[2.1], [1.2]])
        np.testing.assert_allclose(client.step([2, 0]), [0.5])
        assert (client.status, client.swaps) == ("ok", 0)
    np.testing.assert_allclose(first, [[2.6], [1.7], [4]])


def test_step_takes_what_a_fleet_takes(serve):
    rng = np.random.default_rng(1)
    fleet, out = mflq.Fleet(mflq.Policy.load(CART), agents=4), np.empty((4, 1))
    with serve() as address, mflq.Client(address, timeout=10) as client:
        for x_rows, u_rows in [((), ()), ((4,), ()), ((), (4,)), ((4,), (4,))]:
            Y, ids = rng.normal(size=(4, 2)), rng.permutation(4) + 2**60
            Y[2, 0] = np.nan
            x_ref, u_ref = rng.normal(size=(*x_rows, 2)), rng.normal(size=(*u_rows, 1))
            assert client.step(Y, ids, x_ref, u_ref, out) is out
            np.testing.assert_array_equal(out, fleet.step(Y, ids, x_ref, u_ref))
            assert (client.status, client.statuses) == ("clamped", fleet.status)
        assert client.step([2, 0], ids=5) == 0.5
        assert client.statuses == ("ok",)
        for wrong, message in [
            ({"ids": [1, 1, 2, 3]}, "repeated"),
            ({"ids": [0.5, 1, 2, 3]}, "whole numbers"),
            ({"ids": [1, 2]}, r"shape \(4,\)"),
            ({"x_ref": np.zeros((2, 2))}, "one row or 4 rows"),
            ({"x_ref": np.zeros((4, 1))}, "does not fit"),
            ({"u_ref": [0, 0, 0, 0]}, "does not fit"),
            ({"u_ref": [np.inf]}, "u_ref is not finite"),
            ({"out": np.zeros((3, 1))}, "out has shape"),
        ]:
            with pytest.raises(mflq.InputError, match=message):
                client.step(Y, **wrong)


def test_bad_steps_raise_and_the_next_one_works(serve):
    with serve() as address, mflq.Client(address, timeout=10) as client:
        for X, message in [
            ([[np.nan, 0]], "not finite"),
            ([[1, 2, 3]], r"\(1, 3\) does not fit"),
            ([1, 2], "a row for each agent"),
            (np.zeros((0, 2)), "cannot hold"),
            (np.zeros((20_000, 2)), "not fit"),
        ]:
            with pytest.raises(mflq.InputError, match=message):
                client.step_all(X)
        assert client.step([2, 0]) == 0.5
        with pytest.raises(mflq.Error, match="client"), mflq.Client(address) as second:
            second.step([2, 0])
    with pytest.raises(mflq.InputError, match="closed"):
        client.step([2, 0])


def test_a_stopped_daemon_gives_no_reply(serve):
    with serve() as address:
        client = mflq.Client(address, timeout=0.05)
    with client, pytest.raises(mflq.NoReply):
        client.step([2, 0])


@pytest.mark.parametrize("flags", [[], ["--rate", "10"]])
def test_status_follows_a_failsafe(serve, flags):
    with serve("--timeout", "500ms", *flags) as address, mflq.Client(address, timeout=10) as client:
        assert client.status is None
        client.step([2, 0])
        deadline = time.monotonic() + 10
        while client.status != "failsafe":
            assert time.monotonic() < deadline
            time.sleep(0.01)
        client.timeout = 1
        with pytest.raises(mflq.Error):
            client.step([np.nan, 0])
        assert client.status == "failsafe"
        client.step([2, 0])
        assert client.status == "ok"


def test_status_sees_a_failsafe_that_a_full_socket_dropped(serve):
    with serve("--rate", "10", "--timeout", "1s") as address, mflq.Client(address) as client:
        client.step_all(np.zeros((4000, 2)))
        time.sleep(1.5)
        assert client.status == "failsafe"


def test_status_follows_a_rejection_and_an_exit(serve):
    with serve() as address:
        client = mflq.Client(address, timeout=10)
        client.step([2, 0])
        with pytest.raises(mflq.InputError):
            client.step([np.nan, 0])
        assert client.status == "rejected"
    with client:
        client.timeout = 0.05
        with pytest.raises(mflq.NoReply):
            client.step([2, 0])
        assert client.status == "failsafe"


@pytest.mark.parametrize("address", ["localhost", "raw:7410", ":99999", "shm:", f"shm:{CART}"])
def test_bad_addresses(address):
    with pytest.raises(mflq.InputError):
        mflq.Client(address)
