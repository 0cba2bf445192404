"""A summary of any number of calls, in bounded space. Merging two gives what adding all their calls to one would.

Its JSON is a stored format, which docs/history.md describes. Every part is named, so a later release may add a tally,
a histogram or a column. Changing what one means takes a new VERSION, and code that still reads this one.
"""

from bisect import bisect_right
from dataclasses import dataclass, field, fields
from typing import Literal

import msgspec

from proxy.diagnose import histogram
from proxy.diagnose.figures import Figures
from proxy.diagnose.group import BREAKDOWNS, TIMINGS, Counts, Tallies
from proxy.diagnose.histogram import Histogram, bucket_of
from proxy.diagnose.marks import Marks
from proxy.diagnose.money.charge import charge_of
from proxy.diagnose.record import Record
from proxy.diagnose.sample import Sample

# A report merges a dozen summaries or more, which together give a fit the thousand rows that it can use.
STORED_ROWS = 100
_HISTOGRAMS = [(name, Figures._fields.index(name)) for name in (*TIMINGS, "input_tokens")]
_TALLIES = [tally.name for tally in fields(Tallies)]


@dataclass
class Summary(Counts):
    version: Literal[1] = 1
    calls: int = 0
    # By the name of a figure, or of a breakdown and its bin, such as `first_token_by_load/2-4`.
    histograms: dict[str, Histogram] = field(default_factory=dict)
    marks: Marks = field(default_factory=Marks)
    sample: Sample = field(default_factory=Sample)

    def add(self, record: Record, started_at: float, figures: Figures) -> None:
        self.calls += 1
        self.count(record, figures, charge_of(record), target_seconds=None)
        self.marks.add(record, started_at)
        self.sample.add(record, started_at, figures)
        for name, index in _HISTOGRAMS:
            if (value := figures[index]) is not None:
                self._count_in(name, bucket_of(value))
        if figures.provider_first_token is not None:
            bucket = bucket_of(figures.provider_first_token)
            for name, (figure, edges, labels) in BREAKDOWNS.items():
                if (value := getattr(figures, figure)) is not None:
                    self._count_in(f"{name}/{labels[bisect_right(edges, value)]}", bucket)

    def merge(self, later: "Summary") -> None:
        """`later` is left as it was. Where both have advice for a fault, its advice is kept."""
        self.calls += later.calls
        for name in _TALLIES:
            setattr(self.tallies, name, getattr(self.tallies, name) + getattr(later.tallies, name))
        self.spending.merge(later.spending)
        for cause, fault in later.cache_faults.items():
            self.cache_fault(cause).merge(fault)
        self.buffering.merge(later.buffering)
        for name, counts in later.histograms.items():
            histogram.merge(self.histograms.setdefault(name, {}), counts)
        self.marks.merge(later.marks)
        self.sample.merge(later.sample)

    def encode(self) -> str:
        self.sample.shrink(STORED_ROWS)
        return msgspec.json.encode(self).decode()

    def _count_in(self, name: str, bucket: int) -> None:
        if (counts := self.histograms.get(name)) is None:
            counts = self.histograms[name] = {}
        counts[bucket] = counts.get(bucket, 0) + 1


decode_summary = msgspec.json.Decoder(Summary).decode
