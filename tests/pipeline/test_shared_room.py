"""What calls expand to while they are read, and what they hold of unfinished events, has a cap for all together."""

import gzip
import struct
from collections import Counter
from itertools import count
from zlib import crc32

import orjson
import pytest

from proxy.framing.ends import CountsAtEnds
from proxy.framing.event_stream import EventStream
from proxy.framing.json_array import JsonArray
from proxy.framing.ndjson import JsonLines
from proxy.framing.sse import ServerSentEvents
from proxy.framing.whole import WholeBody
from proxy.observe.record import Transfer
from proxy.pipeline import scheduler, shedding
from tests.support.taps import Bench
from tests.support.wire import SHORT_STREAM, chat_request, delta

GZIP = (b"content-encoding", b"gzip")
SSE, JSON = (b"content-type", b"text/event-stream"), (b"content-type", b"application/json")
SIZE = 1_000_000
LARGE = "x" * SIZE
LARGE_ANSWER = orjson.dumps(
    {
        "choices": [{"message": {"content": LARGE}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5},
    }
)


@pytest.fixture
def taking_turns(monkeypatch):
    """Each step uses up a slice, so long jobs are under way together."""
    monkeypatch.setattr(scheduler, "monotonic", count(1, scheduler.SLICE_SECONDS * 0.6).__next__)


def sent(bench, body, headers=()):
    tap = bench.admit(headers)
    tap.request_chunk(body, True)
    tap.request_sent()
    return tap


@pytest.mark.parametrize(("room", "unread"), [(1.5 * SIZE, range(1, 4)), (5 * SIZE, [0])])
async def test_decompressed_requests_share_the_cap_on_copies(monkeypatch, taking_turns, room, unread):
    monkeypatch.setattr(shedding, "MAX_REQUEST_COPY_BYTES", room)
    bench, body = Bench(), gzip.compress(orjson.dumps(chat_request(LARGE)))
    for _ in range(4):
        tap = sent(bench, body, [GZIP])
        tap.response_head(200, [SSE])
        tap.response_chunk(SHORT_STREAM, 0.1, 0)
        tap.end(Transfer(200, duration_seconds=0.1))
    records = await bench.settle()
    kinds = Counter((record["shed"], record["model"]) for record in records)
    assert kinds["reading", None] in unread and kinds["reading", None] + kinds[None, "m"] == 4
    assert {(record["observer_errors"], record["usage"]["input_tokens"]) for record in records} == {(0, 10)}
    assert bench.room_taken() == (0, 0, 0)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("streamed", [False, True])
async def test_unfinished_events_share_one_cap_that_small_ones_never_meet(monkeypatch, streamed, compressed):
    monkeypatch.setattr(shedding, "MAX_UNFINISHED_FRAME_BYTES", 2.5 * SIZE)
    bench, request = Bench(), orjson.dumps(chat_request("Hello") | {"stream": streamed})
    large = delta(LARGE) + SHORT_STREAM if streamed else LARGE_ANSWER
    small = SHORT_STREAM if streamed else LARGE_ANSWER.replace(LARGE.encode(), b"x")
    halfway = []
    for body, cut in [*[(large, SIZE)] * 4, (small, 20)]:
        parts = [gzip.compress(part) if compressed else part for part in (body[:cut], body[cut:])]
        tap = sent(bench, request)
        tap.response_head(200, [SSE if streamed else JSON, *[GZIP] * compressed])
        tap.response_chunk(parts[0], 0.1, 0)
        halfway.append((tap, parts[1]))
        await bench.settle()
    for tap, rest in halfway:
        tap.response_chunk(rest, 0.2, 0)
        tap.end(Transfer(200, duration_seconds=0.2))
    records = await bench.settle()
    read, unread = (None, 10, 0), ("reading", None, 0)
    kinds = [(record["shed"], record["usage"]["input_tokens"], record["observer_errors"]) for record in records]
    assert kinds == [read, read, unread, unread, read]
    assert bench.pipeline.shedding.unfinished_frame_bytes == 0


def prelude(total):
    lengths = struct.pack(">II", total, 0)
    return lengths + crc32(lengths).to_bytes(4)


@pytest.mark.parametrize(
    ("kind", "unfinished"),
    [
        (ServerSentEvents, b"data: " + b"x" * 9000),
        (ServerSentEvents, b"data: " + b"x" * 9000 + b"\n"),
        (ServerSentEvents, b"data: %b\n" % (b"x" * 3000) * 3),
        (JsonLines, b"x" * 9000),
        (JsonArray, b'[{"a": "' + b"x" * 9000),
        (EventStream, prelude(20_000) + b"x" * 9000),
        (WholeBody, b"x" * 9000),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_framer_says_how_much_it_holds(kind, unfinished):
    framer = kind()
    assert framer.held_bytes == 0
    framer.feed(unfinished)
    assert 9000 <= framer.held_bytes < 9100


def test_only_the_ends_of_embeddings_are_held():
    framer = CountsAtEnds()
    framer.feed(LARGE.encode())
    assert 0 < framer.held_bytes < 9000
