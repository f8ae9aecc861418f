import json
import subprocess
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


def test_bad_steps_raise_and_the_next_one_works(serve):
    with serve() as address, mflq.Client(address, timeout=10) as client:
        for X, message in [
            ([[np.nan, 0]], "not finite"),
            ([[1, 2, 3]], r"\(1, 3\) does not fit"),
            ([1, 2], "a row for each agent"),
            (np.zeros((0, 2)), "cannot hold"),
            (np.zeros((20_000, 2)), "do not fit"),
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


@pytest.mark.parametrize("address", ["localhost", "raw:7410", ":99999", "shm:", f"shm:{CART}"])
def test_bad_addresses(address):
    with pytest.raises(mflq.InputError):
        mflq.Client(address)
