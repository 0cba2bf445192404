"""What the proxies' processes hold, while the calls go on and once they have stopped."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from math import nan
from pathlib import Path
from time import monotonic

import psutil

from bench.faults.deployment import Deployment
from bench.faults.evidence import AtRest, Holding, ProcessName, Series
from bench.faults.settings import IDLE_SECONDS

SAMPLE_SECONDS = 1
# Several times the proxy's longest timeout: whatever is left by then is left for good.
_SETTLE_SECONDS = 8
_POLL_SECONDS = 0.25
# For the scrape's own connection to close.
_CLOSING_SECONDS = 0.3


class Sampler:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self.series: defaultdict[ProcessName, Series] = defaultdict(Series)

    async def sample_until(self, over: asyncio.Event) -> None:
        while not over.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(over.wait(), SAMPLE_SECONDS)
            for name, process in _processes(self._deployment):
                with suppress(psutil.Error):
                    self._sample(name, process)

    def _sample(self, name: ProcessName, process: psutil.Process) -> None:
        holding, times = _holding(process), process.cpu_times()
        series = self.series[name]
        series.samples.append(holding)
        series.peak_megabytes = max(series.peak_megabytes, holding.megabytes, _high_water_megabytes(process))
        series.cpu_seconds = times.user + times.system


async def at_rest(deployment: Deployment) -> AtRest:
    deadline = monotonic() + _SETTLE_SECONDS
    await asyncio.sleep(IDLE_SECONDS)
    while True:
        in_flight = await asyncio.to_thread(_in_flight, deployment)
        if not (in_flight or deployment.connections()) or monotonic() > deadline:
            break
        await asyncio.sleep(_POLL_SECONDS)
    await asyncio.sleep(_CLOSING_SECONDS)
    holdings = {name: _holding(process) for name, process in _processes(deployment)}
    return AtRest(in_flight, deployment.connections(), holdings)


def _processes(deployment: Deployment) -> Iterator[tuple[ProcessName, psutil.Process]]:
    has_workers = deployment.variant.workers > 1
    for index, proxy in enumerate(deployment.proxies):
        yield ProcessName(index, "supervisor" if has_workers else "process", proxy.process.pid), proxy.process
        with suppress(psutil.NoSuchProcess):
            for worker in proxy.workers() if has_workers else ():
                yield ProcessName(index, "worker", worker.pid), worker


def _holding(process: psutil.Process) -> Holding:
    return Holding(process.memory_info().rss / 2**20, process.num_fds(), process.num_threads())


def _high_water_megabytes(process: psutil.Process) -> float:
    """Linux knows the true peak, which may fall between two samples."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    return 0


def _in_flight(deployment: Deployment) -> float:
    # A missing gauge must not pass as zero.
    return sum(abs(calls) for proxy in deployment.proxies for calls in proxy.gauge("requests_in_flight") or [nan])
