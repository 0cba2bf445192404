"""A segment's digest, and a segment that is known by its digest, so that its text is parsed only if someone asks."""

from collections.abc import Callable, Iterable
from typing import Any, Self

from msgspec import Struct

from proxy.dialects.prompt import Kind, Segment
from proxy.model import Steps

# This much is digested in under half a millisecond.
CHARACTERS_PER_STEP = 512 * 1024


class RecalledSegment(Struct, array_like=True, gc=False):
    """Stands in for a Segment. Asking for its text parses its whole run, so nothing should ask that of every one."""

    where: str
    kind: Kind
    opaque: bool
    breakpoint_ttl: int
    encrypted: bool
    characters: int
    digest: int
    # Its place among its run's segments.
    index: int
    # Gives those segments. It holds the request's bytes, so it is set for each call and never remembered.
    read_run: Any = None

    @classmethod
    def of(cls, segment: Segment, digest: int, index: int) -> Self:
        form = (segment.where, segment.kind, segment.opaque, segment.breakpoint_ttl, segment.encrypted)
        return cls(*form, segment.characters, digest, index)

    def read(self) -> Segment:
        read_run: Callable[[], list[Segment]] = self.read_run
        segment = read_run()[self.index]
        # A later message's marker may have fallen on it.
        segment.breakpoint_ttl = self.breakpoint_ttl
        return segment

    @property
    def text(self) -> str:
        return self.read().text

    @property
    def structure(self) -> Any:
        return self.read().structure


def read_segment(segment: Segment | RecalledSegment) -> Segment:
    return segment.read() if isinstance(segment, RecalledSegment) else segment


def digests_of(segments: Iterable[Segment | RecalledSegment]) -> Steps[list[int]]:
    """Each stands for all of a segment but its place and its marker."""
    digests, in_this_step = [], 0
    for segment in segments:
        if isinstance(segment, RecalledSegment):
            digests.append(segment.digest)
            continue
        text = segment.text
        whole = text if len(text) <= CHARACTERS_PER_STEP else (yield from _hashes_of_parts(text))
        # A string is hashed as it is stored, and "ab" is stored as "\u6261" is. Their lengths tell them apart.
        form = (segment.kind, segment.opaque, segment.encrypted, segment.structure is None, len(text))
        digests.append(hash((form, whole)))
        in_this_step += len(text)
        if in_this_step > CHARACTERS_PER_STEP:
            in_this_step = 0
            yield
    return digests


def _hashes_of_parts(text: str) -> Steps[tuple[int, ...]]:
    hashes = []
    for start in range(0, len(text), CHARACTERS_PER_STEP):
        part = text[start : start + CHARACTERS_PER_STEP]
        hashes.append(hash((len(part), part)))
        yield
    return tuple(hashes)
