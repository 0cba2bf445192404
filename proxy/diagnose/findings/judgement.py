"""What one call shows by itself. It needs no other call, so calls can be judged in any order and in any process."""

from math import inf

from msgspec import Struct

from proxy.diagnose.figures import NO_TARGETS, Figures, missed_duration_target, missed_first_token_target, stalled
from proxy.diagnose.findings.capacity import Wait
from proxy.diagnose.findings.sighting import Sighting
from proxy.diagnose.findings.symptoms import (
    Symptom,
    cache_fault_of,
    failure_of,
    is_a_fair_price,
    longest_silence,
    was_held_by_proxy,
)
from proxy.diagnose.group import MAX_ADVICE_CHARACTERS
from proxy.diagnose.money.charge import charge_of
from proxy.diagnose.record import Cache, Record
from proxy.dialects.fields import count, name, seconds
from proxy.model import COMPLETED, DEFAULT_FIRST_TOKEN_TARGET_SECONDS, FAILED

# A client that leaves sooner has only changed its mind, however quick the route is.
LEAST_PATIENCE_SECONDS = 2.0


class Cancellation(Struct, gc=False, array_like=True):
    """A client left after a wait that would be a hang on a quick route."""

    started_at: float
    streamed: bool
    seconds: float


class SeenFault(Struct, gc=False, array_like=True):
    symptom: Symptom
    sighting: Sighting
    advice: str | None = None
    # Of a cache fault.
    cause: str = ""
    nanodollars_lost: int | None = None


class Judgement(Struct, gc=False, array_like=True):
    """Each verdict is true for a healthy call, and None for one that could not have shown the symptom."""

    answered: bool | None = None
    gave_usage: bool | None = None
    unbuffered: bool | None = None
    unstalled: bool | None = None
    kept_its_prefix: bool | None = None
    began_in_time: bool | None = None
    ended_in_time: bool | None = None

    faults: tuple[SeenFault, ...] = ()
    late_first_token: Sighting | None = None
    late_end: Sighting | None = None
    under_load: Wait | None = None

    # A completed generation shows how long its route usually takes, to the first token or else to the end.
    is_answer: bool = False
    first_token: float | None = None
    duration: float | None = None

    # Only the route's usual wait tells whether a client cancelled or gave up, so such a call is judged both ways.
    cancellation: Cancellation | None = None
    as_a_hang: "Judgement | None" = None


def judge(
    record: Record, started_at: float, figures: Figures, target_seconds: float | None, patience_seconds: float = inf
) -> Judgement:
    """`target_seconds` takes the place of the record's own first-token target.

    A client that left an unanswered call after `patience_seconds` has given up, and the call is then a hang.
    """
    found, hung = Judgement(), False
    if record.outcome in COMPLETED:
        _judge_answer(found, record, started_at, figures)
    elif failure := failure_of(record, patience_seconds):
        symptom, detail = failure
        _judge_attempt(found, record, started_at, answered=False)
        found.faults += (SeenFault(symptom, _sighting(record, started_at, detail, record.timing.duration_seconds)),)
        hung = symptom is Symptom.HANG
    elif failure_of(record, LEAST_PATIENCE_SECONDS):
        found.cancellation = Cancellation(started_at, bool(record.streamed), record.timing.duration_seconds or 0.0)
        found.as_a_hang = judge(record, started_at, figures, target_seconds, LEAST_PATIENCE_SECONDS)
    elif record.timing.first_token_seconds is not None:
        _judge_attempt(found, record, started_at, answered=record.outcome not in FAILED)
    _judge_stream(found, record, started_at)
    cache_seconds = _judge_cache(found, record, started_at)
    if not hung:
        _judge_targets(found, record, started_at, figures, target_seconds, cache_seconds)
    return found


def _judge_answer(found: Judgement, record: Record, started_at: float, figures: Figures) -> None:
    _judge_attempt(found, record, started_at, answered=True)
    if not record.is_generation:
        return
    found.is_answer, found.first_token, found.duration = True, figures.first_token, figures.duration
    if record.shed != "reading":
        found.gave_usage = figures.input_tokens is not None
        if not found.gave_usage:
            must_ask = record.dialect == "openai-chat" and record.streamed
            found.faults += (SeenFault(Symptom.NO_USAGE, _sighting(record, started_at, "unasked" if must_ask else "")),)


