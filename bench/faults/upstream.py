"""The raw upstream, which plays each call's script, here over HTTP/1.1."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from bench.common.sockets import BACKLOG
from bench.faults.journal import Journal
from bench.faults.script import Script
from bench.faults.sockets import end

# Gives a call's script by its name, or None if its client has left already.
Scripts = Callable[[str], Script | None]
HEALTH_PATH = "/health"
_POLL_SECONDS = 0.01


class Upstream:
    protocol = "http/1.1"

    def __init__(self, scripts: Scripts, journal: Journal) -> None:
        self._scripts, self._journal = scripts, journal
        self.connections: set[asyncio.StreamWriter] = set()

    @asynccontextmanager
    async def serving(self, tls: ssl.SSLContext | None = None, port: int = 0) -> AsyncIterator[int]:
        """Yields its port."""
        server = await asyncio.start_server(self._serve, "127.0.0.1", port, backlog=BACKLOG, ssl=tls)
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            server.close()
            # Until they have ended, they may write in the journal.
            while self.connections:
                for writer in list(self.connections):
                    writer.transport.abort()
                await asyncio.sleep(_POLL_SECONDS)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections.add(writer)
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                await self.converse(reader, writer)
        finally:
            self.connections.discard(writer)
            await end("close", reader, writer)

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while not writer.is_closing():
            await self._answer(reader, writer)

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").lower().split("\r\n")
        headers = {name: value for name, _, value in (line.partition(": ") for line in lines)}
        if lines[0].startswith(f"get {HEALTH_PATH} "):
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
            return
        self._journal.note_head(headers["x-call"])
        if not (script := self._scripts(headers["x-call"])):
            await end("stall", reader, writer)
            return
        script.head_reached_upstream.set()
        self._journal.note_request(script, await _read_body(reader, headers) if script.upstream_reads_body else None)
        for index, piece in enumerate(script.answer_wire):
            if index and script.gap_seconds:
                await asyncio.sleep(script.gap_seconds)
            if writer.is_closing():
                return
            writer.write(piece)
            await writer.drain()
        if script.upstream_ending != "keep":
            await asyncio.sleep(script.upstream_ending_delay)
            await end(script.upstream_ending, reader, writer)


async def _read_body(reader: asyncio.StreamReader, headers: dict[str, str]) -> bytes:
    if "transfer-encoding" not in headers:
        return await reader.readexactly(int(headers.get("content-length", 0)))
    pieces = []
    while size := int(await reader.readuntil(b"\r\n"), 16):
        pieces.append((await reader.readexactly(size + 2))[:-2])
    await reader.readexactly(2)
    return b"".join(pieces)
