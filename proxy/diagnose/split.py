"""A typical call, split into waiting (network and queue), prefill and decode."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from proxy.cache.judging.prefill_fit import Slope, fit_costs, reported_cost
from proxy.diagnose.columns import Columns
from proxy.diagnose.statistics import median
from proxy.model import Steps

Bound = Literal["waiting", "prefill", "decode", "unknown"]

# More calls would hardly narrow a fit, and would hold up the streams while the page's report is made.
FITTED_CALLS = 1000
# One more than a fit needs, so that it can drop an outlier.
MIN_FITTED_CALLS = 6
# The server's own figures speak for a group when this share of its timed calls have them.
MIN_REPORTED_SHARE = 0.5
# A part counts as separated when its standard error is within this share of the time being split.
MAX_ERROR_SHARE = 0.1
# The true slope lies within this many standard errors of the fitted one, 19 times in 20.
MARGIN_ERRORS = 2
# No token saves time, so a fit that says so is wrong, unless it is by less than this share of the time being split.
NEGLIGIBLE_SHARE = 0.02
# A line is followed down to a prompt of no tokens only if the sizes span this share of a typical one. Servers prefill
# in batches, so a few tokens more or less show nothing, however steady the times are.
MIN_SIZE_SPAN = 0.2
# The decode of fewer than this share of the timed calls is not that of a typical one.
MIN_DECODED_SHARE = 0.5

TOO_FEW = "Too few calls with token counts to tell waiting from prefill."
TOO_ALIKE = "Prompt sizes vary too little, against the noise, to tell waiting from prefill."
NO_FIRST_TOKEN = "Without a true first-token time, the calls' sizes vary too little to separate the parts."
NO_CACHED_COUNT = "The upstream does not say how much of a prompt was cached, so waiting cannot be told from prefill."
WHOLE_PROMPTS = "Fitted to whole prompts, as the upstream does not say how much of them was cached."
ROUGH_DECODE = "Decode is a rough fit, so the time before it may be anything up to {most_seconds:.2f} s."
INTERRUPTED = "Most streams froze or were held up, so the time that the model spent writing is unknown."


@dataclass(slots=True)
class Split:
    """Medians, in seconds. `before_decode` is waiting and prefill together, and `reasoning` is part of decode."""

    waiting: float | None = None
    prefill: float | None = None
    decode: float | None = None
    before_decode: float | None = None
    reasoning: float | None = None
    seconds_per_prompt_token: float | None = None
    # Where prefill is not known: the most that it can be.
    most_prefill: float | None = None
    method: Literal["server", "fit"] | None = None
    note: str | None = None

    @property
    def bound(self) -> Bound:
        if self.decode is None or self.before_decode is None:
            return "unknown"
        if self.waiting is not None and self.prefill is not None:
            parts: dict[Bound, float] = {"decode": self.decode, "prefill": self.prefill, "waiting": self.waiting}
            return max(parts, key=lambda part: parts[part])
        if self.decode >= self.before_decode:
            return "decode"
        if self.most_prefill is None:
            return "unknown"
        least_waiting = self.before_decode - self.most_prefill
        return "waiting" if least_waiting > max(self.most_prefill, self.decode) else "unknown"


def split(figures: Columns) -> Steps[Split]:
    """By the best evidence that the calls hold: the server's own times, else first tokens, else whole durations."""
    before_decode = figures.known("before_decode")
    if len(before_decode) < MIN_FITTED_CALLS:
        sized_calls = figures.sample("provider_duration", "output_tokens", most=FITTED_CALLS)
        if len(sized_calls) >= MIN_FITTED_CALLS:
            return (yield from _from_durations(figures))
    found, decode = Split(before_decode=median(before_decode)), figures.known("decode")
    interrupted = len(decode) < MIN_DECODED_SHARE * len(before_decode)
    if not interrupted:
        found.decode, found.reasoning = median(decode), median(figures.known("reasoning"))
    yield
    reported = figures.sample("before_decode", "server_prefill", most=FITTED_CALLS)
    if found.before_decode is None:
        found.note = "No completed call has a true first-token time."
    elif reported and len(figures.known("server_prefill")) >= MIN_REPORTED_SHARE * len(before_decode):
        found.method = "server"
        found.prefill = median([prefill for _, prefill in reported])
        found.waiting = median([max(0.0, before - prefill) for before, prefill in reported])
        sized = figures.sample("uncached_tokens", "server_prefill", most=FITTED_CALLS)
        found.seconds_per_prompt_token = reported_cost((tokens, prefill) for tokens, prefill in sized)
    else:
        yield from _from_first_tokens(figures, found, found.before_decode)
    if interrupted:
        found.note = INTERRUPTED
    return found


