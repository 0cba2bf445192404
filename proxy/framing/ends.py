"""Only the two ends of a document, for one whose middle is large and of no interest."""

import re

import orjson

from proxy.framing import ERROR_FRAME, Frame

END_BYTES = 2048
_COUNT = re.compile(rb'(?<!\\)"(\w{1,40})"\s*:\s*(\d{1,12})(?:\.0)?\s*[,}]')
_ERROR = re.compile(rb'\s*\{\s*"(?:(?:error|detail)"\s*:\s*[\[{"]|object"\s*:\s*"error")')


class CountsAtEnds:
    """Its one frame is a flat object of the whole numbers found there, unless the document opens as an error."""

    mid_frame = True

    def __init__(self) -> None:
        self._head = self._tail = b""

    @property
    def held_bytes(self) -> int:
        return len(self._head) + len(self._tail)

    def feed(self, chunk: bytes) -> list[Frame]:
        self._head += chunk[: END_BYTES - len(self._head)]
        self._tail = (self._tail + chunk[-END_BYTES:])[-END_BYTES:]
        return []

    def close(self) -> list[Frame]:
        if _ERROR.match(self._head):
            return [ERROR_FRAME]
        found = _COUNT.findall(self._head) + _COUNT.findall(self._tail)
        return [(b"", orjson.dumps({name.decode(): int(number) for name, number in found}))]
