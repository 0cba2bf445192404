"""Two whole requests compared exactly. Unlike the live diagnosis it holds both texts, so it can show them."""

from dataclasses import dataclass, replace
from os.path import commonprefix

from proxy.cache.comparing.difference import name_difference
from proxy.cache.comparing.neighbours import Neighbours
from proxy.cache.comparing.new_prompt import PromptAtHand
from proxy.cache.comparing.pair import Pair, align
from proxy.cache.comparing.stranding import measure_stranded
from proxy.cache.comparing.volatile import MAX_EXAMINED_CHUNKS
from proxy.cache.explaining.keys import spell_setting, without_keys
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt, Place
from proxy.cache.fingerprints.hashing import Hasher
from proxy.cache.fingerprints.subtokens import SUBTOKENS_PER_TOKEN
from proxy.cache.fingerprints.taking import take_fingerprint
from proxy.cache.judging.advice import advise
from proxy.cache.judging.audience import Audience
from proxy.cache.judging.fault import Fault
from proxy.cache.judging.materiality import MIN_STRANDED_SHARE, MIN_STRANDED_TOKENS
from proxy.cache.kinds import PREAMBLE
from proxy.dialects.prompt import Kind, Prompt
from proxy.model import Cause, run_steps

# Characters shown on each side of a difference: together, about a line of a terminal.
CONTEXT_BEFORE, CONTEXT_AFTER = 40, 60
# Two different questions may well end in the same few words.
MIN_SAME_ENDING_CHARACTERS = 40
# A message is a template only if this much of what follows the difference is that common ending.
MIN_SAME_ENDING_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class Excerpt:
    where: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Explanation:
    """Token figures are estimates: no provider has counted these prompts."""

    broken: bool
    shared_tokens: int
    stranded_tokens: int = 0
    cause: Cause | None = None
    where: str | None = None
    offset: int | None = None
    advice: str | None = None
    a: Excerpt | None = None
    b: Excerpt | None = None


def explain(earlier: Prompt, later: Prompt) -> Explanation:
    hasher = Hasher(b"nothing is kept", b"")
    old, new = (run_steps(take_fingerprint(_cacheable(prompt), hasher)) for prompt in (earlier, later))
    pair = run_steps(align(new.fingerprint, old.fingerprint))
    if pair.fork < min(len(pair.new), len(pair.old)):
        of_text = _explain_difference(old, new, pair, Audience.of(later))
    else:
        of_text = Explanation(broken=False, shared_tokens=pair.new.subtokens(0, pair.fork) // SUBTOKENS_PER_TOKEN)
    setting = pair.new.changed_setting(pair.old)
    if of_text.broken or setting is None or not of_text.shared_tokens:
        return of_text
    a, b = (
        Excerpt(setting, "", spell_setting(setting, prompt.settings.get(setting), CONTEXT_AFTER))
        for prompt in (earlier, later)
    )
    return Explanation(
        broken=True,
        shared_tokens=0,
        stranded_tokens=of_text.shared_tokens,
        cause=Cause.SETTINGS_CHANGED,
        where=setting,
        advice=advise(Fault(Cause.SETTINGS_CHANGED, where=setting), Audience.of(later)),
        a=a,
        b=b,
    )


def _cacheable(prompt: Prompt) -> Prompt:
    """No difference can strand what is never cached."""
    return replace(prompt, segments=[segment for segment in prompt.segments if not prompt.is_uncached(segment)])


@dataclass(frozen=True, slots=True)
class _ExactFork:
    """The two segments that differ, compared from the fork's chunk on. Lengths are in characters."""

    same_opening: int
    # The rest of the new segment, and how much of that rest ends as the old segment does.
    rest: int
    same_ending: int
    subtokens_per_character: float


def _explain_difference(
    old: FingerprintedPrompt, new: FingerprintedPrompt, pair: Pair, audience: Audience
) -> Explanation:
    for chunk in range(pair.fork, min(len(pair.old), pair.fork + MAX_EXAMINED_CHUNKS)):
        old.search_for_values(chunk)
    difference = run_steps(name_difference(PromptAtHand(new), pair))
    old_place, new_place = old.place_of(pair.fork), new.place_of(pair.fork)
    exact = _compare_exactly(old_place, new_place, pair)
    shared_subtokens = pair.new.subtokens(0, pair.fork) + exact.same_opening * exact.subtokens_per_character
    offset = difference.offset if difference.value_kind else new_place.offset + exact.same_opening
    harmless = Explanation(
        broken=False,
        shared_tokens=round(shared_subtokens / SUBTOKENS_PER_TOKEN),
        where=difference.where,
        offset=offset,
        a=_excerpt(old_place, exact.same_opening),
        b=_excerpt(new_place, exact.same_opening),
    )
    stranded = _stranded_tokens(pair, difference.cause, exact)
    # A short prompt is held to the share alone, so that a small fixture can guard a large template.
    threshold = min(MIN_STRANDED_TOKENS, MIN_STRANDED_SHARE * pair.new.subtokens() / SUBTOKENS_PER_TOKEN)
    if stranded <= 0 or stranded < threshold:
        return harmless
    advice = advise(replace(Fault.of(difference), offset=offset, offset_is_exact=True), audience)
    return replace(harmless, broken=True, stranded_tokens=stranded, cause=difference.cause, advice=advice)


def _compare_exactly(old: Place, new: Place, pair: Pair) -> _ExactFork:
    readable = not (old.segment.opaque or new.segment.opaque)
    old_text, new_text = (place.segment.text[place.offset :] if readable else "" for place in (old, new))
    opening = _same_opening(old_text, new_text)
    ending = _same_opening(old_text[opening:][::-1], new_text[opening:][::-1])
    subtokens = pair.new.subtokens_of(pair.new.rest_of_segment(pair.fork))
    return _ExactFork(opening, len(new_text) - opening, ending, subtokens / max(1, len(new_text)))


def _stranded_tokens(pair: Pair, cause: Cause, exact: _ExactFork) -> int:
    kind = pair.new.kind_at(pair.fork)
    stranded = run_steps(measure_stranded(pair, cause, Neighbours(pair.new, [], pair.fork), start=pair.fork)).subtokens
    if cause is Cause.VOLATILE_VALUE:
        # The value's whole chunk was counted, but the text before the value is reused.
        stranded -= round(exact.same_opening * exact.subtokens_per_character)
    # Chunks are too coarse for a short text, in which the common ending is the better measure.
    ends_as_template = kind in PREAMBLE or exact.same_ending >= MIN_SAME_ENDING_SHARE * exact.rest
    if exact.same_ending >= MIN_SAME_ENDING_CHARACTERS and ends_as_template:
        stranded = max(stranded, round(exact.same_ending * exact.subtokens_per_character))
    elif kind is Kind.USER and not pair.shared and not run_steps(pair.rearranged()):
        stranded = 0  # It is simply another question.
    return stranded // SUBTOKENS_PER_TOKEN


def _excerpt(place: Place, skipped: int) -> Excerpt:
    text, at = place.segment.text, place.offset + skipped
    before = without_keys(text, max(0, at - CONTEXT_BEFORE), at)
    return Excerpt(place.segment.where, before, without_keys(text, at, at + CONTEXT_AFTER))


def _same_opening(a: str, b: str) -> int:
    return len(commonprefix([a, b]))  # noqa: RUF071 (characters are what is meant)
