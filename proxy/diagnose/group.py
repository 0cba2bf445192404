"""What is kept of one route and model's calls: a row of figures each, and tallies."""

from array import array
from bisect import bisect_right
from dataclasses import dataclass, field
from math import isnan
from typing import Any, NamedTuple

from proxy.diagnose.columns import Columns, known
from proxy.diagnose.figures import (
    Figures,
    cached_tokens,
    missed_duration_target,
    missed_first_token_target,
    stalled,
    start_time,
)
from proxy.diagnose.money.charge import Charge
from proxy.diagnose.money.spending import Spending
from proxy.diagnose.record import Buffering, Cache, Record
from proxy.diagnose.statistics import median, percentiles, share
from proxy.dialects.fields import count, name, seconds
from proxy.model import COMPLETED, FAILED, PREFIX_BREAKS, PROMPT_SIZE_EDGES, PROMPT_SIZES, Cause, Outcome, Steps

# Longer than any advice that the proxy writes; a bound on what a foreign log can put on the screen.
MAX_ADVICE_CHARACTERS = 400
# 529 is Anthropic's "overloaded".
RATE_LIMIT_STATUSES = (429, 529)
# No configured route is this long, but a foreign log's may be.
MAX_ROUTE_CHARACTERS = 200
# Callers choose the models' names. Past this many groups new models share one a route, and past twice as many,
# new routes share one too.
MAX_GROUPS = 1000
_OUTCOMES = frozenset(Outcome)
# Looking up an enum's member takes as long as several tallies.
_TRUNCATED = Outcome.TRUNCATED
_CAUSES = frozenset(Cause)
_NO_BUFFERING = Buffering()
_NO_CACHE = Cache()

TIMINGS = ("first_token", "first_text", "duration", "per_output_token", "longest_gap")
# Calls in flight. Each bin reaches four times as far as the one before.
LOAD_EDGES = (2, 5, 17, 65, 257)
LOADS = ("1", "2-4", "5-16", "17-64", "65-256", "257+")
# The points of a sparkline: an hour each for a day's calls.
PERIODS = 24
MIN_PERIOD_SECONDS = 1.0

Percentiles = dict[str, float | None]


class Breakdown(NamedTuple):
    """First-token time in bins of another figure."""

    figure: str
    edges: tuple[int, ...]
    labels: tuple[str, ...]


BREAKDOWNS = {
    "first_token_by_prompt": Breakdown("input_tokens", PROMPT_SIZE_EDGES, PROMPT_SIZES),
    "first_token_by_load": Breakdown("in_flight", LOAD_EDGES, LOADS),
}


class Point(NamedTuple):
    at: float
    calls: int
    first_token_p50: float | None
    input_tokens_p50: float | None


class GroupKey(NamedTuple):
    route: str
    model: str | None
    # The value of the one more field that the calls are grouped by, if there is one.
    by: str | None = None


@dataclass(slots=True)
class Fault:
    """The calls that share a cause."""

    calls: int = 0
    stranded_tokens: int = 0
    # Those whose stranded tokens are known.
    sized_calls: int = 0
    seconds_lost: float = 0.0
    # Those whose seconds lost are known.
    timed_calls: int = 0
    nanodollars_lost: float = 0.0
    # Those whose dollars lost are known.
    priced_calls: int = 0
    advice: str = ""

    def add(self, advice: object, seconds_lost: object, stranded_tokens: object = None) -> None:
        self.calls += 1
        if (stranded := count(stranded_tokens)) is not None:
            self.stranded_tokens += stranded
            self.sized_calls += 1
        self.advice = name(advice, MAX_ADVICE_CHARACTERS) or self.advice
        if (lost := seconds(seconds_lost)) is not None:
            self.seconds_lost += lost
            self.timed_calls += 1

    def add_loss(self, charge: Charge | None) -> None:
        if charge and charge.nanodollars_lost is not None:
            self.nanodollars_lost += charge.nanodollars_lost
            self.priced_calls += 1

    def merge(self, later: "Fault") -> None:
        self.calls += later.calls
        self.stranded_tokens += later.stranded_tokens
        self.sized_calls += later.sized_calls
        self.seconds_lost += later.seconds_lost
        self.timed_calls += later.timed_calls
        self.nanodollars_lost += later.nanodollars_lost
        self.priced_calls += later.priced_calls
        self.advice = later.advice or self.advice

    @property
    def stranded_tokens_a_call(self) -> float | None:
        return self.stranded_tokens / self.sized_calls if self.sized_calls else None

    @property
    def seconds_a_call(self) -> float | None:
        return self.seconds_lost / self.timed_calls if self.timed_calls else None


