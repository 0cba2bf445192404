"""A line past the limit is cut short, and must mean the same wherever its chunks end."""

import pytest

from proxy.framing import ERROR_FRAME, LOST_FRAME
from proxy.framing.ndjson import JsonLines
from proxy.framing.sse import ServerSentEvents

PADDING = b" " * 300


@pytest.mark.parametrize("chunk_bytes", [1, 7, 1000])
@pytest.mark.parametrize(
    ("framer_class", "body", "frames"),
    [
        (JsonLines, PADDING + b"{}" + PADDING + b"\n{}\n", [LOST_FRAME, (b"", b"{}")]),
        (ServerSentEvents, b"event: message_start\ndata: 1\n\n", [(b"message_start", b"1")]),
        (ServerSentEvents, b"error:" + PADDING + b"{}" + PADDING + b"\n\n", [ERROR_FRAME]),
    ],
    ids=["padded line", "name", "padded error"],
)
def test_the_frames_do_not_depend_on_the_chunks(framer_class, body, frames, chunk_bytes):
    framer = framer_class(limit=8)
    chunks = [body[start : start + chunk_bytes] for start in range(0, len(body), chunk_bytes)]
    assert [frame for chunk in chunks for frame in framer.feed(chunk)] == frames
