"""Looks up the few recent prompts that are worth comparing with a new one."""

from collections import Counter
from collections.abc import Callable, Iterable
from operator import attrgetter, itemgetter

from proxy.cache.batches import BATCH_ITEMS, batches
from proxy.cache.comparing.index import Index
from proxy.cache.comparing.index_keys import IndexKeys
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.model import Steps, immutable

# The prompts with most anchors in the new text are likely of its application; those with the last, of its
# conversation. The second of each is a spare, since the first may only hold the same document.
CANDIDATES_BY_ANCHORS = 2


@immutable
class Match:
    """An earlier prompt, and how much of the new one's opening it shares."""

    seen: SeenPrompt
    chunks: int
    subtokens: int
    # A later turn had already sent the earlier prompt again, which renewed it in the provider's cache.
    was_renewed: bool = False


_HAS_PROMPT = itemgetter(1)
_LENGTH_THEN_TIME = attrgetter("chunks", "seen.arrived_at")


def longest_of(matches: Iterable[Match]) -> Match | None:
    """Among equals, the latest."""
    return max(matches, key=_LENGTH_THEN_TIME, default=None)


class Matcher:
    """Seeks one new prompt. Prompts that arrived before `since` are not recent, and are passed over."""

    def __init__(self, new: Fingerprint, keys: IndexKeys, since: float) -> None:
        self._new, self._keys, self._since = new, keys, since
        self._ends = keys.ends_to_seek()
        self._matches: dict[SeenPrompt, Match] = {}

    def all_matches(self) -> list[Match]:
        """Each prompt that has been matched so far, once."""
        return list(self._matches.values())

    def match(self, seen: SeenPrompt) -> Match:
        if (match := self._matches.get(seen)) is None:
            chunks = self._new.common_prefix(seen.fingerprint)
            match = self._matches[seen] = Match(seen, chunks, self._new.subtokens(0, chunks), seen.superseded)
        return match

    def find_in(self, index: Index) -> Steps[list[Match]]:
        """The longest prefix under any settings and under the same, and prompts that have text from after those."""
        if index.is_empty():
            return []
        matches = []
        for keys_at in (self._keys.prefixes, self._keys.prefixes_with_settings):
            if filed := (yield from self._longest_filed(index, keys_at, self._ends)):
                matches.append(self.match(filed.seen))
        known_chunks = max((match.chunks for match in matches), default=0)
        anchored = yield from self._anchored_after(index, known_chunks)
        return matches + [self.match(seen) for seen in anchored if seen.arrived_at >= self._since]

    def find_written_in(self, index: Index, ends_within_reach: list[int]) -> Steps[Match | None]:
        """The longest prefix that ended at an earlier prompt's breakpoint, and that this prompt's breakpoints reach."""
        return (yield from self._longest_filed(index, self._keys.prefixes_at_breakpoints, ends_within_reach))

    def _longest_filed(
        self, index: Index, keys_at: Callable[[list[int]], Iterable[int]], ends: list[int]
    ) -> Steps[Match | None]:
        """The match is as long as the prefix that was filed; the two prompts may agree for longer."""
        for some in batches(ends):
            for end, seen in filter(_HAS_PROMPT, zip(some, index.get_each(keys_at(some)), strict=True)):
                if seen and seen.arrived_at >= self._since:
                    return Match(seen, end, self._new.subtokens(0, end), seen.superseded)
            if len(some) == BATCH_ITEMS:
                yield
        return None

    def _anchored_after(self, index: Index, start: int) -> Steps[list[SeenPrompt]]:
        hits: list[SeenPrompt] = []
        for hashes in batches(self._new.hashes[start:]):
            hits += index.get_all(hashes)
            if len(hashes) == BATCH_ITEMS:
                yield
        if not hits:
            return []
        holders = list(dict.fromkeys(reversed(hits)))
        if len(holders) == 1:
            return holders
        with_most = [seen for seen, _ in Counter(hits).most_common(CANDIDATES_BY_ANCHORS)]
        with_last = holders[:CANDIDATES_BY_ANCHORS]
        return with_most + with_last
