"""What one uncached token adds to the time before decoding, learnt from one route and model's own calls.

This keeps a small sample of recent calls and decides when to trust the answer. The estimate is `prefill_fit`'s.
"""

from collections import deque
from typing import NamedTuple

from proxy.cache.judging.prefill_fit import MIN_CALLS, fit_costs, reported_cost
from proxy.model import run_steps

# Kept by size class, so that a long run of misses does not push out the hits that they are compared with.
SAMPLES_PER_CLASS = 12
# The first class ends here, and each later one is twice as wide as the one before.
FIRST_CLASS_TOKENS = 128
# A fit runs between two reads of the streams, so it must stay well under a millisecond.
MAX_SAMPLES = 64
# The cost is multiplied by thousands of stranded tokens, so it is not learnt from a smaller difference than this.
MIN_SPREAD_TOKENS = 200
# A slope must be nearly seven standard errors from zero: refitted this often, noise would pass a laxer test.
MAX_RELATIVE_ERROR = 0.15
# The fit is repeated once the calls have grown by this share, and at least every so many calls.
REFIT_GROWTH = 1 / 16
MAX_CALLS_BETWEEN_FITS = 8


class _Sample(NamedTuple):
    tokens: int
    seconds: float


class PrefillCost:
    def __init__(self) -> None:
        self._classes: dict[int, deque[_Sample]] = {}
        self._reported: deque[_Sample] = deque(maxlen=SAMPLES_PER_CLASS)
        self._slope: float | None = None
        self._calls = self._calls_at_last_fit = 0

    def add(self, uncached_tokens: int, seconds: float) -> None:
        size_class = (uncached_tokens // FIRST_CLASS_TOKENS).bit_length()
        if size_class not in self._classes:
            self._classes[size_class] = deque(maxlen=SAMPLES_PER_CLASS)
        self._classes[size_class].append(_Sample(uncached_tokens, seconds))
        self._calls += 1

    def add_reported(self, uncached_tokens: int, prefill_seconds: float) -> None:
        """A server's own prefill time holds no queue, so it needs no second call to compare with."""
        if uncached_tokens >= MIN_SPREAD_TOKENS:
            self._reported.append(_Sample(uncached_tokens, prefill_seconds))

    def seconds_per_token(self) -> float | None:
        if self._reported:
            return reported_cost(self._reported)
        new_calls = self._calls - self._calls_at_last_fit
        if new_calls >= MAX_CALLS_BETWEEN_FITS or new_calls > REFIT_GROWTH * self._calls:
            self._slope, self._calls_at_last_fit = self._fit(), self._calls
        return self._slope

    def _fit(self) -> float | None:
        samples = sorted(sample for kept in self._classes.values() for sample in kept)
        samples = samples[:: len(samples) // MAX_SAMPLES + 1]
        # The spread is taken inside the smallest and the largest call, so that each end has two witnesses.
        if len(samples) < MIN_CALLS or samples[-2].tokens - samples[1].tokens < MIN_SPREAD_TOKENS:
            return None
        tokens, times = zip(*samples, strict=True)
        slope = run_steps(fit_costs(times, tokens)).per_input
        return slope.value if slope.error <= MAX_RELATIVE_ERROR * slope.value else None
