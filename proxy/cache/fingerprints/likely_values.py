"""Chooses the chunks of a new prompt that are searched for values before anything is known to differ.

The next prompt can be shown to differ in a value alone only if this one's values were kept. Searching is slow, so it
is done where they are likeliest. A comparison later adds the chunks at which this prompt was found to differ.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice

from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.dialects.prompt import Kind
from proxy.model import Steps

# The system text and the first message, whose first lines are where templates put the date.
SEARCHED_OPENINGS = 2
# Besides those, the first few chunks in which a quick look finds something.
SEARCHED_HITS = 3
# The look ends here, so that its cost does not grow with the prompt. An early value strands the most.
SCANNED_CHARACTERS = 40_000
SCANNED_SEGMENTS = 200


def search_likely_chunks(prompt: FingerprintedPrompt) -> Steps[None]:
    readable = [index for index, segment in enumerate(prompt.segments[:SCANNED_SEGMENTS]) if not segment.opaque]
    messages = (index for index in readable if prompt.segments[index].kind is not Kind.TOOL)
    for index in islice(messages, SEARCHED_OPENINGS):
        prompt.search_for_values(prompt.fingerprint.segment_starts[index])
    for chunk in islice(_chunks_with_hits(prompt, readable), SEARCHED_HITS):
        yield
        prompt.search_for_values(chunk)


def _chunks_with_hits(prompt: FingerprintedPrompt, segments: list[int]) -> Iterator[int]:
    characters_before = prompt.fingerprint.characters_before
    for index in segments:
        origin, offset = characters_before[prompt.fingerprint.segment_starts[index]], 0
        if origin > SCANNED_CHARACTERS:
            return
        while (hit := prompt.find_likely_value(index, offset, SCANNED_CHARACTERS - origin)) is not None:
            chunk = bisect_right(characters_before, origin + hit) - 1
            yield chunk
            offset = characters_before[chunk + 1] - origin
