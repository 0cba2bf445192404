"""Stores long fingerprints so that what they have in common is held once.

Each column is cut into *pages*, and equal pages are one object. A turn that extends a conversation therefore adds only
the ends of its columns. No fingerprint depends on another, so they can be released in any order.

Comparing needs whole columns. They are put together again on demand, and the last few are kept that way.
"""

from __future__ import annotations

from array import array
from collections import OrderedDict
from dataclasses import dataclass
from itertools import chain
from sys import getsizeof

from proxy.cache.fingerprints.fingerprint import Fingerprint, fill_column
from proxy.cache.fingerprints.sizes import ORDERED_ENTRY_BYTES, settings_bytes, whole_bytes

# Smaller pages leave less of a column's end unshared, and cost more in overhead.
PAGE_BYTES = 512
# With fewer chunks than this, some 40 kB of text, hardly a column fills a page.
MIN_PACKED_CHUNKS = 128
# One comparison reads a scope's latest prompts and a few candidates.
MAX_UNPACKED = 24
# A table that grows is rebuilt in one go, so there are many small ones.
SHARDS = 64


@dataclass(slots=True, eq=False)
class _Page:
    data: bytes
    holders: int = 0


# Measured: a page's two objects and its entry in a table.
_PAGE_OVERHEAD_BYTES = 140


class PackedFingerprint:
    """It stays readable after its release, for the sake of calls that were compared with it and are still open."""

    __slots__ = (
        "_ends",
        "_lengths",
        "_store",
        "_values",
        "breakpoints",
        "pages",
        "possible_settings",
        "scope",
        "settings",
    )

    def __init__(self, fingerprint: Fingerprint, store: PageStore) -> None:
        self.scope, self.breakpoints = fingerprint.scope, fingerprint.breakpoints
        self.settings, self.possible_settings = fingerprint.settings, fingerprint.possible_settings
        self._store = store
        # These are few, and a comparison that is waiting for a worker may still add to them, so they are not copied.
        self._values = fingerprint.value_fields, fingerprint.searched_chunks
        columns = [bytes(column) for column in _paged_columns(fingerprint)]
        self._lengths = array("Q", map(len, columns))
        self.pages = tuple(chain.from_iterable(map(store.hold_pages, columns)))
        # What is left of each column after its last full page.
        self._ends = b"".join([column[len(column) - len(column) % PAGE_BYTES :] for column in columns])

    def whole(self) -> Fingerprint:
        return self._store.unpacked(self)

    def unpack(self) -> Fingerprint:
        fingerprint = Fingerprint(
            self.scope, self.settings, breakpoints=self.breakpoints, possible_settings=self.possible_settings
        )
        fingerprint.value_fields, fingerprint.searched_chunks = self._values
        first_page = end_start = 0
        for column, length in zip(_paged_columns(fingerprint), self._lengths, strict=True):
            page_count, end_length = divmod(length, PAGE_BYTES)
            parts = [page.data for page in self.pages[first_page : first_page + page_count]]
            fill_column(column, b"".join([*parts, self._ends[end_start : end_start + end_length]]))
            first_page += page_count
            end_start += end_length
        return fingerprint

    def own_bytes(self) -> int:
        """Without the pages, which the store counts."""
        parts = self, self.pages, self._ends, self._lengths, self._values, *self._values
        return sum(map(getsizeof, parts)) + settings_bytes(self.settings, self.possible_settings, self.breakpoints)


def _paged_columns(fingerprint: Fingerprint) -> list[array[int] | bytearray]:
    values, searched = fingerprint.value_fields, fingerprint.searched_chunks
    return [column for column in fingerprint.columns() if column is not values and column is not searched]


class PageStore:
    def __init__(self, unpacked_budget_bytes: float) -> None:
        self._shards: list[dict[bytes, _Page]] = [{} for _ in range(SHARDS)]
        self._page_count = 0
        # The one that was read longest ago comes first. Each has its size beside it.
        self._unpacked: OrderedDict[PackedFingerprint, tuple[Fingerprint, int]] = OrderedDict()
        self._unpacked_bytes = 0
        self._unpacked_budget = unpacked_budget_bytes
        self._largest_whole_bytes = 0

    def size_bytes(self) -> int:
        return self._page_count * (PAGE_BYTES + _PAGE_OVERHEAD_BYTES) + self._unpacked_bytes

    def reserved_bytes(self) -> float:
        """How much reading alone may yet add to the size."""
        most = min(self._unpacked_budget, MAX_UNPACKED * self._largest_whole_bytes)
        return max(0, most - self._unpacked_bytes)

    def pack(self, fingerprint: Fingerprint) -> PackedFingerprint:
        packed = PackedFingerprint(fingerprint, self)
        self._keep_unpacked(packed, fingerprint)
        return packed

    def hold_pages(self, column: bytes) -> list[_Page]:
        """The column's full pages."""
        pages, shards = [], self._shards
        for end in range(PAGE_BYTES, len(column) + 1, PAGE_BYTES):
            data = column[end - PAGE_BYTES : end]
            shard = shards[hash(data) % SHARDS]
            page = shard.get(data)
            if page is None:
                page = shard[data] = _Page(data)
                self._page_count += 1
            page.holders += 1
            pages.append(page)
        return pages

    def release(self, packed: PackedFingerprint) -> None:
        self._drop_unpacked(packed)
        for page in packed.pages:
            page.holders -= 1
            if not page.holders:
                del self._shards[hash(page.data) % SHARDS][page.data]
                self._page_count -= 1

    def unpacked(self, packed: PackedFingerprint) -> Fingerprint:
        if packed in self._unpacked:
            self._unpacked.move_to_end(packed)
        else:
            self._keep_unpacked(packed, packed.unpack())
        return self._unpacked[packed][0]

    def _keep_unpacked(self, packed: PackedFingerprint, fingerprint: Fingerprint) -> None:
        size = whole_bytes(fingerprint) + ORDERED_ENTRY_BYTES
        self._largest_whole_bytes = max(self._largest_whole_bytes, size)
        unpacked = self._unpacked
        while unpacked and (len(unpacked) >= MAX_UNPACKED or self._unpacked_bytes + size > self._unpacked_budget):
            self._drop_unpacked(next(iter(unpacked)))
        unpacked[packed] = fingerprint, size
        self._unpacked_bytes += size

    def _drop_unpacked(self, packed: PackedFingerprint) -> None:
        if entry := self._unpacked.pop(packed, None):
            self._unpacked_bytes -= entry[1]
