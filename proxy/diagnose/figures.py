"""One record, reduced to the figures that the analysis uses.

This runs for every call of a long log, so the usual path compares where `min` and `max` would cost five times as much.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import UNSET

from proxy.diagnose.record import Cache, Record, ServerTiming, Targets, Usage
from proxy.model import (
    COMPLETED,
    DEFAULT_STALL_SECONDS,
    Outcome,
    before_decoding,
    held_up_by_proxy,
    misses_duration_target,
    misses_first_token_target,
)

NO_USAGE = Usage()
NO_SERVER_TIMING = ServerTiming()
NO_TARGETS = Targets()
GAVE_UP = frozenset({Outcome.TIMEOUT, Outcome.CLIENT_CLOSED})
# One silence this long, and this large a part of the writing, is a freeze even if the route's limit allows it.
MIN_FREEZE_SECONDS = 1.0
MIN_FREEZE_SHARE = 0.3


class Figures(NamedTuple):
    """Times are in seconds."""

    # As the caller felt them. Only a completed call has a duration.
    first_token: float | None
    first_text: float | None
    duration: float | None
    per_output_token: float | None
    longest_gap: float | None
    # What the provider answers for, and so unknown for a call that the proxy itself held up.
    provider_first_token: float | None
    provider_duration: float | None
    before_decode: float | None
    decode: float | None
    reasoning: float | None
    server_prefill: float | None
    # The call's size, and the load that it met.
    input_tokens: float | None
    uncached_tokens: float | None
    output_tokens: float | None
    reasoning_tokens: float | None
    in_flight: float | None


def start_time(record: Record) -> float:
    """In Unix seconds. Raises ValueError if `started_at` is not a time."""
    moment = datetime.fromisoformat(record.started_at)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def stalled(record: Record) -> bool | None:
    """The recorder's own word, or for a record from before it gave one, the default rule."""
    if record.stalled is not UNSET:
        return record.stalled
    # Such a record shows a stream that never resumed only by how it ended.
    if record.outcome in GAVE_UP and closing_silence(record) >= DEFAULT_STALL_SECONDS:
        return True
    longest_gap = record.timing.longest_gap_seconds
    return None if longest_gap is None else longest_gap >= DEFAULT_STALL_SECONDS


def closing_silence(record: Record) -> float:
    timing = record.timing
    if timing.last_token_seconds is None or timing.duration_seconds is None:
        return 0.0
    return timing.duration_seconds - timing.last_token_seconds - (timing.client_wait_seconds or 0)


def abandoned(record: Record) -> bool:
    """A stream that timed out or was left before any token. Of one that went unread, nobody knows."""
    unread = (record.observer_errors or record.shed == "reading") and record.status == 200
    no_token = record.timing.first_token_seconds is None and not unread
    return no_token and record.outcome in GAVE_UP and bool(record.streamed) and record.is_generation


def missed_first_token_target(record: Record, override: float | None = None) -> bool | None:
    """`override` takes the place of the record's own target."""
    first_token = record.timing.first_token_seconds
    return misses_first_token_target(
        override or (record.targets or NO_TARGETS).first_token_seconds,
        first_token,
        _before_decoding(record),
        record.timing.duration_seconds if first_token is None and abandoned(record) else None,
    )


def _before_decoding(record: Record) -> float | None:
    timing, tokens = record.timing, (record.usage or NO_USAGE).reasoning_tokens
    if not (record.reasoning or tokens):
        return timing.first_token_seconds
    view = str(record.reasoning or "hidden")
    return before_decoding(
        timing.first_token_seconds, timing.first_text_seconds, timing.per_output_token_seconds, tokens, view
    )


def missed_duration_target(record: Record) -> bool | None:
    target, duration = (record.targets or NO_TARGETS).duration_seconds, record.timing.duration_seconds
    if target is None or not record.is_generation:
        return None
    return misses_duration_target(target, duration, record.outcome)


def missed_target(record: Record) -> bool | None:
    return missed_first_token_target(record) or missed_duration_target(record)


def cached_tokens(record: Record) -> float | None:
    """None where the upstream gave no count, and nothing else shows that it was zero."""
    if record.usage and record.usage.cache_read_tokens is not None:
        return record.usage.cache_read_tokens
    # Some providers leave the count out when it is zero. Older records show that only by their verdict.
    cache = record.cache
    return 0 if isinstance(cache, Cache) and (cache.cached_tokens == 0 or cache.result in ("miss", "cold")) else None


