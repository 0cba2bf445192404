"""Finds a document or a reminder that stays at the end of a conversation, so that each new turn pushes it along.

    old   system  u1 a1  FILE ok u2              old   system  u1 a1  (FILE u2)
    new   system  u1 a1  u2 a2  FILE ok u3       new   system  u1 a1  u2 a2  (FILE u3)

The new prompt's *tail* is what follows its last fresh answer, here a2. Text in the tail that the old prompt had too has
moved. Retrieved documents stand in the same place and sometimes come back, so it counts only if the application
always sends it, or if the conversation keeps its whole tail from turn to turn.
"""

from bisect import bisect_left

from proxy.cache.batches import batches
from proxy.cache.comparing.moves import Move, Moved
from proxy.cache.comparing.neighbours import SAME_TEXT_SHARE, UNRELATED_SHARE, Neighbour, Neighbours
from proxy.cache.comparing.new_prompt import NewPrompt
from proxy.cache.comparing.pair import Pair
from proxy.cache.comparing.stretches import (
    MAX_ACKNOWLEDGEMENTS,
    NOTABLE_SUBTOKENS,
    has_answer,
    is_acknowledgement,
    subtokens_in,
    subtokens_not_among,
)
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.subtokens import SUBTOKENS_PER_TOKEN
from proxy.cache.kinds import HISTORY
from proxy.dialects.prompt import Kind
from proxy.model import Steps

# A short text that closes every prompt is last on purpose, for the model heeds it best there. A longer one is a
# document, and large enough for most providers to cache by itself.
MAX_CLOSING_SUBTOKENS = 1024 * SUBTOKENS_PER_TOKEN
# A kept tail may lose this share to edits, besides the chunks at its seams. Another draw of documents loses more.
MAX_EDITED_SHARE = 0.25
SEAM_SUBTOKENS = 128 * SUBTOKENS_PER_TOKEN


