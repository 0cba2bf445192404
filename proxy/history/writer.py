"""The one thread that writes to the history, so that a store in trouble costs records and never a call.

Every record that is added is either stored or counted as lost. Each count is written by one thread only.
"""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from itertools import islice
from math import inf
from time import monotonic, time

from proxy.errors import CannotRun, printable, type_and_place
from proxy.history import storing
from proxy.history.calls import totals
from proxy.history.engine import Database, Store, Unavailable
from proxy.history.following import Checkpoint, Follower, Offer
from proxy.history.giving_way import giving_way, set_urgent
from proxy.history.packing import Packer
from proxy.history.retention import Newest, Retention
from proxy.model import Steps

# Batches cost far less than single records. This is also about what a kill can lose.
BATCH_SECONDS = 0.25
# How often a store with little to write is pruned, and one that has failed is tried again.
UPKEEP_SECONDS = 1
TIDY_SECONDS = 60
# Some thousands of records: many seconds of heavy traffic.
MAX_WAITING_BYTES = 16 * 2**20
# A step takes milliseconds, so a store that has not finished one in this time is as good as absent.
STUCK_SECONDS = 5
# Pruning gives way to new records after this long, and so catches up without holding them back.
PRUNING_SECONDS = 0.1
CLOSE_SECONDS = 5

log = logging.getLogger("tokenpulse")


class Writer:
    def __init__(self, store: Store, retention: Retention, earlier: Iterator[bytes]) -> None:
        """`earlier` are records to start from. Raises CannotRun for a store that must not be used."""
        self._store, self._retention, self._earlier = store, retention, earlier
        # In memory there are few records, and the time to compress them matters more than their size.
        self._pack = bytes if isinstance(retention, Newest) else Packer().pack
        self._waiting: deque[bytes] = deque()
        self._wake = threading.Event()
        self._closing = False
        self.accepted = self._accepted_bytes = self._overflowed = 0
        # Stored or lost.
        self.settled = self._settled_bytes = self._unwritten = 0
        self.has_read_back = False
        self.checkpoint: Checkpoint | None = None
        self.follower: Follower | None = None
        # Of the store's newest call, be it another replica's, as last seen.
        self.last_sequence: int | None = None
        self._calls_since_prune = 0
        self._failure: str | None = None
        self._busy_since = inf
        self._upkeep_at = self._tidy_at = 0.0
        self._db: Database | None = None
        try:
            self._db = store.open_for_writing()
        except Unavailable as error:
            self._fail(str(error))
        self._thread = threading.Thread(target=self._run, name="history-writer", daemon=True)
        self._thread.start()

    @property
    def lost(self) -> int:
        return self._overflowed + self._unwritten

    @property
    def trouble(self) -> str | None:
        """Why records are not being stored, or None if they are."""
        return self._failure or ("it does not answer" if monotonic() - self._busy_since > STUCK_SECONDS else None)

    def add(self, record: bytes) -> None:
        if self._accepted_bytes - self._settled_bytes > MAX_WAITING_BYTES:
            self._overflowed += 1
            return
        self.accepted += 1
        self._accepted_bytes += len(record)
        self._waiting.append(record)
        if len(self._waiting) == storing.CALLS_A_BATCH:
            self.hurry()

    def hurry(self) -> None:
        """Write what is waiting now."""
        self._wake.set()

    def close(self) -> None:
        self._closing = True
        self.hurry()
        self._thread.join(CLOSE_SECONDS)
        if unsettled := self.accepted - self.settled:
            log.error("the history does not answer, so its last %d records are lost", unsettled)

    def _run(self) -> None:
        while lines := list(islice(self._earlier, storing.CALLS_A_BATCH)):
            self._store_and_prune(lines)
        self.has_read_back = True
        while not self._closing:
            if self._waiting or monotonic() >= self._upkeep_at:
                self._write_batch()
            if len(self._waiting) < storing.CALLS_A_BATCH:
                self._wake.wait(BATCH_SECONDS)
                self._wake.clear()
        while self._waiting:
            self._write_batch()
        self._store.close()
        self._disconnect()

    def _write_batch(self) -> None:
        lines = [self._waiting.popleft() for _ in range(min(len(self._waiting), storing.CALLS_A_BATCH))]
        # A writer that is behind would lose records by pausing.
        set_urgent(is_behind := len(self._waiting) >= storing.CALLS_A_BATCH)
        self._unwritten += len(lines) - self._store_and_prune(lines)
        self._settled_bytes += sum(map(len, lines))
        self.settled += len(lines)
        if self.follower and not (is_behind or self._closing):
            self._let_follow(self.follower)

    def _let_follow(self, follower: Follower) -> None:
        """Here, since the records are still in the processor's cache and no other thread need wake."""
        try:
            giving_way(follower.keep_up())
        except Exception as error:
            log.error("following the history failed with %s", type_and_place(error))

    def _store_and_prune(self, lines: list[bytes]) -> int:
        """Returns how many were stored."""
        if self._failure and monotonic() < self._upkeep_at and not self._closing:
            return 0
        stored = 0
        self._busy_since = monotonic()
        try:
            db = self._connected()
            if entries := giving_way(self._entries(lines)):
                self._add(db, entries)
                stored = len(entries)
            checkpoint, self.checkpoint = self.checkpoint, None
            if checkpoint:
                checkpoint.store(db)
            if monotonic() >= self._upkeep_at or self._calls_since_prune >= self._retention.calls_between_prunes:
                self._prune(db)
        except CannotRun as error:
            self._fail(str(error))
        except Exception as error:
            self._fail(f"writing failed with {type_and_place(error)}")
        else:
            if self._failure:
                log.info("the history is back")
            self._failure = None
        self._busy_since = inf
        return stored

    def _entries(self, lines: list[bytes]) -> Steps[list[storing.Entry]]:
        entries = []
        for line in lines:
            if entry := storing.entry_of(line, self._pack):
                entries.append(entry)
            yield
        return entries

    def _add(self, db: Database, entries: list[storing.Entry]) -> None:
        first = storing.add(db, entries)
        self.last_sequence = first + len(entries) - 1
        self._calls_since_prune += len(entries)
        if self.follower:
            self.follower.offer(Offer(first, [entry.record if entry.sound else None for entry in entries]))

    def _connected(self) -> Database:
        if self._db and not self._db.is_connected():
            self._disconnect()
        if self._db is None:
            self._db = self._store.open_for_writing()
            # Tidying writes, so it shows whether the store is really back.
            self._upkeep_at = self._tidy_at = 0
        return self._db

    def _prune(self, db: Database) -> None:
        began, self._calls_since_prune = monotonic(), 0
        self.last_sequence = totals(db).last_sequence
        while (more := self._retention.prune(db, time())) and monotonic() - began < PRUNING_SECONDS:
            pass
        self._upkeep_at = 0 if more else began + UPKEEP_SECONDS
        if began >= self._tidy_at:
            storing.tidy(db, time(), self._retention.summary_bytes)
            self._tidy_at = began + TIDY_SECONDS

    def _fail(self, reason: str) -> None:
        if not self._failure:
            message = "the history in %s is unavailable (%s); calls go on, and their records are lost until it is back"
            log.error(message, printable(self._store.name), printable(reason))
        self._failure = reason
        self._upkeep_at = monotonic() + UPKEEP_SECONDS
        self._disconnect()

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None
