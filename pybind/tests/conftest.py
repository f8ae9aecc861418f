import json
import os
from pathlib import Path

import matplotlib
import pytest
from problems import random_game, run

import mflq

matplotlib.use("agg")


@pytest.fixture(scope="session")
def game():
    return random_game(seed=0)


@pytest.fixture(scope="session")
def policy(game):
    return mflq.solve(game).policy


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Put ctrlrun on the PATH, and keep figures off the screen."""
    tools = tmp_path_factory.mktemp("bin")
    run("go", "build", "-o", tools, "./cmd/ctrlrun", cwd=Path(__file__).parents[2])
    return os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}", "MPLBACKEND": "agg"}


def pytest_generate_tests(metafunc):
    """Give a test that asks for one of these names each case in $MFLQ_CASES."""
    files = dict(riccati_case="riccati.json", game_case="games.json", report_case="reports.json")
    for name, file in files.items():
        if name in metafunc.fixturenames:
            folder = os.environ.get("MFLQ_CASES")
            cases = json.loads(Path(folder, file).read_text()) if folder else []
            metafunc.parametrize(name, cases, ids=[case["name"] for case in cases])
