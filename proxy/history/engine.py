"""What the history needs of a database, whichever it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import chain
from math import inf
from time import monotonic
from typing import Any

from proxy.errors import CannotRun

Row = tuple[Any, ...]
# Longer than another writer's batch, and short enough that a lock which stays is noticed soon.
LOCK_PATIENCE_SECONDS = 2


class Unavailable(CannotRun):
    """The store is absent, locked, full or too slow. It may be back later. The message holds no password."""


class Database(ABC):
    """One connection. Every fault of the store is raised as `Unavailable`."""

    # By the monotonic clock. No statement starts after it.
    deadline = inf

    def execute(self, sql: str, params: Sequence[object] = ()) -> list[Row]:
        """Runs one statement, in which each `?` stands for a parameter, and gives all its rows."""
        if monotonic() > self.deadline:
            raise Unavailable("the query took too long; narrow it")
        return self._execute(sql, params)

    def insert(self, table: str, rows: Sequence[Row], on_conflict: str = "") -> None:
        """Within a transaction. Rows share a statement, since each costs a round trip or a wait for the interpreter."""
        places = ",".join([f"({','.join('?' * len(rows[0]))})"] * len(rows))
        self.execute(f"INSERT INTO {table} VALUES {places} {on_conflict}", list(chain.from_iterable(rows)))

    @abstractmethod
    def _execute(self, sql: str, params: Sequence[object]) -> list[Row]: ...

    @abstractmethod
    def transaction(self) -> AbstractContextManager[object]:
        """All or nothing for a writer, and one unchanging view for a reader. Transactions may nest."""

    @abstractmethod
    def holds(self, column: str) -> str:
        """The condition that a column of bytes contains the next parameter."""

    @abstractmethod
    def used_bytes(self, call_bytes: int) -> int:
        """The space that counts toward the size limit, given the estimate of what the calls take."""

    @abstractmethod
    def fit_within(self, limit_bytes: int) -> None:
        """Takes a small step toward occupying no more than this, by giving back space that is free."""

    @abstractmethod
    def is_connected(self) -> bool:
        """False once the server has hung up, or the file has been removed."""

    @abstractmethod
    def close(self) -> None: ...


class Store(ABC):
    """Where a history is kept."""

    engine: str
    # Safe to print.
    name: str

    @abstractmethod
    def inspect(self) -> None:
        """Changes nothing. Raises CannotRun if a proxy could not keep its history here."""

    @abstractmethod
    def open_for_writing(self) -> Database:
        """Makes the tables if there are none. Raises CannotRun, with nothing changed, for what is not ours."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Database]:
        """A connection for one query, to a store that has been opened for writing."""

    @abstractmethod
    def open_for_reading(self) -> Database:
        """For a command. Raises CannotRun unless there is a history here that this release can read."""

    @abstractmethod
    def close(self) -> None:
        """Lets go of the connections that were kept for queries."""
