"""`ctrlrun solve` and `train`, from a game file to a policy file, beside a SciPy script."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import timing

import numpy as np

import mflq

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = """
import json, sys
import numpy as np
from scipy.linalg import solve_discrete_are

game = {key: np.array(value) for key, value in json.load(open(sys.argv[1])).items()}
B, Q, R = game["B1"], game["Q"], game["R1"]
policy = {}
for gain, A in (("K1", game["A"]), ("L1", game["A"] + game["A_bar"])):
    BX = B.T @ solve_discrete_are(A, B, Q, R)
    policy[gain] = np.linalg.solve(R + BX @ B, BX @ A).tolist()
json.dump(policy, open(sys.argv[2], "w"))
"""

rng = np.random.default_rng()
run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)


def compare(folder: Path, n: int) -> None:
    m = max(1, n // 4)
    A, A_bar = rng.standard_normal((2, n, n)) * 0.7 / np.sqrt(n)
    keys = dict(A=A, A_bar=A_bar, B1=rng.standard_normal((n, m)), Q=np.eye(n), R1=np.eye(m))
    game, ours, theirs = (folder / f"{name}.json" for name in ("game", "ours", "theirs"))
    game.write_text(json.dumps({key: value.tolist() for key, value in keys.items()}))
    script = partial(run, [sys.executable, "-c", SCRIPT, game, theirs])
    for verb in ("solve", "train"):
        command = partial(run, [folder / "ctrlrun", verb, game, "-o", ours])
        our_time, their_time = timing.best_times(command, script)
        wanted = json.loads(theirs.read_text())["L1"]
        np.testing.assert_allclose(mflq.Policy.load(ours).L1, wanted, atol=1e-7)
        timing.report(f"ctrlrun {verb}", n, "a SciPy script", our_time, their_time)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run(["go", "build", "-o", scratch, "./cmd/ctrlrun"], cwd=ROOT)
        for states in (2, 12, 32, 64, 256):
            compare(Path(scratch), states)
