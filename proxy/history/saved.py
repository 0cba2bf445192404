"""A history that is only looked at, and a log made into one."""

import sqlite3
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from proxy.diagnose.findings.evidence import place_of
from proxy.errors import CannotRun
from proxy.history import calls, storing
from proxy.history.database import open_for_reading, store_at
from proxy.history.engine import Database, Unavailable
from proxy.history.following import Checkpoint, Follower
from proxy.history.packing import Packer, unpack
from proxy.history.readers import Readers
from proxy.history.retention import Retention
from proxy.history.sqlite import FileStore
from proxy.model import T, run_steps

# No stream waits behind a query here, and nobody can narrow a file, so it has longer than a proxy's.
QUERY_SECONDS = 60
# A query ends at its next statement. Only a store that hangs takes this long.
STOP_SECONDS = 3
# Calls are stored about as they end, so the last to end is among this many of the newest.
NEWEST_CALLS = 200


class Contents(NamedTuple):
    routes: list[str]
    # When the last call ended. None if there is none.
    ended_at: float | None


class SavedHistory:
    """Answers queries as a proxy's history does, and never writes."""

    in_memory = False
    retention: Retention | None = None
    last_sequence: int | None = None

    def __init__(self, source: str) -> None:
        """Raises CannotRun unless there is a history there that this release can read."""
        open_for_reading(source).close()
        self._store = store_at(source)
        self._readers = Readers(self._store)

    def offer_calls_to(self, follower: Follower) -> None:
        """It stores none."""

    async def query(self, function: Callable[[Database], T], seconds: float = QUERY_SECONDS) -> T:
        return await self._readers.run(function, monotonic() + seconds)

    def save(self, checkpoint: Checkpoint) -> None:
        """A checkpoint is only a cache, and is dropped."""

    def about(self) -> dict[str, Any]:
        limits = dict.fromkeys(("calls", "days", "megabytes"))
        return {"store": self._store.engine, **limits, "up": True, "records_lost": 0}

    def close(self) -> None:
        # SQLite removes the files that it put beside the history only when the last connection is closed.
        self._readers.stop(STOP_SECONDS)
        self._store.close()


def contents_of(db: Database) -> Contents:
    routes = db.execute("SELECT DISTINCT route FROM label_sets WHERE route IS NOT NULL ORDER BY route")
    newest = filter(None, map(storing.entry_of, calls.search(db, calls.EVERY_CALL, NEWEST_CALLS).records))
    return Contents(
        [bytes(route).decode(errors="replace") for (route,) in routes],
        max((place_of(entry.record, entry.started_at)[0] for entry in newest), default=None),
    )


def make_history(path: Path, records: Iterable[bytes], show_stored: Callable[[int], None]) -> None:
    """Stores every record, whatever its age, with the findings over all of them. Raises CannotRun."""
    follower, pack = Follower(), Packer().pack
    waiting = path.with_name(f"{path.name}-unsorted")
    try:
        with closing(FileStore(path).open_for_writing()) as db, closing(_by_end(records, waiting)) as batches:
            for batch in batches:
                storing.add(db, [entry for record in batch if (entry := storing.entry_of(record, pack))])
                run_steps(follower.catch_up(db))
                show_stored(follower.sequence)
            follower.checkpoint().store(db)
    except (sqlite3.Error, Unavailable) as error:
        raise CannotRun(f"cannot keep the calls in {path.parent} ({error}); set TMPDIR to a folder with room") from None
    waiting.unlink()


def _by_end(records: Iterable[bytes], path: Path) -> Generator[list[bytes], None, None]:
    """Batches in the order that the findings need. A log may be shuffled and larger than memory, so a file sorts it."""
    pack = Packer().pack
    entries = filter(None, (storing.entry_of(record, pack) for record in records))
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            "CREATE TABLE calls (ended_at, started_at, id, record);"
            "CREATE INDEX by_end ON calls (ended_at, started_at, id)"
        )
        rows = ((*place_of(entry.record, entry.started_at), entry.stored) for entry in entries)
        db.executemany("INSERT INTO calls VALUES (?, ?, ?, ?)", rows)
        ordered = db.execute("SELECT record FROM calls ORDER BY ended_at, started_at, id")
        while batch := ordered.fetchmany(storing.CALLS_A_BATCH):
            yield [unpack(stored) for (stored,) in batch]
