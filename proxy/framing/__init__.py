"""Bytes to frames. A result never depends on where reads were cut, and every buffer has a cap."""

from typing import Protocol

MAX_FRAME_BYTES = 16 * 1024 * 1024

SSE_TYPE = "text/event-stream"
JSON_LINES_TYPES = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/stream+json")
EVENT_STREAM_TYPE = "application/vnd.amazon.eventstream"

# The event's name, if the wire gives one, and its payload. A payload of None marks a frame that could not be read.
Frame = tuple[bytes, bytes | None]
LOST_FRAME: Frame = (b"", None)
ERROR_FRAME: Frame = (b"error", b"")


class Framer(Protocol):
    @property
    def mid_frame(self) -> bool:
        """Whether the bytes so far end inside a frame."""

    @property
    def held_bytes(self) -> int:
        """How much it keeps of the frame that is unfinished."""

    def feed(self, chunk: bytes) -> list[Frame]:
        """The frames that this chunk completes."""

    def close(self) -> list[Frame]:
        """The frames that a clean end of the body completes."""
