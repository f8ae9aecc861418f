"""Packages that only some calls need."""

from importlib import import_module
from typing import Any


def needed(module: str) -> Any:
    """Import a module, or say how to get it."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as cause:
        if cause.name not in (module, package):
            raise
        way_out = f"this call needs {package}, which mflq does not install: pip install {package}"
        raise ModuleNotFoundError(way_out, name=package) from None
