"""Starts a variant, warms it up, plays the mix under blows and gathers the evidence."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from bench.common.processes import CouldNotRun
from bench.faults.blows import Blows
from bench.faults.deployment import Deployment
from bench.faults.evidence import Run
from bench.faults.journal import read_journals
from bench.faults.kept import Logs, stored_calls
from bench.faults.pace import Pace
from bench.faults.resources import Sampler, at_rest
from bench.faults.traffic import Traffic
from bench.faults.variants import Variant

# The baseline is taken after this share of the run, when every module is loaded and the caches have had time to fill.
WARM_UP_SHARE = 0.15


@dataclass(frozen=True)
class Plan:
    seed: int
    concurrency: int
    # The run ends at the first of these two, though not before it has had every kind of call and of blow.
    calls: float = inf
    seconds: float = inf
    rate: float = inf
    overload: bool = False
    # Between blows. None for a run without.
    blow_seconds: float | None = None


async def fault_run(variant: Variant, plan: Plan) -> Run:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="tokenpulse-bench-")))
        traffic, deployment = Traffic(variant, plan.seed), Deployment(variant, plan.seed, folder, stack)
        await deployment.start(traffic.in_flight.get)
        sampler = Sampler(deployment)
        blows = Blows(deployment, traffic, plan.seed, plan.blow_seconds or inf)
        playing = _Playing(plan, traffic, deployment, sampler)

        await playing.up_to(WARM_UP_SHARE, None)
        baseline = await at_rest(deployment)
        await playing.up_to(1, blows if plan.blow_seconds else None)
        final = await at_rest(deployment)

        counters = [
            proxy.counters() + earlier
            for proxy, earlier in zip(deployment.proxies, blows.counted_by_the_dead, strict=True)
        ]
        for proxy in deployment.proxies:
            await asyncio.to_thread(proxy.stop)
        logs = Logs(map(deployment.log, range(variant.proxies)))
        programs = (*deployment.proxies, *deployment.replicas)
        return Run(
            variant=variant,
            seed=plan.seed,
            concurrency=plan.concurrency,
            seconds=playing.seconds,
            results=traffic.results,
            blows=blows.struck,
            records=logs.records,
            receipts=read_journals(folder.glob("*.journal")),
            stored=stored_calls(deployment),
            counters=counters,
            analysis=logs.analysis,
            torn_lines=logs.torn_lines,
            output="".join(path.read_text(errors="replace") for program in programs for path in program.outputs),
            series=sampler.series,
            baseline=baseline,
            final=final,
        )


class _Playing:
    def __init__(self, plan: Plan, traffic: Traffic, deployment: Deployment, sampler: Sampler) -> None:
        self._plan, self._traffic, self._deployment, self._sampler = plan, traffic, deployment, sampler
        logs = [deployment.log(proxy) for proxy in range(deployment.variant.proxies)]
        self._pace = Pace(plan.rate, () if plan.overload else logs)
        self.seconds = 0.0

    async def up_to(self, share: float, blows: Blows | None) -> None:
        """Plays until this share of the whole run is over."""
        plan, began, over = self._plan, monotonic(), asyncio.Event()
        deadline = began + plan.seconds * share - self.seconds

        def done() -> bool:
            long_enough = len(self._traffic.results) >= plan.calls * share or monotonic() >= deadline
            if long_enough and (blows is None or blows.each_struck):
                over.set()
            return over.is_set()

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._sampler.sample_until(over))
                if blows:
                    tasks.create_task(blows.strike_until(over))
                await self._call_until(done)
                self.seconds += monotonic() - began
        except* CouldNotRun as errors:
            raise errors.exceptions[0] from None

    async def _call_until(self, done: Callable[[], bool]) -> None:
        ports = [proxy.port for proxy in self._deployment.proxies]
        await self._traffic.play(ports, self._deployment.tls, self._plan.concurrency, self._pace, done)
