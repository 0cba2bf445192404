"""Framers, the sniffer, the decompressor and the JSON parser ignore where reads are cut, and agree with a reference.

An input's first byte chooses the part, and the rest is the body.
"""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random

import brotli

from bench.fuzz import exchanges, references
from bench.fuzz.oracles import cut, random_for, require
from bench.fuzz.targets.stepwise_json import check_json
from proxy.framing import ERROR_FRAME, Frame, Framer
from proxy.framing.decompress import PIECE_BYTES, Decoder, Unreadable, zstd
from proxy.framing.dense import short_pieces
from proxy.framing.ends import CountsAtEnds
from proxy.framing.event_stream import EventStream
from proxy.framing.json_array import JsonArray
from proxy.framing.ndjson import JsonLines
from proxy.framing.shape import Shape, Sniffer
from proxy.framing.sse import MAX_NAME_BYTES, ServerSentEvents
from proxy.framing.whole import WholeBody

# Small enough for inputs to pass them.
FRAME_LIMITS = (8, 60, 300)
DECOMPRESSION_LIMIT = 1 << 20
# By coding, how a library packs and unpacks it.
CODINGS = {
    "gzip": (partial(gzip.compress, mtime=0), gzip.decompress),
    "deflate": (zlib.compress, zlib.decompress),
    "br": (partial(brotli.compress, quality=1), brotli.decompress),
    "zstd": (zstd.compress, zstd.decompress),
}
# In the body of an event stream's check, these part the messages, and a message's headers from its payload.
BETWEEN_MESSAGES, AFTER_HEADERS = b"\n\n", b"\f\f"


def check(data: bytes) -> None:
    if data:
        PARTS[data[0] % len(PARTS)](data[1:], random_for(data))


def _frames(framer: Framer, pieces: list[bytes]) -> tuple[list[Frame], bool | None]:
    """Also whether the body ends inside a frame, which is None if the framer gave up."""
    frames = []
    try:
        for piece in pieces:
            frames += framer.feed(piece)
        mid_frame = framer.mid_frame
        return frames + framer.close(), mid_frame
    except Unreadable:
        return frames, None


def _however_cut(name: str, make: Callable[[], Framer], body: bytes, random: Random) -> list[Frame]:
    whole = _frames(make(), [body])
    require(whole == _frames(make(), cut(body, random)), f"{name} gives the same however the bytes are cut")
    return whole[0]


def _events(body: bytes, random: Random) -> None:
    limit = random.choice(FRAME_LIMITS)
    _however_cut("SSE with a limit", partial(ServerSentEvents, limit, bare_json=random.random() < 0.5), body, random)
    _however_cut("SSE with bare objects", partial(ServerSentEvents, bare_json=True), body, random)
    # The standard has no `error` field.
    frames = [frame for frame in _however_cut("SSE", ServerSentEvents, body, random) if frame != ERROR_FRAME]
    expected = [(name[:MAX_NAME_BYTES], data) for name, data in references.server_sent_events(body)]
    require(frames == [event for event in expected if event != ERROR_FRAME], "SSE is read as the standard says")


def _lines(body: bytes, random: Random) -> None:
    _however_cut("JSON lines with a limit", partial(JsonLines, random.choice(FRAME_LIMITS)), body, random)
    expected = [(b"", line) for line in re.split(rb"[\r\n]", body) if line.strip()]
    require(_however_cut("JSON lines", JsonLines, body, random) == expected, "each line is a frame")


def _array(body: bytes, random: Random) -> None:
    _however_cut("an array with a limit", partial(JsonArray, random.choice(FRAME_LIMITS)), body, random)
    frames = _however_cut("an array", JsonArray, body, random)
    try:
        items = json.loads(body.decode())
        expected = references.spelling(items)
    except (ValueError, RecursionError):
        return
    if isinstance(items, list) and all(isinstance(item, dict) for item in items):
        found = [json.loads(payload) for _, payload in frames]
        require(references.spelling(found) == expected, "each object of an array is a frame")


def _document(body: bytes, random: Random) -> None:
    require(_however_cut("a whole body", WholeBody, body, random) == [(b"", body)], "a whole body is one frame")
    _however_cut("the reader of a document's ends", CountsAtEnds, body, random)
    require(b"".join(short_pieces(body)) == body, "short pieces add up to the body")


