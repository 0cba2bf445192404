"""Results as Markdown tables, aligned so that they also read well in a terminal."""

import math


def markdown_table(headings: list[str], rows: list[list[str]]) -> str:
    # A short row holds a remark, which may overflow rather than widen its column.
    full_rows = [headings, *(row for row in rows if len(row) == len(headings))]
    widths = [max(map(len, column)) for column in zip(*full_rows, strict=True)]
    widths[0] = max(len(row[0]) for row in [headings, *rows])
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)) + " |"
        for row in [headings, ["-" * width for width in widths], *rows]
    )


def number(value: float | None) -> str:
    """To three significant figures, with at most four decimals."""
    if value is None:
        return "-"
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(decimals, 0), 4)}f}"
