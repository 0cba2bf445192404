"""A limit on someone else's silence, which never counts ours.

A plain timer blames the peer for time in which this process was stopped or its loop was blocked, and it fires before
the bytes that arrived meanwhile are read. A watchdog leaves out the time by which it was woken late, and lets the
sockets be read once more before it gives up.
"""

import asyncio
from collections.abc import Callable
from time import monotonic
from weakref import WeakValueDictionary

# A pause shows only by making a look late, so the most of one that can go unnoticed is this share of the limit.
LOOKS_A_LIMIT = 8
# Long enough for the loop to read its sockets, and for a task to take what was read.
LAST_LOOK_SECONDS = 0.02
# The event loop rounds anything shorter to no wait at all.
SHORTEST_WAIT_SECONDS = 0.001
# Nearly every watchdog is stopped long before its first look, and a timer is dear to set and to cancel. So a look
# that is this far off is brought forward to a whole second, and all those of that second share one timer.
SHARED_TIMER_FROM_SECONDS = 2


class Watchdog:
    """Calls `expired` once, after `limit` seconds without progress.

    `moved_at` gives the monotonic time of the latest progress. Asking for it spares resetting a timer for every token.
    """

    __slots__ = ("_company", "_due", "_expired", "_held", "_limit", "_moved_at", "_silent_since", "_timer")

    def __init__(self, limit: float, expired: Callable[[], None], moved_at: Callable[[], float] | None = None) -> None:
        self._limit = limit
        self._expired = expired
        self._moved_at = moved_at
        self._silent_since = monotonic()
        # How much of the present silence is ours.
        self._held = 0.0
        # It has a timer of its own, or is in the company of those that share one.
        self._timer: asyncio.Handle | None = None
        self._company: _Company | None = None
        self._look_in(limit / LOOKS_A_LIMIT, last=False)

    def stop(self) -> None:
        if self._company:
            self._company.watchdogs.discard(self)
        if self._timer:
            self._timer.cancel()

    def silent_seconds(self) -> float:
        """The present silence, less our own part in it."""
        return min(monotonic(), self._due) - self._silent_since - self._held

    def _look_in(self, seconds: float, last: bool) -> None:
        loop = asyncio.get_running_loop()
        if seconds >= SHARED_TIMER_FROM_SECONDS:
            self._due = (monotonic() + seconds) // 1
            self._company = _COMPANIES.get((loop, self._due)) or _Company(loop, self._due)
            self._company.watchdogs.add(self)
        else:
            seconds = max(seconds, SHORTEST_WAIT_SECONDS)
            self._due = monotonic() + seconds
            self._timer = loop.call_later(seconds, self._look, last)

    def _look(self, last: bool) -> None:
        if self._moved_at and (moved_at := self._moved_at()) > self._silent_since:
            self._silent_since, self._held = moved_at, 0.0
        now = monotonic()
        self._held += max(0.0, now - max(self._due, self._silent_since))
        left = self._limit - (now - self._silent_since - self._held)
        if left > 0:
            self._look_in(min(left, self._limit / LOOKS_A_LIMIT), last=False)
        elif last:
            self._expired()
        else:
            self._look_in(LAST_LOOK_SECONDS, last=True)


class _Company:
    """The watchdogs whose next look is at one monotonic second, and their timer."""

    def __init__(self, loop: asyncio.AbstractEventLoop, second: float) -> None:
        self.watchdogs: set[Watchdog] = set()
        _COMPANIES[loop, second] = self
        loop.call_later(second - monotonic(), self._wake_all, loop, second)

    def _wake_all(self, loop: asyncio.AbstractEventLoop, second: float) -> None:
        # The loop's clock may be ahead of ours, and whoever joined after this would never look again.
        del _COMPANIES[loop, second]
        while self.watchdogs:
            watchdog = self.watchdogs.pop()
            watchdog._timer = loop.call_soon(watchdog._look, False)


# Those whose timers are yet to fire. Each is kept alive by its timer, and so goes with a loop that is closed.
_COMPANIES: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, float], _Company] = WeakValueDictionary()
