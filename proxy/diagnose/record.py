"""The fields of a Call record that the analysis reads, typed so that decoding checks them.

A log may come from an older or a newer release, so fields that are missing or unknown are fine, and so is any value
of an enum. A figure of the wrong type or range rejects its record. A field typed `object` only describes the call:
it is read through `dialects.fields`, where a wrong type is an absent value.
"""

from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from proxy.model import RECORD_FORMAT

# Past any real time or count, and small enough that squares and sums of them stay finite.
Figure = Annotated[float, Meta(ge=0, lt=1e13)] | None
ThisFormat = Annotated[float, Meta(ge=RECORD_FORMAT, le=RECORD_FORMAT)]
NotAnObject = list[Any] | str | float | bool | None


class _Part(Struct, gc=False, omit_defaults=True):
    """Most fields are empty, so a record that waits to be summarised is written without them."""


class Timing(_Part):
    first_token_seconds: Figure = None
    first_text_seconds: Figure = None
    last_token_seconds: Figure = None
    per_output_token_seconds: Figure = None
    longest_gap_seconds: Figure = None
    client_wait_seconds: Figure = None
    proxy_wait_seconds: Figure = None
    tool_wait_seconds: Figure = None
    duration_seconds: Figure = None


class Usage(_Part):
    input_tokens: Figure = None
    cache_read_tokens: Figure = None
    output_tokens: Figure = None
    reasoning_tokens: Figure = None


class Targets(_Part):
    first_token_seconds: Figure = None
    duration_seconds: Figure = None


class ServerTiming(_Part):
    queue_seconds: Figure = None
    prefill_seconds: Figure = None
    decode_seconds: Figure = None


class Buffering(_Part):
    verdict: object = None
    advice: object = None
    added_delay_seconds: object = None


class Cache(_Part):
    result: object = None
    cause: object = None
    advice: object = None
    stranded_tokens: object = None
    seconds_lost: object = None
    repeat: object = None
    cached_tokens: object = None
    follows: object = None
    shared_tokens: object = None


class Cost(_Part):
    dollars: object = None
    dollars_lost: object = None


class Record(_Part):
    """The optional fields are in the order of `model.Call`, as the decoder looks for a key after the last it found."""

    format: ThisFormat
    route: str
    outcome: str
    started_at: str
    timing: Timing
    id: object = None
    tag: object = None
    session: object = None
    release: object = None
    run: object = None
    # Unset in a record written before the field existed; null where the recorder could not tell.
    continues: object = UNSET
    prompt_kind: object = None
    dialect: object = None
    generation: object = UNSET
    model: object = None
    served_model: object = None
    upstream: object = None
    upstream_reason: object = None
    streamed: object = None
    stream_requested: object = None
    status: object = None
    error: object = None
    in_flight: Figure = None
    attempt: object = None
    trace_id: object = None
    reasoning: object = None
    stalled: bool | UnsetType | None = UNSET
    observer_errors: object = None
    shed: object = None
    targets: Targets | None = None
    server: ServerTiming | None = None
    usage: Usage | None = None
    buffering: Buffering | None = None
    cache: Cache | NotAnObject = None
    cost: Cost | NotAnObject = None

    @property
    def is_generation(self) -> bool:
        return self.dialect != "other" if self.generation is UNSET else bool(self.generation)

    @property
    def is_buffered(self) -> bool:
        return self.buffering is not None and self.buffering.verdict == "buffered"


class Outline(Struct):
    """Enough of a record to tell its route, whatever state its figures are in."""

    format: ThisFormat
    route: str
    outcome: str
    started_at: str
    timing: dict[str, Any]


class NewerRecord(Struct):
    format: Annotated[int, Meta(gt=RECORD_FORMAT)]
    route: object


Shape = TypeVar("Shape")


class Reader(Generic[Shape]):
    def __init__(self, shape: type[Shape]) -> None:
        self._decoder = msgspec.json.Decoder(shape)

    def read(self, line: bytes) -> Shape | None:
        """None for a line that is not JSON of this shape."""
        try:
            # As text, since msgspec would not notice bad UTF-8 in a field that it skips.
            return self._decoder.decode(line.decode())
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None

    def fault(self, line: bytes) -> str | None:
        """Why `read` gives None. It names a place and a type, and never quotes the line."""
        try:
            self._decoder.decode(line.decode())
        except msgspec.DecodeError as error:
            return str(error)
        except UnicodeError:
            return "it is not UTF-8"
        except RecursionError:
            return "it is nested too deeply"
        return None


record_fault = Reader(Record).fault
read_record = Reader(Record).read
read_outline = Reader(Outline).read
read_newer_record = Reader(NewerRecord).read
