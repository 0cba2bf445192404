"""How a call fared against each of its targets, by the same rules as the report."""

from proxy.model import (
    DEFAULT_FIRST_TOKEN_TARGET_SECONDS,
    Call,
    before_decoding,
    misses_duration_target,
    misses_first_token_target,
)

# The target in seconds, None if the call is held to none; and whether it missed it, None if the call does not show.
Verdict = tuple[float | None, bool | None]


def first_token_verdict(call: Call) -> Verdict:
    timing, target, reasoning_tokens = call.timing, call.targets.first_token_seconds, call.usage.reasoning_tokens
    first_token = timing.first_token_seconds
    view = call.reasoning or ("hidden" if reasoning_tokens else None)
    missed = misses_first_token_target(
        target,
        first_token,
        before_decoding(
            first_token, timing.first_text_seconds, timing.per_output_token_seconds, reasoning_tokens, view
        ),
        timing.duration_seconds if first_token is None and call.abandoned else None,
    )
    return target or DEFAULT_FIRST_TOKEN_TARGET_SECONDS, missed


def duration_verdict(call: Call) -> Verdict:
    target = call.targets.duration_seconds
    return target, misses_duration_target(target, call.timing.duration_seconds, call.outcome)
