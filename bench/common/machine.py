"""The machine: what it is, and how it is shared between the target and the load."""

import gc
import os
import platform
import re
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

# A proxy holds a socket on each side, and as many again may be idle or closing.
_FILES_A_CONNECTION = 4
_FILES_AT_REST = 1024


def split_cpus(workers: int = 1) -> tuple[set[int] | None, set[int] | None]:
    """A CPU for each of the target's workers, and at least one for the load; (None, None) where that cannot be had."""
    if not hasattr(os, "sched_setaffinity") or len(cpus := os.sched_getaffinity(0)) < 2:
        return None, None
    target = set(sorted(cpus)[1:][-workers:])
    return target, cpus - target


@contextmanager
def pinned(cpus: set[int] | None) -> Iterator[None]:
    """Pins this thread for a while, and for good any process that it starts meanwhile."""
    if cpus is None:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def as_load_generator(cpus: set[int] | None) -> Iterator[None]:
    """Pins this thread, and freezes its heap: a full collection in the load would pass for the target's delay."""
    gc.freeze()
    try:
        with pinned(cpus):
            yield
    finally:
        gc.unfreeze()


def take_lowest_priority() -> None:
    """For this process and those that it starts."""
    if sys.platform == "linux":
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    else:
        os.nice(19)


def allow_open_files(connections: int) -> None:
    """Raises the limit of this process, and so of those that it starts, to carry so many calls at once."""
    count = _FILES_A_CONNECTION * connections + _FILES_AT_REST
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < count:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (count if hard == resource.RLIM_INFINITY else min(count, hard), hard)
        )


def describe_machine() -> str:
    pinning = "target pinned to at most one CPU a worker, load to the rest" if split_cpus()[0] else "not pinned"
    return f"{describe_hardware()}; {pinning}"


def describe_hardware() -> str:
    cpu = platform.processor() or platform.machine()
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            cpu = found[1]
    return (
        f"{cpu}, {os.cpu_count()} CPUs, {psutil.virtual_memory().total / 1e9:.0f} GB, "
        f"{platform.system()} {platform.release()}, Python {platform.python_version()}"
    )
