"""A call update as bytes: a line of JSON, and after it a fingerprint's columns. Nothing that is read back is trusted.

    {"kind":"answered","format":1,"sender":"9f2c41d07be3a655","number":2,"call":"c1"}

Replicas of two releases share one store during an upgrade, so the columns and a field's meaning change only with
FORMAT. A new field needs a default, at which it is left out; a replica passes over fields that it does not know.
"""

from __future__ import annotations

from array import array
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from proxy.cache.call_updates import Answered, Arrived, CallUpdate, Finished, Forgotten
from proxy.cache.comparing.seen_prompt import SeenPrompt, Visit
from proxy.cache.comparing.whereabouts import MAX_VISITS
from proxy.cache.fingerprints.fingerprint import VALUE_FIELDS, Fingerprint, fill_column
from proxy.cache.lineage.prompt_kinds import Setup
from proxy.cache.lineage.turns import Turn
from proxy.dialects.prompt import DEFAULT_TTL, Kind

FORMAT = 1
# An update is sent and read in one piece. This holds the fingerprint of some 40 MB of ordinary text.
MAX_BYTES = 2 * 2**20
# These are well above anything that a replica writes.
MAX_NAME_CHARACTERS = 1024
MAX_SETTINGS = 64
MAX_MARKS = 64
# Counts are divided as floats later, which an integer of any length would overflow.
MAX_COUNT = 2**63 - 1

_Name = Annotated[str, Meta(max_length=MAX_NAME_CHARACTERS)]
_Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
_Hash = Annotated[int, Meta(ge=0)]
_Settings = Annotated[dict[_Name, _Hash], Meta(max_length=MAX_SETTINGS)]
_Lifetime = Annotated[int, Meta(ge=DEFAULT_TTL, le=MAX_COUNT)]


class Junk(ValueError):
    """Bytes that no replica would write."""


class Message(NamedTuple):
    sender: str
    number: int  # counts up from 1 for each sender, so that repeats and gaps show
    update: CallUpdate


class _AnyFormat(Struct):
    format: Annotated[int, Meta(ge=1)]


class _Head(Struct, tag_field="kind", omit_defaults=True):
    format: int
    sender: _Name
    number: _Count
    call: _Name


class _ArrivedHead(_Head, tag="arrived"):
    at: Annotated[float, Meta(ge=0)]
    scope: _Hash
    settings: _Settings
    breakpoints: list[tuple[_Count, _Lifetime]]
    # In bytes, of each column that follows the line.
    sizes: list[_Count]
    possible_settings: _Settings = msgspec.field(default_factory=dict)


class _AnsweredHead(_Head, tag="answered"):
    pass


class _Turn(Struct):
    """The fields of a Turn, after its call's id."""

    run: _Name
    prompt_kind: _Name
    setup: tuple[_Hash, _Hash]
    started_at: Annotated[float, Meta(ge=0)]
    failed: bool
    marks: Annotated[tuple[_Hash, ...], Meta(max_length=MAX_MARKS)]
    answer_before: _Hash | None
    answer_text: _Hash | None
    continues: _Name | None


class _FinishedHead(_Head, tag="finished"):
    route: _Name
    model: _Name | None
    input: _Count
    cached: _Count | None
    served_model: _Name | None = None
    count_is_of_prompt: bool = True
    turn: _Turn | None = None
    upstream: _Name | None = None
    earlier_visits: Annotated[tuple[tuple[_Name, _Count, float], ...], Meta(max_length=MAX_VISITS)] = ()


class _ForgottenHead(_Head, tag="forgotten"):
    turn: _Turn | None = None


_KnownHead = _ArrivedHead | _AnsweredHead | _FinishedHead | _ForgottenHead
_format_decoder = msgspec.json.Decoder(_AnyFormat)
_head_decoder = msgspec.json.Decoder(_KnownHead)


