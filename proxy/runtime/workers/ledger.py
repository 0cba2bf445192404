"""Two counters in memory that a worker shares with its supervisor.

Unlike a message, a counter is never behind and outlives its writer. Each has one writer, so there is no lock.
"""

import mmap
import os
import sys
import tempfile

_COUNTER_BYTES = 8
_CALLS_BEGUN, _PROMPTS_COMPARED = range(2)
_SIZE = 2 * _COUNTER_BYTES


def new_ledger_file() -> int:
    """A descriptor for both processes to map. On Linux it needs no writable folder, which a container may lack."""
    # A Python that was built against an old C library lacks the function, even on Linux.
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("tokenpulse-ledger")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, _SIZE)
    return descriptor


class Ledger:
    def __init__(self, descriptor: int) -> None:
        self._counters = memoryview(mmap.mmap(descriptor, _SIZE)).cast("Q")

    @property
    def calls_begun(self) -> int:
        return self._counters[_CALLS_BEGUN]

    @property
    def prompts_compared(self) -> int:
        return self._counters[_PROMPTS_COMPARED]

    def count_call(self) -> None:
        """Only the worker calls this."""
        self._counters[_CALLS_BEGUN] += 1

    def note_compared(self, prompts: int) -> None:
        """The worker's first so many prompts are done with. Only the supervisor calls this."""
        self._counters[_PROMPTS_COMPARED] = prompts