def find_text_behind_history(prompt: NewPrompt, pair: Pair, neighbours: Neighbours) -> Steps[Moved | None]:
    new = pair.new
    if new.kind_at(pair.fork) not in HISTORY or (tail := _tail_of(pair)) is None:
        return None
    recast, recast_hashes = yield from _under_another_role(pair, tail)
    moved = sorted(pair.shared_in(tail) + recast)
    size = yield from subtokens_in(new, moved)
    if size < NOTABLE_SUBTOKENS:
        return None
    follows_old = _left_from_the_fork(pair, moved, recast)
    if not follows_old and (yield from pair.carried_turns()):
        return None  # The conversation's own history changed before the text was reached.
    if not (follows_old and (yield from _keeps_its_tail(pair, moved, size, recast_hashes, neighbours))):
        moved = yield from neighbours.habitual(moved)
        if (yield from subtokens_in(new, moved)) < NOTABLE_SUBTOKENS:
            return None
    in_last_message = prompt.message_of(new.segment_of(moved[len(moved) // 2])) == prompt.message_of(-1)
    move = Move.ATTACHMENT_BEHIND_HISTORY if in_last_message else Move.DOCUMENT_BEHIND_HISTORY
    # The turns that stood behind the text in the old prompt are paid for again as well.
    return Moved(move, (pair.shared_in(range(tail.start)) if follows_old else []) + _without_closing(new, moved))


def _tail_of(pair: Pair) -> range | None:
    """None if no answer since the fork is fresh, or if more than acknowledgements follow the last that is."""
    new, first = pair.new, pair.new.segment_of(pair.fork)
    answer = len(new.kinds)
    for _ in range(MAX_ACKNOWLEDGEMENTS + 1):
        answer = new.kinds.rfind(Kind.ASSISTANT, first, answer)
        if answer < 0:
            return None
        chunks = new.chunks_of(answer)
        if len(pair.shared_in(chunks)) < len(chunks):
            return range(chunks.stop, len(new))
        if not is_acknowledgement(new, answer):
            return None
    return None


def _under_another_role(pair: Pair, tail: range) -> Steps[tuple[list[int], set[int]]]:
    """The tail's chunks that the old prompt had in another kind of message, and the hashes that they had there.

    A hash depends on the role, so these are known by their letters and length.
    """
    new, old = pair.new, pair.old
    kinds = {*new.kinds[new.segment_of(tail.start) :], *old.kinds[old.segment_of(pair.fork) :]} - {Kind.ASSISTANT}
    chunks: list[int] = []
    old_hashes: set[int] = set()
    if len(kinds) <= 1:
        return chunks, old_hashes
    old_chunks: dict[tuple[int, int], int] = {}
    for batch in batches(range(pair.fork, len(old))):
        old_chunks.update({_letters_and_length(old, chunk): chunk for chunk in batch})
        yield
    for batch in batches(tail):
        for chunk in batch:
            twin = old_chunks.get(_letters_and_length(new, chunk))
            if twin is None or new.hashes[chunk] in pair.old_places or old.kind_at(twin) is new.kind_at(chunk):
                continue
            chunks.append(chunk)
            old_hashes.add(old.hashes[twin])
        yield
    return chunks, old_hashes


def _letters_and_length(prompt: Fingerprint, chunk: int) -> tuple[int, int]:
    return prompt.letter_sum(chunk, chunk + 1), prompt.characters(chunk, chunk + 1)


def _left_from_the_fork(pair: Pair, moved: list[int], recast: list[int]) -> bool:
    """Whether the old prompt had the text where the new one has its next turns, and not behind turns of its own."""
    old = pair.old
    place = len(old) - 1 if recast else pair.old_places[pair.new.hashes[moved[0]]]
    return not has_answer(old, old.segment_of(pair.fork), old.segment_of(place))


def _keeps_its_tail(
    pair: Pair, moved: list[int], size: int, recast_hashes: set[int], neighbours: Neighbours
) -> Steps[bool]:
    new = pair.new
    kept = recast_hashes.copy()
    for batch in batches(pair.shared):
        kept.update([new.hashes[chunk] for chunk in batch])
        yield
    if (yield from _dropped_from(pair.old, new, kept)) > MAX_EDITED_SHARE * size:
        return False
    others = [neighbour for neighbour in (yield from neighbours.all()) if neighbour.fingerprint is not pair.old]
    # One turn may retrieve what the last did. The turn before that tells whether it is the rule.
    if (earlier := _earlier_turn(pair, others)) and not recast_hashes:
        return (yield from _dropped_from(earlier.fingerprint, new, earlier.held)) <= 2 * MAX_EDITED_SHARE * size
    sample = neighbours.sample_of(moved)
    return not any(UNRELATED_SHARE < other.share_of(sample) < SAME_TEXT_SHARE for other in others)


def _dropped_from(old: Fingerprint, new: Fingerprint, kept: set[int]) -> Steps[int]:
    """How much of the old prompt is gone, apart from seams and its question, which is cut anew once it stands alone."""
    fork = new.common_prefix(old)
    gone = yield from subtokens_not_among(kept, old, range(fork, len(old)))
    answer = new.kinds.find(Kind.ASSISTANT, new.segment_of(fork))
    question = yield from subtokens_not_among(kept, new, range(fork, new.segment_starts[max(0, answer)]))
    return gone - question - SEAM_SUBTOKENS


def _earlier_turn(pair: Pair, others: list[Neighbour]) -> Neighbour | None:
    """The latest neighbour that shares an answer with this conversation, and parts from it before the old prompt."""
    new = pair.new
    for other in reversed(others):
        fork = new.common_prefix(other.fingerprint)
        if fork < pair.fork and has_answer(new, 0, new.segment_of(fork)):
            return other
    return None


def _without_closing(new: Fingerprint, moved: list[int]) -> list[int]:
    """Leaves out the moved text of the last segment, if it is short and nothing new follows it."""
    if moved[-1] != len(new) - 1:
        return moved
    first = bisect_left(moved, new.segment_starts[len(new.kinds) - 1])
    return moved[:first] if new.subtokens(moved[first]) <= MAX_CLOSING_SUBTOKENS else moved
