"""For `--explain`: holds recent prompts in memory, so that a fault's differing text can be shown after the run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec
from cachetools import LRUCache

from proxy.cache.digesting import Arrival
from proxy.cache.explaining.findings import is_a_difference, with_texts
from proxy.cache.explanation import Explanation
from proxy.cli.explain.printing import MAX_FINDINGS_SHOWN
from proxy.dialects.prompt import Prompt, Segment
from proxy.dialects.reuse.segments import read_segment
from proxy.model import Call, Cause

# About a hundred prompts that each fill a context of 128,000 tokens.
MAX_RECENT_BYTES = 64 * 2**20
# What a segment takes beside its text, and how many times its spelling parsed JSON takes.
SEGMENT_BYTES = 200
PARSED_JSON_FACTOR = 8
# A shorter key is a placeholder like "none", which may well be a word of the prompt.
MIN_KEY_CHARACTERS = 12


@dataclass(frozen=True, slots=True)
class Example:
    call: Call
    # The earlier prompt and the call's own. None if one had to make room.
    prompts: tuple[Prompt, Prompt] | None


class Differences:
    def __init__(self) -> None:
        self._recent: LRUCache[str, Prompt] = LRUCache(MAX_RECENT_BYTES, getsizeof=_size)
        self._examples: dict[tuple[str, str | None, Cause | None], Example] = {}

    def hold(self, arrival: Arrival) -> None:
        if _size(arrival.prompt) <= MAX_RECENT_BYTES:
            self._recent[arrival.call_id] = _without_credential(arrival)

    def add(self, call: Call, encoded: bytes) -> None:
        """Each kind of fault keeps its first example that can be shown."""
        if not is_a_difference(call.cache.cause):
            return
        kind = call.route, call.model, call.cache.cause
        known = self._examples.get(kind)
        is_wanted = known.prompts is None if known else len(self._examples) < MAX_FINDINGS_SHOWN
        if is_wanted:
            earlier, later = self._recent.get(call.cache.follows or ""), self._recent.get(call.id)
            self._examples[kind] = Example(call, (earlier, later) if earlier and later else None)

    def explained(self) -> Iterator[tuple[Example, Explanation]]:
        for example in self._examples.values():
            cache = example.call.cache
            fault = Explanation(True, cache.shared_tokens or 0, cause=cache.cause, where=cache.where)
            yield example, with_texts(fault, *example.prompts) if example.prompts else fault


def _size(prompt: Prompt) -> int:
    texts = (len(each.text) * (1 if each.structure is None else PARSED_JSON_FACTOR) for each in prompt.segments)
    return sum(texts) + SEGMENT_BYTES * (len(prompt.segments) + 1)


def _without_credential(arrival: Arrival) -> Prompt:
    """Excerpts hide the keys whose shapes are known. The call's own is hidden whatever its shape."""
    keys = [word for word in arrival.credential.split() if len(word) >= MIN_KEY_CHARACTERS]

    def masked(segment: Segment) -> Segment:
        for key in keys:
            if key in segment.text:
                segment = msgspec.structs.replace(segment, text=segment.text.replace(key, "*" * len(key)))
        return segment

    return replace(arrival.prompt, segments=[masked(read_segment(each)) for each in arrival.prompt.segments])
