"""The Watch, kept up with the history's newest calls.

A checkpoint in the store holds the Watch as it was after a certain call, so a restart or a command reads only the calls
since. Every replica follows all calls, so any one's checkpoint serves the others. It is only a cache.

This process's writer offers the calls that it has just stored, already parsed. That too is only a short cut: whatever
was not offered, such as another replica's calls, is read from the store.
"""

import zlib
from collections import deque
from collections.abc import Sequence
from threading import Lock
from typing import Any, NamedTuple

from proxy.diagnose.figures import figures_of
from proxy.diagnose.findings import Hanging, Watch
from proxy.diagnose.findings.finding import ranked
from proxy.diagnose.group import usable_start
from proxy.diagnose.record import Record, read_record
from proxy.history import calls
from proxy.history.engine import Database
from proxy.history.giving_way import giving_way
from proxy.model import Steps

# With no checkpoint, or one far behind, the Watch skips to this many calls before the newest: some seconds of work.
MAX_CALLS_BEHIND = 50_000
# A reader waits for one turn of a thread that is catching up: about a hundredth of a second.
CALLS_A_TURN = 100
# A few megabytes, held only while the Watch is behind.
MAX_OFFERS = 12
# Compressing takes a processor from the relay, and a checkpoint is replaced within a minute.
QUICKEST_COMPRESSION = 1
CATCHING_UP = "The findings are still catching up with the history, and do not cover its newest calls yet."


class Checkpoint(NamedTuple):
    sequence: int
    state: bytes

    def store(self, db: Database) -> None:
        db.execute(
            "INSERT INTO watch_checkpoint VALUES (1, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET sequence = excluded.sequence, state = excluded.state",
            self,
        )


class Offer(NamedTuple):
    """Calls that were stored together, and so have consecutive numbers."""

    first_sequence: int
    # None for a call whose figures are out of range.
    records: Sequence[Record | None]


class Follower:
    """Several threads may share one."""

    def __init__(self, most_awaited: int = MAX_CALLS_BEHIND) -> None:
        """A reader does not wait for more than `most_awaited` calls. Something else must then call `catch_up`."""
        self._most_awaited = most_awaited
        self._lock = Lock()
        self._watch = Watch()
        self._has_loaded = False
        self._offers: deque[Offer] = deque(maxlen=MAX_OFFERS)
        # Of the last call that the Watch was given.
        self.sequence = 0
        # Whether it has passed over calls that are still in the history.
        self.skipped = False

    def is_at(self, sequence: int | None) -> bool:
        return self._has_loaded and self.sequence == sequence

    def offer(self, offer: Offer) -> None:
        self._offers.append(offer)

    def keep_up(self) -> Steps[None]:
        """Takes an offer or two, so that a backlog shrinks. It needs no store, and never waits for a reader."""
        if self._has_loaded and self._lock.acquire(blocking=False):
            try:
                yield from self._take_offer()
                yield from self._take_offer()
            finally:
                self._lock.release()

    def catch_up(self, db: Database) -> Steps[None]:
        """A failure part of the way loses nothing: the next time goes on from there."""
        last = self._find_place(db)
        while self.sequence < last:
            with self._lock:
                if (yield from self._take_offer()):
                    continue
            read_after = self.sequence
            if not (rows := calls.after(db, read_after, CALLS_A_TURN)):
                return
            with self._lock:
                # Another thread may have given the Watch these calls meanwhile.
                for sequence, line in rows if self.sequence == read_after else ():
                    self._take(sequence, read_record(line))
                    yield

    def _take_offer(self) -> Steps[bool]:
        """The oldest, unless calls before it are missing. The caller holds the lock."""
        if not self._offers or self._offers[0].first_sequence > self.sequence + 1:
            return False
        offer = self._offers.popleft()
        for sequence, record in enumerate(offer.records, offer.first_sequence):
            if sequence == self.sequence + 1:
                self._take(sequence, record)
                yield
        return True

    def _take(self, sequence: int, record: Record | None) -> None:
        self.sequence = sequence
        if record and (started_at := usable_start(record)) is not None:
            self._watch.add(record, started_at, figures_of(record))

    def prepare(self, db: Database) -> Steps[list[str]]:
        """Catches up for a reader, unless that would keep it waiting. Gives notes on what the findings lack."""
        behind = self._find_place(db) - self.sequence
        if behind > self._most_awaited:
            return [CATCHING_UP]
        yield from self.catch_up(db)
        return [f"Findings may miss what came before the newest {MAX_CALLS_BEHIND:,} calls."] if self.skipped else []

    def _find_place(self, db: Database) -> int:
        """Gives the number of the newest call."""
        with self._lock:
            last, held, _ = calls.totals(db)
            # A history that has fewer calls than were followed is another one, in the first one's place.
            if not self._has_loaded or last < self.sequence:
                self._load(db, last)
            if last - self.sequence > MAX_CALLS_BEHIND:
                self.sequence = last - MAX_CALLS_BEHIND
                self.skipped |= held > MAX_CALLS_BEHIND
            return last

    def findings(self, now: float | None, hanging: Sequence[Hanging]) -> list[dict[str, Any]]:
        """Ranked, and with every resolved one, since an old range needs those that a list of the latest would drop."""
        with self._lock:
            found = giving_way(self._watch.every_finding(now, hanging))
        return ranked(found, len(found))

    def checkpoint(self) -> Checkpoint:
        with self._lock:
            sequence, saved = self.sequence, giving_way(self._watch.saving())
        return Checkpoint(sequence, zlib.compress(saved, QUICKEST_COMPRESSION))

    def _load(self, db: Database, last: int) -> None:
        rows = db.execute("SELECT sequence, state FROM watch_checkpoint WHERE sequence <= ?", (last,))
        try:
            watch = Watch.load(zlib.decompress(rows[0][1])) if rows else None
        except zlib.error:
            watch = None
        self._watch, self.sequence = (Watch(), 0) if watch is None else (watch, rows[0][0])
        self._has_loaded = True
        self._offers.clear()
