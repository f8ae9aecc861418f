"""Runs the examples, and the code blocks of the README and docs, as a reader would.

A block that is fenced as python, sh or go runs. Set-up commands and fragments are fenced as text.
"""

import os
import re
import shutil
from pathlib import Path

import pytest
from problems import run, run_python

import mflq

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def each_page_with(language):
    pages = sorted([*ROOT.glob("*.md"), *ROOT.glob("*/*.md")])
    return pytest.mark.parametrize(
        "page", [page for page in pages if blocks(page, language)], ids=lambda page: page.stem
    )


@pytest.fixture
def scratch_root(tmp_path):
    """Stand in for the repository's root, so that what a page writes lands elsewhere."""
    for folder in ("examples", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/**/*.py")), ids=lambda p: p.stem)
def test_example(script, environment, tmp_path):
    run_python(script, cwd=tmp_path, env=environment)


@each_page_with("python")
def test_python_blocks(page, environment, scratch_root):
    script = scratch_root / f"{page.stem}_page.py"
    script.write_text("\n".join(blocks(page, "python")))
    run_python(script, cwd=scratch_root, env=environment)


@each_page_with("sh")
def test_shell_blocks(page, environment, scratch_root):
    script = "\n".join(blocks(page, "sh"))
    assert not re.search(r"^(make|pip|go) ", script, re.MULTILINE), "fence set-up commands as text"
    run("sh", "-eu", "-c", script, cwd=scratch_root, env=environment)


def run_in_another_module(folder):
    """Run the Go program in a folder as a user's own module, without cgo."""
    options = {"cwd": folder, "env": os.environ | {"CGO_ENABLED": "0"}}
    shutil.copy(ROOT / "go.sum", folder)
    run("go", "mod", "init", "example.com/user", **options)
    run("go", "mod", "edit", "-replace", f"github.com/mflq/mflq={ROOT}", **options)
    return run("go", "run", "-mod=mod", ".", **options)


@each_page_with("go")
def test_go_blocks(page, tmp_path_factory):
    for program in blocks(page, "go"):
        folder = tmp_path_factory.mktemp("module")
        (folder / "main.go").write_text(program)
        assert run_in_another_module(folder)


def test_another_module_builds_against_control(scratch_root):
    assert "15 s: furthest cart 0.09 m" in run_in_another_module(scratch_root / "examples/convoy")


def test_every_public_name_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    for name in mflq.__all__:
        assert getattr(mflq, name).__doc__, name
        assert re.search(rf"`(mflq\.)?{name}\b", page), name
