"""The start of a request's body, or all of it, held back while a replica is chosen or usage is asked for."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from proxy.observe.request import NoRoom, TakeRoom

# For all of a process's calls together: sixteen bodies at the default limit, or 600 prompts of 100,000 tokens.
MAX_HELD_BYTES = 256 * 2**20


@dataclass(slots=True)
class BodyRoom:
    """Room is taken as bytes arrive, so a client cannot claim it by declaring a length."""

    free_bytes: int = MAX_HELD_BYTES

    @contextmanager
    def lent(self) -> Iterator[TakeRoom]:
        """For what a held body is decompressed to, until the block ends."""
        taken = 0

        def take(size: int) -> None:
            nonlocal taken
            if size > self.free_bytes:
                raise NoRoom
            self.free_bytes -= size
            taken += size

        try:
            yield take
        finally:
            self.free_bytes += taken


class HeldBody:
    def __init__(self, room: BodyRoom) -> None:
        self.chunks: deque[bytes] = deque()
        self.size = 0
        self._room = room
        self._sent_chunks = 0

    def add(self, chunk: bytes) -> None:
        self.chunks.append(chunk)
        self.size += len(chunk)
        self._room.free_bytes -= len(chunk)

    def splice(self, start: int, end: int, text: bytes) -> None:
        """Puts `text` in the place of those bytes, before any is sent. Only the chunks that they touch are copied."""
        chunks: deque[bytes] = deque()
        offset = 0
        for chunk in self.chunks:
            first, last = start - offset, end - offset
            offset += len(chunk)
            if 0 <= first < len(chunk):
                chunks.append(chunk[:first] + text + chunk[last:])
            else:
                chunks.append(chunk[last:] if first < 0 < last else chunk)
        growth = len(text) - (end - start)
        self.chunks = chunks
        self.size += growth
        self._room.free_bytes -= growth

    def from_start(self) -> Iterator[bytes]:
        """The chunks that are still held. Each counts as sent once it is given."""
        self._sent_chunks = 0
        while self._sent_chunks < len(self.chunks):
            self._sent_chunks += 1
            yield self.chunks[self._sent_chunks - 1]

    def drop_sent(self) -> None:
        for _ in range(self._sent_chunks):
            size = len(self.chunks.popleft())
            self.size -= size
            self._room.free_bytes += size
        self._sent_chunks = 0

    def drop(self) -> None:
        self._sent_chunks = len(self.chunks)
        self.drop_sent()
