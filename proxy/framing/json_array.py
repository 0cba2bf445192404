"""The objects of one JSON array that is still being written."""

import re

from proxy.framing import LOST_FRAME, MAX_FRAME_BYTES, Frame

_OUTSIDE_STRINGS = re.compile(rb'[{}"]')
_STRING_BODY = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)


class JsonArray:
    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self._limit = limit
        self._held = bytearray()
        self._depth = 0
        self._in_string = False
        self._escaped = False

    @property
    def mid_frame(self) -> bool:
        return self._depth > 0

    @property
    def held_bytes(self) -> int:
        return len(self._held)

    def feed(self, chunk: bytes) -> list[Frame]:
        frames: list[Frame] = []
        start = at = 0
        while at < len(chunk):
            if self._in_string:
                at = self._past_string(chunk, at)
            elif (mark := _OUTSIDE_STRINGS.search(chunk, at)) is None:
                break
            else:
                at = mark.end()
                if mark[0] == b'"':
                    self._in_string = True
                elif mark[0] == b"{":
                    start = start if self._depth else at - 1
                    self._depth += 1
                elif self._depth:
                    self._depth -= 1
                    if not self._depth:
                        self._held += chunk[start:at]
                        frames.append((b"", bytes(self._held)) if len(self._held) <= self._limit else LOST_FRAME)
                        self._held = bytearray()
        if self._depth and len(self._held) <= self._limit:
            self._held += chunk[start:]
        return frames

    def close(self) -> list[Frame]:
        return []

    def _past_string(self, chunk: bytes, at: int) -> int:
        body = _STRING_BODY.match(chunk, at + self._escaped)
        assert body is not None
        # What stopped the match: the closing quote, a backslash that ends the chunk, or the chunk's end.
        stop = chunk[body.end() : body.end() + 1]
        self._in_string, self._escaped = stop != b'"', stop == b"\\"
        return body.end() + 1
