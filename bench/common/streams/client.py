"""One keep-alive connection that makes calls and times their tokens."""

import asyncio
import socket
import time
from array import array
from collections import Counter
from dataclasses import dataclass, field
from typing import cast

import httptools

from bench.common.streams.stamps import StampReader


@dataclass
class Tally:
    """Delays are kept only while `measuring`. Calls are counted throughout, warm-up included."""

    measuring: bool = False
    token_delays_ns: "array[int]" = field(default_factory=lambda: array("q"))
    first_token_delays_ns: list[int] = field(default_factory=list)
    open_streams: int = 0
    completed_calls: int = 0
    completed_tokens: int = 0
    failures: Counter[str] = field(default_factory=Counter)

    def note_failure(self, error: Exception) -> None:
        self.failures[str(error) if isinstance(error, CallFailed) else type(error).__name__] += 1

    def problems(self) -> list[str]:
        return [f"{count} calls failed: {reason}" for reason, count in self.failures.items()]


class CallFailed(Exception):
    pass


class Client(asyncio.Protocol):
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._parser = httptools.HttpResponseParser(self)
        self._streaming = False
        self._ended: asyncio.Future[str | None] | None = None

    async def call(self, request: bytes, tokens: int) -> None:
        """Returns once exactly `tokens` tokens and the terminal event have arrived."""
        self._ended = asyncio.get_running_loop().create_future()
        self._stamps = StampReader()
        self._missing_tokens = tokens
        self._asked_ns = time.monotonic_ns()
        self.transport.write(request)
        if failure := await self._ended:
            raise CallFailed(failure)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def connection_lost(self, exc: Exception | None) -> None:
        self._end("connection lost")

    def data_received(self, data: bytes) -> None:
        self._arrived_ns = time.monotonic_ns()
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            self._end("malformed response")

    def on_headers_complete(self) -> None:
        self._streaming = self._parser.get_status_code() == 200
        self._tally.open_streams += self._streaming

    def on_body(self, data: bytes) -> None:
        tally = self._tally
        for sent_ns, held_ns in self._stamps.feed(data):
            self._missing_tokens -= 1
            if tally.measuring:
                tally.token_delays_ns.append(self._arrived_ns - sent_ns)
                if held_ns is not None:
                    tally.first_token_delays_ns.append(self._arrived_ns - self._asked_ns - held_ns)

    def on_message_complete(self) -> None:
        if (status := self._parser.get_status_code()) != 200:
            self._end(f"HTTP {status}")
        elif self._missing_tokens or not self._stamps.done:
            self._end("incomplete stream")
        else:
            self._end(None)
        if not self._parser.should_keep_alive():
            self.transport.close()

    def _end(self, failure: str | None) -> None:
        self._tally.open_streams -= self._streaming
        self._streaming = False
        if self._ended and not self._ended.done():
            self._ended.set_result(failure)
