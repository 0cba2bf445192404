"""Which remembered prompts a new one makes less worth keeping."""

from collections import Counter

from proxy.cache.comparing.index import Index
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.packing import MIN_PACKED_CHUNKS
from proxy.cache.fingerprints.subtokens import SUBTOKENS_PER_TOKEN

# The turn before is filed under the ends of its last segments. One call seldom adds more segments than this.
SOUGHT_LAST_SEGMENTS = 64
# Short messages such as "go on" lead to other conversations too, so a few prompts are tried.
CANDIDATES_BY_ENDING = 3
# An ending this short cannot add up to a miss, even if the estimate of tokens is well off.
NEGLIGIBLE_SUBTOKENS = 160 * SUBTOKENS_PER_TOKEN
# A prompt that has all of this many chunks, taken evenly from another, has nearly all of its text.
SAMPLED_CHUNKS = 16


def likely_predecessors(seen: SeenPrompt, index: Index) -> list[SeenPrompt]:
    """The prompts that end in one of its last segments, and the one that holds most of its keys."""
    new = seen.fingerprint
    endings = [new.hashes[end - 1] for end in reversed(new.segment_starts[1:][-SOUGHT_LAST_SEGMENTS:])]
    candidates = list(dict.fromkeys(index.get_all(endings)))[:CANDIDATES_BY_ENDING]
    # Counting is the dearer way, and a short prompt that is overlooked takes little room.
    if (not candidates or len(new) >= MIN_PACKED_CHUNKS) and (holders := index.get_all(seen.index_keys)):
        counts = Counter(holders)
        candidates.append(max(counts, key=counts.__getitem__))
    return [old for old in dict.fromkeys(candidates) if old.arrived_at <= seen.arrived_at]


def supersedes(new: Fingerprint, old: Fingerprint, fork: int) -> bool:
    """Whether the provider was given the old prompt again, on the same terms, but for a negligible ending."""
    return (
        fork > 0
        and old.subtokens(fork) <= NEGLIGIBLE_SUBTOKENS
        and new.settings == old.settings
        and new.possible_settings == old.possible_settings
        and set(old.breakpoints.values()) <= set(new.breakpoints.values())
    )


def rewrites(new: Fingerprint, old: Fingerprint, fork: int) -> bool:
    """Whether the two part early and the old text follows all the same, as it does under a timestamp."""
    stride = (len(old) - fork) // (SAMPLED_CHUNKS + 1)
    if not stride or fork > len(old) - fork:
        return False
    new_hashes, at = new.hashes.tobytes(), 0
    for chunk in range(fork + stride, len(old), stride)[:SAMPLED_CHUNKS]:
        at = new_hashes.find(old.hashes[chunk : chunk + 1].tobytes(), at)
        if at < 0:
            return False
    return True
