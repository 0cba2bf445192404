"""Waits for another process to get somewhere."""

import time
from collections.abc import Callable

import psutil

from bench.common.processes import CouldNotRun

# Ample on a busy machine.
_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.05


def wait_until(condition: Callable[[], object], complaint: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise CouldNotRun(complaint)
        time.sleep(_POLL_SECONDS)


def has_ended(process: psutil.Process) -> bool:
    """With all its threads, and so with its sockets closed, whether or not its parent has collected it."""
    try:
        return not process.is_running() or (process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1)
    except psutil.NoSuchProcess:
        return True
