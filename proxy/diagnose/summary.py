"""One group's part of the report."""

from dataclasses import asdict
from itertools import chain
from typing import Any

from proxy.diagnose.advice import advise
from proxy.diagnose.columns import known
from proxy.diagnose.group import BREAKDOWNS, TIMINGS, Group
from proxy.diagnose.split import Split, split
from proxy.diagnose.statistics import median, outer_quarters, rounded, share
from proxy.model import Steps

# Growth compares the medians of two quarters, and each takes five calls to mean anything.
MIN_GROWTH_CALLS = 20


def summarise(group: Group) -> Steps[dict[str, Any]]:
    parts = yield from split(group.figures)
    yield
    advised = yield from advise(group, parts)
    yield
    found: dict[str, Any] = {
        "calls": len(group),
        "bound": parts.bound,
        "summary": _sentence(parts),
        "seconds": {
            "waiting": rounded(parts.waiting),
            "prefill": rounded(parts.prefill),
            "decode": rounded(parts.decode),
        },
        "before_decode_seconds": rounded(parts.before_decode),
        "reasoning_seconds": rounded(parts.reasoning),
        "split": {"method": parts.method, "note": parts.note},
        "advice": [asdict(advice) for advice in advised],
        "shares": _shares(group),
        "cache_hit_rate": group.cache_hit_rate,
        "cost": group.cost,
        "percentiles": {},
    }
    for timing in TIMINGS:
        yield
        found["percentiles"][timing] = group.percentiles(timing)
    for name in BREAKDOWNS:
        yield
        found[name] = [{"label": label, **waits} for label, waits in group.breakdown(name).items()]
    yield
    found["over_time"] = [
        point._asdict() | {"at": round(point.at, 3), "first_token_p50": rounded(point.first_token_p50)}
        for point in (yield from group.over_time())
    ]
    yield
    return found | {"prompt_growth": _growth(group)}


def _shares(group: Group) -> dict[str, float | None]:
    tallies = group.tallies
    return {
        "under_target": share(tallies.under_target, tallies.first_token_waits),
        "under_duration_target": share(tallies.under_duration_target, tallies.durations_with_target),
        "errors": share(tallies.errors, len(group)),
        "retries": share(tallies.retries, len(group)),
        "truncated": share(tallies.truncated, tallies.completed),
        "stalled": share(tallies.stalled, tallies.timed_streams),
        "not_streamed": share(tallies.not_streamed, tallies.completed),
        "repeated": share(tallies.repeated, tallies.compared_prompts),
        "no_usage": share(tallies.no_usage, tallies.read_answers),
        "buffered": share(group.buffering.calls, tallies.judged_streams),
    }


def _sentence(parts: Split) -> str:
    if parts.decode is None or parts.before_decode is None:
        return parts.note or "Nothing is known yet."
    if parts.waiting is not None and parts.prefill is not None:
        spent = f"{parts.waiting:.2f} s waiting, {parts.prefill:.2f} s in prefill"
    else:
        spent = f"{parts.before_decode:.2f} s waiting or in prefill"
    spent += f" and {parts.decode:.2f} s in decode"
    if parts.reasoning:
        spent += f", {parts.reasoning:.2f} s of it reasoning"
    return ("" if parts.bound == "unknown" else f"Bound by {parts.bound}. ") + f"A typical call spends {spent}."


def _growth(group: Group) -> float | None:
    sizes = known(chain.from_iterable(group.by_period("input_tokens")))
    early, late = map(median, outer_quarters(sizes))
    return rounded(late / early, 3) if early and late and len(sizes) >= MIN_GROWTH_CALLS else None
