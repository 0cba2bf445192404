"""From a stream's bursts to a verdict. Where a model could have made the same pattern, nobody is blamed."""

from dataclasses import replace
from functools import partial
from math import sqrt
from typing import Literal

from proxy.framing.decompress import codings
from proxy.model import Buffering, Pattern, Usage, immutable
from proxy.observe.buffering.bursts import SILENCE_SECONDS, Spell, Totals
from proxy.observe.buffering.fixes import Clue, Fix, fix_for_answer

# Fewer events than this fall into clumps by chance.
MIN_EVENTS = 20
# A hop that buffers holds most of a stream, where a hiccup holds a little of it.
MIN_BURST_SHARE = 0.5
# One burst has no rhythm: a single stall makes one.
MIN_BURSTS = 2
# Past this share of events delayed by the client or the proxy, the rest are too few to show the hop's pattern.
MAX_TAINTED_SHARE = 0.25
# A full buffer mostly ends inside an event, but now and then it ends between two.
MIN_CUT_SHARE = 0.5

# With fewer bursts than this, a fast model and a stall or two look the same.
MANY_BURSTS = 4
# A lost packet holds up the events behind it until it is sent again. That makes only a few bursts, and small ones.
MORE_BURSTS_THAN_LOSSES = 8
MORE_EVENTS_THAN_A_LOSS_HOLDS = 40
# Speculative decoding emits up to this many events a step, but a different number each time.
MAX_STEP_EVENTS = 9
# So smaller bursts are blamed on a hop only when they are like a timer's: of about three events or more, alike in
# size (their deviation over their mean), nearly all of the stream, and further apart than a model's steps.
MIN_REGULAR_EVENTS = 2.8
MAX_REGULAR_SPREAD = 0.25
MIN_REGULAR_SHARE = 0.9
MIN_REGULAR_PERIOD_SECONDS = 0.15

# After a shorter wait than this, an answer that came all at once was not held long enough to matter.
MIN_WHOLE_SILENCE_SECONDS = 0.15
# Round trips or a lost segment may split a held answer, but into few pieces and over a sliver of the wait.
MAX_WHOLE_PIECES = 5
MAX_WHOLE_SHARE_OF_SILENCE = 0.1
# An answer this long in one piece was not merely short.
LONG_ANSWER_TOKENS = 150
LONG_ANSWER_EVENTS = 80
# A lost packet is sent again within this time, so it could explain a shorter silence after the opening.
LONGEST_RESEND_SECONDS = 0.5
# These models put whole sentences in an event, so for them it takes twice as much.
LARGE_EVENT_MODELS = ("gemini",)
LONG_ANSWER_TOKENS_IN_LARGE_EVENTS = 2 * LONG_ANSWER_TOKENS
# Sizes an answer that came with no usage. It is English's rate, so most other scripts are undercounted.
CHARACTERS_PER_TOKEN = 4
# What came within this share of the wait for the text came promptly. A timer's last tick but one comes later.
MAX_PROMPT_SHARE_OF_WAIT = 0.5
# After unseen reasoning, the wait is no evidence unless the answer's share of it is this long, or the answer has
# twice the events of a long one.
MIN_ANSWERING_SECONDS = 1
LONG_ANSWER_EVENTS_AFTER_REASONING = 2 * LONG_ANSWER_EVENTS

TOO_FEW_EVENTS = "too few events to judge"
Unblamed = Literal["unknown", "streamed"]


@immutable
class Answer:
    """What is known of a streamed answer besides when it arrived."""

    headers: dict[str, str]
    usage: Usage
    # Of its text and tool arguments, without reasoning.
    characters: int
    served_model: str | None
    reasons_unseen: bool
    server_sent_events: bool
    upstream_host: str = ""

    @property
    def is_long(self) -> bool:
        counted = (self.usage.output_tokens or 0) - (self.usage.reasoning_tokens or 0)
        # A count with more tokens than the text has characters includes reasoning that the provider did not declare.
        tokens = counted if 0 < counted <= self.characters else self.characters / CHARACTERS_PER_TOKEN
        large_events = any(name in (self.served_model or "").lower() for name in LARGE_EVENT_MODELS)
        return tokens >= (LONG_ANSWER_TOKENS_IN_LARGE_EVENTS if large_events else LONG_ANSWER_TOKENS)


