"""The provider behind every target: `python -m bench.common.streams.upstream PORT TOKENS_PER_SECOND`."""

import asyncio
import gc
import itertools
import os
import re
import socket
import sys
import time
from typing import cast

import httptools
import uvloop

from bench.common.apis import ANTHROPIC, CACHED_BYTES_HEADER
from bench.common.chat import BYTES_A_TOKEN, MODEL
from bench.common.sockets import BACKLOG
from bench.common.streams.chat_events import ChatEvents
from bench.common.streams.message_events import MessageEvents
from bench.common.streams.stamps import first_stamp, stamp

TRACES_PATH = "/v1/traces"
_WHOLE_ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s"
# A router asks which models its server has.
_MODELS = b'{"object":"list","data":[{"id":"%s","object":"model","owned_by":"vllm"}]}' % MODEL.encode()
_STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Type: text/event-stream; charset=utf-8\r\n"
    b"Transfer-Encoding: chunked\r\nConnection: keep-alive\r\nServer: cloudflare\r\ncf-cache-status: DYNAMIC\r\n"
    b"Strict-Transport-Security: max-age=31536000; includeSubDomains; preload\r\n%s\r\n"
)
_LAST_CHUNK = b"0\r\n\r\n"
# Parsing a large prompt would hold up the load on this CPU. A translating proxy may rename the limit.
_TOKEN_LIMIT = re.compile(rb'"max_(?:completion_)?tokens":\s*(\d+)')
# What goes before each stamp, as JSON. Like a model's text it varies in length, and some has escapes or is not ASCII.
_WORDS = (
    *(" The", " handbook", ",", " in", " section", " 4", ".\\n\\n", " says", " that", ' \\"', "refunds", " are"),
    *(" paid", " within", " a", " week", " —", " see", " the", " café", " example", ":\\n", " it"),
)
_words = itertools.cycle([word.encode() for word in _WORDS])
_serials = itertools.count()


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


class Provider(asyncio.Protocol):
    """Answers a call with `max_tokens` tokens on a fixed schedule, and spans or a probe with a plain 200."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._loop = asyncio.get_running_loop()
        self._parser = httptools.HttpRequestParser(self)
        self.on_message_begin()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_begin(self) -> None:
        self._path = ""
        self._body = bytearray()
        self._cached_bytes: int | None = None

    def on_url(self, piece: bytes) -> None:
        self._path += piece.decode()

    def on_header(self, name: bytes, value: bytes) -> None:
        if name == CACHED_BYTES_HEADER:
            self._cached_bytes = int(value)

    def on_body(self, data: bytes) -> None:
        self._body += data

    def on_message_complete(self) -> None:
        self._received_ns = time.monotonic_ns()
        if self._parser.get_method() != b"POST" or self._path == TRACES_PATH:
            answer = _MODELS if self._path.endswith("/v1/models") else b""
            self._transport.write(_WHOLE_ANSWER % (len(answer), answer))
            return
        self._tokens = int(next(_TOKEN_LIMIT.finditer(self._body))[1])
        self._sent = 0
        self._events = self._choose_events()
        self._transport.write(_STREAM_HEAD % self._events.headers + _chunk(self._events.opening()))
        self._schedule_token()

    def _choose_events(self) -> ChatEvents | MessageEvents:
        """Unless the client says otherwise, the cache is warm."""
        input_tokens = len(self._body) // BYTES_A_TOKEN
        reusable_tokens = input_tokens if self._cached_bytes is None else self._cached_bytes // BYTES_A_TOKEN
        if self._path.endswith(ANTHROPIC.path):
            return MessageEvents(next(_serials), input_tokens, reusable_tokens)
        return ChatEvents(next(_serials), input_tokens, reusable_tokens, with_usage=b'"include_usage"' in self._body)

    def _schedule_token(self) -> None:
        # Counted from the start of the call, so that a late timer does not lower the rate.
        due = self._received_ns / 1e9 + (self._sent + 1) / self._rate
        self._loop.call_later(due - time.monotonic(), self._send_token)

    def _send_token(self) -> None:
        if self._transport.is_closing():
            return
        now = time.monotonic_ns()
        text = stamp(now) if self._sent else first_stamp(now, now - self._received_ns)
        self._transport.write(_chunk(self._events.token(next(_words) + text)))
        # The reader may share this CPU. Left waiting for every token now due, it would miss a fast proxy's delay.
        os.sched_yield()
        self._sent += 1
        if self._sent < self._tokens:
            self._schedule_token()
        else:
            self._transport.write(_chunk(self._events.ending(self._sent)) + _LAST_CHUNK)


async def serve(port: int, rate: float) -> None:
    server = await asyncio.get_running_loop().create_server(lambda: Provider(rate), "127.0.0.1", port, backlog=BACKLOG)
    gc.freeze()
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), float(sys.argv[2])))
