"""From the evidence of one call to hit, miss or cold, with the cause and its advice."""

from typing import Literal

from proxy.cache.judging.advice import advise
from proxy.cache.judging.changed_prompt import changed_prompt, set_aside_harmless, uncached_field
from proxy.cache.judging.changed_settings import is_new_to_model
from proxy.cache.judging.evidence import Evidence, Loss
from proxy.cache.judging.fault import Fault
from proxy.cache.judging.layout import layout_of
from proxy.cache.judging.no_fault import why_cold
from proxy.cache.judging.stable_prompt import stable_prompt
from proxy.model import PREFIX_BREAKS, Cache, Cause

Result = Literal["hit", "miss", "cold", "unknown"]
# Our finer names for what a provider calls a change of tools, system text or messages.
PROVIDER_REFINEMENTS = PREFIX_BREAKS - {Cause.SYSTEM_CHANGED, Cause.TOOLS_CHANGED, Cause.HISTORY_EDITED}
# With these, nothing is known of what was sent before, so not even zero tokens are stranded.
BLIND_CAUSES = (Cause.HIDDEN_PREFIX, Cause.UNEXPLAINED)
_UNKNOWN = Cache()
_HIT = Cache("hit", stranded_tokens=0, seconds_lost=0.0)


def judge(evidence: Evidence, cached_tokens: int | None, repeat: bool | None) -> Cache:
    telling, follows = set_aside_harmless(evidence), evidence.comparison.follows
    verdict = _verdict(telling)
    layout, slope = layout_of(telling, verdict), None
    # That a missing count means zero is only a guess here. It may show a loss, but is no measurement otherwise.
    if cached_tokens is None and evidence.reported:
        if verdict.result == "miss":
            cached_tokens = 0
        else:
            verdict = _UNKNOWN
    if verdict.result == "miss":
        slope = evidence.upstream.cost.seconds_per_token()
    stranded = verdict.stranded_tokens
    return Cache(
        verdict.result,
        verdict.cause,
        verdict.where,
        verdict.offset,
        stranded,
        seconds_lost=round(stranded * slope, 3) if slope and stranded else verdict.seconds_lost,
        advice=verdict.advice,
        repeat=repeat,
        cached_tokens=cached_tokens,
        follows=follows.seen.call_id if follows else None,
        shared_tokens=round(evidence.sizes.of(follows)) if follows else None,
        offset_is_exact=verdict.offset_is_exact,
        estimated_layout=layout,
    )


def _verdict(evidence: Evidence) -> Cache:
    loss = uncached_field(evidence) or changed_prompt(evidence) or stable_prompt(evidence)
    if not evidence.reported:
        return _written_out(evidence, "unknown", loss.fault, None) if loss else _UNKNOWN
    if loss := _by_providers_account(evidence, loss) or loss:
        return _written_out(evidence, "miss", loss.fault, round(loss.tokens))
    if reason := why_cold(evidence):
        return _written_out(evidence, "cold", reason, None if reason.cause in BLIND_CAUSES else 0)
    return _HIT


def _by_providers_account(evidence: Evidence, ours: Loss | None) -> Loss | None:
    """The provider's own diagnosis, unless usage contradicts it or ours says the same more finely."""
    diagnosis, comparison = evidence.clues.diagnosis, evidence.comparison
    if diagnosis is None:
        return None
    longest = comparison.longest
    first_on_model = longest and evidence.lost_of(longest) and is_new_to_model(evidence, longest)
    if not ours and (comparison.other_agent or first_on_model):
        return None
    missed = evidence.sizes.input - evidence.read
    if diagnosis.missed_tokens is not None:
        missed = min(missed, diagnosis.missed_tokens)
    elif ours:
        missed = ours.tokens
    elif evidence.read:
        return None
    else:
        missed = evidence.sizes.prompt
    if not evidence.is_material(missed):
        return None
    if ours:
        refines = ours.fault.cause in PROVIDER_REFINEMENTS and diagnosis.cause in PREFIX_BREAKS
        if refines or ours.fault.cause is diagnosis.cause:
            return None
    return Loss(Fault(diagnosis.cause), missed)


def _written_out(evidence: Evidence, result: Result, fault: Fault, stranded: int | None) -> Cache:
    return Cache(
        result,
        fault.cause,
        fault.where,
        fault.offset,
        stranded,
        advice=advise(fault, evidence.call.audience),
        offset_is_exact=None if fault.offset is None else fault.offset_is_exact,
    )
