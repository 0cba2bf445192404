"""The raw client, which plays each call's script and keeps its connection while that is sound."""

import asyncio
import socket
import ssl
from contextlib import suppress

import httptools

from bench.common.answer import Answer
from bench.common.sockets import READ_BYTES
from bench.faults.script import Result, Script
from bench.faults.sockets import break_off, end

# Several times the proxy's longest timeout.
HUNG_SECONDS = 30
# A proxy that is killed sends no reset, so a stuck reader does read on in the end, to see what became of its call.
_LONGEST_STUCK_SECONDS = 20
_POLL_SECONDS = 0.05
# Slower than the upstream writes, and far from any timeout.
_SLOW_READ_SECONDS = 0.01
# Fixed, or the kernel would grow it and hide a slow reader from the proxy.
_RECEIVE_BUFFER_BYTES = 128 * 1024


class _Answer(Answer):
    keeps_connection = False

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self.keeps_connection = self._parser.should_keep_alive()


class Client:
    def __init__(self, port: int, tls: ssl.SSLContext | None) -> None:
        self._port, self._tls = port, tls
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None

    async def call(self, script: Script, result: Result) -> None:
        answer = _Answer()
        try:
            async with asyncio.timeout(HUNG_SECONDS):
                with suppress(OSError, httptools.HttpParserError):
                    await self._play(script, answer)
        except TimeoutError:
            result.hung = True
        result.status, result.answer_complete = answer.status, answer.complete
        result.answer_exact = answer.body == script.answer_body
        sent_whole = script.upstream_reads_body and not script.request_broken and script.client_ending == "keep"
        if not (sent_whole and answer.complete and answer.keeps_connection):
            self.close()

    async def _connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """As any client's pool does, it drops a connection that was closed while idle."""
        if self._streams and (self._streams[0].at_eof() or self._streams[1].is_closing()):
            self.close()
        if not self._streams:
            self._streams = await asyncio.open_connection("127.0.0.1", self._port, ssl=self._tls)
            if connection := _socket_of(self._streams[1]):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
        return self._streams

    async def _play(self, script: Script, answer: Answer) -> None:
        reader, writer = await self._connection()
        if writer.is_closing():
            return
        writer.write(script.request_wire)
        if script.client_reads == "nothing":
            # A reset could discard the head unread, and then no record would be due.
            if script.client_ending != "close":
                await _wait_for_upstream(script, reader, writer)
            await end(script.client_ending, reader, writer)
            return
        if script.client_reads == "stuck":
            with suppress(TimeoutError):
                await asyncio.wait_for(_wait_until_dropped(writer), _LONGEST_STUCK_SECONDS)
        if script.client_reads == "all" and script.client_ending == "half_close":
            break_off("half_close", writer)
        while not answer.complete and (data := await reader.read(READ_BYTES)):
            answer.feed(data)
            if script.client_reads == "slowly":
                await asyncio.sleep(_SLOW_READ_SECONDS)
            if script.client_reads == "a_little" and answer.body:
                await end(script.client_ending, reader, writer)
                break


def _socket_of(writer: asyncio.StreamWriter) -> socket.socket | None:
    return None if writer.is_closing() else writer.get_extra_info("socket")


async def _wait_for_upstream(script: Script, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Until the request's head is there, or the proxy has gone."""
    while not (script.head_reached_upstream.is_set() or reader.at_eof() or writer.is_closing()):
        with suppress(TimeoutError):
            await asyncio.wait_for(script.head_reached_upstream.wait(), _POLL_SECONDS)


async def _wait_until_dropped(writer: asyncio.StreamWriter) -> None:
    """Until the proxy resets the connection, which shows without a read.

    No short wait would do. The proxy's timeout starts when the buffers are full and leaves out its own pauses, so on a
    busy machine a client that woke by the clock could still be in time for its whole answer.
    """
    while (connection := _socket_of(writer)) and not connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        await asyncio.sleep(_POLL_SECONDS)
