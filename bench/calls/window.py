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
from bench.common.usage import LONGEST_WAIT_FOR_REST_SECONDS, ProcessTree

_WORKER_MODULE = "proxy.runtime.workers"


@dataclass
class Window:
    # Its counts of calls include the warm-up's.
    tally: Tally = field(default_factory=Tally)
    calls: int = 0
    # From the start of the load to the last answer, less the time that the upstream takes over one call.
    seconds: float = 0
    # For how long after the last answer the target was still busy.
    trailing_seconds: float | None = 0
    cpu_seconds: float = 0
    first_process_cpu_seconds: float = 0
    workers_cpu_seconds: float = 0
    resident_bytes: int = 0
    problems: list[str] = field(default_factory=list)


async def measure_window(stage: Staged, batch: Batch, answer_seconds: float) -> Window:
    window = Window()
    with closing(Callers(stage.port, batch.api, window.tally)) as callers:
        await callers.send(batch.warmup, batch.rate)
        await _come_to_rest(stage, window)
        before, warmup_calls = ProcessTree(stage.pid).cpu_seconds_by_process(), window.tally.completed_calls
        window.seconds = await _apply_load(stage, callers, batch, window) - answer_seconds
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


async def _apply_load(stage: Staged, callers: Callers, batch: Batch, window: Window) -> float:
    """Returns the seconds until the last answer."""
    scrapes: list[str] = []
    path = stage.target.metrics_path
    scraper = asyncio.create_task(keep_scraping(stage.port, path, scrapes)) if path else None
    window.tally.measuring, start = True, time.monotonic()
    await callers.send(batch.measured, batch.rate)
    seconds = time.monotonic() - start
    if scraper:
        scraper.cancel()
    window.problems += refused_scrapes(scrapes)
    return seconds


async def _come_to_rest(stage: Staged, window: Window) -> float | None:
    """On a thread, so that the callers meanwhile notice any connection that the target closes."""
    busy_for = await asyncio.to_thread(ProcessTree(stage.pid).await_rest)
    if busy_for is None:
        window.problems.append(f"it was still busy {LONGEST_WAIT_FOR_REST_SECONDS} s after the last answer")
    return busy_for
