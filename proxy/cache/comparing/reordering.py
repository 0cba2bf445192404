"""Whether two prompts fork only because the same tools, keys or blocks come in another order."""

import re
from itertools import pairwise

from proxy.cache.batches import batches
from proxy.cache.comparing.new_prompt import NewPrompt
from proxy.cache.comparing.pair import Pair
from proxy.cache.fingerprints.fingerprint import NOT_JSON, Fingerprint
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.dialects.prompt import Kind
from proxy.model import Cause, Steps

# A quoted key and its colon, as JSON and Python write them. It is sought for about one chunk from the fork.
JSON_KEY = re.compile(r"""["'][\w -]{1,40}["']\s*:""")
JSON_KEY_REACH_CHARACTERS = 640
# A shuffled segment keeps about its length and most of its chunks, and no more than a seam's worth is new in one place.
MAX_SHUFFLE_DRIFT_CHARACTERS = 200
MIN_SHUFFLE_INTACT_SHARE = 0.7
MAX_SEAM_CHARACTERS = 1000


def reordered_json(pair: Pair) -> Cause | None:
    """For a fork in a segment that is JSON as a whole."""
    new, old = pair.new, pair.old
    new_segment, old_segment = new.segment_of(pair.fork), old.segment_of(pair.fork)
    if new.json_hashes[new_segment] == old.json_hashes[old_segment] != NOT_JSON:
        return Cause.KEYS_REORDERED
    if new.kinds[new_segment] == Kind.TOOL and _sorted_tools(new) == _sorted_tools(old):
        return Cause.TOOLS_REORDERED
    return None


def reordered_text(prompt: NewPrompt, pair: Pair) -> Steps[Cause | None]:
    """For blocks or paragraphs, and for JSON that stands within other text."""
    if not (yield from _is_reordering(pair)):
        return None
    is_text = pair.new.json_hashes[pair.new.segment_of(pair.fork)] == NOT_JSON
    has_keys = is_text and (yield from prompt.ask(_has_json_keys, pair.fork))
    if has_keys and not (yield from _whole_segment_moved(pair)):
        return Cause.KEYS_REORDERED
    return Cause.BLOCKS_REORDERED


def _has_json_keys(prompt: FingerprintedPrompt, chunk: int) -> Steps[bool]:
    yield
    segment, offset = prompt.place_of(chunk)
    return bool(JSON_KEY.search(segment.text, offset, offset + JSON_KEY_REACH_CHARACTERS))


def _sorted_tools(prompt: Fingerprint) -> list[int]:
    segments = zip(prompt.kinds, prompt.json_hashes, strict=True)
    return sorted(json_hash for kind, json_hash in segments if kind == Kind.TOOL)


def _is_reordering(pair: Pair) -> Steps[bool]:
    if stretch := (yield from pair.rearranged()):
        # The same letters may also differ in spacing alone, which changes the subtokens.
        same_subtokens = pair.new.subtokens_before[stretch.stop] in pair.old.subtokens_before
        return same_subtokens or (yield from _out_of_order(pair, stretch))
    # Blocks that run into one another share a chunk at every seam, so their letter sums never meet.
    rest = pair.new.rest_of_segment(pair.fork)
    return _same_but_for_seams(pair, rest) and (yield from _out_of_order(pair, rest))


def _same_but_for_seams(pair: Pair, rest: range) -> bool:
    new, old_rest = pair.new, pair.old.rest_of_segment(pair.fork)
    drift = new.characters(rest.start, rest.stop) - pair.old.characters(old_rest.start, old_rest.stop)
    if abs(drift) > MAX_SHUFFLE_DRIFT_CHARACTERS:
        return False
    intact = pair.shared_in(rest)
    if new.subtokens_of(intact) < MIN_SHUFFLE_INTACT_SHARE * new.subtokens(rest.start, rest.stop):
        return False
    seams = (new.characters(before + 1, after) for before, after in pairwise([rest.start - 1, *intact]))
    return max(seams, default=0) <= MAX_SEAM_CHARACTERS


def _out_of_order(pair: Pair, stretch: range) -> Steps[bool]:
    """Whether the stretch's shared chunks stood in another order in the old prompt. A repeat counts once."""
    met: set[int] = set()
    furthest = -1
    for chunks in batches(pair.shared_in(stretch)):
        for chunk in chunks:
            old_place = pair.old_places[pair.new.hashes[chunk]]
            if old_place < furthest and old_place not in met:
                return True
            met.add(old_place)
            furthest = max(furthest, old_place)
        yield
    return False


def _whole_segment_moved(pair: Pair) -> Steps[bool]:
    segment = pair.new.segment_of(pair.fork)
    hashes = pair.new.hashes_of(segment)
    for old_segments in batches(range(segment, len(pair.old.kinds))):
        if hashes in map(pair.old.hashes_of, old_segments):
            return True
        yield
    return False
