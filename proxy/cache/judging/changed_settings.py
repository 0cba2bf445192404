"""Whether a field or header that differs between two requests is why the second missed."""

from proxy.cache.comparing.matching import Match
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.judging.audience import Provider
from proxy.cache.judging.evidence import Evidence
from proxy.cache.judging.fault import Fault, Form
from proxy.cache.judging.reuse_record import HABIT
from proxy.cache.judging.sizes import is_whole
from proxy.cache.kinds import ANSWERS
from proxy.dialects.layouts.surroundings import BETA_HEADER
from proxy.model import Cause

# Where a possible setting is known to split the cache. Anywhere else, it takes a habit of misses to show that it does.
KNOWN_TO_SPLIT = {
    "user": Provider.OPENAI,
    "openai-organization": Provider.OPENAI,
    "openai-project": Provider.OPENAI,
    BETA_HEADER: Provider.CLAUDE,
    "anthropic_beta": Provider.CLAUDE,
    "x-grok-conv-id": Provider.XAI,
    "session_id": Provider.OPENROUTER,
    "x-session-id": Provider.OPENROUTER,
    "provider": Provider.OPENROUTER,
}
# These choose the machine, and are meant to differ between calls that share nothing.
ROUTING_SETTINGS = frozenset(
    {"user", "prompt_cache_key", "x-grok-conv-id", "session_id", "x-session-id", "x-session-affinity"}
)


def changed_settings(evidence: Evidence, earlier: SeenPrompt) -> list[str]:
    """The names of the settings that differ, and then of the possible ones."""
    ours, theirs = evidence.fingerprint, earlier.fingerprint
    if ours.settings == theirs.settings and ours.possible_settings == theirs.possible_settings:
        return []
    pairs = (ours.settings, theirs.settings), (ours.possible_settings, theirs.possible_settings)
    return [name for new, old in pairs for name in new | old if new.get(name) != old.get(name)]


def setting_at_fault(evidence: Evidence, earlier: SeenPrompt) -> Fault | None:
    name = next((name for name in changed_settings(evidence, earlier) if _splits(evidence, name, earlier)), None)
    if name is None:
        return None
    return Fault(Cause.SETTINGS_CHANGED, Form.ROUTES_THE_CACHE if name in ROUTING_SETTINGS else None, where=name)


def is_new_to_model(evidence: Evidence, match: Match) -> bool:
    """The prefix was sent to another model, and this conversation has not been on this one, so it had no cache here."""
    if not evidence.on_another_model(match.seen):
        return False
    own = evidence.comparison.answered
    if own is None or evidence.on_another_model(own.seen):
        return True
    return not (is_whole(own) and evidence.fingerprint.kind_at(own.chunks) in ANSWERS)


def _splits(evidence: Evidence, name: str, earlier: SeenPrompt) -> bool:
    changes, audience = evidence.upstream.changes, evidence.call.audience
    survived, split = changes.setting_survived[name], changes.setting_split[name]
    if name in evidence.fingerprint.settings or name in earlier.fingerprint.settings:
        # Claude keeps its tools and system text across some settings, so a hit there does not clear one.
        return not survived or split > survived or evidence.rule.writes == "breakpoints"
    if not evidence.reported:
        return False
    if KNOWN_TO_SPLIT.get(name) is audience.provider:
        return split > survived
    reuse = evidence.upstream.reuse
    # Where the provider is unknown, a cache that has never failed before may be one that splits by it.
    may_be_that_provider = name in KNOWN_TO_SPLIT and (audience.provider is Provider.OTHER or name == BETA_HEADER)
    enough = 1 if may_be_that_provider and not reuse.has_failed else HABIT
    return split >= enough and not survived and reuse.has_reused(evidence.sizes.prompt)
