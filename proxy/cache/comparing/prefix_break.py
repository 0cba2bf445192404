"""Chooses the earlier prompt that best shows how the new one broke its prefix, and measures what that strands."""

from dataclasses import replace
from typing import NamedTuple

from proxy.cache.batches import batches, intersection, set_of
from proxy.cache.comparing.difference import Difference, difference_at, find_displaced_text, name_difference_in_place
from proxy.cache.comparing.disregarding import differs_again, without_first_difference
from proxy.cache.comparing.handoff import is_other_agent
from proxy.cache.comparing.matching import Match
from proxy.cache.comparing.neighbours import Neighbours
from proxy.cache.comparing.new_prompt import NewPrompt
from proxy.cache.comparing.pair import Pair, align
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.comparing.stranding import measure_stranded
from proxy.cache.comparing.stretches import NOTABLE_SUBTOKENS
from proxy.cache.comparing.volatile import changed_value
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.kinds import HISTORY
from proxy.dialects.prompt import Kind
from proxy.model import Cause, Steps, immutable

# A full comparison is dear, so only the most similar prompts get one, and one more that forks where the longest does.
MOST_SIMILAR_TRIED = 2
# This many shared chunks are nearly always a notable amount, so the rest are not added up.
SHARED_CHUNKS_SAMPLED = 64
# A changed value lies in one chunk, or across the cut between two.
VALUE_CHUNKS = 2
# The causes that a changed value is mistaken for when it is compared with another version of the application.
VERSION_CAUSES = (Cause.SYSTEM_CHANGED, Cause.BLOCKS_REORDERED)
# Such a value is the better explanation unless it strands less than this share of what the other does.
MIN_SHARE_EXPLAINED = 0.5
# A provider overlooks one or two kinds of difference at most, and each further one costs another full comparison.
MAX_NEXT_BREAKS = 2


@immutable
class PrefixBreak:
    difference: Difference
    seen: SeenPrompt
    # Of the text after the longest shared prefix, what was sent before.
    stranded_subtokens: int
    # The length of the new prompt up to the difference.
    fork_subtokens: int
    # Where most of the stranded text lies, as from and to in subtokens.
    stranded_stretches: tuple[tuple[int, int], ...] = ()
    # The next difference from the same earlier prompt, for when usage shows that this one did no harm. What it
    # strands is counted from its own fork.
    next_break: "PrefixBreak | None" = None


class _Found(NamedTuple):
    prefix_break: PrefixBreak
    pair: Pair


def find_prefix_break(
    prompt: NewPrompt, longest: Match, matches: list[Match], latest: list[SeenPrompt]
) -> Steps[PrefixBreak | None]:
    new, known_chunks = prompt.fingerprint, longest.chunks
    # A change of tools matters however little follows it, as it can also lose the tools before it.
    if new.subtokens(known_chunks) < NOTABLE_SUBTOKENS and new.kind_at(known_chunks) is not Kind.TOOL:
        return None
    best, most_stranded = None, -1
    for candidate in (yield from _candidates(new, matches, known_chunks)):
        found = yield from _break_against(prompt, candidate.seen, known_chunks, latest)
        if found and found.prefix_break.stranded_subtokens > most_stranded:
            best, most_stranded = found, found.prefix_break.stranded_subtokens
        if most_stranded >= NOTABLE_SUBTOKENS:
            break
    if best is None:
        return None
    prefix_break = yield from _with_next_breaks(prompt, best, known_chunks, latest, MAX_NEXT_BREAKS)
    if prefix_break.difference.cause in VERSION_CAUSES:
        return (yield from _prefer_changed_value(prompt, prefix_break, known_chunks, latest))
    return prefix_break


def _candidates(new: Fingerprint, matches: list[Match], known_chunks: int) -> Steps[list[Match]]:
    """The prompts to compare in full, likeliest first."""
    # An earlier turn, or a prompt that this one is the start of, differs nowhere.
    differing = [match for match in matches if match.chunks < min(len(new), len(match.seen.fingerprint))]
    if len(differing) <= 1:
        return differing
    unknown_hashes = yield from set_of(new.hashes[known_chunks:])
    chunks_in_common = {}
    for match in differing:
        chunks_in_common[match.seen] = len((yield from intersection(unknown_hashes, match.seen.fingerprint.hashes)))
    differing.sort(key=lambda match: (chunks_in_common[match.seen], match.chunks, match.seen.arrived_at))
    differing.reverse()
    most_similar, others = differing[:MOST_SIMILAR_TRIED], differing[MOST_SIMILAR_TRIED:]
    return most_similar + [match for match in others if match.chunks == known_chunks][:1]


