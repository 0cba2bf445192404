"""Kills and pauses the run's own processes, one at a time, in a seeded order.

The first proxy, its oldest worker and the first replica are never killed, so that some processes live through the whole
run and show whether their memory levels off.
"""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from random import Random
from time import monotonic

import psutil

from bench.common.waiting import has_ended, wait_until
from bench.faults.deployment import Deployment
from bench.faults.evidence import Blow
from bench.faults.programs import Program
from bench.faults.traffic import Traffic
from bench.faults.variants import Variant

# Lengths, as multiples of the time between blows. At its default, some pass the timeouts of the proxy and its stores.
_PAUSE = (0.05, 0.8)
_OUTAGE = (0.25, 2)
# For the clients' event loop to hear that a dead process's connections have closed.
_NOTICE_SECONDS = 0.05
_LOCK_PATIENCE_SECONDS = 30
# A worker has no more than these until its modules are loaded and its event loop is running.
_DESCRIPTORS_WHILE_LOADING = 12


def kinds_of_blow(variant: Variant) -> list[str]:
    has_workers, has_spare_proxy = variant.workers > 1, variant.proxies > 1
    applies = {
        "pause_proxy": not has_workers,
        "kill_proxy": has_spare_proxy,
        "pause_worker": has_workers,
        "kill_worker": has_workers,
        "pause_supervisor": has_workers,
        "kill_supervisor": has_workers and has_spare_proxy,
        "pause_replica": variant.replicas > 1,
        "kill_replica": variant.replicas > 1,
        "pause_store": variant.store,
        "kill_store": variant.store,
        "lock_sqlite": variant.history == "sqlite",
        "pause_postgres": variant.history == "postgres",
        "kill_postgres": variant.history == "postgres",
    }
    return [kind for kind, possible in applies.items() if possible]


