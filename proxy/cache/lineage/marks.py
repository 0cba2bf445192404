"""The keyed hashes by which a prompt finds the turn before it, and is found by the turn after it."""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import groupby, islice

from msgspec import Struct

from proxy.cache.comparing.carried_turns import MIN_TELLING_CHARACTERS
from proxy.cache.comparing.stretches import preamble_end
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.cache.fingerprints.hashing import HASH_BYTES, Hasher, utf8
from proxy.cache.kinds import ANSWERS, PREAMBLE
from proxy.dialects.base import TextChecksum, add_to_checksum
from proxy.dialects.prompt import Kind, Prompt
from proxy.model import Steps

# Applications add exchanges of their own after the model's, such as a file and an "Ok.", but only a few.
SOUGHT_EXCHANGES = 6
# Room for those exchanges even if each is a round of many parallel tool calls.
SOUGHT_SEGMENTS = 512
# A question may end in a reminder or two that are not sent again.
MARKED_SEGMENTS_A_QUESTION = 3
# A shorter question, such as "yes" or "continue", is evidence only with all the history before it.
MIN_QUESTION_CHARACTERS = 12
# A person's question that a template wraps in its first or last line is no longer than this.
MAX_LINE_CHARACTERS = 500
# This much is checksummed in well under a millisecond, and few answers are longer.
MAX_CHECKED_ANSWER_CHARACTERS = 100_000


class Answer(Struct, frozen=True):
    """What the model said in one turn, as a prompt repeats it."""

    mark: int
    # Whether it is too long for two conversations to have it by chance.
    is_telling: bool


class Question(Struct, frozen=True):
    # Stands for every turn up to and including this one.
    history: int
    # Each stands for one of its last segments, or for a line of one.
    pieces: tuple[int, ...]
    answer_before: Answer | None


class Exchange(Struct, frozen=True):
    question: Question
    answer: Answer
    # Equals `mark_of_text` for the call that wrote the answer, unless the application has changed it.
    answer_text: int | None


class Marks(Struct, frozen=True):
    # For marking the call's answer when it comes, perhaps in a process that never has the credential.
    key: bytes
    # The prompt's last question, which this call is to answer.
    ending: Question | None
    # The questions that were answered before it, latest first.
    exchanges: list[Exchange]
    # Where the provider holds the history: the answer that the request names, and the stored conversation.
    previous_answer: int | None
    conversation: int | None


def mark_of_id(key: bytes, providers_id: str | None) -> int | None:
    return _mark(key, b"id" + utf8(providers_id)) if providers_id else None


def mark_of_text(key: bytes, checksum: TextChecksum) -> int | None:
    return _mark(key, b"text%d" % checksum) if checksum else None


def _mark(key: bytes, data: bytes) -> int:
    return int.from_bytes(blake2b(data, key=key, digest_size=HASH_BYTES).digest())


def take_marks(prompt: Prompt, fingerprinted: FingerprintedPrompt) -> Steps[Marks]:
    fingerprint, hasher = fingerprinted.fingerprint, fingerprinted.hasher
    history, hashed_until = hasher.begin(b"history"), preamble_end(fingerprint)
    exchanges: list[Exchange] = []
    question, answer = None, None
    for is_answer, segments in reversed(list(_last_turns(fingerprint.kinds))):
        if is_answer:
            spoken = [segment for segment in segments if fingerprint.kinds[segment] == Kind.ASSISTANT]
            answer = _answer_of(fingerprinted, spoken)
            if question:
                answer_text = fingerprinted.mark_of(spoken[0], _mark_of_answer) if spoken else None
                exchanges.append(Exchange(question, answer, answer_text))
        else:
            end = fingerprint.end_of(segments[-1])
            history.update(fingerprint.hashes[hashed_until:end])
            hashed_until = end
            pieces = _pieces_of(fingerprinted, segments[-MARKED_SEGMENTS_A_QUESTION:])
            question = Question(int.from_bytes(history.digest()), pieces, answer)
            yield
    if exchanges and exchanges[-1].question is question:
        exchanges.pop()  # The prompt ends in the opening of an answer, which the model is to go on with.
    if question:
        question = Question(
            question.history, tuple({*question.pieces, *_outer_lines(fingerprinted)}), question.answer_before
        )
    named = mark_of_id(hasher.secret, prompt.previous_answer_id), mark_of_id(hasher.secret, prompt.conversation_id)
    return Marks(hasher.secret, question, exchanges[::-1][:SOUGHT_EXCHANGES], *named)


def _last_turns(kinds: bytearray) -> Iterator[tuple[bool, list[int]]]:
    """Latest first: whether the model speaks in the turn, and its segments in order."""
    spoken = (segment for segment in range(len(kinds))[::-1][:SOUGHT_SEGMENTS] if kinds[segment] not in PREAMBLE)
    turns = groupby(spoken, key=lambda segment: kinds[segment] in ANSWERS)
    # Besides the exchanges there are the last question, and the answer before the earliest.
    for is_answer, segments in islice(turns, 2 * SOUGHT_EXCHANGES + 2):
        yield is_answer, list(segments)[::-1]


def _identity(prompt: FingerprintedPrompt, segment: int) -> bytes:
    """The same even if the keys of its JSON were reordered."""
    json_hash = prompt.fingerprint.json_hashes[segment]
    return b"%d" % json_hash if json_hash else prompt.fingerprint.hashes_of(segment)


def _answer_of(prompt: FingerprintedPrompt, segments: list[int]) -> Answer:
    mark = prompt.hasher.hash(b"answer" + b"".join([_identity(prompt, segment) for segment in segments]))
    return Answer(mark, sum(prompt.segments[segment].characters for segment in segments) >= MIN_TELLING_CHARACTERS)


def _mark_of_answer(hasher: Hasher, text: str) -> int | None:
    return mark_of_text(hasher.secret, add_to_checksum(0, text[:MAX_CHECKED_ANSWER_CHARACTERS]))


def _pieces_of(prompt: FingerprintedPrompt, segments: list[int]) -> tuple[int, ...]:
    pieces = []
    for segment in segments:
        if prompt.segments[segment].characters > MAX_LINE_CHARACTERS:
            pieces.append(prompt.hasher.hash(b"segment" + _identity(prompt, segment)))
        elif (mark := prompt.mark_of(segment, _mark_of_line)) is not None:
            pieces.append(mark)
    return tuple(pieces)


def _outer_lines(prompt: FingerprintedPrompt) -> list[int]:
    """An application may send a question amid documents or reminders, and keep only the question in the history."""
    last = prompt.fingerprint.kinds.rfind(Kind.USER)
    if last < 0 or prompt.segments[last].opaque or Kind.ASSISTANT in prompt.fingerprint.kinds[last:]:
        return []
    text = prompt.segments[last].text
    first_line = text[:MAX_LINE_CHARACTERS].partition("\n")[0]
    last_line = text[-MAX_LINE_CHARACTERS:].rstrip().rpartition("\n")[2]
    without_label = last_line.partition(": ")[2]
    marks = (_mark_of_line(prompt.hasher, line) for line in {first_line, last_line, without_label})
    return [mark for mark in marks if mark is not None]


def _mark_of_line(hasher: Hasher, line: str) -> int | None:
    line = line.strip()
    return hasher.hash(b"line" + utf8(line)) if len(line) >= MIN_QUESTION_CHARACTERS else None
