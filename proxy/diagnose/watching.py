"""Two ways to show calls to a Watch in the order in which they ended. Both give the same findings.

`WatchAfterSorting` takes any order, and pays for it by keeping every call. `WatchWhileReading` keeps only the latest
few thousand, and so suits a log as the proxy wrote it, if it can be read again should it prove to be out of order.
"""

from collections.abc import Sequence
from itertools import islice
from math import inf

from proxy.diagnose.findings import Watch
from proxy.diagnose.findings.evidence import BY_PLACE, Evidence, Place
from proxy.diagnose.findings.finding import Json
from proxy.diagnose.time_order import TimeOrder
from proxy.model import Hanging, Steps

# A record may come after this many that ended later. The proxy's own are out of place by a few at most.
HELD_CALLS = 2048
# About a millisecond of work, which is as long as a report should keep its caller from other things.
CALLS_A_STEP = 16


class OutOfOrder(Exception):
    """A call ended before one that the Watch has already seen."""


class WatchAfterSorting:
    def __init__(self, target_seconds: float | None) -> None:
        self._target_seconds = target_seconds
        self._calls = TimeOrder()

    def add(self, calls: list[Evidence]) -> None:
        for call in calls:
            self._calls.add(call)

    def findings(self, now: float | None, hanging: Sequence[Hanging]) -> Steps[list[Json]]:
        watch = Watch(self._target_seconds)
        calls = iter(self._calls)
        while batch := list(islice(calls, CALLS_A_STEP)):
            watch.see(batch)
            yield
        return watch.findings(now, hanging)


class WatchWhileReading:
    def __init__(self, target_seconds: float | None) -> None:
        self._watch = Watch(target_seconds)
        self._held: list[Evidence] = []
        self._watched_to: Place = (-inf, -inf, "")

    def add(self, calls: list[Evidence]) -> None:
        """Raises OutOfOrder, after which the findings would lack these calls."""
        if calls and min(map(BY_PLACE, calls)) < self._watched_to:
            raise OutOfOrder
        self._held += calls
        if len(self._held) >= 2 * HELD_CALLS:
            self._watch_earliest(len(self._held) - HELD_CALLS)

    def findings(self, now: float | None, hanging: Sequence[Hanging]) -> Steps[list[Json]]:
        yield
        self._watch_earliest(len(self._held))
        return self._watch.findings(now, hanging)

    def _watch_earliest(self, calls: int) -> None:
        self._held.sort(key=BY_PLACE)
        earliest, self._held = self._held[:calls], self._held[calls:]
        self._watch.see(earliest)
        if earliest:
            self._watched_to = earliest[-1].place


Watching = WatchWhileReading | WatchAfterSorting


def start_watching(target_seconds: float | None, in_order: bool) -> Watching:
    return WatchWhileReading(target_seconds) if in_order else WatchAfterSorting(target_seconds)
