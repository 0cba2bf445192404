"""One request's hold on its connection: what a relay needs of a client, and ASGI does not offer.

The relay writes an answer's head and framing itself, so that what came in one read can leave in one write:

    begin -> flush_head, unless a chunk is at hand -> write ... -> write_last, if it is known -> end or break_off

Like protocol.py, this relies on uvicorn's internals.
"""

from collections.abc import Callable
from typing import Any, cast

from starlette.types import Message, Scope
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

from proxy.model import Headers
from proxy.relay.chunked import CHUNK, FINAL_CHUNKS, LAST_CHUNK
from proxy.relay.client.room import Room
from proxy.relay.client.wire import Wire
from proxy.relay.failures import Failure
from proxy.relay.upstream.answer import has_no_body

LINK = "tokenpulse.link"


def link_of(scope: Scope) -> "ClientLink":
    link: ClientLink = scope["extensions"][LINK]
    return link


class ClientLink:
    def __init__(self, cycle: RequestResponseCycle, wire: Wire, room: Room, arrived: float) -> None:
        self.room = room
        # Monotonic times of the request's head, and of its last byte.
        self.arrived = arrived
        self.uploaded: float | None = None if cycle.more_body else arrived
        # The client asked for a WebSocket. All that it sends from then on counts as this request's body.
        self.upgrading = False
        # What the client did that ends the request, and who is to hear of it.
        self.failure: Failure | None = None
        self.on_failure: Callable[[Failure], None] | None = None
        self.on_blocked: Callable[[bool], None] | None = None
        # Some of the answer never left this process.
        self.undelivered = False
        self._cycle = cycle
        self._wire = wire
        self._ends_at_close = False
        # The answer's head, until the next write takes it along.
        self._unsent_head = b""

    def watch(
        self, on_failure: Callable[[Failure], None], on_blocked: Callable[[bool], None], patience_seconds: float
    ) -> None:
        """`patience_seconds` is how long the client may take nothing of this request's answer."""
        self.on_failure, self.on_blocked = on_failure, on_blocked
        self._wire.patience_seconds = patience_seconds
        on_blocked(self._wire.blocked)

    def unwatch(self) -> None:
        self.on_failure = self.on_blocked = None

    def fail(self, failure: Failure) -> None:
        if self.failure is None:
            self.failure = failure
            self._cycle.message_event.set()
            if self.on_failure:
                self.on_failure(failure)

    # The request.

    @property
    def waiting_bytes(self) -> int:
        return len(self._cycle.body)

    def take_body(self) -> bytes:
        """What has arrived of the body and was not yet taken."""
        cycle = self._cycle
        body = bytes(cycle.body)
        cycle.body = bytearray()
        # Reading stops after a large body, and we would then not see the client leave.
        cycle.flow.resume_reading()
        return body

    async def wait_for_body(self) -> None:
        """Returns when there is more of the body, or its end, or a failure."""
        cycle = self._cycle
        if cycle.waiting_for_100_continue:
            cycle.waiting_for_100_continue = False
            self._wire.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        while not cycle.body and cycle.more_body and not self.failure:
            cycle.message_event.clear()
            await cycle.message_event.wait()

    # The answer.

    @property
    def answered(self) -> bool:
        return self._cycle.response_started

    async def send(self, message: Message) -> None:
        """ASGI's `send`, for our own paths."""
        cycle = self._cycle
        if not cycle.response_started:
            self._choose_framing(any(name.lower() == b"content-length" for name, _ in message.get("headers", ())))
        elif self._ends_at_close:
            # uvicorn knows only chunks and declared lengths, so each piece is declared as it comes.
            cycle.expected_content_length = len(message.get("body", b""))
            if not message.get("more_body"):
                await cycle.flow.drain()
                self._wire.reset_if_closed(False)
        await RequestResponseCycle.send(cycle, cast(Any, message))

    def _choose_framing(self, declares_length: bool) -> None:
        cycle = self._cycle
        # After an early answer, nobody can tell whether the next bytes are the body or another request.
        self._wire.input_pending |= cycle.more_body
        if cycle.more_body or self.room.crowded:
            cycle.keep_alive = False
        # HTTP/1.0 has no chunks (RFC 9112, section 6.1).
        if cycle.scope["http_version"] == "1.0" and not declares_length:
            self._ends_at_close, cycle.chunked_encoding = True, False
            self._wire.reset_if_closed(True)

    def begin(self, status: int, headers: Headers) -> None:
        """The head leaves with the next write or `flush_head`, either of which must follow at once.

        The headers must be valid, with names in lower case, and a `connection` among them must say `close`.
        """
        cycle = self._cycle
        cycle.response_started, cycle.waiting_for_100_continue = True, False
        names = dict(headers)
        declares_length = b"content-length" in names
        self._choose_framing(declares_length)
        lines = list(map(b": ".join, headers))
        if b"connection" in names:
            cycle.keep_alive = False
        elif not cycle.keep_alive:
            lines.append(b"connection: close")
        if not (declares_length or self._ends_at_close or has_no_body(cycle.scope["method"], status)):
            cycle.chunked_encoding = True
            lines.append(b"transfer-encoding: chunked")
        self._unsent_head = b"%b%b\r\n\r\n" % (STATUS_LINE[status], b"\r\n".join(lines))

    def flush_head(self) -> None:
        """For a head with no body at hand."""
        head, self._unsent_head = self._unsent_head, b""
        if head and not self._cycle.disconnected:
            self._wire.write(head)

    async def send_whole(self, status: int, headers: Headers, body: bytes) -> None:
        self.begin(status, headers)
        if self._cycle.scope["method"] != "HEAD":
            self.write_last(body)
        await self.end()

    def switch_protocols(self, headers: Headers) -> None:
        self._cycle.response_started = self._wire.input_pending = True
        lines = (b"%b: %b\r\n" % header for header in headers)
        self._wire.write(b"HTTP/1.1 101 Switching Protocols\r\n%b\r\n" % b"".join(lines))

    def write(self, chunk: bytes) -> None:
        """Send body bytes now, from a socket callback, without waking a task."""
        cycle, transport = self._cycle, self._wire.transport
        if cycle.chunked_encoding:
            chunk = CHUNK % (len(chunk), chunk)
        if self._unsent_head:
            chunk, self._unsent_head = self._unsent_head + chunk, b""
        if cycle.disconnected or transport.is_closing():
            self.undelivered = True
        else:
            transport.write(chunk)

    def write_last(self, chunk: bytes) -> None:
        """The same, with the end of the body in the same write. `end` must still follow."""
        if self._cycle.chunked_encoding:
            # This frames the chunk and ends the body, so `write` and `end` must do neither.
            self._cycle.chunked_encoding = False
            chunk = FINAL_CHUNKS % (len(chunk), chunk)
        self.write(chunk)

    async def end(self) -> None:
        """End the answer as whole. Returns when its last byte has left, or the client is gone."""
        cycle = self._cycle
        self.flush_head()
        if cycle.chunked_encoding:
            self._wire.write(LAST_CHUNK)
        await self._flush()
        if self._ends_at_close and not self.undelivered:
            self._wire.reset_if_closed(False)
        cycle.response_complete = True
        if not cycle.keep_alive:
            self._wire.close()
        cycle.on_response()

    async def break_off(self) -> None:
        """Deliver what was written, then end the connection so that the client sees a broken transfer."""
        self._cycle.disconnected = True
        await self._flush()
        self._wire.close()

    def abort(self) -> None:
        self._cycle.disconnected = True
        self.undelivered |= self._wire.blocked
        self._wire.abort()

    async def _flush(self) -> None:
        if self._cycle.more_body:
            self._wire.ignore_input()
        # The wire bounds this wait, by dropping a client that takes nothing.
        if self._cycle.flow.write_paused:
            await self._cycle.flow.drain()
