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
        lines, limit = self._lines.feed(chunk), self._limit
        # A line past the limit has been cut short, so it may only seem blank.
        return [LOST_FRAME if len(line) > limit else (b"", line) for line in lines if line.strip() or len(line) > limit]

    def close(self) -> list[Frame]:
        # The last line may lack its ending.
        return self.feed(b"\n")
