"""Messages between the supervisor and one worker, over a socket pair that no other process holds."""

import asyncio
import pickle
import socket
from collections import deque
from contextlib import suppress
from time import monotonic
from typing import Any, Self, cast

from proxy.pipeline.scheduler import SLICE_SECONDS

LENGTH_BYTES = 4
# Past this the socket is left unread, so that a backlog stays with its sender, who can shed it.
MAX_UNRECEIVED_BYTES = 2**20


class Channel(asyncio.Protocol):
    """All that is sent in one turn of the loop leaves in one write, which wakes the other process once."""

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._unwritten = bytearray()
        self._writable = True
        # The beginning of a message, and the whole ones before it.
        self._partial = bytearray()
        self._unreceived: deque[bytearray] = deque()
        self._unreceived_bytes = 0
        self._changed = asyncio.Event()
        self._resumed_at = 0.0
        self._ended = False
        self._closed = asyncio.Event()

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        _, channel = await asyncio.get_running_loop().create_unix_connection(cls, sock=end)
        return channel

    @property
    def unsent_bytes(self) -> int:
        return len(self._unwritten) + self._transport.get_write_buffer_size()

    def send(self, *message: object) -> None:
        """Never waits. The first item names the message."""
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        if not self._unwritten:
            self._loop.call_soon(self._write)
        self._unwritten += len(data).to_bytes(LENGTH_BYTES)
        self._unwritten += data

    async def receive(self) -> tuple[Any, ...] | None:
        """None once the other process has gone. A backlog is given out in slices, between which others may run."""
        if self._unreceived and monotonic() - self._resumed_at > SLICE_SECONDS:
            await asyncio.sleep(0)
            self._resumed_at = monotonic()
        while not self._unreceived:
            if self._ended:
                return None
            if not self._transport.is_closing():
                self._transport.resume_reading()
            self._changed.clear()
            await self._changed.wait()
            self._resumed_at = monotonic()
        data = self._unreceived.popleft()
        self._unreceived_bytes -= len(data)
        message: tuple[Any, ...] = pickle.loads(data)
        return message

    async def close_when_read(self) -> None:
        """Closes after the other end has. Before that, its next write would fail and discard what it has not read."""
        self._write()
        self._writable = False
        if not self._transport.is_closing():
            with suppress(ConnectionError):
                self._transport.write_eof()
        while await self.receive():
            pass
        await self.close()

    async def close(self) -> None:
        self._write()
        self._transport.close()
        await self._closed.wait()

    def _write(self) -> None:
        data, self._unwritten = self._unwritten, bytearray()
        if data and self._writable and not self._transport.is_closing():
            self._transport.write(data)

    # The transport's side.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        partial, start = self._partial, 0
        partial += data
        while (body := start + LENGTH_BYTES) <= len(partial):
            end = body + int.from_bytes(partial[start:body])
            if end > len(partial):
                break
            self._unreceived.append(partial[body:end])
            self._unreceived_bytes += end - body
            start = end
        del partial[:start]
        if self._unreceived_bytes > MAX_UNRECEIVED_BYTES:
            self._transport.pause_reading()
        self._changed.set()

    def connection_lost(self, error: Exception | None) -> None:
        self._ended = True
        self._changed.set()
        self._closed.set()
