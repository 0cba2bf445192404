"""Which changes between requests one upstream's cache has survived, and which it has not.

A provider may strip a header line from the prompt, or pay no heed to a field. Only its counts can show that.
"""

from collections import Counter
from collections.abc import Hashable

from cachetools import LRUCache

# Callers choose these, so they are bounded.
MAX_DIFFERENCES = 64
MAX_SETTING_VALUES = 128
# Each survival excuses a difference once, up to this many times, so one lucky hit cannot hide a real fault for long.
MAX_EXCUSES = 4


class ChangesSurvived:
    def __init__(self) -> None:
        # By a setting's name: how often the cache was read, or lost, across a change of it.
        self.setting_survived: Counter[str] = Counter()
        self.setting_split: Counter[str] = Counter()
        self._excuses: LRUCache[Hashable, int] = LRUCache(MAX_DIFFERENCES)
        self._met: LRUCache[Hashable, bool] = LRUCache(MAX_DIFFERENCES)
        self._values: LRUCache[int, bool] = LRUCache(MAX_SETTING_VALUES)

    def note_difference_survived(self, difference: Hashable) -> None:
        self._excuses[difference] = min(MAX_EXCUSES, self._excuses.get(difference, 0) + 1)

    def use_excuse(self, difference: Hashable) -> bool:
        if not self._excuses.get(difference):
            return False
        self._excuses[difference] -= 1
        return True

    def meet(self, thing: Hashable) -> bool:
        """Whether an earlier call here showed the same."""
        met_before = self._met.get(thing, False)
        if not met_before:
            self._met[thing] = True
        return met_before

    def meet_value(self, setting_hash: int) -> bool:
        """Whether an earlier call here had this value, and so may have left a cache of its own."""
        met_before = self._values.get(setting_hash, False)
        if not met_before:
            self._values[setting_hash] = True
        return met_before
