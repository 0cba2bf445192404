"""What is remembered of a prompt: keyed hashes, positions and counts, and never text."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from proxy.cache.fingerprints.hashing import SUM_MODULUS
from proxy.dialects.prompt import Kind

NOT_JSON = 0
# Twice the four that Anthropic allows. It bounds the work for a request that marks every block.
MAX_BREAKPOINTS = 8


class KeptValue(NamedTuple):
    """A date, time, number or id without its text. Positions count characters from the start of the prompt."""

    start: int
    end: int
    letter_sum: int
    short_hash: int


VALUE_FIELDS = len(KeptValue._fields)


@dataclass(slots=True, eq=False)
class Fingerprint:
    """Held as columns of plain numbers, because an object for each chunk would take ten times the memory.

    Chunks and segments are named by their indexes. A stretch of chunks includes its `start` and not its `end`.
    """

    scope: int
    # By the setting's name, the hash of its value.
    settings: dict[str, int]

    # One item a chunk.
    hashes: array[int] = field(default_factory=lambda: array("Q"))
    # Running totals: one item a chunk, and then one for the whole prompt.
    characters_before: array[int] = field(default_factory=lambda: array("I", [0]))
    subtokens_before: array[int] = field(default_factory=lambda: array("I", [0]))
    letter_sum_before: array[int] = field(default_factory=lambda: array("H", [0]))

    # Each segment's first chunk, and then the number of chunks.
    segment_starts: array[int] = field(default_factory=lambda: array("I", [0]))
    # One item a segment: its Kind, and the short hash of its JSON with the keys sorted, or NOT_JSON.
    kinds: bytearray = field(default_factory=bytearray)
    json_hashes: array[int] = field(default_factory=lambda: array("I"))
    # By marked segment, the lifetime that its cache breakpoint asks for.
    breakpoints: dict[int, int] = field(default_factory=dict)

    # The fields of one KeptValue after another. Only the chunks in `searched_chunks` have all their values here.
    value_fields: array[int] = field(default_factory=lambda: array("I"))
    searched_chunks: array[int] = field(default_factory=lambda: array("I"))

    # Like `settings`, for those that split only some providers' caches. They are no part of any index key.
    possible_settings: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        """The number of chunks."""
        return len(self.hashes)

    def columns(self) -> tuple[array[int] | bytearray, ...]:
        return (
            self.hashes,
            self.characters_before,
            self.subtokens_before,
            self.letter_sum_before,
            self.segment_starts,
            self.kinds,
            self.json_hashes,
            self.value_fields,
            self.searched_chunks,
        )

    def fill_columns(self, contents: Iterable[bytes]) -> None:
        """From the bytes of another's `columns`."""
        for column, data in zip(self.columns(), contents, strict=True):
            fill_column(column, data)

    def segment_of(self, chunk: int) -> int:
        """Past the last chunk, the number of segments."""
        return bisect_right(self.segment_starts, chunk) - 1

    def segments_from(self, chunk: int) -> range:
        """The segment that holds this chunk, and all later ones."""
        return range(self.segment_of(chunk), len(self.kinds))

    def end_of(self, segment: int) -> int:
        return self.segment_starts[segment + 1]

    def rest_of_segment(self, chunk: int) -> range:
        return range(chunk, self.end_of(self.segment_of(chunk)))

    def is_between_segments(self, chunk: int) -> bool:
        """Whether a segment begins with this chunk, or the prompt ends before it."""
        return self.segment_starts[self.segment_of(chunk)] == chunk

    def kind_at(self, chunk: int) -> Kind | None:
        return Kind(self.kinds[self.segment_of(chunk)]) if chunk < len(self) else None

    def chunks_of(self, segment: int) -> range:
        return range(self.segment_starts[segment], self.segment_starts[segment + 1])

    def hashes_of(self, segment: int) -> bytes:
        return self.hashes[self.segment_starts[segment] : self.segment_starts[segment + 1]].tobytes()

    def last_marked_segments(self) -> list[int]:
        return list(self.breakpoints)[-MAX_BREAKPOINTS:]

    def subtokens(self, start: int = 0, end: int = -1) -> int:
        """By default, up to the end of the prompt."""
        return self.subtokens_before[end] - self.subtokens_before[start]

    def subtokens_of(self, chunks: Iterable[int]) -> int:
        before = self.subtokens_before
        return sum([before[chunk + 1] - before[chunk] for chunk in chunks])

    def characters(self, start: int, end: int) -> int:
        return self.characters_before[end] - self.characters_before[start]

    def letter_sum(self, start: int, end: int) -> int:
        return (self.letter_sum_before[end] - self.letter_sum_before[start]) % SUM_MODULUS

    def values_in(self, start: int, end: int) -> list[KeptValue]:
        """The kept values that overlap these chunks, in order. One that spans two chunks is given once."""
        low, high, fields = self.characters_before[start], self.characters_before[end], self.value_fields
        values = {KeptValue(*fields[at : at + VALUE_FIELDS]) for at in range(0, len(fields), VALUE_FIELDS)}
        return sorted(value for value in values if value.end > low and value.start < high)

    def changed_setting(self, other: Fingerprint) -> str | None:
        """The name of the first setting that differs."""
        ours, theirs = self.settings, other.settings
        return next((name for name in (*ours, *theirs) if ours.get(name) != theirs.get(name)), None)

    def opens_like(self, other: Fingerprint, chunks: int) -> bool:
        return self.hashes[:chunks] == other.hashes[:chunks]

    def common_prefix(self, other: Fingerprint) -> int:
        """How many chunks both prompts begin with. Bisecting lets whole stretches be compared at the speed of C."""
        at_least, at_most = 0, min(len(self), len(other))
        while at_least < at_most:
            middle = (at_least + at_most + 1) // 2
            # Hashes ignore a chunk's final newlines, which the running length does not.
            same_length = self.characters_before[middle] == other.characters_before[middle]
            if same_length and self.hashes[at_least:middle] == other.hashes[at_least:middle]:
                at_least = middle
            else:
                at_most = middle - 1
        return at_least


def fill_column(column: array[int] | bytearray, data: bytes) -> None:
    """Raises ValueError if the bytes are no whole number of its items."""
    if isinstance(column, bytearray):
        column[:] = data
    else:
        column[:] = array(column.typecode, data)
