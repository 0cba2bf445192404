"""The history in SQLite: in a file, or in memory."""

import os
import sqlite3
import struct
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from copy import copy
from pathlib import Path
from threading import RLock
from time import monotonic

from proxy.errors import CannotRun
from proxy.history import schema
from proxy.history.engine import LOCK_PATIENCE_SECONDS, Database, Row, Store, Unavailable
from proxy.history.giving_way import give_way

MAGIC = b"SQLite format 3\0"
APPLICATION_ID = int.from_bytes(b"tkpl")
# The start of SQLite's file header: the magic, `user_version` and `application_id`.
_HEADER = struct.Struct(">16s44xi4xi")
PAGE_BYTES = 4096
# SQLite's own default for the write-ahead log, which is cut to a share of a small size limit.
MAX_LOG_PAGES = 1000
LOG_SHARE = 1 / 8
PAGES_RETURNED_A_STEP = 256
# A few tenths of a millisecond of a query, after which it gives way and its deadline is checked.
STEPS_A_SLICE = 5000
# Each number of rows makes another statement, which is slow to prepare and large to keep. So there are few sizes.
ROWS_AN_INSERT = 16
# Those, and the others that the writer repeats.
CACHED_STATEMENTS = 64
DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Damaged(Unavailable):
    """Waiting will not mend it."""


class Sqlite(Database):
    def __init__(self, path: Path | None, mode: str = "rwc", writes: bool = True) -> None:
        address = f"{path.absolute().as_uri()}?mode={mode}" if path else ":memory:"
        with _translated():
            self._connection = sqlite3.connect(
                address,
                timeout=LOCK_PATIENCE_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=CACHED_STATEMENTS,
                uri=True,
            )
        self._path, self._inode = path, _inode(path)
        self._begin = "BEGIN IMMEDIATE" if writes else "BEGIN"
        # A database in memory has one connection, which the threads take in turns.
        self._turn = RLock()

    def _execute(self, sql: str, params: Sequence[object]) -> list[Row]:
        with self._turn, _translated():
            self._connection.set_progress_handler(self._after_slice, STEPS_A_SLICE)
            return self._connection.execute(sql, params).fetchall()

    def insert(self, table: str, rows: Sequence[Row], on_conflict: str = "") -> None:
        for start in range(0, len(rows), ROWS_AN_INSERT):
            super().insert(table, rows[start : start + ROWS_AN_INSERT], on_conflict)

    def _after_slice(self) -> bool:
        """True ends the query."""
        give_way()
        return monotonic() > self.deadline

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._turn, _translated():
            if self._connection.in_transaction:
                yield
                return
            self.execute(self._begin)
            with self._connection:
                yield

    def holds(self, column: str) -> str:
        return f"instr({column}, ?) > 0"

    def used_bytes(self, call_bytes: int) -> int:
        return (self._pragma("page_count") - self._pragma("freelist_count")) * PAGE_BYTES

    def fit_within(self, limit_bytes: int) -> None:
        log_pages = min(MAX_LOG_PAGES, int(limit_bytes * LOG_SHARE / PAGE_BYTES))
        if self._pragma("wal_autocheckpoint") != log_pages:
            self.execute(f"PRAGMA wal_autocheckpoint = {log_pages}")
            self.execute(f"PRAGMA journal_size_limit = {log_pages * PAGE_BYTES}")
        if self._pragma("page_count") * PAGE_BYTES > limit_bytes and self._pragma("freelist_count"):
            with self._turn, _translated():
                # As a script, since `execute` would stop after the first page.
                self._connection.executescript(f"PRAGMA incremental_vacuum({PAGES_RETURNED_A_STEP})")

    def is_connected(self) -> bool:
        return _inode(self._path) == self._inode

    def close(self) -> None:
        # Memory lasts as long as its store, since closing it would lose every call.
        if self._path:
            self._connection.close()

    def format(self) -> int | None:
        return self._pragma("user_version") if self._pragma("application_id") == APPLICATION_ID else None

    def make_tables_if_empty(self) -> None:
        if self._pragma("page_count"):
            return
        self.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        with self.transaction():
            # Another process may have got here first.
            if not self.execute("SELECT 1 FROM sqlite_master"):
                self.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self.execute(f"PRAGMA user_version = {schema.FORMAT}")
                for statement in schema.statements():
                    self.execute(statement)
        # Only now, since setting it first would write a header that does not yet say whose file this is.
        self.execute("PRAGMA auto_vacuum = INCREMENTAL")
        self.execute("VACUUM")

    def _pragma(self, name: str) -> int:
        return int(self.execute(f"PRAGMA {name}")[0][0])


