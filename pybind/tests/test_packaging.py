"""Installs the package as users do, from the last commit, and uses it from another folder."""

import sys
import venv
from pathlib import Path

import pytest
from problems import run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]

USE = """
import importlib.resources, sys
import mflq
assert mflq.__file__.startswith(sys.prefix)
assert importlib.resources.files(mflq).joinpath("py.typed").is_file()
notices = importlib.resources.files(mflq).joinpath("THIRD_PARTY_NOTICES.txt").read_text("utf-8")
for owner in "The Go Authors", "The Gonum Authors", "Klaus Post", "Apache License":
    assert owner in notices, owner
mflq.train(mflq.Game(A=0.9, B1=1, B2=1, Q=1, R1=1, R2=2)).policy.save("policy.json")
print(mflq.Controller(mflq.Policy.load("policy.json")).step([1], [0])[0])
"""


def assert_usable(source, folder, environment):
    venv.create(folder / "clean", with_pip=True)
    python = folder / "clean/bin/python"
    run(python, "-I", "-m", "pip", "install", "--no-compile", source, "mujoco")
    assert float(run(python, "-I", "-c", USE, cwd=folder)) == pytest.approx(-0.84199047)
    for study in (ROOT / "examples/interbank.py", ROOT / "examples/quadrotors/formation.py"):
        run(python, "-I", study, cwd=folder, env=environment)
        assert (folder / f"{study.stem}.png").exists()


def test_the_wheel_of_the_sdist_passes_auditwheel_and_runs(tmp_path, environment):
    run("git", "clone", "--quiet", ROOT, tmp_path / "my clone")
    # By default, build makes the sdist and then makes the wheel from that alone.
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", tmp_path / "my clone")
    (wheel,) = tmp_path.glob("dist/*.whl")
    # Without a patcher, this passes only if the wheel needs no library but the system's.
    run(
        sys.executable,
        "-m",
        "auditwheel",
        "repair",
        "--patcher=none",
        "-w",
        tmp_path / "fit",
        wheel,
    )
    (wheel,) = tmp_path.glob("fit/*manylinux*.whl")
    assert_usable(wheel, tmp_path, environment)


def test_a_git_url_installs_and_runs(tmp_path, environment):
    assert_usable(f"git+{ROOT.as_uri()}", tmp_path, environment)
