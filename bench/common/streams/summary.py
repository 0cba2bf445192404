"""The arithmetic: trials to figures, medians and ratios. None means unknown."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bench.common.streams.client import Tally
from bench.common.streams.trial import Trial

Figures = dict[str, float | None]

DELAYS = ("token_p50_ms", "token_p99_ms", "first_token_p50_ms", "first_token_p99_ms")
ADDED_DELAYS = tuple(f"added_{name}" for name in DELAYS)
COMPARED = ("cpu_per_token_us", *ADDED_DELAYS, "peak_resident_mb")
# Of the tokens offered. The pause while a stream is replaced costs a healthy target a percent or two.
_SATURATED_BELOW = 0.95


@dataclass
class Result:
    """One target over all rounds."""

    target: str
    version: str | None = None
    skipped: str | None = None
    problems: list[str] = field(default_factory=list)
    saturated: bool = False
    failed_calls: int = 0
    completed_calls: int = 0
    median: Figures = field(default_factory=dict)
    ratios: dict[str, Figures] = field(default_factory=dict)
    rounds: list[Figures] = field(default_factory=list)

    def add_round(self, trial: Trial, direct: Trial, offered_tokens_per_second: float) -> None:
        self.rounds.append(figures(trial, direct))
        self.problems += trial.problems
        self.failed_calls += trial.tally.failures.total()
        self.completed_calls += trial.tally.completed_calls
        self.median = {name: median_of_known(each[name] for each in self.rounds) for name in self.rounds[0]}
        self.saturated = (self.median["tokens_per_second"] or 0) < _SATURATED_BELOW * offered_tokens_per_second


def percentile(ordered: Sequence[int], percent: int) -> int | None:
    """By nearest rank, so it is always a value that occurred."""
    return ordered[math.ceil(len(ordered) * percent / 100) - 1] if ordered else None


def figures(trial: Trial, direct: Trial) -> Figures:
    """An added delay is the target's percentile less the same percentile of that round's direct trial."""
    tokens = len(trial.tally.token_delays_ns)
    delays, floor = delays_of(trial.tally), delays_of(direct.tally)
    result: Figures = {
        "tokens_per_second": tokens / trial.seconds,
        "first_token_samples": len(trial.tally.first_token_delays_ns),
        "fewest_open_streams": min(trial.open_streams, default=0),
        "most_open_streams": max(trial.open_streams, default=0),
        **delays,
        **dict.fromkeys(COMPARED),
    }
    if trial is not direct:
        result["cpu_per_token_us"] = trial.cpu_seconds / tokens * 1e6 if tokens else None
        result["peak_resident_mb"] = trial.peak_resident_bytes / 1e6
        result |= {f"added_{name}": difference(delays[name], floor[name]) for name in DELAYS}
    return result


def ratios(ours: Figures, theirs: Figures) -> Figures:
    """Noise can take an added delay to zero or below, where a ratio means nothing."""
    pairs = {name: (ours[name] or 0, theirs[name] or 0) for name in COMPARED}
    return {name: top / bottom if top > 0 and bottom > 0 else None for name, (top, bottom) in pairs.items()}


def delays_of(tally: Tally) -> Figures:
    samples = sorted(tally.token_delays_ns), sorted(tally.first_token_delays_ns)
    values = [percentile(ordered, percent) for ordered in samples for percent in (50, 99)]
    return {name: None if ns is None else ns / 1e6 for name, ns in zip(DELAYS, values, strict=True)}


def difference(value: float | None, floor: float | None) -> float | None:
    return None if value is None or floor is None else value - floor


def median_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None