class MemoryStore(Store):
    engine = name = "memory"

    def __init__(self) -> None:
        self._db = Sqlite(None)
        self._db.make_tables_if_empty()

    def inspect(self) -> None:
        """Memory is always fit."""

    def open_for_writing(self) -> Database:
        return self._db

    def reading(self) -> AbstractContextManager[Database]:
        return nullcontext(self.open_for_reading())

    def open_for_reading(self) -> Database:
        # The same connection and lock, with a deadline of its own.
        return copy(self._db)

    def close(self) -> None:
        """Queries use the writer's connection."""


class FileStore(Store):
    engine = "sqlite"

    def __init__(self, path: Path) -> None:
        self._path, self.name = path, str(path)

    def inspect(self) -> None:
        path = self._path
        exists = os.path.exists(path)
        if exists and not (path.is_file() and os.access(path, os.R_OK | os.W_OK)):
            raise CannotRun(f"history: cannot write to {path}; name a writable file")
        if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
            raise CannotRun(f"history: cannot write to {path}; name a file in a writable folder that exists")
        if exists and path.stat().st_size:
            self._check_format()

    def open_for_writing(self) -> Database:
        self.inspect()
        if not self._path.exists() or not self._path.stat().st_size:
            self._create()
        db = Sqlite(self._path)
        try:
            schema.check_format(self.name, db.format())
            db.execute("PRAGMA journal_mode = WAL")
            # A commit then outlives the process without waiting for the disk. A power cut may undo the last ones.
            db.execute("PRAGMA synchronous = NORMAL")
        except CannotRun:
            db.close()
            raise
        return db

    def reading(self) -> AbstractContextManager[Database]:
        return closing(self._reader(self._reading_mode()))

    def open_for_reading(self) -> Database:
        self._check_format()
        return self._reader(self._reading_mode())

    def close(self) -> None:
        """Each query has closed its own connection."""

    def _create(self) -> None:
        with closing(Sqlite(self._path)) as db:
            db.make_tables_if_empty()

    def _reader(self, mode: str) -> Database:
        db = Sqlite(self._path, mode, writes=False)
        db.execute("PRAGMA query_only = ON")
        return db

    def _reading_mode(self) -> str:
        with suppress(OSError):
            # The last connection that may write moves a killed proxy's write-ahead log into the file as it closes.
            if os.path.getsize(f"{self._path.resolve()}-wal"):
                return "ro"
        if os.access(self._path, os.W_OK) and os.access(self._path.parent, os.W_OK):
            # Only a connection that may write removes the files that SQLite puts beside the database.
            return "rw"
        return "ro" if self._has_log() else "ro&immutable=1"

    def _has_log(self) -> bool:
        return os.path.exists(f"{self._path.resolve()}-wal")

    def _check_format(self) -> None:
        """From the header's bytes, since SQLite may recover a file that it opens, or put others beside it."""
        try:
            with self._path.open("rb") as file:
                magic, version, application = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        except OSError as error:
            raise CannotRun(f"history: cannot read {self.name} ({error.strerror})") from None
        schema.check_format(self.name, version if (magic, application) == (MAGIC, APPLICATION_ID) else None)
        # A newer release that was killed may have left its version in the write-ahead log alone.
        with closing(Sqlite(self._path, "ro" if self._has_log() else "ro&immutable=1", writes=False)) as db:
            try:
                db.execute("SELECT count(*) FROM sqlite_master")
                schema.check_format(self.name, db.format())
            except Damaged as error:
                raise CannotRun(f"history: {self.name} is damaged ({error}), and was left untouched") from None


def is_sqlite(path: Path) -> bool:
    # Only a plain file is opened, since a look into a pipe would take its bytes.
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(MAGIC)) == MAGIC
    return False


def _inode(path: Path | None) -> int | None:
    try:
        return path.stat().st_ino if path else None
    except OSError:
        return None


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_INTERRUPT:
            raise Unavailable("the query took too long; narrow it") from None
        raise (Damaged if code in DAMAGE else Unavailable)(str(error)) from None
