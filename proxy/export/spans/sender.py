"""Hands records to the exporting process. A call never waits for it, and every span that is lost is counted."""

import asyncio
import logging
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import msgspec
import orjson

from proxy.errors import printable
from proxy.export.spans.progress import Progress, Result
from proxy.observe.span_facts import SpanFacts

# Some two thousand records, which is what a busy proxy finishes while the process starts.
MAX_UNSENT_BYTES = 4 * 2**20
# Each write wakes the process, so records gather for this long, or until they would fill a pipe.
GATHER_SECONDS = 0.1
GATHERED_BYTES = 2**16
# The process gives up on the collector by itself well before this.
STOP_SECONDS = 10
# A process that keeps dying must not take the relay's CPU with its starts.
RESTART_PAUSE_SECONDS = 5

log = logging.getLogger("tokenpulse")


class SpanSender:
    def __init__(self, count_spans: Callable[[Result, int], None]) -> None:
        self._count_spans = count_spans
        self._pipe: asyncio.StreamWriter | None = None
        self._gathered = bytearray()
        # Records that were gathered or sent, and whose result has not come back.
        self._unsettled = 0
        self._refused = False
        self._stopping = asyncio.Event()

    def add(self, record: bytes, facts: SpanFacts) -> None:
        if self._refused:
            return
        pipe = self._pipe
        if pipe is None or pipe.is_closing() or pipe.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            self._count_spans("dropped", 1)
            return
        if not self._gathered:
            asyncio.get_running_loop().call_later(GATHER_SECONDS, self._send_gathered)
        self._gathered += b"[%b,%b]\n" % (record, orjson.dumps(facts))
        self._unsettled += 1
        if len(self._gathered) >= GATHERED_BYTES:
            self._send_gathered()

    def _send_gathered(self) -> None:
        gathered, self._gathered = self._gathered, bytearray()
        if gathered and self._pipe and not self._pipe.is_closing():
            self._pipe.write(gathered)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        for result in ("exported", "failed", "dropped"):
            self._count_spans(result, 0)
        attending = asyncio.create_task(self._keep_running(await self._start()))
        try:
            yield
        finally:
            self._stopping.set()
            self._send_gathered()
            if self._pipe:
                self._pipe.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(attending, STOP_SECONDS)

    async def _start(self) -> Process | None:
        # -P: a folder named `proxy` in the working directory must not be imported in our place.
        command = sys.executable, "-P", "-m", __package__
        try:
            # In a session of its own it hears no Ctrl+C, and so still exports the last calls.
            process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, start_new_session=True)
        except OSError as error:
            log.warning("traces: cannot start the exporting process (%s); calls are not affected", error.strerror)
            return None
        self._pipe = process.stdin
        if self._pipe and self._stopping.is_set():
            self._pipe.close()
        return process

    async def _keep_running(self, process: Process | None) -> None:
        while True:
            if process:
                await self._attend(process)
            if self._refused or await self._stops_within(RESTART_PAUSE_SECONDS):
                return
            process = await self._start()

    async def _stops_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
        return self._stopping.is_set()

    async def _attend(self, process: Process) -> None:
        """Returns when the process has ended."""
        assert process.stdout is not None
        try:
            async for line in process.stdout:
                # A plug-in of the SDK may print lines of its own.
                with suppress(msgspec.DecodeError):
                    self._note(msgspec.json.decode(line, type=Progress))
        finally:
            self._pipe = None
            self._gathered.clear()
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
            self._count_unsettled_as_dropped()

    def _note(self, progress: Progress) -> None:
        for result, count in progress.results.items():
            self._unsettled -= count
            if result != "unsampled":
                self._count_spans(result, count)
        for remark in progress.remarks:
            log.warning("traces: %s", printable(remark))
        if progress.refusal:
            self._refused, self._unsettled = True, 0
            log.warning("traces are off: %s", printable(progress.refusal))

    def _count_unsettled_as_dropped(self) -> None:
        lost, self._unsettled = self._unsettled, 0
        self._count_spans("dropped", lost)
        if not (self._stopping.is_set() or self._refused):
            log.warning("traces: the exporting process ended, and will be started again; calls are not affected")
        elif lost:
            spans = "1 span" if lost == 1 else f"{lost} spans"
            log.warning("traces: stopping with %s that the collector has not taken", spans)
