"""Plays the seeded mix from many clients at once."""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import Callable, Sequence
from time import monotonic

from bench.faults import bodies
from bench.faults.catalogue import draw
from bench.faults.client import Client
from bench.faults.mix import opening_calls
from bench.faults.pace import Pace
from bench.faults.script import Result, Script
from bench.faults.settings import ALONE, STALE
from bench.faults.variants import Variant

# These routes take one call at a time, and rest after it so that its connection is dead before the next is made.
# A stale one needs the upstream to have ended it by then, and the proxy's idle timeout not to have.
_REST_SECONDS = {STALE: 0.5, ALONE: 0.1}


class Traffic:
    def __init__(self, variant: Variant, seed: int) -> None:
        self._variant, self._seed = variant, seed
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.in_flight: dict[str, Script] = {}
        self.results: list[Result] = []
        # The proxies that are dead. As behind a load balancer, their calls go to the first.
        self.out_of_service: set[int] = set()
        # Made now, since making one later would hold up the calls in flight.
        for coding in bodies.CODINGS:
            bodies.bomb(coding)

    async def play(
        self, ports: Sequence[int], tls: ssl.SSLContext | None, concurrency: int, pace: Pace, done: Callable[[], bool]
    ) -> None:
        """Goes on past `done` only to finish its calls, and to play every kind."""
        async with asyncio.TaskGroup() as lanes:
            for _ in range(concurrency):
                lanes.create_task(self._lane([Client(port, tls) for port in ports], pace, done))

    async def _lane(self, clients: list[Client], pace: Pace, done: Callable[[], bool]) -> None:
        try:
            while True:
                await pace.wait(len(self.results), self.out_of_service)
                if done() and len(self.results) >= opening_calls(self._variant):
                    return
                await self._take_call(clients)
        finally:
            for client in clients:
                client.close()

    async def _take_call(self, clients: list[Client]) -> None:
        number = len(self.results)
        script = draw(self._variant, self._seed, number)
        self.results.append(result := Result.due_from(script))
        # The turns of a conversation are an even number of calls apart, and should still meet both proxies.
        result.proxy = number.bit_count() % len(clients)
        if script.route in _REST_SECONDS:
            async with self._turns[script.route]:
                await self._call(clients, script, result)
                await asyncio.sleep(_REST_SECONDS[script.route])
        else:
            await self._call(clients, script, result)

    async def _call(self, clients: list[Client], script: Script, result: Result) -> None:
        if result.proxy in self.out_of_service:
            result.proxy = 0
        self.in_flight[script.name], result.began = script, monotonic()
        await clients[result.proxy].call(script, result)
        result.ended, result.calls_by_end = monotonic(), len(self.results)
        del self.in_flight[script.name]
