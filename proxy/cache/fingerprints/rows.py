"""Measures one segment, into a row of numbers for each chunk. Rows do not depend on where their segment stands."""

from array import array
from itertools import accumulate, repeat
from operator import mod
from struct import Struct

from proxy.cache.fingerprints.chunks import chunk_ends, is_one_chunk
from proxy.cache.fingerprints.fingerprint import NOT_JSON, Fingerprint
from proxy.cache.fingerprints.hashing import HASH_BYTES, SUM_MODULUS, Hasher, sum_of_scores, utf8
from proxy.cache.fingerprints.subtokens import SUBTOKENS_BY_BYTE, subtokens_of_opaque
from proxy.dialects.fields import dump, load
from proxy.dialects.prompt import Segment
from proxy.model import Steps

# The chunk's hash, characters, subtokens and letter sum, and its segment's JSON hash.
ROW = Struct(f"={HASH_BYTES}sIIII")
# Read as an array of hashes, a row is this many items. Read as one of counts, it is twice as many.
_ROW_HASHES = ROW.size // HASH_BYTES
_ROW_COUNTS = 2 * _ROW_HASHES
_CHARACTERS, _SUBTOKENS, _LETTER_SUM, _JSON_HASH = range(2, _ROW_COUNTS)

# A step takes in one batch of a long segment, or this much of an image: well under a millisecond.
OPAQUE_CHARACTERS_PER_STEP = 128 * 1024
# Or it adds this many rows to a fingerprint.
ROWS_PER_STEP = 2000
# Text that looks like JSON is parsed in one step, so longer text is left as text.
MAX_JSON_CHARACTERS = 64 * 1024


def rows_of(segment: Segment, hasher: Hasher) -> Steps[bytes]:
    json_hash = _json_hash(segment, hasher)
    if segment.opaque:
        return (yield from _opaque_row(segment, hasher, json_hash))
    if is_one_chunk(segment.text):
        return _text_rows(segment, 0, [len(segment.text)], hasher, json_hash)
    batches, start = [], 0
    for ends in chunk_ends(segment.text):
        batches.append(_text_rows(segment, start, ends, hasher, json_hash))
        start = ends[-1]
        if start < len(segment.text):
            yield
    return b"".join(batches)


def _text_rows(segment: Segment, start: int, ends: list[int], hasher: Hasher, json_hash: int) -> bytes:
    """This loop is most of the cost of new text."""
    text, letter_scores, rows = segment.text, hasher.letter_scores, []
    # The kind is hashed too: the same words from the user and from the model are different prompts.
    begun = hasher.begin(segment.kind.to_bytes())
    for end in ends:
        data = utf8(text[start:end])
        state = begun.copy()
        # A paragraph is the same paragraph when it stands last, with no blank line after it.
        state.update(data.rstrip(b"\n"))
        subtokens, letter_sum = sum_of_scores(data, SUBTOKENS_BY_BYTE), sum_of_scores(data, letter_scores)
        rows.append(ROW.pack(state.digest(), end - start, subtokens, letter_sum, json_hash))
        start = end
    return b"".join(rows)


def _opaque_row(segment: Segment, hasher: Hasher, json_hash: int) -> Steps[bytes]:
    """An image or the like is one chunk, one character long, whose hash also stands in for its letters."""
    state = hasher.begin()
    for start in range(0, len(segment.text), OPAQUE_CHARACTERS_PER_STEP):
        state.update(utf8(segment.text[start : start + OPAQUE_CHARACTERS_PER_STEP]))
        yield
    chunk_hash = int.from_bytes(state.digest())
    as_stored = array("Q", [chunk_hash]).tobytes()
    return ROW.pack(as_stored, 1, subtokens_of_opaque(segment), chunk_hash % SUM_MODULUS, json_hash)


def _json_hash(segment: Segment, hasher: Hasher) -> int:
    """The same for JSON that differs only in the order of its keys or in its spacing."""
    structure, text = segment.structure, segment.text
    looks_like_json = text.startswith(("{", "[")) and text.endswith(("}", "]"))
    if looks_like_json and structure is None and len(text) <= MAX_JSON_CHARACTERS:
        try:
            structure = load(utf8(text))
        except ValueError:
            return NOT_JSON
    if structure is None:
        return NOT_JSON
    # The lowest bit is set so that no hash equals NOT_JSON.
    return hasher.short_hash(utf8(dump(structure, sort_keys=True))) | 1


def add_rows(fingerprint: Fingerprint, rows_by_segment: list[bytes]) -> Steps[None]:
    """Turns the rows into the fingerprint's columns, with no loop in Python over the chunks."""
    rows = b"".join(rows_by_segment)
    counts = array("I", rows)
    fingerprint.hashes += array("Q", rows)[::_ROW_HASHES]
    starts = list(accumulate([len(each) // ROW.size for each in rows_by_segment], initial=0))
    json_hashes = counts[_JSON_HASH::_ROW_COUNTS]
    fingerprint.json_hashes.fromlist([json_hashes[start] for start in starts[:-1]])
    chunks_before = fingerprint.segment_starts.pop()
    fingerprint.segment_starts.fromlist([chunks_before + start for start in starts])
    for start in range(0, len(counts), ROWS_PER_STEP * _ROW_COUNTS):
        if start:
            yield
        _add_totals(fingerprint, counts[start : start + ROWS_PER_STEP * _ROW_COUNTS])


def _add_totals(fingerprint: Fingerprint, counts: "array[int]") -> None:
    for totals, field in ((fingerprint.characters_before, _CHARACTERS), (fingerprint.subtokens_before, _SUBTOKENS)):
        totals.fromlist(list(accumulate(counts[field::_ROW_COUNTS], initial=totals.pop())))
    letter_sums = accumulate(counts[_LETTER_SUM::_ROW_COUNTS], initial=fingerprint.letter_sum_before.pop())
    fingerprint.letter_sum_before.fromlist(list(map(mod, letter_sums, repeat(SUM_MODULUS))))
