"""One JSON document a line."""

from proxy.framing import LOST_FRAME, MAX_FRAME_BYTES, Frame
from proxy.framing.lines import Lines


class JsonLines:
    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self._limit = limit
        self._lines = Lines(limit)

    @property
    def mid_frame(self) -> bool:
        return self._lines.unfinished

    @property
    def held_bytes(self) -> int:
        return self._lines.held_bytes

    def feed(self, chunk: bytes) -> list[Frame]:
        lines = self._lines.feed(chunk)
        return [(b"", line) if len(line) <= self._limit else LOST_FRAME for line in lines if line.strip()]

    def close(self) -> list[Frame]:
        # The last line may lack its ending.
        return self.feed(b"\n")
