"""Starts the upstream, and a target before it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.common.machine import split_cpus
from bench.common.processes import Launch, running
from bench.common.sockets import free_port
from bench.common.streams import upstream
from bench.common.streams.targets.base import Site, Target


@dataclass(frozen=True)
class Staged:
    """A target that is ready for calls."""

    target: Target
    site: Site
    # Where the load connects. The direct path has the upstream's port, and no process.
    port: int
    pid: int | None


@contextmanager
def running_upstream(tokens_per_second: float, cpus: set[int] | None) -> Iterator[int]:
    """Yields its port."""
    port = free_port()
    launch = Launch([sys.executable, "-m", upstream.__name__, str(port), str(tokens_per_second)])
    with _scratch() as directory, running(launch, port, Path(directory, "upstream.out"), cpus):
        yield port


@contextmanager
def staged(target: Target, upstream_port: int, streams: int) -> Iterator[Staged]:
    """`streams` is the most calls that it will carry at once."""
    target_cpus, load_cpus = split_cpus(target.workers)
    with (
        _scratch() as directory,
        target.reaching(Site(Path(directory), free_port(), upstream_port, streams), load_cpus) as site,
    ):
        if (launch := target.prepare(site)) is None:
            yield Staged(target, site, upstream_port, pid=None)
            return
        with running(launch, site.port, site.directory / f"{target.name}.out", target_cpus) as pid:
            target.await_readiness(site, pid)
            yield Staged(target, site, site.port, pid)


def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="tokenpulse-bench-")
