"""Runs analysis on the event loop, in slices so short that streams do not feel it.

The longer the queue, the more of the loop it gets, so that it cannot grow without bound:

    up to BEHIND_JOBS     a slice lasts as long as the loop's last turn, within SLICE_SECONDS and MAX_SLICE_SECONDS
    up to MAX_JOBS        a slice lasts as long as the loop's last turn, so analysis has half the time
    beyond                a slice lasts until the queue is back at MAX_JOBS, and new calls wait in their sockets

A call's steps are small and run once, so most of their cost is fetching their code into the processor's caches. When
calls are frequent, such jobs *gather* for a moment and then run back to back, in the order in which they were added.
"""

import asyncio
import logging
from collections import deque
from time import monotonic

from proxy.errors import type_and_place
from proxy.model import Steps, T

# About what the relay itself adds to a token.
SLICE_SECONDS = 0.00025
# A quarter of the gap between two tokens of a fast model.
MAX_SLICE_SECONDS = 0.005
# More than the longest ordinary slice could work off.
BEHIND_JOBS = 100
# About a second of the least work that a call needs, which is to make its record.
MAX_JOBS = 5000
# Jobs take turns this many slices long. Nearly all end within one turn, and so in the order in which they began.
SLICES_A_TURN = 32
# Nobody who reads a record or a metric notices this wait.
GATHER_SECONDS = 0.05
# More would run no faster together. It is well below BEHIND_JOBS, so that gathering never looks like a backlog.
MAX_GATHERED_JOBS = 40
# What a scrape or a report may add to a long turn of the loop.
PACED_SHARE_OF_TURN = 0.1

log = logging.getLogger("tokenpulse")


class Scheduler:
    """Jobs take turns, and sockets are polled between slices."""

    def __init__(self, gather_seconds: float = 0.0) -> None:
        self._jobs: deque[Steps[None]] = deque()
        # The job that was last paused, and the slices that its turn has had.
        self._paused: Steps[None] | None = None
        self._slices_had = 0
        self._gather_seconds = gather_seconds
        self._gathered: list[Steps[None]] = []
        self._release_timer: asyncio.TimerHandle | None = None
        self._gather_until = 0.0
        # When the next slice was asked for, or None if none is.
        self._scheduled_at: float | None = None
        self._behind_since: float | None = None

    @property
    def waiting_jobs(self) -> int:
        return len(self._jobs)

    @property
    def idle(self) -> bool:
        return not self._jobs and not self._gathered

    @property
    def seconds_behind(self) -> float:
        """For how long every slice has ended with more than BEHIND_JOBS still waiting."""
        return 0.0 if self._behind_since is None else monotonic() - self._behind_since

    def add(self, job: Steps[None]) -> None:
        """It runs after the jobs that have gathered, which therefore wait no longer."""
        if self._gathered:
            self._release()
        self._jobs.append(job)
        self._schedule()

    def add_first(self, job: Steps[None]) -> None:
        """It gets the next turn. If it needs another, it waits for that like any job."""
        self._jobs.appendleft(job)
        self._schedule()

    def gather(self, job: Steps[None], quiet_seconds: float = 0.0) -> None:
        """The job may wait for company. One that comes after a lull waits only for `quiet_seconds`."""
        self._gathered.append(job)
        wait = max(quiet_seconds, self._gather_until - monotonic())
        if wait <= 0 or len(self._gathered) >= MAX_GATHERED_JOBS:
            self._release()
        elif self._release_timer is None:
            self._release_timer = asyncio.get_running_loop().call_later(wait, self._release)

    async def drain(self) -> None:
        while not self.idle:
            self._release()
            await asyncio.sleep(0)

    def _release(self) -> None:
        if self._release_timer:
            self._release_timer.cancel()
            self._release_timer = None
        self._gather_until = monotonic() + self._gather_seconds
        self._jobs += self._gathered
        self._gathered.clear()
        self._schedule()

    def _schedule(self) -> None:
        if self._jobs and self._scheduled_at is None:
            self._scheduled_at = now = monotonic()
            asyncio.get_running_loop().call_soon(self._run_slice, now)

    def _run_slice(self, scheduled_at: float) -> None:
        now, jobs = monotonic(), self._jobs
        length = max(SLICE_SECONDS, now - scheduled_at)
        deadline = now + (length if len(jobs) > BEHIND_JOBS else min(length, MAX_SLICE_SECONDS))
        while jobs and (monotonic() < deadline or len(jobs) > MAX_JOBS):
            self._run_until(deadline, jobs.popleft())
        self._behind_since = (self._behind_since or now) if len(jobs) > BEHIND_JOBS else None
        self._scheduled_at = None
        self._schedule()

    def _run_until(self, deadline: float, job: Steps[None]) -> None:
        try:
            for _ in job:
                if monotonic() >= deadline and len(self._jobs) < MAX_JOBS:
                    self._put_back(job)
                    return
        except Exception as error:
            log.error("a background job failed with %s", type_and_place(error))

    def _put_back(self, job: Steps[None]) -> None:
        self._slices_had = self._slices_had + 1 if job is self._paused else 1
        if self._slices_had < SLICES_A_TURN:
            self._paused = job
            self._jobs.appendleft(job)
        else:
            self._paused = None
            self._jobs.append(job)


async def paced(steps: Steps[T]) -> T:
    """Run to the end, giving way to streams after every slice."""
    resumed_at, length = monotonic(), SLICE_SECONDS
    try:
        while True:
            next(steps)
            if (paused_at := monotonic()) >= resumed_at + length:
                await asyncio.sleep(0)
                resumed_at = monotonic()
                # With fixed slices, a scrape of an overloaded proxy would take minutes.
                length = max(SLICE_SECONDS, (resumed_at - paused_at) * PACED_SHARE_OF_TURN)
    except StopIteration as end:
        result: T = end.value
        return result