def answered_in_one_piece(seconds: float, headers: dict[str, str]) -> Buffering:
    """A stream was asked for, and a document came."""
    evidence = Buffering(bursts=1, largest_burst_share=1.0, silence_before_burst_seconds=round(seconds, 3))
    fix = fix_for_answer("whole_response", headers, Clue.DOCUMENT, server_sent_events=False)
    return _buffered(evidence, "whole_response", seconds, fix)


def _evidence(
    events: int, bursts: int, largest: Spell | None, verdict: Unblamed = "unknown", reason: str | None = None
) -> Buffering:
    return Buffering(
        verdict=verdict,
        reason=reason,
        events=events,
        bursts=bursts,
        largest_burst_share=round(largest.events / events, 3) if largest else None,
        silence_before_burst_seconds=round(largest.silence, 3) if largest else None,
    )


def judge(totals: Totals, answer: Answer) -> Buffering:
    # A short, even answer after a long wait or a stall is brief beside that silence too. So unless a hop is blamed,
    # only events that came faster than a model writes are reported as bursts.
    unblamed = partial(_evidence, totals.events, totals.sudden_bursts, totals.largest_sudden)
    if totals.tainted_events > MAX_TAINTED_SHARE * totals.events:
        return unblamed(reason="a slow client or the proxy's own lag held events back")
    compressed = bool(codings(answer.headers.get("content-encoding", "")))
    if totals.first and _all_at_the_end(totals):
        if doubt := _doubt_of_whole(totals, answer):
            return unblamed(reason=doubt)
        evidence = _evidence(totals.events, totals.bursts or 1, totals.largest or totals.first)
        evidence = replace(evidence, silence_before_burst_seconds=round(totals.first.silence, 3))
        clue = _clue(totals)
        pattern: Pattern = "compressed" if compressed and not clue else "whole_response"
        fix = fix_for_answer(pattern, answer.headers, clue, answer.server_sent_events, answer.upstream_host)
        return _buffered(evidence, pattern, totals.first.silence, fix)
    if totals.telling_events < MIN_EVENTS:
        return unblamed(reason=TOO_FEW_EVENTS)
    if totals.bursts < MIN_BURSTS or totals.burst_events < MIN_BURST_SHARE * totals.telling_events:
        return unblamed(verdict="streamed")
    # The last burst ends with the stream, so it is never cut.
    cut = totals.cut_bursts >= MIN_CUT_SHARE * (totals.bursts - 1) and totals.cut_bursts > 0
    if doubt := _doubt_of_bursts(totals, cut):
        return unblamed(reason=doubt)
    pattern = "compressed" if compressed else "fixed_size" if cut else "periodic"
    fix = fix_for_answer(pattern, answer.headers, None, answer.server_sent_events, answer.upstream_host)
    return _buffered(_evidence(totals.events, totals.bursts, totals.largest), pattern, _typical_delay(totals), fix)


def _typical_delay(totals: Totals) -> float:
    """A burst's first event waited while the others were written, but no longer than the silences that were seen."""
    assert totals.largest is not None
    seconds_per_event = totals.later_silence / totals.later_events
    typical_events = totals.burst_events_squared / totals.burst_events
    return min(seconds_per_event * (typical_events - 1), max(totals.largest.silence, totals.later_silence))


def _buffered(evidence: Buffering, pattern: Pattern, delay: float, fix: Fix) -> Buffering:
    return replace(
        evidence, verdict="buffered", pattern=pattern, advice=fix.advice, added_delay_seconds=round(delay, 3)
    )


