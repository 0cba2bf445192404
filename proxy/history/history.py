"""The history as the event loop sees it: adding never waits, and a query is awaited."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from itertools import islice
from time import monotonic
from typing import Any, Protocol

from proxy.history.calls import totals
from proxy.history.database import store_at
from proxy.history.engine import Database, Unavailable
from proxy.history.following import Checkpoint, Follower
from proxy.history.giving_way import loop_goes_first
from proxy.history.log_tail import last_lines
from proxy.history.readers import Readers
from proxy.history.retention import AgeAndSize, Newest, Retention
from proxy.history.storing import CALLS_A_BATCH
from proxy.history.writer import Writer
from proxy.model import Call, T
from proxy.settings.schema import Settings

# Less than the page waits, so that it can show the reason.
QUERY_SECONDS = 10
# A start waits this long for the log's tail. The rest of a very long one is read while calls are relayed.
READ_BACK_SECONDS = 3
CATCH_UP_POLL_SECONDS = 0.002


class Health(Protocol):
    def watch_history(self, is_up: Callable[[], bool], count_lost: Callable[[], int], /) -> None: ...


class Queryable(Protocol):
    """What the API needs of a history, be it a proxy's or a saved one."""

    in_memory: bool

    @property
    def retention(self) -> Retention | None: ...

    @property
    def last_sequence(self) -> int | None:
        """Of the newest call, as of a second ago at most. None where only a query can tell."""

    def offer_calls_to(self, follower: Follower) -> None: ...

    async def query(self, function: Callable[[Database], T], seconds: float = ...) -> T: ...

    def save(self, checkpoint: Checkpoint) -> None: ...

    def about(self) -> dict[str, Any]: ...


class History:
    def __init__(self, settings: Settings) -> None:
        """Raises CannotRun for a store that must not be used. One that is only absent is tried until it is there."""
        self.in_memory = settings.history is None
        self._store = store_at(settings.history.get_secret_value() if settings.history is not None else None)
        self.retention: Retention = (
            Newest(settings.history_calls)
            if self.in_memory
            else AgeAndSize(settings.history_days, settings.history_megabytes)
        )
        earlier = last_lines(settings.log, settings.history_calls) if self.in_memory and settings.log else iter(())
        self._writer = Writer(self._store, self.retention, earlier)
        self._readers = Readers(self._store)

    @property
    def name(self) -> str:
        return self._store.name

    @property
    def last_sequence(self) -> int | None:
        return self._writer.last_sequence

    def offer_calls_to(self, follower: Follower) -> None:
        self._writer.follower = follower

    def add(self, call: Call, record: bytes) -> None:
        self._writer.add(record)

    async def is_new(self) -> bool:
        """Whether it has never held a call, not even one read back from the log. Raises Unavailable."""
        await self._wait_for_writer(lambda: self._writer.has_read_back, monotonic() + READ_BACK_SECONDS)
        return (await self.query(totals)).last_sequence == 0

    async def add_all(self, records: Iterator[bytes]) -> None:
        """At the writer's pace, so that none is lost for want of room to wait."""
        while batch := list(islice(records, CALLS_A_BATCH)):
            await self._catch_up(monotonic() + QUERY_SECONDS)
            for record in batch:
                self._writer.add(record)

    def save(self, checkpoint: Checkpoint) -> None:
        """The writer stores it with its next batch, unless a later one has taken its place by then."""
        self._writer.checkpoint = checkpoint

    async def query(self, function: Callable[[Database], T], seconds: float = QUERY_SECONDS) -> T:
        """Runs `function` in another thread, where it sees every record added so far. Raises Unavailable."""
        deadline = monotonic() + seconds
        await self._catch_up(deadline)
        return await self._readers.run(function, deadline)

    async def _catch_up(self, deadline: float) -> None:
        accepted = self._writer.accepted
        caught_up = await self._wait_for_writer(lambda: self._writer.settled >= accepted, deadline)
        if trouble := self._writer.trouble:
            raise Unavailable(trouble)
        if not caught_up:
            raise Unavailable("it is behind with its writing")

    def about(self) -> dict[str, Any]:
        limits = dict.fromkeys(("calls", "days", "megabytes")) | asdict(self.retention)
        state = {"up": self._writer.trouble is None, "records_lost": self._writer.lost}
        return {"store": self._store.engine, **limits, **state}

    @asynccontextmanager
    async def running(self, health: Health) -> AsyncIterator[None]:
        health.watch_history(lambda: self._writer.trouble is None, lambda: self._writer.lost)
        try:
            await self._wait_for_writer(lambda: self._writer.has_read_back, monotonic() + READ_BACK_SECONDS)
            with loop_goes_first():
                yield
        finally:
            self.close()

    def close(self) -> None:
        """Writes what is waiting first."""
        self._readers.close()
        self._writer.close()

    async def _wait_for_writer(self, done: Callable[[], bool], deadline: float) -> bool:
        while not done() and not self._writer.trouble and monotonic() < deadline:
            self._writer.hurry()
            await asyncio.sleep(CATCH_UP_POLL_SECONDS)
        return done()