def _judge_attempt(found: Judgement, record: Record, started_at: float, answered: bool) -> None:
    found.answered = answered
    if record.attempt not in (None, 1) and (count(record.attempt) or 1) > 1:
        found.faults += (SeenFault(Symptom.RETRY, _sighting(record, started_at)),)
    if was_held_by_proxy(record):
        held = _sighting(record, started_at, "held", record.timing.proxy_wait_seconds)
        found.faults += (SeenFault(Symptom.HELD_BY_PROXY, held),)
    elif record.shed:
        found.faults += (SeenFault(Symptom.HELD_BY_PROXY, _sighting(record, started_at, "shed")),)


def _judge_stream(found: Judgement, record: Record, started_at: float) -> None:
    if (buffering := record.buffering) is not None:
        if buffering.verdict == "streamed":
            found.unbuffered = True
        elif buffering.verdict == "buffered":
            found.unbuffered = False
            sighting = _sighting(record, started_at, "", seconds(buffering.added_delay_seconds))
            found.faults += (SeenFault(Symptom.BUFFERED, sighting, name(buffering.advice, MAX_ADVICE_CHARACTERS)),)
            # Its silences are the buffer's, and are not counted again as stalls.
            return
    if (did_stall := stalled(record)) is not None:
        found.unstalled = not did_stall
    if did_stall:
        found.faults += (SeenFault(Symptom.STALL, _sighting(record, started_at, "", longest_silence(record))),)


def _judge_cache(found: Judgement, record: Record, started_at: float) -> float:
    """Gives the seconds that the call is known to have lost to a fault."""
    cache = record.cache
    if type(cache) is not Cache:
        return 0.0
    cause = cache_fault_of(cache)
    if cause is None or is_a_fair_price(cache, record.upstream_reason):
        if cache.result in ("hit", "miss", "cold") or cache.repeat is not None:
            found.kept_its_prefix = True
        return 0.0
    found.kept_its_prefix = False
    sighting = _sighting(record, started_at, cause, seconds(cache.seconds_lost))
    sighting.tokens = count(cache.stranded_tokens)
    advice, charge = name(cache.advice, MAX_ADVICE_CHARACTERS), charge_of(record)
    lost = charge.nanodollars_lost if charge else None
    found.faults += (SeenFault(Symptom.CACHE_FAULT, sighting, advice, cause, lost),)
    return sighting.seconds or 0.0


def _judge_targets(
    found: Judgement, record: Record, started_at: float, figures: Figures, override: float | None, cache_seconds: float
) -> None:
    targets = record.targets or NO_TARGETS
    if (missed := missed_first_token_target(record, override)) is not None:
        found.began_in_time = not missed
        waited = figures.first_token or record.timing.duration_seconds or 0.0
        if record.in_flight and figures.provider_first_token is not None:
            found.under_load = Wait(started_at, record.in_flight, waited, missed, figures.uncached_tokens)
        if missed:
            target = override or targets.first_token_seconds or DEFAULT_FIRST_TOKEN_TARGET_SECONDS
            # A stall comes after the first token, so it cannot have delayed it.
            buffered = Symptom.BUFFERED if found.unbuffered is False else None
            found.late_first_token = _late(record, started_at, waited, target, buffered, cache_seconds)
    if targets.duration_seconds is not None and (missed := missed_duration_target(record)) is not None:
        found.ended_in_time = not missed
        if missed:
            took = record.timing.duration_seconds or 0.0
            stall = Symptom.STALL if found.unstalled is False else None
            found.late_end = _late(record, started_at, took, targets.duration_seconds, stall, cache_seconds)


def _sighting(record: Record, started_at: float, detail: str = "", seconds: float | None = None) -> Sighting:
    return Sighting(started_at, name(record.id), name(record.model), detail, seconds)


def _late(
    record: Record, started_at: float, took: float, target: float, stream_fault: Symptom | None, cache_seconds: float
) -> Sighting:
    """Its detail is the symptom without which the call would have met its target, if there is one."""
    cause = stream_fault
    if took - cache_seconds <= target:
        cause = Symptom.CACHE_FAULT
    elif took - (record.timing.proxy_wait_seconds or 0) <= target:
        cause = Symptom.HELD_BY_PROXY
    return Sighting(started_at, name(record.id), name(record.model), cause or "", took, target_seconds=target)
