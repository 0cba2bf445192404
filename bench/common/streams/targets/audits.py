"""Looks in tokenpulse's log and metrics for work that it left undone, which would flatter its figures."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import orjson

from bench.common.metrics_page import total

_MUST_BE_ZERO = (
    "tokenpulse_shed_total",
    "tokenpulse_records_lost_total",
    "tokenpulse_log_lines_lost_total",
    "tokenpulse_history_records_lost_total",
    "tokenpulse_observer_errors_total",
    "tokenpulse_output_errors_total",
)


def count_measured(log: bytes) -> tuple[int, int]:
    """The calls that ended well with a first-token time and usage, and their output tokens."""
    tokens = [
        record["usage"]["output_tokens"]
        for record in _ended_well(log)
        if record["timing"]["first_token_seconds"] is not None and record["usage"]["output_tokens"]
    ]
    return len(tokens), sum(tokens)


def unanalysed(log: bytes) -> list[str]:
    """What the calls that ended well lack."""
    faults: Counter[str] = Counter()
    for record in _ended_well(log):
        cache, cost = record["cache"] or {}, record["cost"] or {}
        faults["had work shed"] += bool(record["shed"])
        faults["have no cache verdict"] += cache.get("result") in (None, "unknown")
        faults["have no buffering verdict"] += not record["buffering"]
        faults["have no cost"] += cost.get("dollars") is None
    return [f"{count} records {fault}" for fault, count in faults.items() if count]


def uncounted(page: str, completed_calls: int) -> list[str]:
    """What a /metrics page admits to, or leaves out."""
    problems = [f"{name} is {count}" for name in _MUST_BE_ZERO if (count := total(page, name))]
    if (counted := total(page, "tokenpulse_requests_total", outcome="ok") or 0) < completed_calls:
        problems.append(f"its metrics count {counted} of {completed_calls} completed calls")
    return problems


def _ended_well(log: bytes) -> Iterator[dict[str, Any]]:
    """The last line may be half written."""
    return (record for record in map(orjson.loads, log.split(b"\n")[:-1]) if record["outcome"] == "ok")
