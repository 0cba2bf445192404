"""All that is known of one call when it ends, and the sums that every kind of verdict needs."""

from dataclasses import dataclass
from typing import NamedTuple

from proxy.cache.comparing.comparison import Comparison
from proxy.cache.comparing.matching import Match
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.judging.fault import Fault
from proxy.cache.judging.materiality import material
from proxy.cache.judging.open_call import OpenCall
from proxy.cache.judging.rules import Rule
from proxy.cache.judging.sizes import Sizes, is_whole
from proxy.cache.judging.upstream import Upstream
from proxy.dialects.base import CacheClues
from proxy.dialects.prompt import DEFAULT_TTL


class Loss(NamedTuple):
    fault: Fault
    tokens: float


@dataclass(slots=True)
class Evidence:
    call: OpenCall
    comparison: Comparison
    sizes: Sizes
    upstream: Upstream
    # Revised once more when the call's own counts have been learnt from.
    rule: Rule
    clues: CacheClues
    # Whether the provider said how many tokens it read from its cache. If not, `read` is zero.
    reported: bool
    read: int
    written: int | None

    @property
    def fingerprint(self) -> Fingerprint:
        return self.call.fingerprint

    @property
    def needs_marks(self) -> bool:
        return self.rule.writes != "automatic"

    @property
    def reads_end_at_marks(self) -> bool:
        """An imitator may take markers and yet cache whole blocks. One that counts its writes honours them."""
        return self.needs_marks and self.upstream.reports_writes

    @property
    def lifetime_seconds(self) -> float:
        return self.call.outline.lifetime_seconds or self.rule.lifetime_seconds

    def is_material(self, tokens: float) -> bool:
        return material(tokens, self.sizes.input)

    def held(self) -> Match | None:
        """The longest prefix that the provider was given to keep, under this call's settings."""
        written, answered = self.comparison.written, self.comparison.answered
        held = written if self.needs_marks else answered
        # An upstream's first prompts were filed before anyone knew that it writes at their ends.
        filed_unmarked = answered and is_whole(answered) and not answered.seen.fingerprint.breakpoints
        if self.rule.writes == "message_ends" and filed_unmarked:
            held = answered
        return None if held is None or held.seen.failed or self.on_another_model(held.seen) else held

    def on_another_model(self, earlier: SeenPrompt) -> bool:
        ours, theirs = self.call.seen.served_model, earlier.served_model
        if self.fingerprint.settings.get("model") != earlier.fingerprint.settings.get("model"):
            return True
        return bool(ours and theirs and ours != theirs)

    def may_be_on_another_replica(self, earlier: SeenPrompt) -> bool:
        """An earlier call that is still in flight has not yet named its replica."""
        return self.call.seen.upstream not in (None, earlier.upstream)

    def idle_seconds(self, match: Match) -> float:
        return self.call.seen.arrived_at - match.seen.arrived_at

    def asked_lifetime(self, held: Match) -> int | None:
        theirs = held.seen.fingerprint
        ttl = theirs.breakpoints.get(theirs.segment_of(held.chunks - 1), DEFAULT_TTL)
        return self.call.outline.lifetime_seconds if ttl == DEFAULT_TTL else ttl

    def lifetime_of(self, held: Match) -> float:
        return self.asked_lifetime(held) or self.rule.lifetime_seconds

    def has_expired(self, held: Match) -> bool:
        return self.idle_seconds(held) > self.lifetime_of(held)

    def lost(self, subtokens: int, earlier: SeenPrompt, *, allow_for_error: bool = True) -> float:
        """What was paid again of this much text that `earlier` also sent; zero if that is not material."""
        tokens, minimum = self.sizes.shared(subtokens, earlier), self.rule.minimum_tokens
        at_least = tokens * (1 - self.sizes.error(subtokens, earlier)) if allow_for_error else tokens
        proven_cacheable = bool(earlier.cached_tokens) and tokens >= minimum
        if at_least < minimum and not proven_cacheable:
            return 0
        # After a partial read, the gap to the estimate could be the estimate's own error.
        surely_lost = self._in_whole_blocks(at_least if self.read else tokens) - self.read
        return self._in_whole_blocks(tokens) - self.read if self.is_material(surely_lost) else 0

    def lost_of(self, match: Match | None) -> float:
        return self.lost(match.subtokens, match.seen) if match and not match.seen.failed else 0

    def _in_whole_blocks(self, tokens: float) -> float:
        return tokens // self.rule.block_tokens * self.rule.block_tokens
