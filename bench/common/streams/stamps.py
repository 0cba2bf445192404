"""Send times carried as token text, where they survive a proxy that re-serialises events.

The monotonic clock is shared by all processes on a machine, so the reader can subtract them from its own.
"""

import re

_STAMP = re.compile(rb"\[t(\d+)(?:\+(\d+))?\]")


def stamp(sent_ns: int) -> bytes:
    return b"[t%d]" % sent_ns


def first_stamp(sent_ns: int, held_ns: int) -> bytes:
    """Also says how long the upstream held the request, which is no proxy's doing."""
    return b"[t%d+%d]" % (sent_ns, held_ns)


class StampReader:
    """Finds the stamps in one SSE body, however it is cut."""

    def __init__(self) -> None:
        self.done = False
        self._partial_line = b""

    def feed(self, data: bytes) -> list[tuple[int, int | None]]:
        """(sent, held) for each token whose line is now complete; `held` is None after the first token."""
        lines, _, self._partial_line = (self._partial_line + data).rpartition(b"\n")
        self.done = self.done or b"data: [DONE]" in lines or b"event: message_stop" in lines
        return [(int(sent), int(held) if held else None) for sent, held in _STAMP.findall(lines)]
