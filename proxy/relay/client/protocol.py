"""HTTP on a client's wire, by uvicorn, with what a relay needs and ASGI does not offer.

This is the only module that imports uvicorn. It relies on uvicorn's internals, which is why the minor version is
pinned; tests/relay/test_uvicorn.py fails when they change.
"""

import math
import ssl
from collections.abc import Callable
from time import monotonic
from typing import Any, cast

import httptools
import uvicorn
from starlette.types import ASGIApp, Message, Scope
from uvicorn.protocols.http.httptools_impl import (
    HEADER_RE,
    HEADER_VALUE_RE,
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)
from uvicorn.server import ServerState

from proxy.model import Headers
from proxy.relay import failures
from proxy.relay.client.room import Room
from proxy.relay.client.wire import Wire
from proxy.relay.failures import Failure
from proxy.relay.upstream.answer import has_no_body
from proxy.relay.watchdog import Watchdog
from proxy.settings.schema import Settings

LINK = "tokenpulse.link"
LAST_CHUNK = b"0\r\n\r\n"

# Several times the longest tokens and cookies in use.
MAX_HEAD_BYTES = 128 * 1024
# Reading pauses while more of a body than this waits. It is a little more than one read, so that an upload which is
# sent on as fast as it comes is never paused.
MAX_WAITING_BODY_BYTES = 256 * 1024
# A read holds so few pieces of this size that each may be joined to what waits by copying both.
LARGE_PIECE_BYTES = 64 * 1024
# For a request's head to arrive, with the TLS handshake before it.
HEAD_SECONDS = 60
# When descriptors are short, a connection may be closed after this long between requests. Clients expect that.
DISPENSABLE_IDLE_SECONDS = 1
# They do not expect it before their first request, which therefore gets longer.
DISPENSABLE_UNUSED_SECONDS = 5


class Site:
    """What the connections of one listener share."""

    def __init__(self, app: ASGIApp, settings: Settings, room: Room, on_close: Callable[[], None]) -> None:
        # Set up to add nothing to a message and to log nothing of one.
        self.config = uvicorn.Config(
            app,
            http="httptools",
            ws="none",
            interface="asgi3",
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,  # It would print query strings, which can hold keys.
            proxy_headers=False,
            server_header=False,  # Both would double the upstream's own.
            date_header=False,
            timeout_keep_alive=settings.keep_alive_seconds,
            ssl_certfile=settings.tls_cert_file,
            ssl_keyfile=settings.tls_key_file,
        )
        self.config.load()
        self.tls: ssl.SSLContext | None = self.config.ssl
        self.state = ServerState()
        self.requests = self.state.tasks
        self.connections: set[ClientProtocol] = set()
        self.patience_seconds = settings.read_timeout_seconds
        self.room = room
        self.on_close = on_close


def link_of(scope: Scope) -> "ClientLink":
    link: ClientLink = scope["extensions"][LINK]
    return link


class ClientLink:
    """One request's hold on its connection."""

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
        """The head leaves with the next write, which must follow at once. A `connection` header must say `close`."""
        cycle = self._cycle
        cycle.response_started, cycle.waiting_for_100_continue = True, False
        names, values = zip(*headers, strict=True)
        if HEADER_RE.search(b"".join(names)) or HEADER_VALUE_RE.search(b"".join(values)):
            raise ValueError("a header that HTTP/1.1 cannot carry")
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
            chunk = b"%x\r\n%b\r\n" % (len(chunk), chunk)
        if self._unsent_head:
            chunk, self._unsent_head = self._unsent_head + chunk, b""
        if cycle.disconnected or transport.is_closing():
            self.undelivered = True
        else:
            transport.write(chunk)

    def write_last(self, chunk: bytes) -> None:
        """The same, with the end of the body in the same write. `end` must still follow."""
        if self._cycle.chunked_encoding:
            # All the framing is then done.
            self._cycle.chunked_encoding = False
            chunk = b"%x\r\n%b\r\n%b" % (len(chunk), chunk, LAST_CHUNK)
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


