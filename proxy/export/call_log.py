"""One record a line, appended by a thread so that a slow or full disk costs lines and never a call."""

import logging
import os
import threading
from collections import deque
from pathlib import Path

from proxy.errors import CannotRun

MAX_WAITING_LINES = 10_000
# About a megabyte.
LINES_A_WRITE = 500
# Waking the thread costs far more than a line, so it rests this long after a write. A kill can lose that much.
REST_SECONDS = 0.1
CLOSE_SECONDS = 5
REOPEN = b""

log = logging.getLogger("tokenpulse")


class CallLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._open()
        except OSError as error:
            raise CannotRun(f"log: cannot append to {path} ({error.strerror}); name a writable file") from None
        self._waiting: deque[bytes] = deque()
        self._has_work, self._is_hurried = threading.Event(), threading.Event()
        self._closing = False
        # One count a thread, so that neither needs a lock.
        self._overflowed = self._unwritten = 0
        self._writer = threading.Thread(target=self._write_all, name="call-log", daemon=True)
        self._writer.start()

    @property
    def lines_lost(self) -> int:
        return self._overflowed + self._unwritten

    def add(self, record: bytes) -> None:
        if len(self._waiting) >= MAX_WAITING_LINES:
            self._overflowed += 1
            return
        self._waiting.append(record)
        if len(self._waiting) == LINES_A_WRITE:
            self._hurry()
        elif not self._has_work.is_set():
            self._has_work.set()

    def reopen(self) -> None:
        """After the lines so far, for a log that has been rotated."""
        self._waiting.append(REOPEN)
        self._hurry()

    def close(self) -> None:
        self._closing = True
        self._hurry()
        self._writer.join(CLOSE_SECONDS)

    def _hurry(self) -> None:
        self._is_hurried.set()
        self._has_work.set()

    def _open(self) -> None:
        self._file = self._path.open("ab", buffering=0)
        # A line torn by a crash must not swallow the next one.
        self._torn = False
        if os.fstat(self._file.fileno()).st_size and os.access(self._path, os.R_OK):
            with self._path.open("rb") as existing:
                existing.seek(-1, os.SEEK_END)
                self._torn = existing.read(1) != b"\n"

    def _write_all(self) -> None:
        while not self._closing:
            self._has_work.wait()
            self._has_work.clear()
            self._write_waiting()
            if len(self._waiting) < LINES_A_WRITE:
                self._is_hurried.wait(REST_SECONDS)
            self._is_hurried.clear()
        self._write_waiting()
        self._file.close()

    def _write_waiting(self) -> None:
        records: list[bytes] = []
        # Lines that come meanwhile wait for the next turn, or a busy relay would have them written one by one.
        for _ in range(len(self._waiting)):
            if (record := self._waiting.popleft()) != REOPEN:
                records.append(record)
            if record == REOPEN or len(records) == LINES_A_WRITE:
                self._write(records)
                records.clear()
            if record == REOPEN:
                self._reopen()
        self._write(records)

    def _reopen(self) -> None:
        old = self._file
        try:
            self._open()
        except OSError as error:
            log.error("cannot reopen %s (%s); still writing to the file that was open", self._path, error.strerror)
        if self._file is not old:
            old.close()

    def _write(self, records: list[bytes]) -> None:
        rest = b"\n" * self._torn + b"\n".join(records) + b"\n" if records else b""
        try:
            while rest:
                written = self._file.write(rest)
                self._torn, rest = not rest[:written].endswith(b"\n"), rest[written:]
        except OSError as error:
            if not self._unwritten:
                log.error("cannot write to %s (%s); records are being lost", self._path, error.strerror)
            self._unwritten += min(len(records), rest.count(b"\n"))
