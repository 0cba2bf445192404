"""One measurement. It begins and ends with the target at rest, so it holds all the work of its calls and no other."""

import asyncio
import time
from contextlib import closing
from dataclasses import dataclass, field

from bench.calls.load import Callers
from bench.calls.workloads import Batch
from bench.common.streams.client import Tally
from bench.common.streams.load import keep_scraping, refused_scrapes
from bench.common.streams.stage import Staged
from bench.common.usage import ProcessTree

_WORKER_MODULE = "proxy.runtime.workers"
# A target is at rest once it has used little CPU for longer than the history waits between batches.
_REST_SECONDS = 0.3
_RESTING_CPU_SHARE = 0.03
_LONGEST_TRAIL_SECONDS = 30


@dataclass
class Window:
    # Its counts of calls include the warm-up's.
    tally: Tally = field(default_factory=Tally)
    calls: int = 0
    # From the start of the load to the last answer.
    seconds: float = 0
    # For how long after the last answer the target was still busy.
    trailing_seconds: float = 0
    cpu_seconds: float = 0
    first_process_cpu_seconds: float = 0
    workers_cpu_seconds: float = 0
    resident_bytes: int = 0
    problems: list[str] = field(default_factory=list)


async def measure_window(stage: Staged, batch: Batch) -> Window:
    window = Window()
    with closing(Callers(stage.port, batch.api, window.tally)) as callers:
        await callers.send(batch.warmup, batch.rate)
        await _come_to_rest(stage, window)
        before, warmup_calls = ProcessTree(stage.pid).cpu_seconds_by_process(), window.tally.completed_calls
        await _apply_load(stage, callers, batch, window)
        window.trailing_seconds = await _come_to_rest(stage, window)
        # Listed afresh, in case it has started a process meanwhile.
        tree = ProcessTree(stage.pid)
        after = tree.cpu_seconds_by_process()
    used = {pid: seconds - before.get(pid, 0) for pid, seconds in after.items()}
    window.calls = window.tally.completed_calls - warmup_calls
    window.cpu_seconds = sum(after.values()) - sum(before.values())
    window.first_process_cpu_seconds = used.get(stage.pid or 0, 0)
    window.workers_cpu_seconds = sum(used[pid] for pid in tree.running_module(_WORKER_MODULE))
    window.resident_bytes = tree.resident_bytes()
    window.problems += window.tally.problems()
    return window


async def _apply_load(stage: Staged, callers: Callers, batch: Batch, window: Window) -> None:
    scrapes: list[str] = []
    path = stage.target.metrics_path
    scraper = asyncio.create_task(keep_scraping(stage.port, path, scrapes)) if path else None
    window.tally.measuring, start = True, time.monotonic()
    await callers.send(batch.measured, batch.rate)
    window.seconds = time.monotonic() - start
    if scraper:
        scraper.cancel()
    window.problems += refused_scrapes(scrapes)


async def _come_to_rest(stage: Staged, window: Window) -> float:
    """Returns for how long it was still busy, to within a period of rest."""
    if stage.pid is None:
        return 0
    tree, start = ProcessTree(stage.pid), time.monotonic()
    while (busy_for := time.monotonic() - start) < _LONGEST_TRAIL_SECONDS:
        before = tree.cpu_seconds()
        await asyncio.sleep(_REST_SECONDS)
        if tree.cpu_seconds() - before < _RESTING_CPU_SHARE * _REST_SECONDS:
            return busy_for
    window.problems.append(f"it was still busy {_LONGEST_TRAIL_SECONDS} s after the last answer")
    return busy_for
