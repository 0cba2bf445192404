"""What one route and served model has shown of its cache, and the rule that follows from that."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from cachetools import LRUCache

from proxy.cache.judging.changes_survived import ChangesSurvived
from proxy.cache.judging.input_count import InputCount
from proxy.cache.judging.materiality import MIN_STRANDED_TOKENS
from proxy.cache.judging.outline import Outline
from proxy.cache.judging.prefill_cost import PrefillCost
from proxy.cache.judging.reuse_record import HABIT, ReuseRecord
from proxy.cache.judging.rules import Rule, Writes
from proxy.dialects.base import CacheClues
from proxy.model import Call, Usage

# The commonest minimum. With no rule and no read seen, a shorter prefix that is not reused proves nothing.
UNPROVEN_MINIMUM_TOKENS = 1024
# Callers choose model names, so what is learnt of them is bounded.
MAX_MODELS = 2000

# A prefix is all of an earlier prompt, or the part of it before the first question.
Shape = Literal["whole", "branch"]


@dataclass(slots=True)
class Upstream:
    reports_cache: bool = False
    reports_writes: bool = False
    caches_unmarked: bool = False
    largest_input_count: int = 0
    # Of prompts without breakpoints.
    reused: Counter[Shape] = field(default_factory=Counter)
    not_reused: Counter[Shape] = field(default_factory=Counter)
    reuse: ReuseRecord = field(default_factory=ReuseRecord)
    changes: ChangesSurvived = field(default_factory=ChangesSurvived)
    input_count: InputCount = field(default_factory=InputCount)
    cost: PrefillCost = field(default_factory=PrefillCost)

    def cached_tokens(self, usage: Usage, clues: CacheClues) -> int | None:
        """Some providers leave the count out on a miss. Were that unknown, a total failure would look like no data."""
        if clues.cached_count_dropped:
            return None
        self.reports_cache |= usage.cache_read_tokens is not None
        return (usage.cache_read_tokens or 0) if self.reports_cache else None

    def is_placeholder(self, input_tokens: int, estimated_tokens: float) -> bool:
        """Whether this count of a long prompt is a mock's fixed figure. One real count shows that none is."""
        self.largest_input_count = max(self.largest_input_count, input_tokens)
        return self.largest_input_count < MIN_STRANDED_TOKENS and estimated_tokens >= UNPROVEN_MINIMUM_TOKENS

    def note_cached(self, tokens: int | None, *, unmarked: bool) -> None:
        self.reports_cache |= tokens is not None
        if tokens:
            self.reuse.note_read(tokens)
            self.caches_unmarked |= unmarked and tokens >= MIN_STRANDED_TOKENS

    def note_prefill(self, call: Call, cached_tokens: int | None) -> None:
        if cached_tokens is None or call.usage.input_tokens is None:
            return
        uncached = max(0, call.usage.input_tokens - cached_tokens)
        if call.server.prefill_seconds:
            self.cost.add_reported(uncached, call.server.prefill_seconds)
        if (seconds := call.seconds_before_decoding) is not None:
            ready = max(call.timing.connect_seconds or 0, call.timing.upload_seconds or 0)
            self.cost.add(uncached, seconds - ready)

    def revise(self, guess: Rule, outline: Outline) -> Rule:
        """The rule as this upstream's counts have corrected it. What the configuration sets stays."""
        reuse, configured = self.reuse, guess.configured
        minimum = guess.minimum_tokens if "minimum_tokens" in guess.stated else UNPROVEN_MINIMUM_TOKENS
        return guess.with_learnt(
            guess.minimum_tokens if "minimum_tokens" in configured else reuse.minimum_tokens(minimum),
            guess.block_tokens if "block_tokens" in configured else reuse.block_tokens(guess.block_tokens),
            self.lifetime_seconds(guess),
            self.writes(guess, outline),
        )

    def lifetime_seconds(self, guess: Rule) -> float:
        if "lifetime_seconds" in guess.configured:
            return guess.lifetime_seconds
        return self.reuse.lifetime_seconds(guess.lifetime_seconds)

    def writes(self, guess: Rule, outline: Outline) -> Writes:
        if guess.writes == "message_ends" and outline.needs_breakpoints:
            return "breakpoints"  # The request has switched the provider's own breakpoint off.
        if guess.writes and "writes" in guess.configured:
            return guess.writes
        if guess.writes == "message_ends":
            return "automatic" if self.reused["branch"] >= HABIT + self.not_reused["branch"] else "message_ends"
        # llama.cpp and others speak Anthropic's API, yet cache without being asked. So do gateways that add markers.
        asks_for_marks = guess.writes == "breakpoints" or (guess.writes is None and outline.needs_breakpoints)
        if asks_for_marks and not self.caches_unmarked:
            return "breakpoints"
        return "message_ends" if guess.writes != "automatic" and self._keeps_only_whole_prompts() else "automatic"

    def _keeps_only_whole_prompts(self) -> bool:
        if self.reused["branch"] or self.not_reused["whole"]:
            return False
        # Writes that are counted, and yet cannot be read in part, need no second witness.
        if self.reports_writes:
            return self.not_reused["branch"] > 0
        return self.reused["whole"] > 0 and self.not_reused["branch"] >= HABIT


class Upstreams:
    """By route and served model. Until an answer names its model, the one that last served that request stands in."""

    def __init__(self) -> None:
        self._by_model: LRUCache[tuple[str, str | None], Upstream] = LRUCache(MAX_MODELS)
        self._last_served: LRUCache[tuple[str, str | None], str] = LRUCache(MAX_MODELS)

    def last_served(self, route: str, model: str | None) -> str | None:
        return self._last_served.get((route, model))

    def expected(self, route: str, model: str | None, served_model: str | None) -> Upstream:
        """Before an answer. Nothing is kept, so names that no upstream serves cannot push out what was learnt."""
        return self._by_model.get((route, served_model or model)) or Upstream()

    def of(self, route: str, model: str | None, served_model: str | None = None) -> Upstream:
        last_served = self.last_served(route, model)
        if served_model and served_model != last_served:
            self._last_served[route, model] = served_model
        key = route, served_model or last_served or model
        upstream = self._by_model.get(key)
        if upstream is None:
            upstream = self._by_model[key] = Upstream()
        return upstream
