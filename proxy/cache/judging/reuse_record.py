"""When one upstream did and did not reuse a prefix, and what that shows of its blocks, minimum and lifetime.

For example, reads of 4,192, 6,288 and 8,384 tokens, each some hundreds short of what was shared, show blocks of 2,096.
Each answer is given beside a first guess, which stands until the counts say otherwise.
"""

from collections import deque
from math import gcd
from typing import NamedTuple

from proxy.cache.judging.materiality import MIN_STRANDED_TOKENS

# Enough to show a pattern, and few enough that a server which was set up anew is soon learnt anew.
KEPT_READS = 32
KEPT_FAILURES = 16
# One failure may be an eviction. This many of a kind are a habit.
HABIT = 2
# The largest known block, of vLLM's hybrid models, is 3,584 tokens.
MAX_BLOCK_TOKENS = 4096
# Reads may share a divisor by chance. It is a block only if rounding has been seen to cost this share of it.
MIN_ROUNDING_SHARE = 0.25
# A guessed block is too large if this many different reads have all cost less than that.
READS_TO_DISPROVE_BLOCK = 6
# Our sizes are estimates, so a failure counts as smaller than every read only below this share of the smallest.
CLEARLY_SMALLER_SHARE = 0.9
# A lifetime is shorter than was guessed only if every failure waited longer than any read, and this long. Until there
# are more failures than a habit, they must have waited this many times longer, as two may fall that way by chance.
MIN_LIFETIME_SECONDS = 30
IDLE_FACTOR = 2


class Failure(NamedTuple):
    """A prefix that the upstream had been given to keep, and did not reuse."""

    tokens: float
    idle_seconds: float
    # Whether the upstream wrote the prompt this time; None if it does not count its writes.
    was_written: bool | None


class ReuseRecord:
    def __init__(self) -> None:
        self.smallest_read: int | None = None
        self.largest_read = 0
        self._longest_idle_survived = 0.0
        self._shortest_waits_survived: list[float] = []
        # How long prefixes had waited: those that were read after a pause, and all those that were lost.
        self._waits_survived: deque[float] = deque(maxlen=KEPT_READS)
        self._waits_lost: deque[float] = deque(maxlen=KEPT_READS)
        # By the tokens read, how many more had been shared.
        self._left_over: dict[int, float] = {}
        self._divisor = 0
        self._failures: deque[Failure] = deque(maxlen=KEPT_FAILURES)

    def note_read(self, tokens: int) -> None:
        self.smallest_read = min(self.smallest_read or tokens, tokens)
        self.largest_read = max(self.largest_read, tokens)

    def note_rounding(self, read: int, shared: float) -> None:
        self._left_over[read] = max(self._left_over.pop(read, 0), shared - read)
        if len(self._left_over) > KEPT_READS:
            del self._left_over[next(iter(self._left_over))]
        self._divisor = gcd(*self._left_over)

    def note_survival(self, idle_seconds: float) -> None:
        self._longest_idle_survived = max(self._longest_idle_survived, idle_seconds)
        self._shortest_waits_survived = sorted([*self._shortest_waits_survived, idle_seconds])[:HABIT]
        if idle_seconds > MIN_LIFETIME_SECONDS:
            self._waits_survived.append(idle_seconds)

    def note_failure(self, failure: Failure) -> None:
        self._failures.append(failure)
        self._waits_lost.append(failure.idle_seconds)

    def note_expiry(self, idle_seconds: float) -> None:
        self._waits_lost.append(idle_seconds)

    def has_reused(self, tokens: float) -> bool:
        """A few tokens of a provider's own preamble do not show that it would reuse this many of ours."""
        return self.largest_read >= min(MIN_STRANDED_TOKENS, tokens / 2)

    @property
    def has_failed(self) -> bool:
        return bool(self._failures)

    @property
    def never_reuses(self) -> bool:
        return len(self._failures) >= HABIT and self.largest_read < MIN_STRANDED_TOKENS

    @property
    def largest_possible_block(self) -> int:
        return min(self._divisor, MAX_BLOCK_TOKENS)

    def block_tokens(self, guess: int) -> int:
        divisor, left_over = self._divisor, self._left_over.values()
        if len(left_over) >= READS_TO_DISPROVE_BLOCK and max(left_over) < MIN_ROUNDING_SHARE * guess:
            guess = min(guess, divisor)
        if len(left_over) >= HABIT and guess < divisor <= MAX_BLOCK_TOKENS:
            rounded = any(MIN_ROUNDING_SHARE * divisor <= tokens < divisor for tokens in left_over)
            return divisor if rounded else guess
        return guess

    def minimum_tokens(self, guess: int) -> int:
        smallest = self.smallest_read
        if smallest is None:
            return guess
        if not self._failures:
            return min(guess, smallest)
        clearly_smaller = CLEARLY_SMALLER_SHARE * smallest
        refused = [
            failure for failure in self._failures if failure.tokens < clearly_smaller and not failure.was_written
        ]
        # An upstream that counts its writes, and wrote nothing, needs no second witness.
        if len(refused) >= HABIT or any(failure.was_written is False for failure in refused):
            guess = max(guess, round(max(failure.tokens for failure in refused) / CLEARLY_SMALLER_SHARE))
        return min(guess, smallest)

    def lifetime_seconds(self, guess: float) -> float:
        if not self._failures and not self._waits_survived:
            return guess
        survived = self._longest_idle_survived
        # A prefix that was too short to keep says nothing of the lifetime.
        smallest = CLEARLY_SMALLER_SHARE * (self.smallest_read or 0)
        waits = [idle for tokens, idle, written in self._failures if tokens >= smallest or written]
        shortest = min(waits, default=0)
        factor = 1 if len(waits) > HABIT else IDLE_FACTOR
        if self.smallest_read and len(waits) >= HABIT and shortest > max(MIN_LIFETIME_SECONDS, factor * survived):
            return min(guess, (survived + shortest) / 2)
        # Losses show that time matters only beside reads after short waits. Scattered calls are lost after any wait.
        if sum(wait <= guess for wait in self._shortest_waits_survived) < HABIT:
            return max([guess, *self._waits_survived])
        return self.longest_usually_survived(guess)

    def longest_usually_survived(self, guess: float) -> float:
        """A read after a long wait may be of text that another call renewed, so shorter losses can outvote it."""
        longer = sorted((wait for wait in self._waits_survived if wait > guess), reverse=True)
        if not longer:
            return guess
        # An upstream that also loses fresh prefixes says nothing of its lifetime by losing old ones.
        if sum(wait <= guess for wait in self._waits_lost) >= HABIT:
            return longer[0]
        for place, wait in enumerate(longer):
            reads, losses = len(longer) - place, sum(guess < lost <= wait for lost in self._waits_lost)
            if losses < reads + HABIT:
                return wait
        return guess
