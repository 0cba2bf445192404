"""Metric families that take whole arrays of counts and render in small steps.

prometheus-client negotiates the format and writes each heading. Its Histogram takes one observation at a time, too dear
for every token, and its writer would take most of a second over a page at the label cap, so samples are written here.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import Generic, TypeVar

from prometheus_client import exposition
from prometheus_client.core import Metric
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.registry import Collector

from proxy.model import Gaps, Steps, edge_label

PREFIX = "tokenpulse_"

Labels = tuple[str, ...]
Encoder = Callable[[Collector], bytes]
# What an exemplar leads to: a call's id, its trace's id, and the Unix time at which it was counted.
Link = tuple[str, str | None, float]
V = TypeVar("V")


class _Only(Collector):
    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


def encode(metrics: Iterable[Metric], encoder: Encoder) -> bytes:
    return encoder(_Only(metrics)).removesuffix(b"# EOF\n")


# Every family asks, and each scrape may bring another encoder.
@lru_cache(maxsize=1)
def is_openmetrics(encoder: Encoder) -> bool:
    return encoder(_Only(())) == b"# EOF\n"


@cache
def _heading(name: str, description: str, kind: str, in_openmetrics: bool) -> bytes:
    encoder = openmetrics.generate_latest if in_openmetrics else exposition.generate_latest
    return encode([Metric(name.removesuffix("_total"), description, kind)], encoder)


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace("\n", "\\n").replace('"', '\\"')


def _template(names: Labels) -> str:
    """For `str.format`, which takes the values in the order of `names` and writes the labels in sorted order."""
    inside = ",".join([f'{name}="{{{names.index(name)}}}"' for name in sorted(names)])
    return "{{" + inside + "}}" if inside else ""


class Family(Generic[V]):
    kind: str

    def __init__(self, name: str, description: str, labels: Labels) -> None:
        self.name = PREFIX + name
        self.description = description
        self.labels = labels
        self.series: dict[Labels, V] = {}
        self._braces = _template(labels).format

    def forget(self, leading: Labels) -> None:
        for labels in [labels for labels in self.series if labels[: len(leading)] == leading]:
            del self.series[labels]

    def render(self, encoder: Encoder, page: list[bytes]) -> Steps[None]:
        exemplars = is_openmetrics(encoder)
        page.append(_heading(self.name, self.description, self.kind, exemplars))
        for labels, value in list(self.series.items()):
            page.append(self._lines(list(map(_escaped, labels)), value, exemplars).encode())
            yield

    def _lines(self, labels: list[str], value: V, exemplars: bool) -> str:
        raise NotImplementedError


class _Scalar(Family[float]):
    def _lines(self, labels: list[str], value: float, exemplars: bool) -> str:
        return f"{self.name}{self._braces(*labels)} {float(value)}\n"


class Counter(_Scalar):
    kind = "counter"

    def add(self, labels: Labels, amount: float = 1) -> None:
        self.series[labels] = self.series.get(labels, 0) + amount


class Gauge(_Scalar):
    kind = "gauge"


class Tally:
    __slots__ = ("counts", "exemplars", "total")

    def __init__(self, buckets: int) -> None:
        self.counts = [0] * buckets
        self.total = 0.0
        # The latest call in each bucket.
        self.exemplars: dict[int, tuple[Link, float]] = {}


class Histogram(Family[Tally]):
    kind = "histogram"

    def __init__(self, name: str, description: str, labels: Labels, edges: Sequence[float]) -> None:
        super().__init__(name, description, labels)
        self._edges = edges
        self._index = {edge_label(edge): index for index, edge in enumerate((*edges, float("inf")))}
        self._bucket_braces = _template((*labels, "le")).format

    def tally(self, labels: Labels) -> Tally:
        if labels not in self.series:
            self.series[labels] = Tally(len(self._index))
        return self.series[labels]

    def observe(self, labels: Labels, value: float | None, link: Link | None = None) -> None:
        """An unknown value is no sample."""
        if value is not None:
            tally = self.series.get(labels) or self.tally(labels)
            bucket = bisect_left(self._edges, value)
            tally.counts[bucket] += 1
            tally.total += value
            if link:
                tally.exemplars[bucket] = link, value

    def merge(self, labels: Labels, gaps: Gaps) -> None:
        if gaps.count:
            tally = self.tally(labels)
            for edge, count in gaps.buckets.items():
                tally.counts[self._index[edge]] += count
            tally.total += gaps.sum_seconds

    def _lines(self, labels: list[str], value: Tally, exemplars: bool) -> str:
        # No escaped value holds a line break, so one can keep the place of the edge.
        before, _, after = self._bucket_braces(*labels, "\n").partition("\n")
        counts = list(accumulate(value.counts))
        opening = f"{self.name}_bucket{before}"
        lines = [f"{opening}{edge}{after} {count}.0" for edge, count in zip(self._index, counts, strict=True)]
        for bucket, ((call_id, trace_id, at), observed) in value.exemplars.items() if exemplars else ():
            trace = f',trace_id="{_escaped(trace_id)}"' if trace_id else ""
            lines[bucket] += f' # {{call_id="{_escaped(call_id)}"{trace}}} {float(observed)} {at:.3f}'
        braces = self._braces(*labels)
        lines += f"{self.name}_count{braces} {counts[-1]}.0", f"{self.name}_sum{braces} {value.total}\n"
        return "\n".join(lines)
