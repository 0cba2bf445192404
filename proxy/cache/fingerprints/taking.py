"""Takes a prompt's fingerprint. Only the segments that the memo does not know are read."""

from typing import Any, cast

from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.cache.fingerprints.hashing import Hasher, utf8
from proxy.cache.fingerprints.likely_values import search_likely_chunks
from proxy.cache.fingerprints.rows import add_rows, rows_of
from proxy.dialects.fields import dump
from proxy.dialects.prompt import Prompt, Segment
from proxy.dialects.reuse.memo import NO_MEMO, Digest, Memo
from proxy.dialects.reuse.segments import digests_of
from proxy.model import Steps

# Half of this holds the numbers of about thirty conversations of 400 kB.
MAX_MEMO_BYTES = 8 * 1024 * 1024
# A step takes in this many known segments, or about this much new text: well under a millisecond.
SEGMENTS_PER_STEP = 500
NEW_CHARACTERS_PER_STEP = 12 * 1024
# However short, a new segment costs as much as this many characters do.
CHARACTERS_PER_SEGMENT = 400
# A last segment this short is mostly a question that is asked once. Remembering each would crowd out conversations.
MAX_QUESTION_CHARACTERS = 1000


def take_fingerprint(prompt: Prompt, hasher: Hasher, memo: Memo = NO_MEMO) -> Steps[FingerprintedPrompt]:
    """The fingerprint is the same whatever the memo holds."""
    fingerprint = Fingerprint(hasher.scope, _hash_settings(prompt.settings, hasher))
    fingerprint.possible_settings = _hash_settings(prompt.possible_settings, hasher)
    digests: list[Digest] = []
    for first in range(0, len(prompt.segments), SEGMENTS_PER_STEP):
        segments = prompt.segments[first : first + SEGMENTS_PER_STEP]
        digests += map(hasher.scope.__xor__, (yield from digests_of(segments)))
        if len(digests) == len(prompt.segments) and segments[-1].characters <= MAX_QUESTION_CHARACTERS:
            digests[-1] = None
        rows = yield from _recall_or_measure(segments, digests[first:], hasher, memo)
        yield from add_rows(fingerprint, rows)
        fingerprint.kinds.extend([segment.kind for segment in segments])
        fingerprint.breakpoints |= {
            index: segment.breakpoint_ttl for index, segment in enumerate(segments, first) if segment.breakpoint_ttl
        }
        yield
    fingerprinted = FingerprintedPrompt(prompt.segments, fingerprint, hasher, memo, digests)
    yield from search_likely_chunks(fingerprinted)
    return fingerprinted


def _hash_settings(settings: dict[str, Any], hasher: Hasher) -> dict[str, int]:
    return {name: hasher.hash(utf8(name + dump(value))) for name, value in settings.items()}


def _recall_or_measure(
    segments: list[Segment], digests: list[Digest], hasher: Hasher, memo: Memo
) -> Steps[list[bytes]]:
    """Each segment's rows."""
    found, work = memo.get_recent(digests), 0
    for index in [index for index, rows in enumerate(found) if rows is None]:
        if (rows := memo.get(digests[index])) is None:
            rows = yield from rows_of(segments[index], hasher)
            memo.put(digests[index], rows)
            work += CHARACTERS_PER_SEGMENT + segments[index].characters
            if work > NEW_CHARACTERS_PER_STEP:
                work = 0
                yield
        found[index] = rows
    return cast(list[bytes], found)
