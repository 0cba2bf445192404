"""The keys under which a prompt is filed and sought. They are made of keyed hashes, so scopes cannot meet.

A *prefix key* stands for all the chunks before some end, and finds a prompt that begins the same way. An *anchor* is
one chunk's own hash, and finds a prompt that begins differently but has that chunk somewhere.
"""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, count, islice, repeat
from operator import and_, mul, xor
from typing import NamedTuple

from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.subtokens import SUBTOKENS_PER_TOKEN
from proxy.model import Steps

# Filing every prefix would take too much memory, so they are filed at milestones, each a quarter longer than the last.
# These run from well under the smallest miss to over ten million tokens. The exact length comes from comparing later.
FIRST_MILESTONE_TOKENS = 64
MILESTONE_GROWTH = 1.25
MILESTONE_COUNT = 56
_MILESTONE_SUBTOKENS = [
    int(FIRST_MILESTONE_TOKENS * SUBTOKENS_PER_TOKEN * MILESTONE_GROWTH**step) for step in range(MILESTONE_COUNT)
]
# The next turn continues either the whole prompt, or all but its last message.
FILED_LAST_SEGMENTS = 2
# The chunks with the least hashes are anchors, because any other prompt that has them would pick them too.
ANCHORS = 6
# Those may all lie in text that every user shares. The new text and the last turns tell conversations apart.
ANCHORS_IN_NEW_TEXT = 3
ANCHORED_LAST_SEGMENTS = 3

# A conversation that grew begins with the same blocks of hashes as before, so their sums are remembered. This many take
# about 1.5 MB, and cover some 20 MB of text.
BLOCK_CHUNKS = 128
REMEMBERED_BLOCKS = 512
# Summing or sorting this many hashes takes about a quarter of a millisecond.
CHUNKS_PER_STEP = 8 * BLOCK_CHUNKS

_KEY_MASK = 2**64 - 1
# Any constant would do: it keeps the key of a prefix that ends at a breakpoint apart from that prefix's other keys.
_BREAKPOINT_TAG = 0x5851F42D4C957F2D


class IndexKeys:
    def __init__(self, fingerprint: Fingerprint, prefix_sums: array[int], anchors: list[int]) -> None:
        self._fingerprint = fingerprint
        # For each number of chunks from none to all, the key of that prefix.
        self.prefix_sums = prefix_sums
        self.anchors = anchors
        self._settings_sum = sum(fingerprint.settings.values()) & _KEY_MASK
        reached = _MILESTONE_SUBTOKENS[: bisect_right(_MILESTONE_SUBTOKENS, fingerprint.subtokens())]
        self._milestone_ends = set(map(bisect_left, repeat(fingerprint.subtokens_before), reached))

    @classmethod
    def of(cls, fingerprint: Fingerprint) -> Steps[IndexKeys]:
        sums, hashes = array("Q", [0]), fingerprint.hashes
        least: list[int] = []
        for start in range(0, len(hashes), BLOCK_CHUNKS):
            some = hashes[start : start + BLOCK_CHUNKS]
            read = _remembered_block if len(some) == BLOCK_CHUNKS else _read_block
            block = read(some.tobytes(), start, sums[-1])
            sums += block.prefix_sums
            least += block.least
            if start and start % CHUNKS_PER_STEP == 0:
                least = sorted(least)[:ANCHORS]
                yield
        return cls(fingerprint, sums, sorted(least)[:ANCHORS])

    def prefixes(self, ends: Iterable[int]) -> Iterator[int]:
        return map(self.prefix_sums.__getitem__, ends)

    def prefixes_with_settings(self, ends: Iterable[int]) -> Iterator[int]:
        return map(xor, self.prefixes(ends), repeat(self._settings_sum))

    def prefixes_at_breakpoints(self, ends: Iterable[int]) -> Iterator[int]:
        return map(xor, self.prefixes(ends), repeat(self._settings_sum ^ _BREAKPOINT_TAG))

    def ends_to_seek(self) -> list[int]:
        """Every end at which an earlier prompt may have filed a prefix of this one, longest first. Some repeat."""
        return sorted([*self._fingerprint.segment_starts[1:], *self._milestone_ends], reverse=True)

    def to_file(self, known_chunks: int) -> Steps[array[int]]:
        """The first `known_chunks` are those that an earlier prompt began with too."""
        fingerprint, hashes = self._fingerprint, self._fingerprint.hashes
        segment_ends = fingerprint.segment_starts[1:]
        ends = {*self._milestone_ends, *segment_ends[-FILED_LAST_SEGMENTS:]}
        keys = {*self.prefixes(ends), *self.prefixes_with_settings(ends), *self.anchors}
        if fingerprint.breakpoints:
            keys.update(self.prefixes_at_breakpoints(map(fingerprint.end_of, fingerprint.last_marked_segments())))
        least: list[int] = []
        for start in range(known_chunks, len(hashes), CHUNKS_PER_STEP):
            if least:
                yield
            least = sorted([*least, *hashes[start : start + CHUNKS_PER_STEP]])[:ANCHORS_IN_NEW_TEXT]
        keys.update(least, [hashes[end - 1] for end in segment_ends[-ANCHORED_LAST_SEGMENTS:]])
        return array("Q", keys)


class _Block(NamedTuple):
    prefix_sums: array[int]
    least: list[int]


def _read_block(hash_bytes: bytes, first_chunk: int, sum_before: int) -> _Block:
    hashes = array("Q", hash_bytes)
    # Each hash is multiplied by the next odd number, so that the same chunks in another order have another sum.
    sums = accumulate(map(mul, hashes, count(2 * first_chunk + 1, 2)), initial=sum_before)
    return _Block(array("Q", map(and_, islice(sums, 1, None), repeat(_KEY_MASK))), sorted(hashes)[:ANCHORS])


_remembered_block = lru_cache(REMEMBERED_BLOCKS)(_read_block)
