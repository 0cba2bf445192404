"""One call, reduced to what tells whether it was slow, and why."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean
from typing import Literal

from msgspec import Struct

from proxy.diagnose.figures import Figures, stalled
from proxy.diagnose.group import MAX_ADVICE_CHARACTERS
from proxy.diagnose.record import Cache, Record
from proxy.dialects import fields

Measure = Literal["first_token", "duration"]
# A field and its value, such as ("release", "v42").
Label = tuple[str, str]
# Where several begin together, the earlier field is the likelier cause of the later ones.
LABEL_FIELDS = ("release", "model", "served_model", "tag", "prompt_kind")
# Times are divided by one another, and nothing that crosses a network is quicker than this.
MIN_SECONDS = 0.001
# A typical time leaves out this share at each end: cold starts and strays, but not a fault in a third of the calls.
TRIMMED_SHARE = 0.15
PACE_CALLS = 8
NO_CACHE = Cache()
VERDICTS = ("hit", "miss", "cold")


class Sample(Struct, array_like=True, gc=False):
    # The call's place among the route's calls. Its watch fills this in, and the pace.
    number: int
    started_at: float
    # Seconds between arrivals, over the last `PACE_CALLS`.
    pace: float | None
    id: str | None
    run: str | None
    model: str
    labels: tuple[Label, ...]
    # Only what the upstream answers for.
    first_token: float | None
    duration: float | None
    in_flight: float | None
    # Where the upstream counts no cached tokens, the whole prompt stands for the uncached ones.
    uncached_tokens: float | None
    cached_tokens: float | None
    stranded_tokens: float
    # None where the record has no verdict.
    cache_hit: bool | None
    output_tokens: float | None
    reasoning_tokens: float | None
    # Whether the model reasoned out of sight before the first token.
    reasons_first: bool
    per_output_token: float | None
    server_prefill: float | None
    seconds_lost: float | None
    cache_cause: str | None
    cache_advice: str | None
    server_queue: float | None = None

    def seconds(self, measure: Measure) -> float | None:
        return self.first_token if measure == "first_token" else self.duration

    def written_tokens(self, measure: Measure) -> float:
        """The tokens that the model wrote within this measure."""
        if measure == "duration":
            return self.output_tokens or 0.0
        return (self.reasoning_tokens or 0.0) if self.reasons_first else 0.0


def sample_of(record: Record, figures: Figures, started_at: float) -> Sample | None:
    """None for a call with no time that the upstream answers for. Buffering and stalls are findings of their own."""
    timing = record.timing
    first_token = None if record.is_buffered else figures.provider_first_token
    duration = None if stalled(record) else figures.provider_duration
    if first_token is None and duration is None:
        return None
    if duration is not None:
        duration -= (timing.client_wait_seconds or 0.0) + (timing.tool_wait_seconds or 0.0)
    cache = record.cache if isinstance(record.cache, Cache) else NO_CACHE
    stranded = (fields.count(cache.stranded_tokens) or 0) if cache.stranded_tokens else 0
    uncached, cached = figures.input_tokens, None
    if uncached is not None and figures.uncached_tokens is not None:
        uncached, cached = figures.uncached_tokens, uncached - figures.uncached_tokens
    model, labels = _model_and_labels(record)
    run = record.run or record.session
    return Sample(
        0,
        started_at,
        None,
        fields.name(record.id),
        None if run is None else fields.name(run),
        model,
        labels,
        first_token if first_token is None or first_token > MIN_SECONDS else MIN_SECONDS,
        duration if duration is None or duration > MIN_SECONDS else MIN_SECONDS,
        figures.in_flight,
        uncached,
        cached,
        min(stranded, uncached) if stranded and uncached is not None else stranded,
        cache.result == "hit" if cache.result in VERDICTS else None,
        figures.output_tokens,
        figures.reasoning_tokens,
        record.reasoning != "streamed" and bool(record.reasoning or figures.reasoning_tokens),
        figures.per_output_token,
        figures.server_prefill,
        fields.seconds(cache.seconds_lost) if stranded else None,
        fields.name(cache.cause) if stranded else None,
        fields.name(cache.advice, MAX_ADVICE_CHARACTERS) if stranded else None,
        record.server.queue_seconds if record.server else None,
    )


def _model_and_labels(record: Record) -> tuple[str, tuple[Label, ...]]:
    values = (record.release, record.model, record.served_model, record.tag, record.prompt_kind)
    try:
        return _named(values)
    except TypeError:
        # A foreign log has a list or an object there, which cannot be a key of the cache.
        return _named(tuple(map(fields.name, values)))


@lru_cache(maxsize=256)
def _named(values: tuple[object, ...]) -> tuple[str, tuple[Label, ...]]:
    """Cached, so that the calls that are kept share their labels."""
    names = {field: name for field, value in zip(LABEL_FIELDS, values, strict=True) if (name := fields.name(value))}
    return names.get("model", ""), tuple(names.items())


def having(calls: Sequence[Sample], label: Label | None) -> list[Sample]:
    """With no label, all the calls."""
    return [call for call in calls if label is None or label in call.labels]


def typical(calls: Sequence[Sample], measure: Measure) -> list[Sample]:
    """The calls that have this measure, without the quickest and the slowest."""
    timed = [call for call in calls if call.seconds(measure) is not None]
    timed.sort(key=lambda call: call.seconds(measure) or 0.0)
    trimmed = int(len(timed) * TRIMMED_SHARE)
    return timed[trimmed : len(timed) - trimmed]


def typical_seconds(calls: Sequence[Sample], measure: Measure) -> float | None:
    kept = typical(calls, measure)
    return fmean(call.seconds(measure) or 0.0 for call in kept) if kept else None
