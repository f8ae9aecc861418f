"""Small tables, as text and as HTML."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import wrap

import numpy as np

MOST_ROWS, MOST_COLUMNS = 10, 8  # of an array; so many columns of numbers fit a terminal
MOST_CHARACTERS = 500  # of a cell: room for any of our own reasons
MOST_LABEL = 24
LINE = 100
GAP = "..."


@dataclass(frozen=True)
class Table:
    """Rows of cells, each led by its label. A header is led by the title; facts have none."""

    header: list[str]
    rows: list[list[str]]


def cell(value: object, most: int = MOST_CHARACTERS) -> str:
    """Return a value as one line of printable text."""
    text = f"{value + 0.0:.5g}" if isinstance(value, float | np.floating) else str(value)
    if len(text) > most:
        text = text[: most - len(GAP)] + GAP
    return "".join(c if c.isprintable() else " " for c in text)


def grid(
    title: str,
    rows: Sequence[object],
    columns: Sequence[object],
    entry: Callable[[int, int], object],
) -> Table:
    """Return a table of entry(row, column), without its middle if it is large."""
    down, across = _ends(len(rows), MOST_ROWS), _ends(len(columns), MOST_COLUMNS)
    if None in down or None in across:
        title += f" ({len(rows)} x {len(columns)})"

    def label(names: Sequence[object], i: int | None) -> str:
        return GAP if i is None else cell(names[i], MOST_LABEL)

    def cells(i: int | None) -> list[str]:
        return [GAP if i is None or j is None else cell(entry(i, j)) for j in across]

    header = [title, *(label(columns, j) for j in across)]
    return Table(header, [[label(rows, i), *cells(i)] for i in down])


def _ends(count: int, most: int) -> Sequence[int | None]:
    if count <= most:
        return range(count)
    each = (most - 1) // 2
    return [*range(each), None, *range(count - each, count)]


def as_text(title: str, tables: Sequence[Table]) -> str:
    return "\n\n".join([title, *("\n".join(_lines(table)) for table in tables)])


def _lines(table: Table) -> list[str]:
    rows = [table.header, *table.rows] if table.header else table.rows
    first, *widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if not table.header:
        return [
            f"{name if i == 0 else '':{first}}  {line}"
            for name, value in rows
            for i, line in enumerate(wrap(value, LINE - first - 2))
        ]
    return [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    ]


def as_html(title: str, tables: Sequence[Table]) -> str:
    # The classes keep a notebook from reading text between dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(title)}</b>'
        '<div style="display:flex;flex-wrap:wrap;align-items:flex-start;gap:0 2em">'
        f"{''.join(map(_html_table, tables))}</div></div>"
    )


def _html_table(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        side = "right" if table.header else "left"
        rest = "".join(f'<{tag} style="text-align:{side}">{escape(c)}</{tag}>' for c in cells[1:])
        return f'<tr><th style="text-align:left">{escape(cells[0])}</th>{rest}</tr>'

    head = f"<thead>{row(table.header, 'th')}</thead>" if table.header else ""
    body = "".join(row(cells, "td") for cells in table.rows)
    return f'<table style="width:auto;margin:0.5em 0">{head}<tbody>{body}</tbody></table>'
