"""Takes a prompt's fingerprint, a batch of segments at a time, working out only what the memo does not know.

The memo is asked twice. If a whole batch and all before it were seen together, as in a conversation that only grew,
its part of the columns is copied. Otherwise each segment's rows are sought, which are good wherever it stands.
"""

from array import array
from typing import Any

import msgspec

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

# Half of this holds the numbers of about twenty-five new conversations of 400 kB, or a hundred that only grow.
MAX_MEMO_BYTES = 8 * 1024 * 1024
# A batch costs about as much as twenty segments' rows do, and the last batch, which is not whole, is made from rows.
BATCH_SEGMENTS = 128
# A step takes in one batch, or about this much new text: well under a millisecond.
NEW_CHARACTERS_PER_STEP = 12 * 1024
# However short, a new segment costs as much as this many characters do.
CHARACTERS_PER_SEGMENT = 400
# A last segment this short is mostly a question that is asked once. Remembering each would crowd out conversations.
MAX_QUESTION_CHARACTERS = 1000

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[bytes]).decode


def take_fingerprint(prompt: Prompt, hasher: Hasher, memo: Memo = NO_MEMO) -> Steps[FingerprintedPrompt]:
    """The fingerprint is the same whatever the memo holds."""
    fingerprint = Fingerprint(hasher.scope, _hash_settings(prompt.settings, hasher))
    fingerprint.possible_settings = _hash_settings(prompt.possible_settings, hasher)
    all_digests: list[Digest] = []
    prefix = hasher.scope
    for first in range(0, len(prompt.segments), BATCH_SEGMENTS):
        segments = prompt.segments[first : first + BATCH_SEGMENTS]
        digests: list[Digest] = [*(yield from digests_of(segments))]
        if first + BATCH_SEGMENTS < len(prompt.segments):
            prefix = hash((prefix, *digests))
            yield from _add_whole_batch(fingerprint, prefix, segments, digests, hasher, memo)
            yield
        else:
            if segments[-1].characters <= MAX_QUESTION_CHARACTERS:
                digests[-1] = None
            yield from _add_segments(fingerprint, segments, digests, hasher, memo)
        all_digests += digests
        fingerprint.breakpoints |= {
            index: segment.breakpoint_ttl for index, segment in enumerate(segments, first) if segment.breakpoint_ttl
        }
    yield
    fingerprinted = FingerprintedPrompt(prompt.segments, fingerprint, hasher, memo, all_digests)
    yield from search_likely_chunks(fingerprinted)
    return fingerprinted


def _hash_settings(settings: dict[str, Any], hasher: Hasher) -> dict[str, int]:
    return {name: hasher.hash(utf8(name + dump(value))) for name, value in settings.items()}


def _add_whole_batch(
    fingerprint: Fingerprint, prefix: int, segments: list[Segment], digests: list[Digest], hasher: Hasher, memo: Memo
) -> Steps[None]:
    """`prefix` stands for every segment up to the batch's end, on all of which its running totals depend."""
    columns = fingerprint.columns()
    if packed := memo.get(prefix):
        for column, part in zip(columns, _decode(packed), strict=True):
            (column.frombytes if isinstance(column, array) else column.extend)(part)
    else:
        lengths = list(map(len, columns))
        yield from _add_segments(fingerprint, segments, digests, hasher, memo)
        memo.put(prefix, _encode([bytes(column[length:]) for column, length in zip(columns, lengths, strict=True)]))


def _add_segments(
    fingerprint: Fingerprint, segments: list[Segment], digests: list[Digest], hasher: Hasher, memo: Memo
) -> Steps[None]:
    rows_by_segment, work = [], 0
    for segment, digest in zip(segments, digests, strict=True):
        in_scope = None if digest is None else digest ^ hasher.scope
        if (rows := memo.get(in_scope)) is None:
            rows = yield from rows_of(segment, hasher)
            memo.put(in_scope, rows)
            work += CHARACTERS_PER_SEGMENT + segment.characters
            if work > NEW_CHARACTERS_PER_STEP:
                work = 0
                yield
        rows_by_segment.append(rows)
    yield from add_rows(fingerprint, rows_by_segment)
    fingerprint.kinds.extend([segment.kind for segment in segments])
