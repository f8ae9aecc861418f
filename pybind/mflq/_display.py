"""How games, policies, results and reports show their numbers."""

from itertools import product
from typing import Any

import numpy as np

from ._labels import Axis, axes_of, labels
from ._tables import Table, as_html, as_text, cell, grid


class Shown:
    """Prints as small tables, and shows so in a notebook. Its repr stays one line."""

    def _shown(self) -> dict[str, Any]:
        """Return what to show, by name: numbers, text, arrays, tables and other such objects."""
        return vars(self)

    def __str__(self) -> str:
        return as_text(f"mflq.{type(self).__name__}", _tables(self))

    def _repr_html_(self) -> str:
        return as_html(f"mflq.{type(self).__name__}", _tables(self))

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        # IPython would take repr for the text.
        return {"text/plain": str(self)}


def _tables(owner: Shown, prefix: str = "") -> list[Table]:
    """Lay out the facts, the blocks side by side, any inner objects, and then the arrays."""
    values = dict(owner._shown())
    facts: list[list[str]] = []
    inner: list[Table] = []
    vectors: dict[Axis, dict[str, Any]] = {}
    matrices: list[Table] = []
    if isinstance(values.get("deviation"), Shown):
        blocks = {name: _flat(values.pop(name)) for name in ("deviation", "mean")}
        inner.append(_side_by_side(prefix.rstrip("."), blocks, facts))
    for name, value in _spread(values).items():
        axes = axes_of(name.rpartition(".")[2])
        title = prefix + name
        if isinstance(value, Table):
            inner.append(value)
        elif isinstance(value, Shown):
            inner += _tables(value, f"{title}.")
        elif not isinstance(value, np.ndarray):
            facts += [] if _is_absent(value) else [[title, cell(value)]]
        elif not axes:
            facts.append([title, f"array of shape {value.shape}"])
        elif value.ndim == 1:
            vectors.setdefault(axes[0], {})[title] = value
        else:
            matrices.append(_matrix(owner, title, value, axes))
    rows = [_vectors(owner, axis, named) for axis, named in vectors.items()]
    return [table for table in (Table([], facts), *inner, *matrices, *rows) if table.rows]


def _is_absent(value: object) -> bool:
    return value is None or value in ("", ())


def _spread(values: dict[str, Any]) -> dict[str, Any]:
    """Give each member of a named tuple a name of its own."""
    spread: dict[str, Any] = {}
    for name, value in values.items():
        if hasattr(value, "_asdict"):
            spread |= {f"{name}.{member}": each for member, each in value._asdict().items()}
        else:
            spread[name] = value
    return spread


def _flat(report: Shown, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in report._shown().items():
        flat |= _flat(value, f"{name}.") if isinstance(value, Shown) else {prefix + name: value}
    return flat


def _side_by_side(title: str, blocks: dict[str, dict[str, Any]], facts: list[list[str]]) -> Table:
    """Return a column for each block. Their sentences, too wide for one, join the facts."""
    rows = []
    if _alike(*blocks.values()):
        residuals = [each["residual"] for each in blocks.values() if "residual" in each]
        one = blocks["mean"] | ({"residual": max(residuals)} if residuals else {})
        blocks = {"": {name: each for name, each in one.items() if cell(each) != "nan"}}
    last = list(blocks)[-1]
    for name in blocks[last]:
        values = {block: each[name] for block, each in blocks.items()}
        if isinstance(values[last], str):
            facts += [[f"{b}.{name}".lstrip("."), cell(text)] for b, text in values.items() if text]
        elif not all(map(_is_absent, values.values())):
            rows.append([name, *map(cell, values.values())])
    return Table([title, *blocks], rows)


def _alike(deviation: dict[str, Any], mean: dict[str, Any]) -> bool:
    """Whether one column serves both blocks, as in LQR. Only the mean's residual has offsets."""
    return all(cell(deviation[name]) == cell(mean[name]) for name in mean.keys() - {"residual"})


def _matrix(owner: Shown, title: str, array: Any, axes: tuple[Axis, ...]) -> Table:
    names = [labels(owner, *each) for each in zip(axes, array.shape[-len(axes) :], strict=True)]
    if array.ndim == len(axes):
        return grid(title, names[0], names[1], array.item)
    # With a time axis, each step is a row.
    entries = [",".join(each) for each in product(*names)]
    return grid(f"{title} by step", range(len(array)), entries, array.reshape(len(array), -1).item)


def _vectors(owner: Shown, axis: Axis, named: dict[str, Any]) -> Table:
    rows = list(named.values())
    return grid("", list(named), labels(owner, axis, len(rows[0])), lambda i, j: rows[i][j])
