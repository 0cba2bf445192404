"""Finds a history that is sent again as the text of one message.

    old   system  u1 a1 u2 a2 u3
    new   system  ("User: u1  Assistant: a1  User: u2 ...")

Labels change the chunks of every turn, so the turns are sought in the new text itself. A turn is there if, a label's
length after the last one, a stretch of its length has its letter sum.
"""

import re
from bisect import bisect_left
from itertools import islice

from proxy.cache.comparing.moves import Move, Moved
from proxy.cache.comparing.new_prompt import NewPrompt
from proxy.cache.comparing.pair import Pair
from proxy.cache.comparing.stretches import has_answer, preamble_end
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.cache.fingerprints.hashing import utf8
from proxy.cache.fingerprints.subtokens import SUBTOKENS_PER_TOKEN
from proxy.cache.kinds import TURNS
from proxy.dialects.prompt import Kind
from proxy.model import Steps

# Where a quoted turn may begin: on a new line, or after a label, a tag or a quotation mark.
TURN_START = re.compile(r"""(?:^|[\n:：>\]"*])[ \n]*""")
# The first turn may follow an introduction; each later one follows only a label, and the turns not found.
INTRODUCTION_CHARACTERS = 2000
LABEL_CHARACTERS = 400
# This bounds the work for a turn, and the odds that a letter sum matches by chance.
MAX_STARTS_TRIED = 96
# The search ends after this many turns in a row are missing, so a prompt that quotes nothing costs little. Once one
# has been found, it goes on past a run of tool calls, which are spelt another way in a transcript.
MAX_MISSING_FIRST_TURNS = 3
MAX_MISSING_LATER_TURNS = 16
# One match could be chance, and so could any number of matches of a few letters.
MIN_QUOTED_TURNS = 3
MIN_TURN_CHARACTERS = 16
# The message must be long enough to hold this share of the old history, and the turns found must make up as much.
MIN_QUOTED_SHARE = 0.5
# Under other instructions it is a side call, for a title or a search query, and only a long history is worth reusing.
MIN_SIDE_CALL_SUBTOKENS = 2000 * SUBTOKENS_PER_TOKEN


def find_flattened_history(prompt: NewPrompt, pair: Pair) -> Steps[Moved | None]:
    new, old = pair.new, pair.old
    start = max(pair.fork, preamble_end(old))
    turns = old.segments_from(start)
    if len(turns) < MIN_QUOTED_TURNS or not has_answer(old, turns.start, turns.stop):
        return None
    if pair.fork < start and old.subtokens(start) < MIN_SIDE_CALL_SUBTOKENS:
        return None
    needed = MIN_QUOTED_SHARE * old.characters(start, len(old))
    # The message is the one at the fork, or the first after the new instructions.
    for segment in dict.fromkeys(new.segment_of(chunk) for chunk in (pair.fork, max(pair.fork, preamble_end(new)))):
        # An image or the like counts as one character, and so is too short as well.
        if segment == len(new.kinds) or new.characters(new.segment_starts[segment], new.end_of(segment)) < needed:
            continue
        quoted = yield from prompt.ask(_quoted_turns, segment, old, turns)
        if len(quoted) >= MIN_QUOTED_TURNS and sum(map(len, quoted)) >= needed:
            return Moved(Move.HISTORY_IN_ONE_MESSAGE, _chunks_worth(new, segment, quoted))
    return None


def _quoted_turns(prompt: FingerprintedPrompt, segment: int, old: Fingerprint, turns: range) -> Steps[list[range]]:
    """The characters of the segment that each turn takes up, for the turns that are found."""
    text = prompt.segments[segment].text
    quoted: list[range] = []
    missing: list[int] = []
    for turn in turns:
        yield
        chunks = old.chunks_of(turn)
        length = old.characters(chunks.start, chunks.stop)
        if Kind(old.kinds[turn]) not in TURNS or length < MIN_TURN_CHARACTERS:
            continue
        after, reach = (quoted[-1].stop, LABEL_CHARACTERS + sum(missing)) if quoted else (0, INTRODUCTION_CHARACTERS)
        starts = (match.end() for match in islice(TURN_START.finditer(text, after, after + reach), MAX_STARTS_TRIED))
        start = next((start for start in starts if _opens_with(prompt, text, start, old, chunks)), None)
        if start is not None:
            quoted.append(range(start, start + length))
        missing = [*missing, length] if start is None else []
        if len(missing) == (MAX_MISSING_LATER_TURNS if quoted else MAX_MISSING_FIRST_TURNS):
            break
    return quoted


def _opens_with(prompt: FingerprintedPrompt, text: str, start: int, old: Fingerprint, chunks: range) -> bool:
    """Tests the turn's first and last chunks, so that a long turn takes no longer than a short one."""
    for chunk in (chunks[0], chunks[-1]):
        low, high = (start + old.characters(chunks.start, end) for end in (chunk, chunk + 1))
        if high > len(text) or prompt.hasher.letter_sum(utf8(text[low:high])) != old.letter_sum(chunk, chunk + 1):
            return False
    return True


def _chunks_worth(new: Fingerprint, segment: int, quoted: list[range]) -> list[int]:
    """Chunks from the first quoted turn on, no longer in all than the turns are without their labels."""
    before = new.characters_before
    first = bisect_left(before, before[new.segment_starts[segment]] + quoted[0].start) - 1
    first = max(first, new.segment_starts[segment])
    end = bisect_left(before, before[first] + sum(map(len, quoted)) + 1) - 1
    return list(range(first, end))