class Blows:
    def __init__(self, deployment: Deployment, traffic: Traffic, seed: int, gap_seconds: float) -> None:
        self._deployment, self._traffic, self._gap_seconds = deployment, traffic, gap_seconds
        self._random = Random(f"{seed}/blows")
        self._kinds = kinds_of_blow(deployment.variant)
        self.struck: list[Blow] = []
        # A proxy's counters die with it, so they are read just before.
        self.counted_by_the_dead: list[Counter[str]] = [Counter() for _ in deployment.proxies]

    @property
    def each_struck(self) -> bool:
        return len(self.struck) >= len(self._kinds)

    async def strike_until(self, over: asyncio.Event) -> None:
        """Goes through every kind in each round. Leaves every process running."""
        while True:
            for kind in self._random.sample(self._kinds, len(self._kinds)):
                with suppress(TimeoutError):
                    await asyncio.wait_for(over.wait(), self._gap_seconds)
                    return
                strike: Callable[[], Awaitable[None]] = getattr(self, f"_{kind}")
                await strike()

    # Proxies.

    async def _pause_proxy(self) -> None:
        index = self._any_proxy()
        await self._pause("pause_proxy", self._deployment.proxies[index].process, _PAUSE, index)

    async def _pause_supervisor(self) -> None:
        index = self._any_proxy()
        await self._pause("pause_supervisor", self._deployment.proxies[index].process, _PAUSE, index)

    async def _pause_worker(self) -> None:
        index = self._any_proxy()
        await self._pause("pause_worker", self._random.choice(self._deployment.proxies[index].workers()), _PAUSE, index)

    async def _kill_worker(self) -> None:
        index = self._any_proxy()
        proxy = self._deployment.proxies[index]
        worker = proxy.workers()[-1]
        with self._noted("kill_worker", index):
            worker.kill()
            await _until(lambda: has_ended(worker), "a killed worker lived on")
            await asyncio.sleep(_NOTICE_SECONDS)
        await _until(lambda: len(proxy.workers()) == self._deployment.variant.workers, "a worker was not replaced")
        await _until(lambda: proxy.workers()[-1].num_fds() > _DESCRIPTORS_WHILE_LOADING, "a new worker did not start")

    async def _kill_proxy(self) -> None:
        await self._end_last_proxy("kill_proxy", self._deployment.proxies[-1].kill)

    async def _kill_supervisor(self) -> None:
        await self._end_last_proxy("kill_supervisor", self._deployment.proxies[-1].kill_supervisor)

    async def _end_last_proxy(self, kind: str, kill: Callable[[], None]) -> None:
        index, proxy = len(self._deployment.proxies) - 1, self._deployment.proxies[-1]
        self.counted_by_the_dead[index] += await asyncio.to_thread(proxy.counters)
        self._traffic.out_of_service.add(index)
        with self._noted(kind, index):
            await asyncio.to_thread(kill)
        await asyncio.to_thread(proxy.start)
        self._traffic.out_of_service.remove(index)

    # Replicas.

    async def _pause_replica(self) -> None:
        replica = self._mortal_replica()
        await self._pause("pause_replica", replica.process, _PAUSE, replica.port)

    async def _kill_replica(self) -> None:
        replica = self._mortal_replica()
        with self._noted("kill_replica", replica.port):
            await asyncio.to_thread(replica.kill)
        await self._wait(_PAUSE)
        await asyncio.to_thread(replica.start)

    # The store and the history.

    async def _pause_store(self) -> None:
        await self._pause("pause_store", psutil.Process(self._deployment.store.process.pid), _OUTAGE)
        await self._see_back("store_up")

    async def _kill_store(self) -> None:
        with self._noted("kill_store"):
            self._deployment.store.kill()
            await self._wait(_OUTAGE)
            self._deployment.store.start()
        await self._see_back("store_up")

    async def _lock_sqlite(self) -> None:
        index = self._any_proxy()
        path = self._deployment.history(index)
        with closing(sqlite3.connect(path, _LOCK_PATIENCE_SECONDS, check_same_thread=False)) as database:
            await asyncio.to_thread(database.execute, "BEGIN IMMEDIATE")
            with self._noted("lock_sqlite", index):
                await self._wait(_OUTAGE)
        await self._see_back("history_up")

    async def _pause_postgres(self) -> None:
        with self._noted("pause_postgres"), self._deployment.postgres.frozen():
            await self._wait(_OUTAGE)
        await self._see_back("history_up")

    async def _kill_postgres(self) -> None:
        with self._noted("kill_postgres"):
            await asyncio.to_thread(self._deployment.postgres.kill)
            await self._wait(_OUTAGE)
            await asyncio.to_thread(self._deployment.postgres.start)
        await self._see_back("history_up")

    async def _see_back(self, gauge: str) -> None:
        proxies = self._deployment.proxies
        await _until(lambda: all(proxy.gauge(gauge) == [1] for proxy in proxies), f"{gauge} did not return to 1")

    # What they share.

    def _any_proxy(self) -> int:
        return self._random.randrange(len(self._deployment.proxies))

    def _mortal_replica(self) -> Program:
        return self._random.choice(self._deployment.replicas[1:])

    async def _wait(self, length: tuple[float, float]) -> None:
        await asyncio.sleep(self._random.uniform(*length) * self._gap_seconds)

    async def _pause(
        self, kind: str, process: psutil.Process, length: tuple[float, float], target: int | None = None
    ) -> None:
        with self._noted(kind, target):
            process.suspend()
            try:
                await self._wait(length)
            finally:
                process.resume()

    @contextmanager
    def _noted(self, kind: str, target: int | None = None) -> Iterator[None]:
        began, calls_before = monotonic(), len(self._traffic.results)
        yield
        self.struck.append(Blow(kind, began, monotonic(), calls_before, target))


async def _until(condition: Callable[[], bool], complaint: str) -> None:
    await asyncio.to_thread(wait_until, condition, complaint)
