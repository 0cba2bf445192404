"""What is held of one call between its arrival and its verdict."""

from dataclasses import dataclass

from proxy.cache.comparing.comparison import Comparison
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.judging.audience import Audience
from proxy.cache.judging.outline import Outline
from proxy.cache.judging.rules import Rule, Writes
from proxy.cache.lineage.conversations import Traits
from proxy.cache.lineage.turns import Turn
from proxy.model import UpstreamReason


@dataclass(slots=True)
class OpenCall:
    seen: SeenPrompt
    # Held whole, since the memory may pack the one in `seen`.
    fingerprint: Fingerprint
    comparison: Comparison
    outline: Outline
    audience: Audience
    # The first guess, and the way of writing that was assumed when the prompt was filed.
    rule: Rule
    writes: Writes
    traits: Traits
    # For how long before this call every prompt is still remembered.
    remembered_seconds: float
    # The gap in that memory is only the time before the proxy started.
    nothing_forgotten: bool
    # Until then `comparison` has only its matches, and the other replicas have not been told of the call.
    compared: bool = False
    answered: bool = False
    # Its place in its conversation, once the call has ended.
    turn: Turn | None = None
    upstream_reason: UpstreamReason | None = None