def _break_against(
    prompt: NewPrompt, seen: SeenPrompt, known_chunks: int, latest: list[SeenPrompt]
) -> Steps[_Found | None]:
    if (yield from is_other_agent(prompt.fingerprint, seen.fingerprint)):
        return None
    pair = yield from align(prompt.fingerprint, seen.fingerprint)
    prefix_break = yield from _break_in(prompt, pair, seen, known_chunks, latest)
    return _Found(prefix_break, pair) if prefix_break else None


def _break_in(
    prompt: NewPrompt, pair: Pair, seen: SeenPrompt, known_chunks: int, latest: list[SeenPrompt]
) -> Steps[PrefixBreak | None]:
    new, forks_in = pair.new, pair.new.kind_at(pair.fork)
    # The old prompt takes its own place among the neighbours, although it may have been mended.
    fingerprints = (pair.old if neighbour is seen else neighbour.fingerprint for neighbour in latest)
    neighbours = Neighbours(new, fingerprints, pair.fork)
    if moved := (yield from find_displaced_text(prompt, pair, neighbours)):
        difference = difference_at(prompt, pair.fork, Cause.TEXT_MOVED, move=moved.move)
    else:
        # Another prompt got past this difference, so it matters only to the conversation that this one continues.
        if pair.fork < known_chunks and not (yield from pair.carried_turns()):
            return None
        if forks_in is not Kind.TOOL and not (yield from _shares_notably(pair)):
            return None
        difference = yield from name_difference_in_place(prompt, pair, neighbours)
    # An edit of the history that another prompt has carried well beyond is an old one, which was paid for then.
    is_edit_of_history = forks_in in HISTORY and difference.cause in (Cause.HISTORY_EDITED, Cause.TEXT_MOVED)
    if is_edit_of_history and new.subtokens(pair.fork, known_chunks) > NOTABLE_SUBTOKENS:
        return None
    stranded = yield from measure_stranded(pair, difference.cause, neighbours, start=known_chunks)
    return PrefixBreak(difference, seen, stranded.subtokens, new.subtokens(0, pair.fork), stranded.stretches)


def _with_next_breaks(
    prompt: NewPrompt, found: _Found, known_chunks: int, latest: list[SeenPrompt], most: int
) -> Steps[PrefixBreak]:
    prefix_break, pair = found
    # No provider can overlook a move, and an ending that is simply new strands nothing.
    if not most or pair.moved or not differs_again(pair):
        return prefix_break
    pair = yield from align(pair.new, (yield from without_first_difference(pair)))
    following = yield from _break_in(prompt, pair, prefix_break.seen, max(known_chunks, pair.fork), latest)
    if following is None:
        return prefix_break
    following = yield from _with_next_breaks(prompt, _Found(following, pair), known_chunks, latest, most - 1)
    return replace(prefix_break, next_break=following)


def _shares_notably(pair: Pair) -> Steps[bool]:
    """Whether a notable amount after the fork is in both prompts, in any order or spelling. Cheap tests come first."""
    new = pair.new
    if new.subtokens_of(pair.shared[:SHARED_CHUNKS_SAMPLED]) > NOTABLE_SUBTOKENS:
        return True
    rearranged = yield from pair.rearranged()
    if new.subtokens(rearranged.start, rearranged.stop) > NOTABLE_SUBTOKENS:
        return True
    subtokens = 0
    for chunks in batches((yield from pair.equivalent())):
        subtokens += new.subtokens_of(chunk for chunk in chunks if chunk >= pair.fork)
        if subtokens > NOTABLE_SUBTOKENS:
            return True
    return False


def _prefer_changed_value(
    prompt: NewPrompt, prefix_break: PrefixBreak, fork: int, latest: list[SeenPrompt]
) -> Steps[PrefixBreak]:
    """Where two versions of an application share a route, the nearest prompt may be the other version's.

    A recent prompt of this version forks at the same place, differs there in a value alone, and rejoins at once.
    """
    new = prompt.fingerprint
    just_after = slice(fork + 1, fork + 1 + VALUE_CHUNKS + 1)
    for seen in reversed(latest):
        old = seen.fingerprint
        may_rejoin = not set(new.hashes[just_after]).isdisjoint(old.hashes[just_after])
        if seen is prefix_break.seen or not may_rejoin or new.common_prefix(old) != fork:
            continue
        pair = yield from align(new, old)
        unchanged = new.subtokens(pair.run_after_edit.start, pair.run_after_edit.stop)
        if max(pair.rejoin) > fork + VALUE_CHUNKS or unchanged < MIN_SHARE_EXPLAINED * prefix_break.stranded_subtokens:
            continue
        if value := (yield from changed_value(prompt, pair)):
            return replace(prefix_break, difference=difference_at(prompt, fork, Cause.VOLATILE_VALUE, value))
    return prefix_break
