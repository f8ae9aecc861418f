"""Saving a figure."""

import os
from io import BytesIO
from typing import TYPE_CHECKING

from . import _mflq as go
from ._arrays import Path, path_text
from ._errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def saved(figure: "Figure", path: Path | None) -> "Figure":
    """Draw the whole figure, in the format that path's ending names, and write it atomically."""
    if path is None:
        return figure
    name = path_text(path)
    ending = os.path.splitext(name)[1][1:].lower()
    if not ending:  # as matplotlib does
        ending = figure.canvas.get_default_filetype()
        name = f"{name.rstrip('.')}.{ending}"
    formats = figure.canvas.get_supported_filetypes()
    if ending not in formats:
        raise InputError(f"cannot plot to {name}: its ending must be one of {', '.join(formats)}")
    image = BytesIO()
    figure.savefig(image, format=ending)
    # The extension encodes text as it does a path, which gives these bytes back.
    go.call(go.facade_WriteFile, path=name, text=os.fsdecode(image.getvalue()))
    return figure
