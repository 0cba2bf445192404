"""What a request says of itself, read from its head and a side copy of its body."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import field
from itertools import chain

from proxy.dialects import recognise
from proxy.dialects.base import Dialect, Parameters
from proxy.dialects.fields import Json, mapping
from proxy.dialects.parsing import OwnLists, Parsed, parse
from proxy.framing.decompress import Decoder, Unreadable, codings
from proxy.framing.joining import joined
from proxy.model import Headers, Steps, immutable
from proxy.observe.sessions import session_of

# The most that Anthropic's Messages API accepts.
MAX_REQUEST_BYTES = 32 * 1024 * 1024
# A chunk is one read of a socket, so this many are about a megabyte at most.
CHUNKS_JOINED_AT_ONCE = 4
# These are read even from a body with too many fields.
VITAL_FIELDS = ("model", "stream", "stream_options")
# These are kept in every record, so a caller must not be able to make them large.
MAX_TAG_CHARACTERS = 64
MAX_RELEASE_CHARACTERS = 64
MAX_SESSION_CHARACTERS = 128
# W3C Trace Context need not be carried past this size.
MAX_TRACE_HEADER_CHARACTERS = 512
TRACE_HEADERS = ("traceparent", "tracestate")

# Uploads. Other types say nothing: curl sends JSON as a form, and some AWS clients send it as octets.
NOT_JSON = ("multipart/", "audio/", "image/", "video/", "font/", "application/pdf", "application/zip")
CONTENT_LENGTH = re.compile(r"[0-9]+")
TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")
AWS_ATTEMPT = re.compile(r"attempt=([0-9]{1,4})\b")
RETRY_COUNT = re.compile(r"[0-9]{1,4}")

# Counts so many more bytes against a cap that calls share, or raises NoRoom.
TakeRoom = Callable[[int], None]


class NoRoom(Exception):
    """Other calls hold the memory that this request needs to be decompressed."""


def header_map(headers: Headers) -> dict[str, str]:
    """Repeated headers are joined with commas, as HTTP defines."""
    found: dict[str, str] = {}
    for raw_name, raw_value in headers:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode(errors="replace").strip()
        found[name] = f"{found[name]}, {value}" if name in found else value
    return found


def media_type(headers: dict[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def worth_copying(method: str, headers: dict[str, str]) -> bool:
    """False when the head already shows that the body will never be parsed."""
    if method != "POST" or media_type(headers).startswith(NOT_JSON):
        return False
    length = CONTENT_LENGTH.fullmatch(headers.get("content-length", ""))
    return length is None or float(length[0]) <= MAX_REQUEST_BYTES


@immutable
class Caller:
    tag: str | None = None
    session: str | None = None
    release: str | None = None
    attempt: int | None = None
    trace_id: str | None = None
    trace_headers: dict[str, str] = field(default_factory=dict)


def read_caller(headers: dict[str, str]) -> Caller:
    trace = TRACEPARENT.match(headers.get("traceparent", ""))
    attempt = None
    if retries := RETRY_COUNT.fullmatch(headers.get("x-stainless-retry-count", "")):
        attempt = int(retries[0]) + 1
    elif aws := AWS_ATTEMPT.search(headers.get("amz-sdk-request", "")):
        attempt = int(aws[1])
    return Caller(
        tag=headers.get("x-tokenpulse-tag", "")[:MAX_TAG_CHARACTERS] or None,
        session=session_of(headers)[:MAX_SESSION_CHARACTERS] or None,
        release=headers.get("x-tokenpulse-release", "")[:MAX_RELEASE_CHARACTERS] or None,
        attempt=attempt,
        trace_id=trace[1] if trace else None,
        trace_headers=_trace_headers(headers) if trace else {},
    )


def _trace_headers(headers: dict[str, str]) -> dict[str, str]:
    sent = (name for name in TRACE_HEADERS if name in headers)
    return {name: headers[name] for name in sent if len(headers[name]) <= MAX_TRACE_HEADER_CHARACTERS}


@immutable
class Request:
    """Holds the prompt, so it is dropped as soon as it has been looked at."""

    dialect: Dialect
    parameters: Parameters
    # Empty when it could not be read, or had more values than are kept: part of a prompt must not be compared.
    body: Json
    unreadable: bool


def read_request(
    method: str,
    path: str,
    headers: dict[str, str],
    chunks: list[bytes] | None,
    histories: OwnLists | None = None,
    take_room: TakeRoom | None = None,
) -> Steps[Request]:
    """`chunks` is None when the body is incomplete or past the limit.

    With `histories`, messages that were laid out before are left unparsed, and only the layout can read them.
    `take_room` is asked for each piece that is decompressed, since a body can grow a thousandfold.
    """
    parsed = Parsed({})
    if chunks and not media_type(headers).startswith(NOT_JSON):
        with suppress(ValueError, Unreadable):
            payload = yield from _decode(chunks, headers.get("content-encoding", ""), take_room)
            parsed = yield from parse(payload, VITAL_FIELDS, histories)
    body = mapping(parsed.value)
    dialect, parameters = recognise(method, path, body)
    return Request(dialect, parameters, body if parsed.whole else {}, unreadable=dialect.generates and not body)


def _decode(chunks: list[bytes], content_encoding: str, take_room: TakeRoom | None) -> Steps[bytes]:
    pieces: Iterable[bytes] = chunks
    if codings(content_encoding):
        pieces = chain.from_iterable(map(Decoder(content_encoding, MAX_REQUEST_BYTES).feed, chunks))
        if take_room:
            pieces = _within_room(pieces, take_room)
    elif len(chunks) <= CHUNKS_JOINED_AT_ONCE:
        return b"".join(chunks)
    return (yield from joined(pieces))


def _within_room(pieces: Iterable[bytes], take_room: TakeRoom) -> Iterator[bytes]:
    for piece in pieces:
        take_room(len(piece))
        yield piece
