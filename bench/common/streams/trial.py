"""One measurement: a fresh upstream and target, a warm-up, then the window."""

import asyncio
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Protocol

import uvloop

from bench.common.machine import allow_open_files, as_load_generator, split_cpus
from bench.common.streams.client import Tally
from bench.common.streams.load import keep_scraping, keep_streaming, refused_scrapes
from bench.common.streams.stage import Staged, running_upstream, staged
from bench.common.streams.targets.base import Target
from bench.common.streams.workload import Workload
from bench.common.usage import ProcessTree

# Sampling shares the load's loop, so doing it more often would show in the delays.
_MEMORY_SAMPLE_SECONDS = 0.25
# Listing the target's processes blocks the loop, so this last share of the warm-up lets the backlog clear.
_SETTLING_SHARE = 0.1


class Condition(Protocol):
    """What else the target is made to do during a trial."""

    async def prime(self, port: int, workload: Workload, tally: Tally) -> None: ...
    def disturbing(self, port: int) -> AbstractContextManager[list[str]]: ...
    def audit(self, lines: list[str], start: float, seconds: float) -> list[str]: ...


@dataclass
class Trial:
    tally: Tally = field(default_factory=Tally)
    start: float = 0
    seconds: float = 0
    cpu_seconds: float = 0
    peak_resident_bytes: int = 0
    open_streams: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def run_trial(target: Target, workload: Workload, condition: Condition | None = None) -> Trial:
    """A condition takes the place of the usual scrape each second."""
    allow_open_files(workload.streams)
    workload = replace(workload, asks_for_usage=target.clients_ask_for_usage)
    _, load_cpus = split_cpus(target.workers)
    trial = Trial()
    with (
        running_upstream(workload.rate, load_cpus) as upstream_port,
        staged(target, upstream_port, workload.streams) as stage,
        as_load_generator(load_cpus),
    ):
        if condition is None:
            uvloop.run(_apply_load(trial, workload, stage, target.metrics_path))
            trial.problems += target.audit(stage.site, trial.tally) + target.audit_analysis(stage.site, trial.tally)
        else:
            uvloop.run(condition.prime(stage.port, workload, trial.tally))
            with condition.disturbing(stage.port) as turns:
                uvloop.run(_apply_load(trial, workload, stage, metrics_path=None))
            trial.problems += condition.audit(turns, trial.start, trial.seconds)
            trial.problems += target.audit(stage.site, trial.tally)
    trial.problems += trial.tally.problems()
    if not trial.tally.token_delays_ns:
        trial.problems.append("no token arrived in the window")
    return trial


async def _apply_load(trial: Trial, workload: Workload, stage: Staged, metrics_path: str | None) -> None:
    scrapes: list[str] = []
    async with asyncio.TaskGroup() as group:
        traffic = [keep_streaming(stage.port, workload, slot, trial.tally) for slot in range(workload.streams)]
        if metrics_path:
            traffic.append(keep_scraping(stage.port, metrics_path, scrapes))
        tasks = [group.create_task(each) for each in traffic]
        await asyncio.sleep(workload.warmup * (1 - _SETTLING_SHARE))
        tree = ProcessTree(stage.pid)
        await asyncio.sleep(workload.warmup * _SETTLING_SHARE)
        await _measure_window(trial, tree, workload.seconds)
        for task in tasks:
            task.cancel()
    trial.problems += refused_scrapes(scrapes)


async def _measure_window(trial: Trial, tree: ProcessTree, seconds: float) -> None:
    cpu_before, start = tree.cpu_seconds(), time.monotonic()
    trial.tally.measuring = True
    while (remaining := start + seconds - time.monotonic()) > 0:
        await asyncio.sleep(min(remaining, _MEMORY_SAMPLE_SECONDS))
        trial.peak_resident_bytes = max(trial.peak_resident_bytes, tree.resident_bytes())
        trial.open_streams.append(trial.tally.open_streams)
    trial.tally.measuring = False
    trial.start, trial.seconds = start, time.monotonic() - start
    trial.cpu_seconds = tree.cpu_seconds() - cpu_before
