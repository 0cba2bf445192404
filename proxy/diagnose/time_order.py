"""Gives calls back in the order in which they ended, whatever the order in which they came.

A log may be reversed, shuffled, or several logs joined. Its calls wait here in sorted, compressed batches, so that a
million fit in memory, and the batches are merged a chunk at a time.
"""

import heapq
import sys
from collections.abc import Iterator

from proxy.diagnose.findings.evidence import BY_PLACE, Evidence, decode_evidence, encode_evidence

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# A batch is held whole while it fills, and one chunk of every batch while they merge.
BATCH_RECORDS = 8192
CHUNK_RECORDS = 64
FASTEST_COMPRESSION = 1


class TimeOrder:
    def __init__(self) -> None:
        self._filling: list[Evidence] = []
        self._batches: list[list[bytes]] = []

    def add(self, call: Evidence) -> None:
        self._filling.append(call)
        if len(self._filling) == BATCH_RECORDS:
            calls, self._filling = sorted(self._filling, key=BY_PLACE), []
            chunks = (calls[start : start + CHUNK_RECORDS] for start in range(0, len(calls), CHUNK_RECORDS))
            self._batches.append([zstd.compress(encode_evidence(chunk), FASTEST_COMPRESSION) for chunk in chunks])

    def __iter__(self) -> Iterator[Evidence]:
        batches = [*map(_opened, self._batches), sorted(self._filling, key=BY_PLACE)]
        return heapq.merge(*batches, key=BY_PLACE)


def _opened(batch: list[bytes]) -> Iterator[Evidence]:
    for chunk in batch:
        yield from decode_evidence(zstd.decompress(chunk))
