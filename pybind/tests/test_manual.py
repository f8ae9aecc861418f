"""Runs the examples, and the Python blocks of the README and docs, as a reader would."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from problems import run_python

import mflq

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    p for p in sorted([*ROOT.glob("*.md"), *ROOT.glob("*/*.md")]) if BLOCK.search(p.read_text())
]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Put ctrlrun on the PATH, and keep figures off the screen."""
    tools = tmp_path_factory.mktemp("bin")
    subprocess.run(["go", "build", "-o", tools, "./cmd/ctrlrun"], cwd=ROOT, check=True)
    return os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}", "MPLBACKEND": "agg"}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/**/*.py")), ids=lambda p: p.stem)
def test_example(script, environment, tmp_path):
    run_python(script, cwd=tmp_path, env=environment)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_page(page, environment, tmp_path):
    # This stands in for the repository's root, so that what the page writes lands elsewhere.
    for folder in ("examples", "docs"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    script = tmp_path / f"{page.stem}_page.py"
    script.write_text("\n".join(BLOCK.findall(page.read_text())))
    run_python(script, cwd=tmp_path, env=environment)


def test_every_public_name_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    for name in mflq.__all__:
        assert getattr(mflq, name).__doc__, name
        assert re.search(rf"`(mflq\.)?{name}\b", page), name
