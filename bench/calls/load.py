"""An open loop: each call starts when it is due, whether or not earlier ones have been answered."""

import asyncio
import time
from collections.abc import Sequence
from random import Random

from bench.calls.workloads import OUTPUT_TOKENS, Request
from bench.common.apis import Api
from bench.common.streams.client import CallFailed, Client, Tally

# A target with this many calls open has long since fallen behind, so further ones fail unsent.
MOST_OPEN_CALLS = 2000
_ANSWER_SECONDS = 30


def arrivals(calls: int, rate: float) -> list[float]:
    """When each call is due: at random, as independent callers come, and the same for every target."""
    random = Random(calls)
    return sorted(random.uniform(0, calls / rate) for _ in range(calls))


class Callers:
    """Keeps connections alive and reuses the latest, as an SDK's pool does."""

    def __init__(self, port: int, api: Api, tally: Tally) -> None:
        self._port, self._api, self._tally = port, api, tally
        self._clients: list[Client] = []
        self._idle: list[Client] = []
        self._open_calls: set[asyncio.Task[None]] = set()

    async def send(self, requests: Sequence[Request], rate: float) -> None:
        """Returns once every call has been answered or has failed."""
        start = time.monotonic()
        for request, due in zip(requests, arrivals(len(requests), rate), strict=True):
            if (wait := start + due - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            if len(self._open_calls) >= MOST_OPEN_CALLS:
                self._tally.failures[f"{MOST_OPEN_CALLS} calls were open already"] += 1
                continue
            call = asyncio.create_task(self._call(request))
            self._open_calls.add(call)
            call.add_done_callback(self._open_calls.discard)
        if self._open_calls:
            _, unanswered = await asyncio.wait(self._open_calls, timeout=_ANSWER_SECONDS)
            for call in unanswered:
                self._tally.failures[f"no answer in {_ANSWER_SECONDS} s"] += 1
                call.cancel()

    def close(self) -> None:
        for client in self._clients:
            client.transport.close()

    async def _call(self, request: Request) -> None:
        try:
            client = await self._free_client()
            await client.call(self._api.request(self._port, request.body, request.cached_bytes), OUTPUT_TOKENS)
        except (CallFailed, OSError) as error:
            self._tally.note_failure(error)
            return
        self._tally.completed_calls += 1
        self._tally.completed_tokens += OUTPUT_TOKENS
        self._idle.append(client)

    async def _free_client(self) -> Client:
        while self._idle:
            if not (client := self._idle.pop()).transport.is_closing():
                return client
        loop = asyncio.get_running_loop()
        _, client = await loop.create_connection(lambda: Client(self._tally), "127.0.0.1", self._port)
        self._clients.append(client)
        return client
