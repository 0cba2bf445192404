"""Remembers what was worked out from a segment's text, so that a prompt costs little more than its new segments.

An agent sends its whole conversation again on every turn, and an application its system prompt on every call. The memo
holds numbers under digests, and never text. It belongs to one process, and no digest leaves it.
"""

from collections.abc import Iterable
from sys import getsizeof

from proxy.cache.fingerprints.hashing import Hasher
from proxy.dialects.prompt import Segment
from proxy.model import Steps

# Half of this holds about thirty conversations of 400 kB. What is forgotten is only worked out again.
MAX_BYTES = 8 * 1024 * 1024
# Besides its numbers, an entry takes a digest, a `bytes` object and up to three slots of a table that has just grown.
ENTRY_BYTES = getsizeof(2**63) + getsizeof(b"") + 60
# This much is digested in under half a millisecond.
CHARACTERS_PER_STEP = 512 * 1024

# None for what is not worth remembering.
Digest = int | None


class Memo:
    """Kept in two halves. When the newer is full, the older is dropped, and with it whatever was not used meanwhile.

    Unlike a list in order of use, this costs nothing when an entry is found.
    """

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._half_bytes = max_bytes // 2
        self._newer: dict[Digest, bytes] = {}
        self._older: dict[Digest, bytes] = {}
        self._newer_bytes = 0

    def get(self, digest: Digest) -> bytes | None:
        numbers = self._newer.get(digest)
        if numbers is None and (numbers := self._older.pop(digest, None)) is not None:
            self.put(digest, numbers)
        return numbers

    def get_recent(self, digests: Iterable[Digest]) -> list[bytes | None]:
        """Many at the speed of C, but from the newer half alone. Where it gives None, `get` may still find one."""
        return list(map(self._newer.get, digests))

    def put(self, digest: Digest, numbers: bytes) -> None:
        size = ENTRY_BYTES + len(numbers)
        if digest is None or size > self._half_bytes:
            return
        if self._newer_bytes + size > self._half_bytes:
            self._older, self._newer, self._newer_bytes = self._newer, {}, 0
        self._newer[digest] = numbers
        self._newer_bytes += size


# It has room for nothing, so everything is worked out afresh.
NO_MEMO = Memo(max_bytes=0)


def digest_of_stretch(segment: Digest, purpose: str, start: int, end: int) -> Digest:
    """For something worked out from these characters of a segment."""
    return None if segment is None else hash((segment, purpose, start, end))


def digests_of(segments: list[Segment], hasher: Hasher) -> Steps[list[int]]:
    """Each stands for the scope, and for all of a segment that its numbers depend on. Its place and marker are not.

    Python hashes a string with SipHash, under a key drawn when the process starts, to the same 64 bits as a chunk's
    hash has. That needs no encoded copy, and for texts of a kilobyte is four times as fast as SHA-256. It reads the
    string's storage, which "ab" and "\\u6261" share, so the length is digested too.
    """
    texts = [segment.text for segment in segments]
    lengths = list(map(len, texts))
    if sum(lengths) <= CHARACTERS_PER_STEP:
        hashes = list(map(hash, texts))
    else:
        hashes = yield from _hash_in_steps(texts)
    scope = hasher.scope
    return [
        hash((scope, segment.kind, segment.opaque, segment.encrypted, segment.structure is None, length, text_hash))
        for segment, length, text_hash in zip(segments, lengths, hashes, strict=True)
    ]


def _hash_in_steps(texts: list[str]) -> Steps[list[int]]:
    hashes, in_this_step = [], 0
    for text in texts:
        text_hash = 0
        for start in range(0, len(text), CHARACTERS_PER_STEP):
            part = text[start : start + CHARACTERS_PER_STEP]
            text_hash = hash((text_hash, len(part), part)) if start else hash(part)
            in_this_step += len(part)
            if in_this_step >= CHARACTERS_PER_STEP:
                in_this_step = 0
                yield
        hashes.append(text_hash)
    return hashes
