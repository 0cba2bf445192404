"""What recent prompts say about a new one, worked out on its arrival. The result holds no text."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from proxy.cache.comparing.carried_turns import answers_last_turn
from proxy.cache.comparing.handoff import is_other_agent
from proxy.cache.comparing.index_keys import IndexKeys
from proxy.cache.comparing.look_back import LookBack, ends_within_reach
from proxy.cache.comparing.matching import Match, Matcher, longest_of
from proxy.cache.comparing.memory import Memory
from proxy.cache.comparing.neighbours import Neighbours
from proxy.cache.comparing.new_prompt import NewPrompt
from proxy.cache.comparing.prefix_break import PrefixBreak, find_prefix_break
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.comparing.stretches import NOTABLE_SUBTOKENS, has_answer
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.kinds import ANSWERS
from proxy.dialects.prompt import Kind
from proxy.model import Steps

# A prefix that is this much of its prompt is a template with a short question after it, and no chance overlap.
TEMPLATE_SHARE = 0.9


@dataclass(slots=True)
class Comparison:
    # The earlier prompt that shares the longest prefix, whatever its settings and whether or not it was answered.
    longest: Match | None = None
    # The longest under the same settings, among calls that the provider had begun to answer, and among the others.
    answered: Match | None = None
    waiting: Match | None = None
    # The longest that ended at a breakpoint which this call's breakpoints reach.
    written: Match | None = None
    prefix_break: PrefixBreak | None = None
    # The earlier call that is best compared with: the one that the break is against, else the conversation's
    # previous turn, else the longest prefix.
    follows: Match | None = None
    # Another agent took over the conversation of `follows`, which is no fault.
    other_agent: bool = False
    # Where the longest prefix ends in the new prompt: a field of the request, and an offset in it.
    prefix_ends_in: str | None = None
    prefix_ends_at: int | None = None
    # The application sends the longest prefix as a matter of course, not by chance.
    prefix_is_habitual: bool = False
    # The field that holds reasoning which a provider may strip, now that the user has spoken again.
    strippable_reasoning: str | None = None


class Candidates(NamedTuple):
    """What the memory held for a prompt when it was looked up. The rest of the comparison reads only this."""

    # With its matches filled in, and nothing else yet.
    comparison: Comparison
    matcher: Matcher
    latest: list[SeenPrompt]


def look_up(prompt: NewPrompt, keys: IndexKeys, memory: Memory, since: float, look_back: LookBack) -> Steps[Candidates]:
    """Prompts that arrived before `since` are not recent."""
    new = prompt.fingerprint
    matcher = Matcher(new, keys, since)
    # A prompt may be answered at any yield. In this order it is found twice, where in the other it would be missed.
    waiting = yield from matcher.find_in(memory.waiting)
    answered = yield from matcher.find_in(memory.answered)
    latest = [seen for seen in memory.latest(new.scope) if seen.arrived_at >= since]
    if latest:
        # The call just before is always a candidate, even if none of its keys leads to it.
        answered.append(matcher.match(latest[-1]))
    comparison = Comparison(
        longest=longest_of(answered + waiting),
        answered=longest_of([match for match in answered if match.seen.fingerprint.settings == new.settings]),
        waiting=longest_of([match for match in waiting if match.seen.fingerprint.settings == new.settings]),
    )
    if new.breakpoints:
        ends = yield from ends_within_reach(prompt, look_back)
        comparison.written = yield from matcher.find_written_in(memory.answered, ends)
    return Candidates(comparison, matcher, latest)


def compare(prompt: NewPrompt, candidates: Candidates) -> Steps[None]:
    """Fills in the rest of `candidates.comparison`."""
    new, (comparison, matcher, latest) = prompt.fingerprint, candidates
    if not (longest := comparison.longest):
        return
    comparison.prefix_ends_in, comparison.prefix_ends_at = prompt.place_of(min(longest.chunks, len(new) - 1))
    comparison.prefix_is_habitual = _is_habitual(new, longest, latest) and not (
        yield from _outruns_write_by_chance(new, longest, comparison.written, latest)
    )
    comparison.strippable_reasoning = _strippable_reasoning(prompt, longest)
    if _adds_one_exchange(new, longest):
        comparison.follows = longest
    else:
        comparison.prefix_break = yield from find_prefix_break(prompt, longest, matcher.all_matches(), latest)
        yield from _find_followed(comparison, new, matcher)


def _find_followed(comparison: Comparison, new: Fingerprint, matcher: Matcher) -> Steps[None]:
    prefix_break, longest = comparison.prefix_break, comparison.longest
    if prefix_break and prefix_break.stranded_subtokens:
        comparison.follows = matcher.match(prefix_break.seen)
        return
    earlier_turns = matcher.all_matches() if has_answer(new, 0, len(new.kinds)) else []
    for match in sorted(earlier_turns, key=lambda match: match.seen.arrived_at, reverse=True):
        yield
        if answers_last_turn(new, match.seen.fingerprint):
            comparison.follows = match
            comparison.other_agent = yield from is_other_agent(new, match.seen.fingerprint)
            return
    comparison.follows = longest if longest and longest.chunks else None


def _is_habitual(new: Fingerprint, prefix: Match, latest: list[SeenPrompt]) -> bool:
    end = prefix.chunks
    extends_whole_prompt = end == len(prefix.seen.fingerprint) < len(new)
    holds_conversation = Kind.ASSISTANT in new.kinds[: new.segment_of(end)]
    is_template = end < len(new) and prefix.subtokens >= TEMPLATE_SHARE * new.subtokens()
    if extends_whole_prompt or holds_conversation or is_template:
        return True
    sent_it = sum(new.opens_like(seen.fingerprint, end) for seen in latest)
    return sent_it > len(latest) - sent_it


def _outruns_write_by_chance(
    new: Fingerprint, prefix: Match, written: Match | None, latest: list[SeenPrompt]
) -> Steps[bool]:
    """Whether the prefix goes past what was marked only because a question was reworded, or a draw came up again."""
    if written is None or prefix.subtokens - written.subtokens < NOTABLE_SUBTOKENS:
        return False
    if has_answer(new, new.segment_of(prefix.chunks), len(new.kinds)):
        return False
    if written.chunks == len(written.seen.fingerprint):
        return True  # The conversation's previous turn was marked at its very end, as it should be.
    neighbours = Neighbours(new, (seen.fingerprint for seen in latest), written.chunks)
    unmarked = range(written.chunks, prefix.chunks)
    return (yield from neighbours.drawn_from_pool(unmarked)) or (yield from neighbours.hold_in_another_place(unmarked))


def _strippable_reasoning(prompt: NewPrompt, prefix: Match) -> str | None:
    """The first reasoning since the prefix's last user message, if another user message follows the prefix."""
    kinds, end = prompt.fingerprint.kinds, prompt.fingerprint.segment_of(prefix.chunks)
    if Kind.USER not in kinds[end:]:
        return None
    last_user_message = max(0, kinds.rfind(Kind.USER, 0, end))
    reasoning = kinds.find(Kind.REASONING, last_user_message, end)
    return prompt.where(reasoning) if reasoning >= 0 else None


def _adds_one_exchange(new: Fingerprint, prefix: Match) -> bool:
    """Whatever one more exchange holds is new to its conversation, even if another conversation held it too."""
    if prefix.chunks < len(prefix.seen.fingerprint):
        return False
    added_kinds = new.kinds[new.segment_of(prefix.chunks) :]
    answers = sum(is_answer for is_answer, _ in groupby(kind in ANSWERS for kind in added_kinds))
    return answers <= 1