def figures_of(record: Record) -> Figures:
    timing, usage, server = record.timing, record.usage or NO_USAGE, record.server or NO_SERVER_TIMING
    duration = timing.duration_seconds if record.outcome in COMPLETED else None
    provider_first_token, provider_duration = timing.first_token_seconds, duration
    before_decode, decode, reasoning = _phases(record, duration, usage, server)
    # The record does not say when in the call the proxy was held up, so the wait is weighed against each part.
    if proxy_wait := timing.proxy_wait_seconds:
        if held_up_by_proxy(proxy_wait, duration):
            provider_duration = None
        if held_up_by_proxy(proxy_wait, timing.first_token_seconds):
            provider_first_token = before_decode = decode = reasoning = None
        if held_up_by_proxy(proxy_wait, decode):
            decode = reasoning = None
    input_tokens, cached = usage.input_tokens, cached_tokens(record)
    uncached_tokens = None
    if input_tokens is not None and cached is not None:
        uncached_tokens = input_tokens - cached if input_tokens > cached else 0.0
    values = (
        timing.first_token_seconds,
        timing.first_text_seconds,
        duration,
        timing.per_output_token_seconds,
        timing.longest_gap_seconds,
        provider_first_token,
        provider_duration,
        before_decode,
        decode,
        reasoning,
        server.prefill_seconds,
        input_tokens,
        uncached_tokens,
        usage.output_tokens,
        usage.reasoning_tokens,
        record.in_flight,
    )
    # `Figures(*values)`, without the call of a Python function.
    return tuple.__new__(Figures, values)


def _phases(
    record: Record, duration: float | None, usage: Usage, server: ServerTiming
) -> tuple[float | None, float | None, float | None]:
    """A completed call's time before decoding, its time decoding, and the part of that spent on reasoning."""
    if duration is None:
        return None, None, None
    timing, reasoning_tokens = record.timing, usage.reasoning_tokens
    first_text = timing.first_text_seconds
    reasons, buffered = bool(record.reasoning or reasoning_tokens), record.is_buffered
    # Behind a buffer, the first token's time is the buffer's, and so are the silences.
    before = None if buffered else _before_decoding(record)
    end = (timing.last_token_seconds or duration) - (timing.client_wait_seconds or 0)
    if before is None and server.decode_seconds is not None:
        before = max(0.0, end - server.decode_seconds)
    if before is None:
        return None, None, None
    decode = end - before if end > before else 0.0
    if timing.tool_wait_seconds:
        if (tools_in_decode := _tool_wait_in_decode(record, timing.tool_wait_seconds, before, decode)) is None:
            return None, None, None
        before = max(0.0, before - (timing.tool_wait_seconds - tools_in_decode))
        decode -= tools_in_decode
    if not buffered and _froze(record, decode, reasons):
        # A record holds only its longest silence, so what is left of the writing cannot be told.
        return before, None, None
    if reasons and first_text is not None and not timing.tool_wait_seconds:
        return before, decode, min(decode, max(0.0, first_text - before))
    if reasoning_tokens is not None and usage.output_tokens:
        share = reasoning_tokens / usage.output_tokens
        return before, decode, decode * share if share < 1 else decode
    return before, decode, None


def _tool_wait_in_decode(record: Record, tool_wait: float, before: float, decode: float) -> float | None:
    """Hosted tools may run before the first token or after it, and the record gives only their total."""
    if before < tool_wait <= decode:
        return tool_wait
    if decode < tool_wait <= before:
        return 0.0
    per_token, tokens = record.timing.per_output_token_seconds, (record.usage or NO_USAGE).output_tokens
    if per_token is None or tokens is None:
        return None
    return min(tool_wait, max(0.0, decode - per_token * tokens))


def _froze(record: Record, decode: float, reasons: bool) -> bool:
    if stalled(record):
        return True
    # A model that reasons falls silent while it works.
    longest_gap = 0.0 if reasons else record.timing.longest_gap_seconds or 0.0
    return longest_gap >= MIN_FREEZE_SECONDS and longest_gap >= MIN_FREEZE_SHARE * decode
