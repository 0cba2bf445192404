"""A prompt's text beside its fingerprint, for as long as the comparison takes. Only the fingerprint is kept."""

from collections.abc import Callable, Sequence
from struct import Struct
from typing import NamedTuple, get_args

from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.hashing import HASH_BYTES, Hasher, utf8
from proxy.cache.fingerprints.values import Value, ValueKind, find_likely_value, find_values
from proxy.dialects.prompt import Segment
from proxy.dialects.reuse.memo import NO_MEMO, Digest, Memo

# In the memo, a value is the fields of a KeptValue, placed within its segment, and then its index in _VALUE_KINDS.
_VALUE = Struct("=IIHIB")
_VALUE_KINDS: tuple[ValueKind, ...] = get_args(ValueKind)
_OFFSET_BYTES = 4


class Place(NamedTuple):
    segment: Segment
    offset: int  # in characters, from the start of the segment


class FingerprintedPrompt:
    def __init__(
        self,
        segments: list[Segment],
        fingerprint: Fingerprint,
        hasher: Hasher,
        memo: Memo = NO_MEMO,
        digests: Sequence[Digest] = (),
    ) -> None:
        self.segments = segments
        self.fingerprint = fingerprint
        self.hasher = hasher
        self._memo = memo
        self._digests = digests or [None] * len(segments)
        self._values_by_chunk: dict[int, list[Value]] = {}

    def place_of(self, chunk: int) -> Place:
        fingerprint = self.fingerprint
        segment = fingerprint.segment_of(chunk)
        return Place(self.segments[segment], fingerprint.characters(fingerprint.segment_starts[segment], chunk))

    def search_for_values(self, chunk: int) -> list[Value]:
        """The chunk's values, placed within their segment. The fingerprint keeps them from now on."""
        if chunk in self._values_by_chunk:
            return self._values_by_chunk[chunk]
        fingerprint = self.fingerprint
        segment, before = fingerprint.segment_of(chunk), fingerprint.characters_before
        if self.segments[segment].opaque:
            return []
        origin = before[fingerprint.segment_starts[segment]]
        packed = self._packed_values(segment, before[chunk] - origin, before[chunk + 1] - origin)
        values = self._values_by_chunk[chunk] = []
        fingerprint.searched_chunks.append(chunk)
        for start, end, letter_sum, short_hash, kind in _VALUE.iter_unpack(packed):
            values.append(Value(start, end, _VALUE_KINDS[kind]))
            fingerprint.value_fields.fromlist([origin + start, origin + end, letter_sum, short_hash])
        return values

    def find_likely_value(self, segment: int, start: int, end: int) -> int | None:
        """Where in the segment a quick look first finds something, between these offsets."""
        end = min(end, self.segments[segment].characters)
        digest = self._digest_of("likely value", segment, start, end)
        if (packed := self._memo.get(digest)) is None:
            hit = find_likely_value(self.segments[segment].text, start, end)
            packed = hit.start().to_bytes(_OFFSET_BYTES) if hit else b""
            self._memo.put(digest, packed)
        return int.from_bytes(packed) if packed else None

    def mark_of(self, segment: int, mark_text: Callable[[Hasher, str], int | None]) -> int | None:
        """What a module's own function makes of the segment's text, which is not read if the memo knows."""
        digest = self._digest_of(mark_text.__name__, segment)
        if (packed := self._memo.get(digest)) is None:
            mark = mark_text(self.hasher, self.segments[segment].text)
            packed = b"" if mark is None else mark.to_bytes(HASH_BYTES)
            self._memo.put(digest, packed)
        return int.from_bytes(packed) if packed else None

    def _packed_values(self, segment: int, start: int, end: int) -> bytes:
        digest = self._digest_of("values", segment, start, end)
        if (packed := self._memo.get(digest)) is None:
            text = self.segments[segment].text
            packed = b"".join([self._pack(value, text) for value in find_values(text, start, end)])
            self._memo.put(digest, packed)
        return packed

    def _digest_of(self, search: str, segment: int, *span: int) -> Digest:
        """For what a search finds in a segment, or in a span of its characters."""
        digest = self._digests[segment]
        return None if digest is None else hash((self.hasher.scope, search, digest, span))

    def _pack(self, value: Value, text: str) -> bytes:
        spelling = utf8(text[value.start : value.end])
        letter_sum, short_hash = self.hasher.letter_sum(spelling), self.hasher.short_hash(spelling)
        return _VALUE.pack(value.start, value.end, letter_sum, short_hash, _VALUE_KINDS.index(value.kind))
