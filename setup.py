"""Builds mflq._mflq: gopy's bindings of pybind/facade, joined by pybind/_extension."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

ROOT = Path(__file__).resolve().parent

# Each is a file that gopy writes, a pattern in it, and what takes its place.
PATCHES = [
    # An extension takes Python's symbols from its host, and must not link libpython.
    ("mflq.go", r"#cgo LDFLAGS:.*\n", ""),
    # Errors become the package's own exceptions.
    ("mflq.go", r"C\.PyErr_SetString\(C\.PyExc_RuntimeError, estr\)", "raise(__err)"),
    # Slices and handles never pass through gopy's helpers.
    ("build.py", r"(?m)^mod\.add_function\(.*\n", ""),
    (
        "build.py",
        r"mod\.add_include\(.*",
        "mod.add_include('\"_cgo_export.h\"')\n"
        "mod.after_init.write_error_check('mflq_init(m) < 0')",
    ),
]


def run(*command: str | Path, cwd: Path = ROOT, **env: str) -> str:
    env = os.environ | {"CGO_ENABLED": "1"} | env
    return subprocess.check_output(command, cwd=cwd, env=env, encoding="utf-8")


def generate(work: Path) -> None:
    """Write the extension's Go and C source into work."""
    options = ["-no-make", "-name=mflq", f"-vm={sys.executable}", f"-output={work}"]
    run("go", "tool", "gopy", "gen", *options, "./pybind/facade")
    for name, pattern, replacement in PATCHES:
        text, count = re.subn(pattern, replacement, (work / name).read_text("utf-8"))
        if not count:
            raise CompileError(f"gopy's {name} has no {pattern!r} to patch")
        (work / name).write_text(text, "utf-8")
    run("go", "tool", "goimports", "-w", work / "mflq.go")
    run(sys.executable, "build.py", cwd=work)
    shutil.copytree(ROOT / "pybind" / "_extension", work, dirs_exist_ok=True)


def linker_flags(work: Path) -> str:
    if sys.platform == "darwin":
        # Python's symbols come from the host. Each library's own are kept apart unasked.
        return "-Wl,-undefined,dynamic_lookup"
    # The version script keeps this Go runtime's symbols from any other's.
    return f"-Wl,--version-script={work}/exports.map"


def notices(work: Path) -> bytes:
    """Return the licences of Go and of each module that the extension links."""
    template = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}"
    modules = run("go", "list", "-deps", "-f", template, cwd=work).splitlines()
    runtime = "\t".join(run("go", "env", "GOVERSION", "GOROOT").splitlines())
    parts = []
    for module in [f"Go (https://go.dev/LICENSE) {runtime}", *sorted(set(modules))]:
        name, folder = module.split("\t")
        parts.append(f"======== {name}\n".encode())
        for entry in sorted(Path(folder).iterdir()):
            if re.search(r"(?i)licen[cs]e|copying|notice|patents", entry.name):
                for file in sorted(entry.iterdir()) if entry.is_dir() else [entry]:
                    parts += [f"-------- {file.name}\n".encode(), file.read_bytes()]
    return b"\n".join(parts)


class BuildGo(build_ext):
    def build_extension(self, ext: Extension) -> None:
        if not shutil.which("go"):
            raise CompileError("building mflq needs Go (https://go.dev/dl) on the PATH")
        target = Path(self.get_ext_fullpath(ext.name)).resolve()
        # The source imports pybind/internal; the underscore hides it from ./...
        with tempfile.TemporaryDirectory(prefix="_gopy", dir=ROOT / "pybind") as folder:
            work = Path(folder)
            generate(work)
            # Go splits flags twice, so a path with spaces needs two pairs of quotes.
            linker = f"""-ldflags=-s -extldflags '"{linker_flags(work)}"'"""
            flags = ["-trimpath", "-buildvcs=false", "-buildmode=c-shared", linker]
            cflags = shlex.join(["-O2", "-DNDEBUG", f"-I{np.get_include()}"])
            run("go", "build", *flags, "-o", "extension.so", cwd=work, CGO_CFLAGS=cflags)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(work / "extension.so", target)
            target.with_name("THIRD_PARTY_NOTICES.txt").write_bytes(notices(work))


setup(ext_modules=[Extension("mflq._mflq", sources=[])], cmdclass={"build_ext": BuildGo})
