"""HTTP on a client's wire, by uvicorn: reads requests, and gives each in turn a task and a ClientLink.

Only this module and link.py import uvicorn. They rely on its internals, which is why the minor version is pinned;
tests/relay/test_uvicorn.py fails when those change.
"""

import math
import ssl
from collections.abc import Callable
from time import monotonic
from typing import Any, cast

import httptools
import uvicorn
from starlette.types import ASGIApp, Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState

from proxy.relay import failures
from proxy.relay.client.link import LINK, ClientLink, link_of
from proxy.relay.client.room import Room
from proxy.relay.client.wire import Wire
from proxy.relay.watchdog import Watchdog
from proxy.settings.schema import Settings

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


def _with_piece(waiting: bytes | bytearray, piece: bytes) -> bytes | bytearray:
    """uvicorn gathers a body in a bytearray, which costs a copy in and a copy out. Only small pieces need one."""
    if not waiting:
        return piece
    if len(piece) >= LARGE_PIECE_BYTES:
        return b"".join((waiting, piece))
    gathered = waiting if isinstance(waiting, bytearray) else bytearray(waiting)
    gathered += piece
    return gathered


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
        self._unparsed = 0
        cycle = self.cycle
        if not cycle.response_complete:
            cycle.body = _with_piece(cycle.body, body)  # type: ignore[assignment]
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
        if self.pipeline:
            super().on_response_complete()
            return
        if answered:
            self._forget_request(answered)
            self.dispensable_at = monotonic() + DISPENSABLE_IDLE_SECONDS
        if not self.wire.is_closing():
            self.flow.resume_reading()
            # uvicorn's own timer would count our pauses, and close on a request that waits unread.
            self._idle_watchdog = Watchdog(self.timeout_keep_alive, self.wire.close)

    def _forget_request(self, cycle: RequestResponseCycle) -> None:
        # An idle connection would otherwise hold its last request's credentials and unread body.
        cycle.body = bytearray()
        cycle.scope["query_string"] = b""
        if cycle.scope is self.scope:
            self.url = b""
            self.headers.clear()
