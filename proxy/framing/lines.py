"""Lines that end in LF, CRLF or CR, from chunks that end anywhere."""

_CR, _LF = b"\r\n"


class Lines:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._partial = bytearray()
        self.after_cr = False

    @property
    def unfinished(self) -> bool:
        return bool(self._partial)

    @property
    def held_bytes(self) -> int:
        return len(self._partial)

    def feed(self, chunk: bytes) -> list[bytes]:
        """Completed lines without their endings. One past the limit is cut short, but stays past the limit."""
        if self.after_cr and chunk:
            # A CR ended its line at once, so an LF that follows belongs to it.
            self.after_cr = False
            chunk = chunk.removeprefix(b"\n")
        if not chunk:
            return []
        lines = chunk.splitlines()
        last = chunk[-1]
        self.after_cr = last == _CR
        rest = b"" if last in (_LF, _CR) else lines.pop()
        if self._partial and lines:
            self._partial += lines[0]
            lines[0] = bytes(self._partial)
            self._partial = bytearray()
        if rest and len(self._partial) <= self._limit:
            self._partial += rest
        return lines