async def _answer(cycle: RequestResponseCycle, app: Any) -> None:
    try:
        await cycle.run_asgi(app)
    finally:
        # The cycle and its link refer to each other. Left so, thousands would wait for a full garbage collection.
        del cycle.send, cycle.scope["extensions"]


class ClientProtocol(HttpToolsProtocol):
    """One connection. uvicorn's transport is the wire, so none of its ways of closing can cut an answer short."""

    def __init__(self, site: Site) -> None:
        super().__init__(site.config, site.state, app_state={})
        self.wire = Wire(self, site.patience_seconds)
        # From this monotonic time on, the connection may be closed to make room for another.
        self.dispensable_at = math.inf
        self._site = site
        # The request being answered and its link. `self.cycle` is the one being read, which may be a later one.
        self._current: RequestResponseCycle | None = None
        self._link: ClientLink | None = None
        self._read_at = 0.0
        # Bytes since the parser last finished a head or gave us any of a body.
        self._unparsed = 0
        self._head_watchdog: Watchdog | None = None
        self._idle_watchdog: Watchdog | None = None

    # The connection.

    def wire_opened(self) -> None:
        self._site.connections.add(self)
        self.dispensable_at = monotonic() + DISPENSABLE_UNUSED_SECONDS
        self._await_head()

    def wire_blocked(self, blocked: bool) -> None:
        if blocked:
            self.flow.pause_writing()
        else:
            self.flow.resume_writing()
        if self._link and self._link.on_blocked:
            self._link.on_blocked(blocked)

    def wire_stuck(self) -> None:
        if self._link:
            self._link.fail(failures.CLIENT_STUCK)

    def connection_lost(self, exc: Exception | None) -> None:
        if self.transport is not None:
            super().connection_lost(exc)
        self._stop_awaiting_head()
        self._stop_idling()
        if self._link and self._current:
            self._current.disconnected = True
            self._link.undelivered |= self.wire.blocked
            self._link.fail(failures.CLIENT_LEFT)
        self._site.connections.discard(self)
        self._site.on_close()

    def close_idle(self) -> None:
        self.dispensable_at = math.inf
        self.wire.close()

    def shutdown(self) -> None:
        """Close now if idle, and otherwise after the requests already read."""
        if self._link:
            self.cycle.keep_alive = False
        else:
            self.wire.close()

    def _stop_idling(self) -> None:
        if self._idle_watchdog:
            self._idle_watchdog.stop()
            self._idle_watchdog = None

    def _await_head(self) -> None:
        self._head_watchdog = self._head_watchdog or Watchdog(HEAD_SECONDS, self.wire.close)

    def _stop_awaiting_head(self) -> None:
        if self._head_watchdog:
            self._head_watchdog.stop()
            self._head_watchdog = None

    # Reading requests.

    def data_received(self, data: bytes) -> None:
        self._read_at = monotonic()
        self.dispensable_at = math.inf
        self._stop_idling()
        if self._link and self._link.upgrading:
            self.on_body(data)
        else:
            self._parse(data)
        if (cycle := self.cycle) and cycle.more_body and len(cycle.body) > MAX_WAITING_BODY_BYTES:
            self.flow.pause_reading()

    def _parse(self, data: bytes) -> None:
        self._unparsed += len(data)
        try:
            self.parser.feed_data(data)
            if self._unparsed > MAX_HEAD_BYTES:
                self._reject(f"the request's headers are larger than {MAX_HEAD_BYTES >> 10} kB.")
            elif self._link is None:
                self._await_head()
        except httptools.HttpParserError:
            self._reject("the request is not valid HTTP.")
        except httptools.HttpParserUpgrade as upgrade:
            rest = data[upgrade.args[0] :]
            if self._link and self._link.upgrading:
                self.on_body(rest)
            else:
                self._decline_upgrade(rest)

    def _reject(self, reason: str) -> None:
        """Nothing more can be read from this connection. Say so, but never in the middle of an answer."""
        self.wire.ignore_input()
        link, cycle = self._link, self._current
        if link is None or cycle is None:
            self.send_400_response(f"tokenpulse: {reason}")
            return
        cycle.keep_alive = False
        if not cycle.more_body:
            # The fault is in a later request, and this one still gets its answer.
            return
        link.fail(failures.BAD_BODY_MID_ANSWER if link.answered else failures.BAD_BODY)
        if link.on_failure is None:
            # No call is listening, so it is answered from here.
            cycle.disconnected = True
            if not link.answered:
                self.send_400_response(f"tokenpulse: {failures.BAD_BODY.reason}")
            self.wire.close()

    def _decline_upgrade(self, rest: bytes) -> None:
        # Java's HTTP client offers h2c on every request, and the parser then skips the body. Parse it afresh.
        method = self.parser.get_method()
        if method == b"CONNECT":
            self._reject("this is a reverse proxy: set it as the base_url, not as HTTPS_PROXY.")
            return
        head = [b"%b %b HTTP/%b\r\n" % (method, self.url, self.parser.get_http_version().encode())]
        head += [b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self.data_received(b"".join(head) + b"\r\n" + rest)

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        self._stop_awaiting_head()
        if not self.parser.should_upgrade():
            super().on_headers_complete()
        elif self._get_upgrade() == b"websocket" and self.parser.get_method() == b"GET" and self._link is None:
            super().on_headers_complete()
            link_of(cast(Scope, self.scope)).upgrading, self.cycle.keep_alive = True, False

    def on_body(self, body: bytes) -> None:
        """uvicorn's own copies every piece into a bytearray, from which it must be copied again."""
        self._unparsed = 0
        cycle = self.cycle
        if cycle.response_complete:
            return
        if not cycle.body:
            cycle.body = body  # type: ignore[assignment]
        elif len(body) >= LARGE_PIECE_BYTES:
            cycle.body = b"".join((cycle.body, body))  # type: ignore[assignment]
        elif isinstance(cycle.body, bytearray):
            cycle.body += body
        else:
            cycle.body = bytearray(cycle.body + body)
        cycle.message_event.set()

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        super().on_message_complete()
        self.wire.input_pending = False
        if self._link and self._current is self.cycle:
            self._link.uploaded = self._read_at

    # Answering them, one at a time.

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        # A pipelined request's clock starts with its turn.
        arrived = self._read_at if cycle.more_body else monotonic()
        self._current, self._link = cycle, ClientLink(cycle, self.wire, self._site.room, arrived)
        cycle.scope["extensions"] = {LINK: self._link}  # type: ignore[dict-item]
        cycle.send = self._link.send  # type: ignore[method-assign, assignment]
        task = self.loop.create_task(_answer(cycle, app))
        task.add_done_callback(self.tasks.discard)
        self.tasks.add(task)

    def on_response_complete(self) -> None:
        answered, self._current, self._link = self._current, None, None
        self.wire.patience_seconds = self._site.patience_seconds
        if answered and not self.pipeline:
            self._forget_request(answered)
            self.dispensable_at = monotonic() + DISPENSABLE_IDLE_SECONDS
        if self.pipeline:
            super().on_response_complete()
        elif not self.wire.is_closing():
            self.flow.resume_reading()
            self._idle_watchdog = Watchdog(self.timeout_keep_alive, self.wire.close)

    def _forget_request(self, cycle: RequestResponseCycle) -> None:
        # An idle connection would otherwise hold its last request's credentials and unread body.
        cycle.body = bytearray()
        cycle.scope["query_string"] = b""
        if cycle.scope is self.scope:
            self.url = b""
            self.headers.clear()
