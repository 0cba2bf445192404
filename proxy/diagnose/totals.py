"""What the health and the series need of any number of calls. It is a small part of a summary, and far quicker."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from operator import add, attrgetter
from typing import Any

import msgspec

from proxy.diagnose import histogram, statistics
from proxy.diagnose.figures import figures_of
from proxy.diagnose.group import Counts, Tallies
from proxy.diagnose.histogram import Histogram
from proxy.diagnose.marks import Marks
from proxy.diagnose.money.charge import charge_of
from proxy.diagnose.money.spending import Spending
from proxy.diagnose.record import Record
from proxy.diagnose.statistics import MICROSECOND_DIGITS, rounded, share

_counts_of = attrgetter(*(tally.name for tally in fields(Tallies)))


class _Stored(msgspec.Struct):
    """A stored summary without its sample. Only the histograms that are wanted get decoded."""

    calls: int
    tallies: Tallies
    histograms: dict[str, msgspec.Raw]
    marks: Marks = msgspec.field(default_factory=Marks)
    spending: Spending = msgspec.field(default_factory=Spending)


_decode_stored = msgspec.json.Decoder(_Stored).decode
_decode_histogram = msgspec.json.Decoder(Histogram).decode


@dataclass(slots=True)
class Totals:
    calls: int = 0
    tallies: Tallies = field(default_factory=Tallies)
    marks: Marks = field(default_factory=Marks)
    spending: Spending = field(default_factory=Spending)
    # By the name of a figure. A summary gives a histogram, and a call its value, so calls alone are told exactly.
    histograms: dict[str, Histogram] = field(default_factory=dict)
    values: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def of_summary(cls, text: str, figures: Sequence[str]) -> "Totals":
        stored = _decode_stored(text)
        histograms = {name: _decode_histogram(stored.histograms[name]) for name in figures if name in stored.histograms}
        return cls(stored.calls, stored.tallies, stored.marks, stored.spending, histograms)

    @property
    def cache_hit_rate(self) -> float | None:
        return share(self.tallies.cached_tokens, self.tallies.reported_tokens)

    @property
    def cost(self) -> dict[str, Any]:
        return self.spending.as_json(self.calls)

    def add(self, record: Record, started_at: float, figures: Sequence[str]) -> None:
        own = figures_of(record)
        self.calls += 1
        Counts(self.tallies, self.spending).count(record, own, charge_of(record), target_seconds=None)
        self.marks.add(record, started_at)
        for name in figures:
            if (value := getattr(own, name)) is not None:
                self.values.setdefault(name, []).append(value)

    def merge(self, later: "Totals") -> None:
        """`later` is left as it was."""
        self.calls += later.calls
        self.tallies = Tallies(*map(add, _counts_of(self.tallies), _counts_of(later.tallies)))
        self.marks.merge(later.marks)
        self.spending.merge(later.spending)
        for name, counts in later.histograms.items():
            if name in self.histograms:
                histogram.merge(self.histograms[name], counts)
            else:
                self.histograms[name] = counts.copy()
        for name, values in later.values.items():
            self.values.setdefault(name, []).extend(values)

    def percentile(self, figure: str, fraction: float) -> float | None:
        if figure not in self.histograms:
            return rounded(statistics.percentile(sorted(self.values.get(figure, ())), fraction), MICROSECOND_DIGITS)
        counts = self.histograms[figure]
        for bucket in map(histogram.bucket_of, self.values.pop(figure, ())):
            counts[bucket] = counts.get(bucket, 0) + 1
        return rounded(histogram.percentile(counts, fraction), MICROSECOND_DIGITS)
