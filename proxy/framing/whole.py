"""A body that is one document."""

from proxy.framing import MAX_FRAME_BYTES, Frame
from proxy.framing.decompress import Unreadable


class WholeBody:
    mid_frame = True

    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self._limit = limit
        self._body = bytearray()

    @property
    def held_bytes(self) -> int:
        return len(self._body)

    def feed(self, chunk: bytes) -> list[Frame]:
        if len(self._body) + len(chunk) > self._limit:
            raise Unreadable("an answer past the size limit")
        self._body += chunk
        return []

    def close(self) -> list[Frame]:
        body, self._body = bytes(self._body), bytearray()
        return [(b"", body)]
