"""Many calls' figures at four bytes each, so that a million calls fit in memory. NaN stands for unknown."""

from array import array
from collections.abc import Iterable
from itertools import filterfalse
from math import isnan, nan
from struct import Struct

from proxy.diagnose.figures import Figures

_WIDTH = len(Figures._fields)
# An array would convert each value by itself, which is slower.
_pack_row = Struct(f"{_WIDTH}f").pack
# A sample looks at this many calls for each row wanted, so that it fills up even where most lack a figure.
CALLS_SEARCHED_A_ROW = 8


def known(values: Iterable[float]) -> list[float]:
    return list(filterfalse(isnan, values))


class Columns:
    """A column is named after its field of `Figures`."""

    def __init__(self) -> None:
        self._values = array("f")

    def add(self, figures: Figures) -> None:
        self._values.frombytes(_pack_row(*[nan if value is None else value for value in figures]))

    def column(self, field: str) -> "array[float]":
        """One value a call, NaN included."""
        return self._values[Figures._fields.index(field) :: _WIDTH]

    def known(self, field: str) -> list[float]:
        return known(self.column(field))

    def sample(self, *fields: str, most: int) -> list[tuple[float, ...]]:
        """These fields of the calls that have them all, evenly thinned to at most `most` rows."""
        step = len(self._values) // _WIDTH // (CALLS_SEARCHED_A_ROW * most) + 1
        searched = zip(*(self.column(field)[::step] for field in fields), strict=True)
        # One NaN makes the whole sum NaN.
        rows = [row for row in searched if not isnan(sum(row))]
        return rows[:: len(rows) // most + 1]