def _all_at_the_end(totals: Totals) -> bool:
    first, last = totals.first, totals.last
    assert first is not None and last is not None
    if first.silence < MIN_WHOLE_SILENCE_SECONDS or not first.faster_than_any_model:
        return False
    few_sudden_pieces = totals.spells <= totals.sudden_bursts <= MAX_WHOLE_PIECES
    close_together = last.end - first.start <= MAX_WHOLE_SHARE_OF_SILENCE * first.silence
    return totals.spells == 1 or (few_sudden_pieces and close_together)


def _clue(totals: Totals) -> Clue | None:
    """What an answer that came all at the end shows of who held it."""
    assert totals.first is not None
    wait, prelude = totals.first.start, totals.prelude
    prompt = min(MAX_PROMPT_SHARE_OF_WAIT * wait, wait - SILENCE_SECONDS)
    if prelude.opened_at is not None and prelude.opened_at <= prompt:
        return Clue.PROMPT_OPENING
    if totals.telling_events == 1:
        return Clue.ONE_EVENT
    if prelude.passed_at is not None and prelude.passed_at <= prompt:
        return Clue.PROMPT_KEEP_ALIVE
    return None


def _doubt_of_whole(totals: Totals, answer: Answer) -> str | None:
    first, first_frame_at, usage = totals.first, totals.prelude.first_frame_at, answer.usage
    assert first is not None
    output, reasoning = usage.output_tokens or 0, usage.reasoning_tokens or 0
    # Events that came earlier, by themselves, show a path that passes small writes.
    since_opening = 0.0 if first_frame_at is None else first.start - first_frame_at
    opened_early = since_opening >= SILENCE_SECONDS
    if answer.reasons_unseen:
        answering_seconds = first.silence * (output - reasoning) / output if output and reasoning else 0
        quick = answering_seconds < MIN_ANSWERING_SECONDS and totals.telling_events < LONG_ANSWER_EVENTS_AFTER_REASONING
        if opened_early or quick:
            return "unseen reasoning and a quick answer look the same"
    could_be_a_loss = opened_early and since_opening < LONGEST_RESEND_SECONDS
    if totals.telling_events >= (MORE_EVENTS_THAN_A_LOSS_HOLDS if could_be_a_loss else MIN_EVENTS):
        return None
    # Providers send tool arguments whole, and the answer's length cannot tell them from its text.
    long_text = totals.telling_events and not totals.tool_events and answer.is_long
    # A length that was only estimated needs a second sign: a single event, or a wait long enough to write it in.
    confirmed = output or totals.telling_events == 1 or first.silence >= MIN_ANSWERING_SECONDS
    return None if long_text and confirmed else TOO_FEW_EVENTS


def _doubt_of_bursts(totals: Totals, cut: bool) -> str | None:
    mean = totals.burst_events / totals.bursts
    if totals.bursts < MANY_BURSTS and totals.sudden_bursts + totals.cut_bursts < totals.bursts:
        return "a fast model that stalls looks the same"
    period = totals.later_silence / totals.later_bursts
    few_and_small = totals.bursts < MORE_BURSTS_THAN_LOSSES and mean < MORE_EVENTS_THAN_A_LOSS_HOLDS
    if few_and_small and period < MIN_REGULAR_PERIOD_SECONDS:
        return "a few lost packets look the same"
    if cut or mean > MAX_STEP_EVENTS:
        return None
    spread = sqrt(max(0.0, totals.burst_events_squared / totals.bursts - mean**2)) / mean
    regular = spread <= MAX_REGULAR_SPREAD and totals.burst_events >= MIN_REGULAR_SHARE * totals.telling_events
    if regular and mean >= MIN_REGULAR_EVENTS and period >= MIN_REGULAR_PERIOD_SECONDS:
        return None
    return "speculative decoding looks the same"
