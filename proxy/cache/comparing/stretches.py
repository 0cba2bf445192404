"""Measures of a prompt's parts that several tests need. Those that pass over chunks yield as they go."""

from collections.abc import Container, Sequence

from proxy.cache.batches import batches
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.subtokens import SUBTOKENS_PER_TOKEN
from proxy.cache.kinds import ANSWERS, PREAMBLE
from proxy.dialects.prompt import Kind
from proxy.model import Steps

# Less than this cannot add up to a miss, even if the estimate of tokens is well off.
NOTABLE_SUBTOKENS = 96 * SUBTOKENS_PER_TOKEN
# An edit of one word changes a whole chunk, or two, however long they are.
MAX_EDITED_CHUNKS = 2
# An application may follow each of a few documents with a short answer of its own, such as "Ok.".
MAX_ACKNOWLEDGEMENTS = 4
MAX_ACKNOWLEDGEMENT_CHARACTERS = 300


def preamble_end(prompt: Fingerprint) -> int:
    """The first chunk after the tools and the leading system text."""
    return prompt.segment_starts[len(prompt.kinds) - len(prompt.kinds.lstrip(bytes(PREAMBLE)))]


def system_chunks(prompt: Fingerprint) -> range:
    """The leading system text."""
    end = preamble_end(prompt)
    first = prompt.kinds.find(Kind.SYSTEM, 0, prompt.segment_of(end))
    return range(prompt.segment_starts[first], end) if first >= 0 else range(0)


def has_answer(prompt: Fingerprint, start: int, end: int) -> bool:
    """Whether the model speaks in the segments from `start` up to `end`."""
    return any(prompt.kinds.find(kind, start, end) >= 0 for kind in ANSWERS)


def is_acknowledgement(prompt: Fingerprint, answer: int) -> bool:
    """Whether the answer is short, and no tool call."""
    characters = prompt.characters(prompt.segment_starts[answer], prompt.end_of(answer))
    calls_tool = Kind.RESULT in prompt.kinds[answer + 1 : answer + 2]
    return characters <= MAX_ACKNOWLEDGEMENT_CHARACTERS and not calls_tool


def acknowledgements_from(prompt: Fingerprint, chunk: int) -> list[bytes] | None:
    """The hashes of the answers after this chunk. None if they are more than acknowledgements."""
    segments = prompt.segments_from(chunk)
    if prompt.kinds.count(Kind.ASSISTANT, segments.start) > MAX_ACKNOWLEDGEMENTS:
        return None
    hashes, answer = [], segments.start
    while (answer := prompt.kinds.find(Kind.ASSISTANT, answer + 1)) >= 0:
        if not is_acknowledgement(prompt, answer):
            return None
        hashes.append(prompt.hashes_of(answer))
    return hashes


def subtokens_in(prompt: Fingerprint, chunks: Sequence[int]) -> Steps[int]:
    subtokens = 0
    for batch in batches(chunks):
        subtokens += prompt.subtokens_of(batch)
        yield
    return subtokens


def subtokens_not_among(hashes: Container[int], prompt: Fingerprint, stretch: range) -> Steps[int]:
    subtokens = 0
    for batch in batches(stretch):
        chunks = enumerate(prompt.hashes[batch.start : batch.stop], batch.start)
        subtokens += prompt.subtokens_of([chunk for chunk, chunk_hash in chunks if chunk_hash not in hashes])
        yield
    return subtokens
