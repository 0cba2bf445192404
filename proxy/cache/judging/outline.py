"""What a verdict needs to know of a request, besides its fingerprint. None of it is the caller's text."""

from __future__ import annotations

from itertools import compress, count
from operator import attrgetter

from msgspec import Struct

from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.dialects.prompt import Kind, Prompt, Segment


class Outline(Struct, frozen=True):
    # The request has breakpoints of its own, and its API usually caches nothing without them.
    marked: bool
    needs_breakpoints: bool
    lifetime_seconds: int | None
    # The field that refers to a part of the prompt which the provider holds.
    hidden_by: str | None
    offers_hosted_tools: bool
    # None leaves it to the model.
    keeps_reasoning: bool | None
    # The field that is never cached, and how many segments stand before it.
    uncached_field: str | None
    cacheable_segments: int
    # The first segment that is an image or a file, whose tokens cannot be estimated.
    first_media: int | None

    @classmethod
    def of(cls, prompt: Prompt, fingerprint: Fingerprint) -> Outline:
        segments, cacheable = prompt.segments, len(prompt.segments)
        while prompt.uncached_field and cacheable and segments[cacheable - 1].where.startswith(prompt.uncached_field):
            cacheable -= 1
        # A prompt may have thousands of segments, so they are gone through at the speed of C.
        opaque = compress(count(), map(attrgetter("opaque"), segments))
        media = (at for at in opaque if _is_media(segments[at]))
        return cls(
            marked=bool(fingerprint.breakpoints),
            needs_breakpoints=prompt.needs_breakpoints,
            lifetime_seconds=prompt.lifetime_seconds,
            hidden_by=prompt.hidden_by,
            offers_hosted_tools=prompt.offers_hosted_tools,
            keeps_reasoning=prompt.keeps_reasoning,
            uncached_field=prompt.uncached_field,
            cacheable_segments=cacheable,
            first_media=next(media, None),
        )


def _is_media(segment: Segment) -> bool:
    return segment.opaque and not segment.encrypted and segment.kind is not Kind.REASONING