@dataclass(slots=True)
class Tallies:
    """Each paragraph is a whole, and then its parts. The first one's whole is all the group's calls."""

    errors: int = 0
    rate_limited: int = 0
    retries: int = 0

    completed: int = 0
    truncated: int = 0
    not_streamed: int = 0

    # The completed answers that the proxy read. Of the others, nobody knows whether they gave their usage.
    read_answers: int = 0
    no_usage: int = 0

    first_token_waits: int = 0
    under_target: int = 0

    durations_with_target: int = 0
    under_duration_target: int = 0

    # Its part is `Group.buffering`.
    judged_streams: int = 0

    timed_streams: int = 0
    stalled: int = 0

    compared_prompts: int = 0
    repeated: int = 0

    # The input tokens of the calls whose use of the cache is known.
    reported_tokens: int = 0
    cached_tokens: int = 0

    # Calls whose answer an overloaded proxy did not read, and those whose prompt it did not compare.
    unread: int = 0
    uncompared: int = 0


@dataclass
class Counts:
    """What is counted of calls, whether they are kept one by one or only summarised."""

    tallies: Tallies = field(default_factory=Tallies)
    spending: Spending = field(default_factory=Spending)
    cache_faults: dict[str, Fault] = field(default_factory=dict)
    buffering: Fault = field(default_factory=Fault)

    @property
    def cache_hit_rate(self) -> float | None:
        return share(self.tallies.cached_tokens, self.tallies.reported_tokens)

    def cache_fault(self, cause: str) -> Fault:
        return self.cache_faults.setdefault(cause, Fault())

    def count(self, record: Record, figures: Figures, charge: Charge | None, target_seconds: float | None) -> None:
        """`target_seconds` takes the place of the record's own first-token target."""
        self._tally_outcome(record, figures)
        self._tally_targets(record, target_seconds)
        self._tally_stream(record)
        self.spending.add(charge)
        self._tally_cache(record, figures, charge)

    def _tally_outcome(self, record: Record, figures: Figures) -> None:
        tallies = self.tallies
        if record.outcome in FAILED:
            tallies.errors += 1
            tallies.rate_limited += record.status in RATE_LIMIT_STATUSES
        if record.attempt != 1 and (count(record.attempt) or 1) > 1:
            tallies.retries += 1
        if record.outcome in COMPLETED and record.is_generation:
            tallies.completed += 1
            if record.outcome == _TRUNCATED:
                tallies.truncated += 1
            if not (record.streamed or record.stream_requested):
                tallies.not_streamed += 1
            if record.shed != "reading":
                tallies.read_answers += 1
                if figures.input_tokens is None:
                    tallies.no_usage += 1
        if record.shed:
            tallies.unread += record.shed == "reading"
            tallies.uncompared += record.shed == "comparison"

    def _tally_targets(self, record: Record, target_seconds: float | None) -> None:
        tallies = self.tallies
        if (missed := missed_first_token_target(record, target_seconds)) is not None:
            tallies.first_token_waits += 1
            tallies.under_target += not missed
        if (missed := missed_duration_target(record)) is not None:
            tallies.durations_with_target += 1
            tallies.under_duration_target += not missed

    def _tally_stream(self, record: Record) -> None:
        buffering = record.buffering or _NO_BUFFERING
        self.tallies.judged_streams += buffering.verdict in ("streamed", "buffered")
        if buffering.verdict == "buffered":
            # Its silences are the buffer's, and are not counted again as stalls.
            self.buffering.add(buffering.advice, buffering.added_delay_seconds)
        elif (did_stall := stalled(record)) is not None:
            self.tallies.timed_streams += 1
            self.tallies.stalled += did_stall

    def _tally_cache(self, record: Record, figures: Figures, charge: Charge | None) -> None:
        tallies, cache = self.tallies, record.cache if isinstance(record.cache, Cache) else _NO_CACHE
        if figures.input_tokens is not None and (cached := cached_tokens(record)) is not None:
            tallies.reported_tokens += int(figures.input_tokens)
            tallies.cached_tokens += int(cached)
        if cache.repeat is not None:
            tallies.compared_prompts += 1
            tallies.repeated += cache.repeat is True
        cause = cache.cause
        if isinstance(cause, str) and cause in _CAUSES and (cache.result == "miss" or cause in PREFIX_BREAKS):
            fault = self.cache_fault(cause)
            fault.add(cache.advice, cache.seconds_lost, cache.stranded_tokens)
            fault.add_loss(charge)