def _event_stream(body: bytes, random: Random) -> None:
    # Mutated bytes would never pass a checksum, so messages are sealed here, and only sometimes damaged after that.
    parts = (message.partition(AFTER_HEADERS) for message in body.split(BETWEEN_MESSAGES))
    wire = bytearray().join(references.aws_message(headers, payload) for headers, _, payload in parts)
    if random.random() < 0.2:
        wire[random.randrange(len(wire))] ^= 1 << random.randrange(8)
    wire = bytes(wire)
    _however_cut("an event stream with a limit", partial(EventStream, random.choice(FRAME_LIMITS)), wire, random)
    frames = _however_cut("an event stream", EventStream, wire, random)
    try:
        messages = references.aws_messages(wire)
    except Exception:
        return
    require(len(frames) == len(messages), "an event stream has the messages that AWS's SDK finds")
    for (_, payload), message in zip(frames, messages, strict=True):
        name = message.headers.get(":event-type")
        if message.headers.get(":message-type") == "event" and isinstance(name, str) and name.isidentifier():
            ending = b":%b}" % (message.payload or b"{}")
            require(payload and payload.endswith(ending), "a message has the payload that AWS's SDK finds")


def _sniffing(body: bytes, random: Random) -> None:
    def shape_of(pieces: list[bytes], expects_lines: bool) -> Shape:
        sniffer = Sniffer(expects_lines)
        return next(filter(None, map(sniffer.feed, pieces)), None) or sniffer.close()

    for expects_lines in (True, False):
        shape = shape_of([body], expects_lines)
        require(shape is shape_of(cut(body, random), expects_lines), "a shape is the same however the bytes are cut")
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(body.decode()), dict):
            require(shape in (Shape.OBJECT, Shape.UNKNOWN), "one object is not taken for a stream")


def _decoded(coding: str, pieces: list[bytes]) -> bytes | None:
    decoder = Decoder(coding, DECOMPRESSION_LIMIT)
    try:
        return b"".join(decoded for piece in pieces for decoded in decoder.feed(piece))
    except Unreadable:
        return None


def _round_trip(body: bytes, random: Random) -> None:
    names = random.choices(list(CODINGS), k=random.randint(0, 2))
    packed = body = body * random.choice((1, 1, 1 + 2 * PIECE_BYTES // (len(body) + 1)))
    for name in names:
        packed = CODINGS[name][0](packed)
    require(_decoded(", ".join(names), cut(packed, random)) == body, "what a library packs is unpacked")


def _unpacking(coding: str, packed: bytes, random: Random) -> None:
    whole = _decoded(coding, [packed])
    require(whole == _decoded(coding, cut(packed, random)), f"{coding} gives the same however the bytes are cut")
    if whole is not None:
        try:
            expected = CODINGS[coding][1](packed)
        except (OSError, EOFError, zlib.error, brotli.error, zstd.ZstdError):
            return
        # zlib stops at the end of the first stream, where we read on.
        require(whole.startswith(expected) if coding == "deflate" else whole == expected, f"{coding} is unpacked right")


UNPACKINGS = {coding: partial(_unpacking, coding) for coding in CODINGS}
PARTS = (_events, _lines, _array, _document, _event_stream, _sniffing, _round_trip, check_json, *UNPACKINGS.values())


def seeds(data_folder: Path) -> Iterator[bytes]:
    def seed(part: Callable[[bytes, Random], None], body: bytes) -> bytes:
        return bytes([PARTS.index(part)]) + body

    for calls in exchanges.simulated():
        stream = calls[0].answer
        payloads = [data for _, data in references.server_sent_events(stream) if data.startswith(b"{")]
        messages = (references.aws_headers(b"chunk") + AFTER_HEADERS + payload for payload in payloads)
        yield from (seed(_events, stream.replace(b"\n", b"\r\n")), seed(_round_trip, stream))
        yield from (seed(_lines, b"\n".join(payloads)), seed(_array, b"[%b]" % b",\r\n".join(payloads)))
        yield seed(_event_stream, BETWEEN_MESSAGES.join(messages))
        yield from (seed(UNPACKINGS[coding], pack(stream)) for coding, (pack, _) in CODINGS.items())
    for call in exchanges.single_calls(data_folder):
        yield seed(_events if "text/event-stream" in call.media_type else _document, call.answer)
        yield from (seed(_sniffing, call.answer), seed(check_json, call.body))