def encode(message: Message) -> bytes:
    common = FORMAT, message.sender, message.number, message.update.call_id
    head: _KnownHead
    columns: list[bytes] = []
    match message.update:
        case Arrived(_, seen):
            fingerprint, columns = seen.fingerprint, [bytes(column) for column in _columns(seen)]
            breakpoints, sizes = list(fingerprint.breakpoints.items()), [len(column) for column in columns]
            head = _ArrivedHead(
                *common,
                seen.arrived_at,
                fingerprint.scope,
                fingerprint.settings,
                breakpoints,
                sizes,
                fingerprint.possible_settings,
            )
        case Answered():
            head = _AnsweredHead(*common)
        case Finished(_, route, model, input_tokens, cached_tokens, served_model, count_is_of_prompt, turn) as finished:
            counts = input_tokens, cached_tokens, served_model, count_is_of_prompt
            head = _FinishedHead(
                *common, route, model, *counts, _written_turn(turn), finished.upstream, finished.earlier_visits
            )
        case Forgotten(_, turn):
            head = _ForgottenHead(*common, _written_turn(turn))
    return b"".join([msgspec.json.encode(head), b"\n", *columns])


def decode(data: bytes) -> Message | None:
    """None for a later format, which is to be expected during an upgrade. Raises Junk."""
    if len(data) > MAX_BYTES:
        raise Junk
    line, _, body = data.partition(b"\n")
    try:
        if _format_decoder.decode(line).format > FORMAT:
            return None
        head = _head_decoder.decode(line)
        return Message(head.sender, head.number, _update_of(head, body))
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise Junk from None


def _columns(seen: SeenPrompt) -> list[array[int] | bytearray]:
    """In the order in which they are stored."""
    fingerprint = seen.fingerprint
    return [
        fingerprint.hashes,
        fingerprint.characters_before,
        fingerprint.subtokens_before,
        fingerprint.letter_sum_before,
        fingerprint.segment_starts,
        fingerprint.kinds,
        fingerprint.json_hashes,
        fingerprint.value_fields,
        fingerprint.searched_chunks,
        seen.index_keys,
    ]


def _update_of(head: _KnownHead, body: bytes) -> CallUpdate:
    match head:
        case _ArrivedHead():
            return Arrived(head.call, _read_prompt(head, body))
        case _AnsweredHead():
            return Answered(head.call)
        case _FinishedHead():
            counts = head.input, head.cached, head.served_model, head.count_is_of_prompt
            turn, visits = _read_turn(head.call, head.turn), tuple(map(Visit._make, head.earlier_visits))
            return Finished(head.call, head.route, head.model, *counts, turn, head.upstream, visits)
        case _ForgottenHead():
            return Forgotten(head.call, _read_turn(head.call, head.turn))


def _written_turn(turn: Turn | None) -> _Turn | None:
    return None if turn is None else _Turn(*(getattr(turn, field) for field in _Turn.__struct_fields__))


def _read_turn(call_id: str, turn: _Turn | None) -> Turn | None:
    if turn is None:
        return None
    fields = msgspec.structs.asdict(turn)
    fields["setup"] = Setup(*turn.setup)
    return Turn(call_id, **fields)


def _read_prompt(head: _ArrivedHead, body: bytes) -> SeenPrompt:
    fingerprint = Fingerprint(
        head.scope, head.settings, breakpoints=dict(head.breakpoints), possible_settings=head.possible_settings
    )
    seen = SeenPrompt(fingerprint, head.at, call_id=head.call)
    start = 0
    for column, size in zip(_columns(seen), head.sizes, strict=True):
        fill_column(column, body[start : start + size])
        start += size
    if start != len(body) or not _is_well_formed(seen.fingerprint):
        raise Junk
    return seen


def _is_well_formed(fingerprint: Fingerprint) -> bool:
    """A comparison indexes one column by another, and takes differences of the running totals."""
    chunks, segments, segment_starts = len(fingerprint), len(fingerprint.kinds), fingerprint.segment_starts
    totals = fingerprint.characters_before, fingerprint.subtokens_before
    lengths_agree = (
        all(len(column) == chunks + 1 for column in (*totals, fingerprint.letter_sum_before))
        and 0 < segments == len(fingerprint.json_hashes) == len(segment_starts) - 1
        and len(fingerprint.value_fields) % VALUE_FIELDS == 0
    )
    if not lengths_agree:
        return False
    no_segment_is_empty = len(set(segment_starts)) == len(segment_starts)
    return (
        no_segment_is_empty
        and segment_starts[-1] == chunks
        and all(_rises_from_zero(column.tolist()) for column in (*totals, segment_starts))
        and set(fingerprint.kinds) <= set(Kind)
        and max(fingerprint.searched_chunks, default=0) < chunks
        and max(fingerprint.breakpoints, default=0) < segments
    )


def _rises_from_zero(totals: list[int]) -> bool:
    return totals[0] == 0 and totals == sorted(totals)
