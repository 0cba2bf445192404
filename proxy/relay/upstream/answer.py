"""One call on a connection, whatever its protocol. The connection fills it in, and the relay reads it."""

import asyncio
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from time import monotonic
from typing import Any, Protocol

from proxy.model import Headers
from proxy.relay.failures import Failure
from proxy.relay.upstream.failures import Party
from proxy.relay.upstream.interface import ChunkSink, UpstreamError, UpstreamRequest
from proxy.relay.upstream.pool import Pool
from proxy.relay.upstream.wire import Wire

FINAL_STATUSES = range(200, 600)
# Python 3.11 is slow to look up a member of an enumeration, so these are plain numbers.
SWITCHING_PROTOCOLS = HTTPStatus.SWITCHING_PROTOCOLS.value
STATUSES_WITHOUT_BODY = (HTTPStatus.NO_CONTENT.value, HTTPStatus.NOT_MODIFIED.value)


def has_no_body(method: str, status: int) -> bool:
    """Whatever its headers say of a length."""
    return method == "HEAD" or status in STATUSES_WITHOUT_BODY


class Connection(Protocol):
    """Carries one call at a time."""

    wire: Wire
    party: Party

    def start(self, request: UpstreamRequest, answer: "Answer") -> None: ...

    def set_flowing(self, flowing: bool) -> None:
        """Let the peer send more of the body, or hold it back."""

    def finish(self) -> bool:
        """Forget the call. Returns whether the protocol allows another on this connection."""

    def alive(self) -> bool: ...

    def close(self) -> None: ...


class Answer:
    def __init__(self, connection: Connection, pool: Pool[Connection], on_sent: Callable[[], None] | None) -> None:
        self.status = 0
        self.headers: Headers = []
        self.headers_at = 0.0
        self.complete = False
        self.request_is_sent = False
        self._connection = connection
        self._pool = pool
        self._on_sent = on_sent
        self._upload: asyncio.Task[None] | None = None
        self._error: Failure | Exception | None = None
        self._changed = asyncio.Event()
        self._sink: ChunkSink | None = None
        self._last_sink: ChunkSink | None = None
        self._paused = False
        self._closed = False
        # Chunks wait here, with their times, while the relay sends the head on.
        self._early: list[tuple[bytes, float]] = []
        # What was already on its way when the relay paused.
        self._held = bytearray()

    # Called by the relay.

    async def head(self) -> None:
        while not self.status:
            await self._next_change()

    @property
    def body_at_hand(self) -> bool:
        return bool(self._early)

    async def preview(self, max_bytes: int) -> bytes | None:
        body, seen = bytearray(), 0
        while True:
            body += b"".join(chunk for chunk, _ in self._early[seen:])
            seen = len(self._early)
            if self._error or len(body) > max_bytes:
                return None
            if self.complete:
                return bytes(body)
            self._changed.clear()
            self._connection.set_flowing(True)
            await self._changed.wait()

    async def push_to(self, sink: ChunkSink, last_sink: ChunkSink | None = None) -> None:
        self._sink, self._last_sink = sink, last_sink
        early, self._early = self._early, []
        last = early.pop() if early and self.complete else None
        for chunk, at in early:
            sink(chunk, at)
        if last:
            (last_sink or sink)(*last)
        while True:
            if self._held and not self._paused:
                # It counts as read now, like bytes that waited in the socket: the pause is no gap of the upstream's.
                held, self._held = bytes(self._held), bytearray()
                sink(held, monotonic())
            if self.complete and not self._held:
                return
            if not self._paused:
                self._connection.set_flowing(True)
            await self._next_change()

    async def send(self, chunk: bytes) -> None:
        if not self._closed:
            self._connection.wire.write(chunk)
            await self._connection.wire.drain()

    def pause(self) -> None:
        self._paused = True
        if not self._closed:
            self._connection.set_flowing(False)

    def resume(self) -> None:
        self._paused = False
        self._changed.set()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._upload:
            self._upload.cancel()
        self._sink = self._last_sink = self._on_sent = self._upload = self._error = None
        connection = self._connection
        reusable = connection.finish()
        if self.status == SWITCHING_PROTOCOLS:
            connection.wire.close_politely()
        elif reusable and self.complete and self.request_is_sent and connection.wire.open:
            connection.set_flowing(True)
            self._pool.put(connection, self.headers)
        else:
            connection.close()

    async def _next_change(self) -> None:
        """Raises what went wrong, once everything that came before it has been passed on."""
        if self._error and not self._held:
            raise UpstreamError(self._error) if isinstance(self._error, Failure) else self._error
        self._changed.clear()
        await self._changed.wait()

    # Called by the connection.

    def upload_with(self, sending: Coroutine[Any, Any, None]) -> None:
        """In a task of its own, since an upstream may answer before it has read the whole request."""
        self._upload = asyncio.create_task(sending)
        self._upload.add_done_callback(self._upload_ended)

    def _upload_ended(self, upload: asyncio.Task[None]) -> None:
        if not upload.cancelled() and isinstance(error := upload.exception(), Exception):
            self.fail(error)

    def request_sent(self) -> None:
        self.request_is_sent = True
        if self._on_sent:
            self._on_sent()

    def begin(self, status: int, headers: Headers, at: float) -> None:
        if not self._error:
            self.status, self.headers, self.headers_at = status, headers, at
            self._changed.set()

    def deliver(self, chunk: bytes, at: float) -> None:
        if self._error:
            return
        if self._sink is None:
            # The relay nearly always comes for the first chunk before a second, and a pause costs two system calls.
            if self._early:
                self._connection.set_flowing(False)
            self._early.append((chunk, at))
            self._changed.set()
        elif self._paused or self._held:
            self._held += chunk
        else:
            try:
                self._sink(chunk, at)
            except Exception as error:
                # Left to the read callback, our own fault would look like a broken connection.
                self.fail(error)

    def next_is_last(self) -> None:
        """The answer's end has been read, and at most one more chunk will be delivered before `end`."""
        self._sink = self._last_sink or self._sink

    def end(self) -> None:
        if not self._error:
            self.complete = True
            self._changed.set()

    def break_off(self) -> None:
        party = self._connection.party
        self.fail(party.broke_off() if self.status else party.no_answer())

    def fail(self, error: Failure | Exception) -> None:
        """The first cause stands, and none matters after the answer's end."""
        if not (self.complete or self._error or self._closed):
            self._error = error
            self._changed.set()