class Group(Counts):
    def __init__(self) -> None:
        super().__init__()
        self.start_times = array("d")
        self.figures = Columns()
        self._call_periods = b""

    def __len__(self) -> int:
        return len(self.start_times)

    @property
    def cost(self) -> dict[str, Any]:
        return self.spending.as_json(len(self))

    def add(
        self, record: Record, started_at: float, figures: Figures, charge: Charge | None, target_seconds: float | None
    ) -> None:
        self.start_times.append(started_at)
        self.figures.add(figures)
        self.count(record, figures, charge, target_seconds)

    def percentiles(self, timing: str) -> Percentiles:
        return percentiles(self.figures.known(timing))

    def breakdown(self, name: str) -> dict[str, Percentiles]:
        """The provider's first-token time, in each bin that has a call."""
        figure, edges, labels = BREAKDOWNS[name]
        bins: list[list[float]] = [[] for _ in labels]
        for wait, value in zip(self.figures.column("provider_first_token"), self.figures.column(figure), strict=True):
            if not (isnan(wait) or isnan(value)):
                bins[bisect_right(edges, value)].append(wait)
        return {label: percentiles(waits) for label, waits in zip(labels, bins, strict=True) if waits}

    def over_time(self) -> Steps[list[Point]]:
        start, width = self._periods_of_starts()
        first_tokens, prompts = self.by_period("first_token"), self.by_period("input_tokens")
        yield
        return [
            Point(start + period * width, len(waits), median(known(waits)), median(known(prompts[period])))
            for period, waits in enumerate(first_tokens)
            if waits
        ]

    def by_period(self, figure: str) -> list[list[float]]:
        """Its value for each call, NaN included, in PERIODS equal stretches of time."""
        periods: list[list[float]] = [[] for _ in range(PERIODS)]
        for period, value in zip(self._period_of_each_call(), self.figures.column(figure), strict=True):
            periods[period].append(value)
        return periods

    def _period_of_each_call(self) -> bytes:
        """Kept until a call is added, since a report asks for several figures by period."""
        if len(self._call_periods) != len(self.start_times):
            start, width = self._periods_of_starts()
            periods = [int((started - start) / width) for started in self.start_times]
            # The latest call is at the very end of the last period.
            self._call_periods = bytes([period if period < PERIODS else PERIODS - 1 for period in periods])
        return self._call_periods

    def _periods_of_starts(self) -> tuple[float, float]:
        """When the first period starts, and the length of each."""
        start, end = min(self.start_times, default=0.0), max(self.start_times, default=0.0)
        return start, max(MIN_PERIOD_SECONDS, (end - start) / PERIODS)


def usable_start(record: Record) -> float | None:
    """None for a record that cannot be counted: its start is not a time, or its outcome is not one that we know."""
    try:
        return start_time(record) if record.outcome in _OUTCOMES else None
    except (ValueError, OverflowError):
        return None
