"""When the next call may start.

Clients that call as fast as a proxy relays get ahead of its analysis, which it then sheds. The run would show little of
the cache diagnosis, and its memory would be that of overload. So calls wait while a log is far behind.
"""

import asyncio
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import median_high
from time import monotonic

# For each proxy. Its log waits a tenth of a second between writes, and it sheds comparisons from 500 waiting calls.
MOST_CALLS_AHEAD = 300
# Calls then go on slowly, so a proxy that has stopped logging still gets some. Even a starved one records them faster.
_LONGEST_WAIT_SECONDS = 8
_POLL_SECONDS = 0.01
# Some twenty records.
_TAIL_BYTES = 64 * 1024
_NUMBER = re.compile(rb'"session":"call-(\d+)"')


class Pace:
    def __init__(self, rate: float, logs: Sequence[Path] = ()) -> None:
        """At most `rate` calls a second. With no `logs`, it lets the proxies be overloaded."""
        self._rate, self._logs = rate, logs
        self._next_start = 0.0
        self._logged_up_to = [0] * len(logs)
        self._looking = asyncio.Lock()

    async def wait(self, calls_so_far: int, out_of_service: Collection[int]) -> None:
        for proxy in out_of_service if self._logs else ():
            self._logged_up_to[proxy] = calls_so_far
        if self._is_ahead(calls_so_far):
            await self._let_logs_catch_up(calls_so_far)
        now = monotonic()
        start = max(now, self._next_start)
        self._next_start = start + 1 / self._rate
        await asyncio.sleep(start - now)

    def _is_ahead(self, calls_so_far: int) -> bool:
        return any(calls_so_far - number > MOST_CALLS_AHEAD * len(self._logs) for number in self._logged_up_to)

    async def _let_logs_catch_up(self, calls_so_far: int) -> None:
        deadline = monotonic() + _LONGEST_WAIT_SECONDS
        async with self._looking:
            while self._is_ahead(calls_so_far) and monotonic() < deadline:
                for proxy, log in enumerate(self._logs):
                    self._logged_up_to[proxy] = max(self._logged_up_to[proxy], _reached_by(log))
                if self._is_ahead(calls_so_far):
                    await asyncio.sleep(_POLL_SECONDS)


def _reached_by(log: Path) -> int:
    """The median of its last calls: the newest would hide a worker that is behind, and the oldest is a slow call."""
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return median_high([int(number) for number in _NUMBER.findall(file.read())] or [0])
