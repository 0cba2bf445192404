"""Where things lie in one call's prompt, in tokens: its parts, the difference that was blamed, and the text resent."""

import re
from operator import itemgetter, sub

from proxy.cache.judging.evidence import Evidence
from proxy.dialects.prompt import Kind
from proxy.model import PREFIX_BREAKS, Cache, Layout, Part

# Providers put the tools before the instructions or after them. A later system message is one of the messages.
_PREAMBLE = re.compile(b"(%c*)(%c*)(%c*)" % (Kind.TOOL, Kind.SYSTEM, Kind.TOOL))
_PARTS_IN_ORDER = (Part.TOOLS, Part.INSTRUCTIONS, Part.TOOLS, Part.MESSAGES, Part.INSTRUCTIONS)


class _Ruler:
    """From a place in the request's text to one among the tokens that the provider counted, which may be more."""

    def __init__(self, evidence: Evidence) -> None:
        self._sizes, outline, fingerprint = evidence.sizes, evidence.call.outline, evidence.fingerprint
        surplus = max(0, round(self._sizes.input - self._sizes.prompt))
        # A prefix that the provider holds comes first. Otherwise the surplus is taken for an image's or a file's.
        self.before = surplus if outline.hidden_by else 0
        self._in_media = self._media_at = 0
        if outline.first_media is not None and evidence.call.seen.count_is_of_prompt:
            self._in_media = surplus
            self._media_at = fingerprint.subtokens(0, fingerprint.segment_starts[outline.first_media])
        self.after = surplus - self.before - self._in_media

    def tokens(self, subtokens: int) -> int:
        return self.before + round(self._sizes.own(subtokens)) + (self._in_media if subtokens > self._media_at else 0)


def layout_of(evidence: Evidence, verdict: Cache) -> Layout:
    ruler, outline, fingerprint = _Ruler(evidence), evidence.call.outline, evidence.fingerprint
    preamble = _PREAMBLE.match(fingerprint.kinds, 0, outline.cacheable_segments)
    assert preamble is not None
    segments = (0, preamble.end(1), preamble.end(2), preamble.end(3), outline.cacheable_segments, -1)
    edges = [ruler.tokens(fingerprint.subtokens_before[fingerprint.segment_starts[segment]]) for segment in segments]
    sent = zip(_PARTS_IN_ORDER, map(sub, edges[1:], edges), strict=True)
    parts = tuple(filter(itemgetter(1), ((Part.UNSEEN, ruler.before), *sent, (Part.UNSEEN, ruler.after))))

    if outline.uncached_field and verdict.where == outline.uncached_field:
        return Layout(parts, resent=((edges[-2], edges[-1]),))
    prefix_break, longest = evidence.comparison.prefix_break, evidence.comparison.longest
    is_blamed = prefix_break and verdict.cause in PREFIX_BREAKS and verdict.where == prefix_break.difference.where
    if not (prefix_break and longest and is_blamed):
        return Layout(parts)
    stretches = ((0, longest.subtokens), *prefix_break.stranded_stretches)
    resent = tuple((ruler.tokens(start), ruler.tokens(end)) for start, end in stretches if end > start)
    return Layout(parts, ruler.tokens(prefix_break.fork_subtokens), resent)
