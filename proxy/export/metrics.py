"""Every metric, and what a Call record adds to each."""

from bisect import bisect_right
from collections.abc import Callable
from time import monotonic, time
from typing import Any, NamedTuple, get_args

from prometheus_client import ProcessCollector

from proxy.diagnose.money.billable import is_billable, nanodollars_of
from proxy.dialects import DIALECTS
from proxy.export.by_replica import ReplicaMetrics
from proxy.export.labels import LabelSet, LabelSets, answered
from proxy.export.series import Counter, Encoder, Family, Gauge, Histogram, encode, is_openmetrics
from proxy.export.targets import Verdict, duration_verdict, first_token_verdict
from proxy.model import COMPLETED, OTHER, PREFIX_BREAKS, PROMPT_SIZE_EDGES, PROMPT_SIZES, Cache, Call, Shed, Steps
from proxy.settings.schema import Buckets

CALL = ("route", "model", "tag")
LAG_EDGES = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5)


class Live(NamedTuple):
    in_flight: int
    stalled: int


def prompt_size(tokens: int | None) -> str:
    return "unknown" if tokens is None else PROMPT_SIZES[bisect_right(PROMPT_SIZE_EDGES, tokens)]


class Metrics:
    def __init__(self, buckets: Buckets, max_label_sets: int, log_lines_lost: Callable[[], int]) -> None:
        self._count_log_lines_lost = log_lines_lost
        self._history: tuple[Callable[[], bool], Callable[[], int]] | None = None
        self._label_sets = LabelSets(max_label_sets, self._forget)
        self._process = ProcessCollector(registry=None)
        wait, gap = buckets.first_token_seconds, buckets.gap_seconds
        self.requests = Counter("requests_total", "Finished calls.", (*CALL, "outcome", "status"))
        self.retries = Counter("retries_total", "Calls that an SDK marked as a retry.", CALL)
        self.in_flight = Gauge("requests_in_flight", "Calls being relayed now.", ("route",))
        self.stalled = Gauge("streams_stalled", "Streams that are silent now, past the stall threshold.", ("route",))
        self.first_token = Histogram(
            "time_to_first_token_seconds", "From the request to the first text, reasoning or tool call.", CALL, wait
        )
        self.first_text = Histogram(
            "time_to_first_text_seconds", "From the request to the first output that is not reasoning.", CALL, wait
        )
        self.first_token_by_prompt = Histogram(
            "time_to_first_token_by_prompt_seconds",
            "Time to first token by prompt size and cache result.",
            ("route", "model", "prompt_size", "cache"),
            wait,
        )
        self.abandoned_wait = Histogram(
            "abandoned_wait_seconds", "Waits of streams that timed out or were left before any token.", CALL, wait
        )
        self.gap = Histogram("inter_token_gap_seconds", "Every gap between two output events.", CALL, gap)
        self.longest_gap = Histogram("longest_gap_seconds", "Each stream's longest gap.", CALL, gap)
        self.per_token = Histogram("time_per_output_token_seconds", "Each stream's mean time a token.", CALL, gap)
        self.duration = Histogram(
            "request_duration_seconds",
            "Whole time of completed generations.",
            (*CALL, "streamed"),
            buckets.duration_seconds,
        )
        by_measure = (*CALL, "measure")
        self.target = Gauge("target_seconds", "The target that the latest call was held to.", by_measure)
        self.target_calls = Counter("target_calls_total", "Calls known to have met or missed a target.", by_measure)
        self.target_misses = Counter("target_misses_total", "Calls that missed a target.", by_measure)
        self.input_tokens = Histogram(
            "input_tokens", "Prompt tokens a call, cached ones included.", CALL, buckets.tokens
        )
        self.output_tokens = Histogram(
            "output_tokens", "Output tokens a call, reasoning included.", CALL, buckets.tokens
        )
        self.reasoning = Counter("reasoning_tokens_total", "Output tokens spent on reasoning.", CALL)
        self.cache_read = Counter("cache_read_tokens_total", "Prompt tokens read from the provider's cache.", CALL)
        self.cache_write = Counter("cache_write_tokens_total", "Prompt tokens written to the provider's cache.", CALL)
        self.cache_reported = Counter(
            "cache_reported_input_tokens_total", "Prompt tokens of calls that report cache usage.", CALL
        )
        by_cause = (*CALL, "cause")
        self.misses = Counter("cache_misses_total", "Calls that paid again for a material part of a prompt.", by_cause)
        self.stranded = Counter("cache_stranded_tokens_total", "Tokens sent before and paid for again.", by_cause)
        self.lost = Counter(
            "cache_lost_seconds_total", "First-token time lost to stranded tokens, where known.", by_cause
        )
        self.lost_dollars = Counter(
            "cache_lost_dollars_total", "What stranded tokens cost over their cached price, where known.", by_cause
        )
        self.dollars = Counter("cost_dollars_total", "US dollars that priced calls cost.", CALL)
        self.priced = Counter("priced_calls_total", "Calls whose cost is known.", CALL)
        self.unpriced = Counter("unpriced_calls_total", "Calls that may be billed, and whose cost is unknown.", CALL)
        self.breaks = Counter("prefix_breaks_total", "Calls whose prompt broke its prefix. Needs no usage.", by_cause)
        self.buffering = Counter(
            "buffering_verdicts_total",
            "Streams by whether a hop upstream buffered them.",
            (*CALL, "verdict", "pattern"),
        )
        self.usage_missing = Counter("usage_missing_total", "Completed generations that reported no usage.", CALL)
        self.label_overflow = Counter("label_overflow_total", "Calls counted as __other__ for lack of room.", ())
        self.observer_errors = Counter(
            "observer_errors_total", "Frames and bodies that could not be read.", ("dialect",)
        )
        self.log_lines_lost = Counter("log_lines_lost_total", "Records that could not be written to the call log.", ())
        self.records_lost = Counter(
            "records_lost_total", "Calls with no record: a worker died, or the recorder fell behind.", ()
        )
        self.shed = Counter("shed_total", "Calls whose analysis an overloaded proxy cut short.", ("work",))
        self.output_errors = Counter("output_errors_total", "Records that one output failed to take.", ("output",))
        self.proxy_wait = Counter("proxy_wait_seconds_total", "Time that calls waited on the proxy itself.", ("route",))
        self.worker_restarts = Counter("worker_restarts_total", "Workers that died and were replaced.", ())
        self.store_up = Gauge("store_up", "1 while the store that replicas share answers. Only with a store.", ())
        self.store_errors = Counter(
            "store_errors_total",
            "Failed exchanges with the store, and entries dropped or unreadable. Only with a store.",
            ("reason",),
        )
        self.history_up = Gauge("history_up", "1 while the history takes writes.", ())
        self.history_records_lost = Counter(
            "history_records_lost_total", "Records that a slow, full or absent history did not keep.", ()
        )
        self.spans = Counter("spans_total", "Spans by what became of them. Only with traces.", ("result",))
        self.loop_lag = Histogram("event_loop_lag_seconds", "How late the proxy's own timers ran.", (), LAG_EDGES)
        self.families: list[Family[Any]] = [family for family in vars(self).values() if isinstance(family, Family)]
        self.by_replica = ReplicaMetrics(wait)
        self.families += self.by_replica.families
        self.loop_lag.tally(())
        self.records_lost.add((), 0)
        self.history_records_lost.add((), 0)
        self.worker_restarts.add((), 0)
        for work in get_args(Shed):
            self.shed.add((work,), 0)
        for dialect in DIALECTS:
            self.observer_errors.add((dialect.name,), 0)

    def count_lost_records(self, count: int) -> None:
        self.records_lost.add((), count)

    def watch_history(self, is_up: Callable[[], bool], count_lost: Callable[[], int]) -> None:
        """They are asked at each scrape."""
        self._history = is_up, count_lost

    def count_output_error(self, output: str) -> None:
        self.output_errors.add((output,))

    def count_spans(self, result: str, count: int) -> None:
        """`result` is "exported", "dropped" or "failed"."""
        self.spans.add((result,), count)

    def note_lag(self, seconds: float) -> None:
        self.loop_lag.observe((), seconds)

    def add(self, call: Call) -> None:
        labels = self._label_sets.of(call)
        status = "none" if call.status is None else str(call.status)
        self.requests.add((*labels, call.outcome, status))
        self.retries.add(labels, (call.attempt or 1) > 1)
        self.observer_errors.add((call.dialect,), call.observer_errors)
        self.proxy_wait.add((call.route,), call.timing.proxy_wait_seconds)
        if call.shed:
            self.shed.add((call.shed,))
        self._add_timing(call, labels)
        self._add_targets(call, labels)
        self._add_usage(call, labels)
        self._add_cache(call.cache, labels)
        self._add_cost(call, labels)
        self.by_replica.add(call, monotonic())
        if answered(call) and (call.streamed or call.buffering.pattern):
            self.buffering.add((*labels, call.buffering.verdict, call.buffering.pattern or ""))

    def _forget(self, labels: LabelSet) -> None:
        model_in_use = any(other[:2] == labels[:2] for other in self._label_sets.admitted)
        for family in self.families:
            if family.labels[:3] == CALL:
                family.forget(labels)
            elif family.labels[:2] == CALL[:2] and not model_in_use:
                family.forget(labels[:2])

    def _add_timing(self, call: Call, labels: LabelSet) -> None:
        timing = call.timing
        link = call.id, call.trace_id, time()
        self.first_token.observe(labels, timing.first_token_seconds, link)
        self.first_text.observe(labels, timing.first_text_seconds, link)
        by_prompt = (*labels[:2], prompt_size(call.usage.input_tokens), call.cache.result)
        self.first_token_by_prompt.observe(by_prompt, timing.first_token_seconds)
        self.gap.merge(labels, call.gaps)
        self.longest_gap.observe(labels, timing.longest_gap_seconds, link)
        self.per_token.observe(labels, timing.per_output_token_seconds)
        if call.generation and call.outcome in COMPLETED:
            self.duration.observe((*labels, "true" if call.streamed else "false"), timing.duration_seconds, link)
        if call.generation and call.stream_requested:
            self.abandoned_wait.tally(labels)
        if call.abandoned:
            self.abandoned_wait.observe(labels, timing.duration_seconds, link)

    def _add_targets(self, call: Call, labels: LabelSet) -> None:
        # Every call that adds to a first-token histogram starts these counters, even if it cannot be judged: the alerts
        # read the histograms only where the counters are absent.
        waits_for_tokens = call.generation and (call.stream_requested or call.streamed)
        if waits_for_tokens or call.timing.first_token_seconds is not None:
            self._add_verdict(first_token_verdict(call), labels, "first_token")
        if call.generation:
            self._add_verdict(duration_verdict(call), labels, "duration")

    def _add_verdict(self, verdict: Verdict, labels: LabelSet, measure: str) -> None:
        by_measure = (*labels, measure)
        target_seconds, missed = verdict
        if target_seconds is None:
            self.target.series.pop(by_measure, None)  # a reload may have removed the target
            return
        self.target_calls.add(by_measure, missed is not None)
        self.target_misses.add(by_measure, bool(missed))
        # The models that share the overflow label have no one target.
        if OTHER not in labels:
            self.target.series[by_measure] = target_seconds

    def _add_usage(self, call: Call, labels: LabelSet) -> None:
        usage = call.usage
        self.input_tokens.observe(labels, usage.input_tokens)
        self.output_tokens.observe(labels, usage.output_tokens)
        if usage.reasoning_tokens is not None:
            self.reasoning.add(labels, usage.reasoning_tokens)
        if usage.cache_write_tokens is not None:
            self.cache_write.add(labels, usage.cache_write_tokens)
        if usage.input_tokens is not None and call.cache.cached_tokens is not None:
            self.cache_read.add(labels, call.cache.cached_tokens)
            self.cache_reported.add(labels, usage.input_tokens)
        if call.generation and call.outcome in COMPLETED and call.shed != "reading":
            self.usage_missing.add(labels, usage.input_tokens is None and usage.output_tokens is None)

    def _add_cache(self, cache: Cache, labels: LabelSet) -> None:
        if cache.cause is None:
            return
        by_cause = (*labels, cache.cause.value)
        if cache.cause in PREFIX_BREAKS:
            self.breaks.add(by_cause)
        if cache.result == "miss":
            self.misses.add(by_cause)
            self.stranded.add(by_cause, cache.stranded_tokens or 0)
            if cache.seconds_lost is not None:
                self.lost.add(by_cause, cache.seconds_lost)

    def _add_cost(self, call: Call, labels: LabelSet) -> None:
        cost = call.cost
        spent = nanodollars_of(cost.dollars)
        if is_billable(spent, call.outcome, call.model, call.generation, call.usage.input_tokens):
            self.priced.add(labels, spent is not None)
            self.unpriced.add(labels, spent is None)
        if spent is not None:
            self.dollars.add(labels, cost.dollars or 0)
        if call.cache.cause and nanodollars_of(cost.dollars_lost) is not None:
            self.lost_dollars.add((*labels, call.cache.cause.value), cost.dollars_lost or 0)

    def render(self, encoder: Encoder, live: dict[str, Live]) -> Steps[bytes]:
        self.in_flight.series = {(route,): now.in_flight for route, now in live.items()}
        self.stalled.series = {(route,): now.stalled for route, now in live.items()}
        self.label_overflow.series = {(): self._label_sets.overflowed}
        self.log_lines_lost.series = {(): self._count_log_lines_lost()}
        if self._history:
            is_up, count_lost = self._history
            self.history_up.series, self.history_records_lost.series = {(): is_up()}, {(): count_lost()}
        page: list[bytes] = []
        for family in self.families:
            yield from family.render(encoder, page)
        page.append(encode(self._process.collect(), encoder))
        return b"".join([*page, b"# EOF\n" * is_openmetrics(encoder)])