def _sized_calls(figures: Columns, time: str, *others: str) -> tuple[list[tuple[float, ...]], bool]:
    """Rows of a time, a prompt's size and `others`; and whether the sizes are of uncached tokens, or whole prompts."""
    rows = figures.sample(time, "uncached_tokens", *others, most=FITTED_CALLS)
    if len(rows) >= MIN_FITTED_CALLS:
        return rows, True
    return figures.sample(time, "input_tokens", *others, most=FITTED_CALLS), False


def _from_first_tokens(figures: Columns, found: Split, before_decode: float) -> Steps[None]:
    """Fills in `found`'s waiting and prefill, or its note on why they are unknown."""
    yield
    rows, uncached = _sized_calls(figures, "before_decode")
    if len(rows) < MIN_FITTED_CALLS:
        found.note = TOO_FEW
        return
    times, tokens = zip(*rows, strict=True)
    slope = (yield from fit_costs(times, tokens)).per_input
    typical_tokens, varied = median(tokens) or 0.0, _vary(tokens)
    if not (varied and _separates(slope, typical_tokens, before_decode)):
        found.note = TOO_ALIKE
        if uncached:
            found.most_prefill = _most_prefill(rows, typical_tokens, slope if varied else None)
        return
    per_token = max(0.0, slope.value)
    prefill = min(before_decode, per_token * typical_tokens)
    waiting = max(0.0, median([time - per_token * size for time, size in rows]) or 0.0)
    if not uncached:
        # Time that grows with the prompt is prefill. Time that does not may be the prefill of an uncached end.
        found.note = WHOLE_PROMPTS if prefill > waiting else NO_CACHED_COUNT
    if uncached or prefill > waiting:
        found.method, found.seconds_per_prompt_token = "fit", per_token
        found.prefill, found.waiting = prefill, waiting


def _most_prefill(rows: list[tuple[float, ...]], typical_tokens: float, slope: Slope | None) -> float:
    """No prefill takes longer than a whole wait for a prompt as large, nor than the steepest line that fits."""
    scaled_waits = sorted(time * max(1.0, typical_tokens / max(1.0, size)) for time, size in rows)
    # The second quickest, as one call may be a mistake.
    most = scaled_waits[1]
    if slope is not None and (steepest := slope.value + MARGIN_ERRORS * slope.error) > 0:
        most = min(most, max(steepest, MARGIN_ERRORS * slope.error) * max(1.0, typical_tokens))
    return most


def _vary(sizes: Sequence[float]) -> bool:
    ordered = sorted(sizes)
    # One odd call at either end does not set the span.
    return ordered[-2] - ordered[1] >= MIN_SIZE_SPAN * ordered[len(ordered) // 2]


def _from_durations(figures: Columns) -> Steps[Split]:
    """For calls that were not streamed, or were buffered."""
    rows, uncached = _sized_calls(figures, "provider_duration", "output_tokens")
    if len(rows) < MIN_FITTED_CALLS:
        return Split(note=TOO_FEW)
    times, inputs, outputs = zip(*rows, strict=True)
    total, typical_input, typical_output = (median(values) or 0.0 for values in (times, inputs, outputs))
    per_input, per_output = yield from fit_costs(times, inputs, outputs)
    if not (_vary(outputs) and _separates(per_output, typical_output, total)):
        return Split(note=NO_FIRST_TOKEN)
    decode = min(total, max(0.0, per_output.value) * typical_output)
    before_decode = total - decode
    found = Split(decode=decode, before_decode=before_decode, method="fit", note=TOO_ALIKE)
    if (reasoning_tokens := median(figures.known("reasoning_tokens"))) is not None:
        found.reasoning = min(decode, max(0.0, per_output.value) * reasoning_tokens)
    if before_decode < (doubt := MARGIN_ERRORS * per_output.error * typical_output):
        found.note = ROUGH_DECODE.format(most_seconds=before_decode + doubt)
    # What is left after decode inherits all of decode's error, and is allowed twice the usual share of it.
    decode_is_sure = _separates(per_output, typical_output, 2 * before_decode)
    if not (decode_is_sure and _vary(inputs) and _separates(per_input, typical_input, total)):
        return found
    per_token = max(0.0, per_input.value)
    prefill = min(before_decode, per_token * typical_input)
    if uncached or prefill > before_decode - prefill:
        found.seconds_per_prompt_token, found.prefill, found.waiting = per_token, prefill, before_decode - prefill
        found.note = "Fitted from whole durations, for want of a true first-token time."
    else:
        found.note = NO_CACHED_COUNT
    return found


def _separates(slope: Slope, typical_tokens: float, total_seconds: float) -> bool:
    """Whether the slope is sure enough to say how much of the total a typical call's tokens take."""
    tokens = max(1.0, typical_tokens)
    most_seconds = (slope.value + MARGIN_ERRORS * slope.error) * tokens
    plausible = most_seconds >= -NEGLIGIBLE_SHARE * total_seconds
    return plausible and slope.error * tokens <= MAX_ERROR_SHARE * total_seconds
