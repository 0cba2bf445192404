"""Sends this proxy's entries to the store and follows the others', in the background. No call waits for it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import time

from proxy.cache.diagnoser import Diagnoser
from proxy.export.metrics import Metrics
from proxy.model import Steps
from proxy.pipeline.scheduler import paced
from proxy.pipeline.sharing.client import READ_ENTRIES, START, Client
from proxy.pipeline.sharing.encoding import Junk
from proxy.pipeline.sharing.prompts import PromptStream
from proxy.pipeline.sharing.routing.stream import RoutingStream
from proxy.pipeline.sharing.stream import Stream

# How long the store may hold up the start, and the stop.
START_SECONDS = 1
FLUSH_SECONDS = 0.5
# A store that is down is tried this often: soon enough to lose little, and seldom enough to cost nothing.
RETRY_SECONDS = 1
# A store that was emptied may have been given another key, without the connection breaking.
KEY_CHECK_SECONDS = 2

log = logging.getLogger("tokenpulse")


class UnusableHashKey(Exception):
    """Something else has been stored under the hash key's name."""


class Sharing:
    def __init__(self, client: Client, diagnoser: Diagnoser, metrics: Metrics) -> None:
        self._client, self._diagnoser, self._metrics = client, diagnoser, metrics
        self.routing = RoutingStream(lambda: diagnoser.key, metrics)
        self._prompts = PromptStream(diagnoser, metrics)
        self._streams: list[Stream] = [self._prompts, self.routing]
        self._tried = asyncio.Event()
        self._lost = False
        metrics.store_up.series[()] = 0
        for reason in ("exchange", "dropped", "junk"):
            metrics.store_errors.add((reason,), 0)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(job) for job in (self._stay_connected(), self.routing.keep_time())]
        try:
            # Prompts that are hashed before the key is agreed match nobody else's.
            await _briefly(self._tried, START_SECONDS)
            yield
        finally:
            if not self._lost:
                await asyncio.gather(*(_briefly(stream.outbox.emptied, FLUSH_SECONDS) for stream in self._streams))
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=FLUSH_SECONDS)
            await self._client.disconnect()

    async def _stay_connected(self) -> None:
        while True:
            try:
                await self._exchange()
            except Exception as error:
                self._note_down(error)
            await self._client.disconnect()
            await asyncio.sleep(RETRY_SECONDS)

    async def _exchange(self) -> None:
        await self._agree_on_key()
        for stream in self._streams:
            if stream.read_up_to != START and not await self._client.reaches(stream.name, stream.read_up_to):
                stream.read_up_to = START
            # A store that reads but refuses writes is not back.
            if not stream.outbox.emptied.is_set():
                await self._send_batch(stream)
        self._note_up()
        tasks = [asyncio.create_task(job(stream)) for stream in self._streams for job in (self._send, self._follow)]
        tasks.append(asyncio.create_task(self._check_key()))
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _agree_on_key(self) -> None:
        key = await self._client.agree(self._diagnoser.key)
        if len(key) != len(self._diagnoser.key):
            raise UnusableHashKey
        if key != self._diagnoser.key:
            self._diagnoser.replace_key(key, time())

    async def _check_key(self) -> None:
        while True:
            await asyncio.sleep(KEY_CHECK_SECONDS)
            await self._agree_on_key()

    async def _send(self, stream: Stream) -> None:
        while True:
            await self._send_batch(stream)
            if stream.outbox.emptied.is_set():
                await asyncio.sleep(stream.gather_seconds)

    async def _send_batch(self, stream: Stream) -> None:
        batch = await stream.outbox.batch()
        await self._client.append(stream.name, batch)
        stream.outbox.remove(len(batch))

    async def _follow(self, stream: Stream) -> None:
        await stream.wanted()
        while True:
            entries = await self._client.read(stream.name, stream.read_up_to)
            await paced(self._take(stream, entries))
            if len(entries) < READ_ENTRIES:
                stream.caught_up()
                await asyncio.sleep(stream.gather_seconds)

    def _take(self, stream: Stream, entries: list[tuple[bytes, bytes]]) -> Steps[None]:
        for place, entry in entries:
            stream.read_up_to = place
            try:
                stream.take(entry)
            except Junk:
                self._metrics.store_errors.add(("junk",))
            yield

    def _note_up(self) -> None:
        if self._lost:
            log.info("the store answers again, so prompts are shared between replicas")
        self._lost = False
        self._metrics.store_up.series[()] = 1
        self._tried.set()

    def _note_down(self, error: Exception) -> None:
        if not self._lost:
            # Only the type: a message may quote the address or a password.
            log.warning(
                "cannot use the store of cache.store_url (%s); calls are not affected, "
                "and prompts are compared with local memory until it is back",
                type(error).__name__,
            )
        self._lost = True
        self._metrics.store_up.series[()] = 0
        self._metrics.store_errors.add(("exchange",))
        self._prompts.lost_touch()
        self._tried.set()


async def _briefly(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
