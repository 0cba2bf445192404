"""Server-sent events, as the HTML standard defines them."""

import re
from codecs import BOM_UTF8

from proxy.framing import ERROR_FRAME, LOST_FRAME, MAX_FRAME_BYTES, Frame
from proxy.framing.lines import Lines

# Longer than any name that an API gives its events.
MAX_NAME_BYTES = 100
_LONGEST_NAME_LINE = len(b"event: ") + MAX_NAME_BYTES
_BRACE, _CR = b"{\r"
# Nearly every chunk is one whole event in this form, and is spared the walk over its lines.
_ONE_EVENT = re.compile(rb"(?:event: (.{0,%d})\n)?data: (.*)\n\n" % MAX_NAME_BYTES)


class ServerSentEvents:
    def __init__(self, limit: int = MAX_FRAME_BYTES, bare_json: bool = False) -> None:
        """With `bare_json`, an object that lacks `data:` is an event too: Gemini and gateways send errors so."""
        self._bare_json = bare_json
        self._in_bare = False
        self._limit = limit
        self._lines = Lines(max(limit, _LONGEST_NAME_LINE) + len(BOM_UTF8))
        self._at_start = True
        self._name = b""
        self._data = b""
        # Most events have one line of data. A list of the others would take many times their bytes.
        self._later_data = bytearray()
        self._size = 0
        self.mid_frame = False

    @property
    def held_bytes(self) -> int:
        return len(self._data) + len(self._later_data) + self._lines.held_bytes

    def feed(self, chunk: bytes) -> list[Frame]:
        fits = not self.mid_frame and len(chunk) <= self._limit and _CR not in chunk
        if fits and (event := _ONE_EVENT.fullmatch(chunk)):
            self._at_start = self._lines.after_cr = False
            return [(event[1] or b"", event[2])]
        frames = self._feed_by_lines(chunk)
        self.mid_frame = bool(self._size or self._name) or self._lines.unfinished
        return frames

    def _feed_by_lines(self, chunk: bytes) -> list[Frame]:
        lines = self._lines.feed(chunk)
        if self._at_start and lines:
            self._at_start = False
            lines[0] = lines[0].removeprefix(BOM_UTF8)
        frames: list[Frame] = []
        for line in lines:
            if not line:
                if self._size:
                    data, self._data = self._data, b""
                    if self._later_data:
                        data, self._later_data = data + self._later_data, bytearray()
                    frames.append((self._name, data) if self._size <= self._limit else LOST_FRAME)
                    self._size = 0
                self._name = b""
                self._in_bare = False
                continue
            field, _, value = line.partition(b":")
            if field != b"data" and self._bare_json and (self._in_bare or (line[0] == _BRACE and not self._size)):
                self._in_bare = True
                field, value, line = b"data", line, b"data:" + line
            if field == b"data":
                if not self._size:
                    self._data = value.removeprefix(b" ")
                elif self._size + len(line) <= self._limit:
                    self._later_data += b"\n" + value.removeprefix(b" ")
                self._size += len(line)
            elif field == b"event":
                self._name = value.removeprefix(b" ")[:MAX_NAME_BYTES]
            elif field == b"error" and (value.strip() or len(line) > self._limit):
                # The standard has no such field, but llama.cpp reported its errors in it until September 2025.
                frames.append(ERROR_FRAME)
        return frames

    def close(self) -> list[Frame]:
        # The standard discards an event that lacks its blank line. A bare object never has one.
        ended = self.feed(b"\n") if self._bare_json and self._lines.unfinished else []
        return ended + self.feed(b"\n\n") if self._in_bare else ended
