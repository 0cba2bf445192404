"""HTTP/1.1, parsed by httptools inside the socket's read callback."""

from collections.abc import AsyncIterable
from dataclasses import dataclass, field
from http import HTTPStatus

import httptools

from proxy.model import Headers
from proxy.relay.chunked import CHUNK, LAST_CHUNK
from proxy.relay.upstream.answer import FINAL_STATUSES, SWITCHING_PROTOCOLS, Answer, has_no_body
from proxy.relay.upstream.failures import EGRESS_PROXY, UPSTREAM, egress_wants_credentials
from proxy.relay.upstream.interface import UpstreamRequest
from proxy.relay.upstream.wire import Ending, Wire

# Far above any real head. The parser holds a header until it ends, so this bounds trailers too.
MAX_HEAD_BYTES = 256 * 1024
INTERIM_STATUSES = range(100, 200)


def request_head(method: str, target: bytes, headers: Headers) -> bytes:
    line = b"%b %b HTTP/1.1" % (method.encode(), target)
    return b"\r\n".join([line, *map(b": ".join, headers), b"\r\n"])


def _as_chunk(data: bytes) -> bytes:
    return CHUNK % (len(data), data) if data else b""


@dataclass(frozen=True, slots=True)
class Forwarding:
    """The peer is an egress proxy that takes each request with its whole URL, and makes the call itself."""

    origin: bytes
    authorization: Headers = field(repr=False)


class Http1Connection:
    def __init__(self, wire: Wire, forwarding: Forwarding | None = None) -> None:
        self.wire = wire
        self.party = EGRESS_PROXY if forwarding else UPSTREAM
        self.forwarding = forwarding
        self._reader: _AnswerReader | None = None

    def start(self, request: UpstreamRequest, answer: Answer) -> None:
        self._reader = _AnswerReader(self, request, answer)
        self.wire.hand_to(self._reader)
        target, headers = request.target, request.headers
        if self.forwarding:
            target, headers = self.forwarding.origin + target, headers + self.forwarding.authorization
        head = request_head(request.method, target, headers)
        chunked = b"transfer-encoding" in dict(headers)
        if isinstance(request.body, bytes):
            self.wire.write(head + (_as_chunk(request.body) + LAST_CHUNK if chunked else request.body))
            answer.request_sent()
        else:
            self.wire.write(head)
            answer.upload_with(self._upload(request.body, chunked, answer))

    async def _upload(self, body: AsyncIterable[bytes], chunked: bool, answer: Answer) -> None:
        async for data in body:
            if not self.wire.open:
                return
            self.wire.write(_as_chunk(data) if chunked else data)
            await self.wire.drain()
        if chunked:
            self.wire.write(LAST_CHUNK)
        answer.request_sent()

    def set_flowing(self, flowing: bool) -> None:
        self.wire.set_reading(flowing)

    def finish(self) -> bool:
        reader, self._reader = self._reader, None
        assert reader is not None
        self.wire.hand_to(self)
        reader.close()
        return reader.keep_alive and self.wire.open and not self.wire.unsent_bytes

    def alive(self) -> bool:
        return self.wire.still_open()

    def close(self) -> None:
        self.wire.abort()

    # Called by the wire between calls.

    def received(self, data: bytes, at: float) -> None:
        # Bytes that nobody asked for must never become the next caller's answer.
        self.wire.abort()

    def ended(self, ending: Ending) -> None:
        """The pool finds this out when it asks whether the connection is alive."""


class _Unacceptable(Exception):
    """Stops the parser from inside one of its callbacks."""


class _AnswerReader:
    """Reads one answer. After a 101, everything that follows is its body."""

    def __init__(self, connection: Http1Connection, request: UpstreamRequest, answer: Answer) -> None:
        self.keep_alive = False
        self._connection = connection
        self._method = request.method
        self._may_switch = request.upgrade
        self._answer = answer
        self._parser = httptools.HttpResponseParser(self)
        self._headers: Headers = []
        self._pieces: list[bytes] = []
        self._read_at = 0.0
        self._bytes_without_body = 0
        self._switched = False
        self._whole = False

    def received(self, data: bytes, at: float) -> None:
        answer = self._answer
        if self._switched:
            answer.deliver(data, at)
            return
        self._read_at = at
        valid = True
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            valid = self._switch(rest=data[upgrade.args[0] :])
        except httptools.HttpParserError:
            valid = False
        if pieces := self._pieces:
            chunk = b"".join(pieces)
            pieces.clear()
            self._bytes_without_body = 0
            if self._whole:
                answer.next_is_last()
            answer.deliver(chunk, at)
        else:
            self._bytes_without_body += len(data)
        if self._whole:
            answer.end()
        if not valid or self._bytes_without_body > MAX_HEAD_BYTES:
            self._connection.close()

    def ended(self, ending: Ending) -> None:
        # A WebSocket has a goodbye of its own, so it needs no confirmation from TLS.
        if (ending is Ending.CLOSED and self._ends_at_close()) or (self._switched and ending is not Ending.BROKEN):
            self._answer.end()
        else:
            self._answer.break_off()

    def close(self) -> None:
        # The parser points back here, and the cycle would keep the call until the next collection.
        del self._parser

    def _ends_at_close(self) -> bool:
        return bool(self._answer.status) and not any(
            name == b"content-length" or (name == b"transfer-encoding" and value.lower().endswith(b"chunked"))
            for name, value in self._answer.headers
        )

    def _switch(self, rest: bytes) -> bool:
        self._switched = self._may_switch and not self._answer.status
        if self._switched:
            self._answer.begin(SWITCHING_PROTOCOLS, self._headers, self._read_at)
            if rest:
                self._pieces.append(rest)
        return self._switched

    # Called by the parser.

    def on_message_begin(self) -> None:
        if self._whole:
            raise _Unacceptable
        self._headers = []

    def on_header(self, name: bytes, value: bytes) -> None:
        # After the head, these are trailers, which are not relayed.
        if not self._answer.status:
            self._headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status == SWITCHING_PROTOCOLS:
            if self._may_switch and self._parser.should_upgrade():
                return
        elif status in INTERIM_STATUSES:
            return
        if status not in FINAL_STATUSES:
            self._answer.fail(self._connection.party.invalid_status())
            raise _Unacceptable
        if self._connection.forwarding and status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            self._answer.fail(egress_wants_credentials(f"it answered {status}"))
            raise _Unacceptable
        # A connection that was opened for a WebSocket may differ from the route's others.
        self.keep_alive = self._parser.should_keep_alive() and not self._may_switch
        self._whole = has_no_body(self._method, status)
        self._answer.begin(status, self._headers, self._read_at)

    def on_body(self, body: bytes) -> None:
        if self._whole:
            raise _Unacceptable
        self._pieces.append(body)

    def on_message_complete(self) -> None:
        # An interim answer is a message too.
        self._whole = bool(self._answer.status)
