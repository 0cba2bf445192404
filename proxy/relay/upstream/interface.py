"""What the relay needs of an upstream, whatever protocol or egress proxy lies between them."""

from collections.abc import AsyncIterable, Callable
from typing import Protocol

from proxy.model import Headers, immutable
from proxy.relay.failures import Failure

# Takes a chunk of the answer and the monotonic time at which it was read.
ChunkSink = Callable[[bytes, float], None]


@immutable
class UpstreamRequest:
    method: str
    # The path and query, exactly as they are to be sent.
    target: bytes
    # As for HTTP/1.1: lower-case names, `host` first, and `transfer-encoding` if the body is to be chunked.
    headers: Headers
    # The whole body, or its chunks while the client is still sending them.
    body: bytes | AsyncIterable[bytes]
    # The request opens a WebSocket, so it needs HTTP/1.1 and may be answered with 101.
    upgrade: bool = False


class UpstreamError(Exception):
    """The call cannot go on. The failure names the party, and is what the client and the record are told."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.reason)
        self.failure = failure


class NotBegun(UpstreamError):
    """The upstream cannot have begun the call: nothing was written to it, or it said that it did nothing."""


class Progress(Protocol):
    def connected(self, seconds: float) -> None:
        """A connection is ready after this long, which is zero for one from the pool."""

    def request_sent(self) -> None:
        """The request's last byte has been handed to the connection."""


class UpstreamAnswer(Protocol):
    """An answer whose head has arrived. Its body is pushed to the relay, which spares a task switch a token."""

    status: int
    headers: Headers
    headers_at: float

    @property
    def body_at_hand(self) -> bool:
        """Some of the body came with the head, and `push_to` will give it without waiting."""

    async def preview(self, max_bytes: int) -> bytes | None:
        """Waits for the whole body, or returns None once it is larger or breaks. `push_to` still gives all of it."""

    async def push_to(self, sink: ChunkSink, last_sink: ChunkSink | None = None) -> None:
        """Returns at the body's clean end. Raises UpstreamError if it breaks.

        A last chunk that came together with that end may go to `last_sink` instead.
        """

    async def send(self, chunk: bytes) -> None:
        """Write to the upstream after a 101. Never raises: `push_to` reports a broken connection."""

    def pause(self) -> None: ...

    def resume(self) -> None: ...

    def close(self) -> None:
        """Give the connection back to the pool if it is fit for another call, and close it otherwise."""


class Upstream(Protocol):
    async def send(self, request: UpstreamRequest, progress: Progress) -> UpstreamAnswer:
        """Raises UpstreamError. If it raises or is cancelled, it has closed what it opened."""

    def drop_idle(self) -> None:
        """Close the idle connections, so that the next call must show that the upstream can be reached."""

    def close(self) -> None:
        """Close the idle connections. Those in use are closed when their calls end."""
