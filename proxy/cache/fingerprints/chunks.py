"""Cuts text where its own content says, so that an edit changes only the chunks that it touches.

A long line or a paragraph ends a chunk. Where neither comes in time, a rolling hash of the last few characters picks
the place, so the same words are cut at the same place wherever they stand.
"""

from collections.abc import Iterator

# All lengths are in characters. Smaller chunks place a difference more exactly, and cost more time and memory.
# A paragraph shorter than this, such as a heading, recurs too easily to be a chunk by itself.
MIN_PARAGRAPH = 40
# A line this long is a paragraph, even with no blank line after it.
LONG_LINE = 160
# The rolling hash cuts between these lengths. One hash in 256 is zero, so most such stretches hold one.
MIN_HASHED_CHUNK = 224
MAX_CHUNK = 768
# A cut made by the hash moves on to the end of its line if that is this near, since lines are what edits keep.
LINE_END_REACH = 80
# This much is cut between two pauses.
BATCH_CHARACTERS = 12 * 1024
# A character's hash depends on the few before it, so a batch looks back at least that far.
HASH_CONTEXT = 32

# Fits one of Python's 30-bit digits, which makes the product a single pass.
_MULTIPLIER = 0x2545F491
_PRODUCT_EXTRA_BYTES = 8
# Searching for each of the smallest hashes in turn is faster than `min`, and nearly always finds one.
_SMALL_HASHES = range(8)
_UTF32_BYTES = 4
_NOWHERE = -1  # as `str.find` says it


def is_one_chunk(text: str) -> bool:
    """A quick test that most short segments pass. One that fails it may still be one chunk."""
    return len(text) <= MIN_PARAGRAPH or (len(text) <= MAX_CHUNK and "\n" not in text)


def chunk_ends(text: str) -> Iterator[list[int]]:
    """The end of each chunk, in batches of bounded work."""
    start, mid_line = 0, False
    while start < len(text):
        # The window reaches far enough past the batch for its last chunk to end where it would in the whole text.
        origin = max(0, start - HASH_CONTEXT)
        window = text[origin : start + BATCH_CHARACTERS + 2 * MAX_CHUNK]
        hashes = b""
        # Deep in a long text, a chunk for every short paragraph would cost more than it tells.
        min_paragraph = LONG_LINE if start else MIN_PARAGRAPH
        at, stop, size = start - origin, min(len(text), start + BATCH_CHARACTERS) - origin, len(window)
        ends = []
        while at < stop:
            newline = _closing_newline(window, at, min_paragraph, mid_line)
            if newline == _NOWHERE and at + MAX_CHUNK >= size:
                newline = size
            elif newline == _NOWHERE:
                hashes = hashes or _rolling_hashes(window)
                at = _place_of_least(hashes, at + MIN_HASHED_CHUNK, at + MAX_CHUNK)
                newline = window.find("\n", at, at + LINE_END_REACH)
            mid_line = newline == _NOWHERE
            if not mid_line:
                at = newline + 2 if window.startswith("\n\n", newline) else min(size, newline + 1)
            ends.append(origin + at)
        start = origin + at
        yield ends


def _closing_newline(window: str, start: int, min_paragraph: int, mid_line: bool) -> int:
    """Where the long line or the paragraph that begins at `start` ends, if it does within a chunk's length."""
    limit = start + MAX_CHUNK
    line_end = window.find("\n", start, limit)
    if line_end == _NOWHERE or line_end >= start + LONG_LINE or mid_line:
        return line_end
    paragraph_end = window.find("\n\n", start + min_paragraph, limit)
    # Counting off short paragraphs would never get back in step after one was inserted.
    if paragraph_end != _NOWHERE and window.find("\n\n", paragraph_end - min_paragraph, paragraph_end) != _NOWHERE:
        return _NOWHERE
    return paragraph_end


def _rolling_hashes(text: str) -> bytes:
    """One byte for each character, which depends on it and the few before it.

    Multiplying the whole text as one long integer computes them all at once, far faster than a loop in Python.
    """
    low_bytes = text.encode() if text.isascii() else text.encode("utf-32-le", "surrogatepass")[::_UTF32_BYTES]
    product = int.from_bytes(low_bytes, "little") * _MULTIPLIER
    return product.to_bytes(len(text) + _PRODUCT_EXTRA_BYTES, "little")


def _place_of_least(hashes: bytes, start: int, end: int) -> int:
    for small in _SMALL_HASHES:
        if (place := hashes.find(small, start, end)) != _NOWHERE:
            return place
    # Repetitive text has few distinct hashes, which may all be large.
    return hashes.find(min(hashes[start:end]), start, end)
