"""Keeps enough freed memory for the next large call, and gives back what a burst of them has left behind."""

import ctypes
import gc
import resource
from pathlib import Path

# Less than this is not worth the pause.
GROWTH_BYTES = 16 * 2**20
# Longer than the moment between an agent's calls, so that the pause seldom meets a request.
QUIET_SECONDS = 0.5
# Returning takes a few milliseconds at most, so this far apart it delays under one token in a thousand.
BUSY_SECONDS = 10
# By itself glibc returns a large request's buffers after each call, and the next call has every page mapped and zeroed
# anew. These hold the few copies of a request of 200,000 tokens. A larger buffer is still returned as it is freed.
LARGEST_KEPT_BUFFER_BYTES = 2 * 2**20
KEPT_FREE_BYTES = 4 * 2**20
# The numbers of those two options in malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3

_STATM = Path("/proc/self/statm")
_LIBC = ctypes.CDLL(None)
# Only glibc has it.
_TRIM = getattr(_LIBC, "malloc_trim", None)


def keep_room_for_large_calls() -> None:
    if _TRIM:
        _LIBC.mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT_BUFFER_BYTES)
        _LIBC.mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES)


def _resident_bytes() -> int:
    return int(_STATM.read_bytes().split()[1]) * resource.getpagesize()


class FreedMemory:
    """A full collection takes many milliseconds, so it waits for a moment with no call in flight.

    A proxy in use may never have one. Lest it stay at its worst burst's peak, it returns what is already free.
    """

    def __init__(self) -> None:
        self._possible = _TRIM is not None and _STATM.exists()
        self._bytes_after_collecting = _resident_bytes() if self._possible else 0
        self._busy_at: float | None = None
        self._next_busy_return: float | None = None

    def return_if_due(self, now: float, busy: bool) -> None:
        if not (self._possible and _TRIM):
            return
        if busy:
            self._busy_at = now
            if self._next_busy_return is None:
                self._next_busy_return = now + BUSY_SECONDS
            elif now >= self._next_busy_return:
                self._next_busy_return = None
                if self._has_grown():
                    _TRIM(0)
        elif self._busy_at is not None and now - self._busy_at >= QUIET_SECONDS:
            self._busy_at = self._next_busy_return = None
            if self._has_grown():
                gc.collect()
                _TRIM(0)
                self._bytes_after_collecting = _resident_bytes()

    def _has_grown(self) -> bool:
        return _resident_bytes() > self._bytes_after_collecting + GROWTH_BYTES
