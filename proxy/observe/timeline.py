"""When a stream's output arrived, in bounded space. Thinning keeps the longest silences exact."""

from bisect import bisect_left
from itertools import accumulate, pairwise, repeat
from operator import sub

from proxy.model import Span

TIMELINE_SPANS = 48
# Thinning sorts, so it is done seldom.
WORKING_SPANS = 4 * TIMELINE_SPANS


class Timeline:
    """Held as three columns, so that no step of thinning but the last has to loop over the spans."""

    def __init__(self) -> None:
        self._starts: list[float] = []
        self._ends: list[float] = []
        self._events: list[int] = []

    def add(self, times: list[float], events_each: int) -> None:
        while times:
            room = WORKING_SPANS - len(self._starts)
            fitting, times = times[:room], times[room:]
            self._starts += fitting
            self._ends += fitting
            self._events += repeat(events_each, len(fitting))
            if len(fitting) == room:
                self._starts, self._ends, self._events = self._thinned()

    def spans(self) -> tuple[Span, ...]:
        spans = zip(*self._thinned(), strict=True)
        return tuple([(round(start, 4), round(end, 4), events) for start, end, events in spans])

    def _thinned(self) -> tuple[list[float], list[float], list[int]]:
        """Merges neighbours. Half the cuts go to the longest silences, and half are spread evenly over the events."""
        starts, ends, count = self._starts, self._ends, len(self._starts)
        if count <= TIMELINE_SPANS:
            return starts, ends, self._events
        silence_before = [0.0, *map(sub, starts[1:], ends)]
        longest = sorted(range(1, count), key=silence_before.__getitem__)[-(TIMELINE_SPANS // 2) :]
        events_before = [0, *accumulate(self._events)]
        cuts = sorted({0, count, *longest, *_even_cuts(events_before, TIMELINE_SPANS // 2)})
        return (
            [starts[first] for first in cuts[:-1]],
            [ends[after - 1] for after in cuts[1:]],
            [events_before[after] - events_before[first] for first, after in pairwise(cuts)],
        )


def _even_cuts(events_before: list[int], parts: int) -> list[int]:
    """The first span after each of the equal shares of the events but the last."""
    return [bisect_left(events_before, events_before[-1] * part / parts) for part in range(1, parts)]
