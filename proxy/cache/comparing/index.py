"""From a key to the latest prompt that was filed under it. A long prompt seeks thousands, at the speed of C."""

from collections.abc import Iterable, Iterator
from itertools import repeat, tee
from math import inf
from operator import mod

from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.fingerprints.sizes import HASH_OBJECT_BYTES

# A table that grows is rebuilt in one go, so there are many small ones.
SHARDS = 64
# A table whose keys come and go has three to six slots of 18 bytes for each.
KEY_BYTES = HASH_OBJECT_BYTES + 80


class Index:
    def is_empty(self) -> bool:
        raise NotImplementedError

    def get_each(self, keys: Iterable[int]) -> Iterator[SeenPrompt | None]:
        """Each key is looked up only when its turn comes."""
        raise NotImplementedError

    def get_all(self, keys: Iterable[int]) -> list[SeenPrompt]:
        """A prompt for each key that has one."""
        return list(filter(None, self.get_each(keys)))


class SmallIndex(Index):
    """For the calls in flight, which are few enough for one table. That takes half the time."""

    def __init__(self) -> None:
        self._table: dict[int, SeenPrompt] = {}
        self._latest_arrival = -inf

    def is_empty(self) -> bool:
        return not self._table

    def get_each(self, keys: Iterable[int]) -> Iterator[SeenPrompt | None]:
        return map(self._table.get, keys)

    def add(self, seen: SeenPrompt) -> None:
        table, keys = self._table, list(seen.index_keys)
        if seen.arrived_at < self._latest_arrival:
            keys = [key for key in keys if table.get(key, seen).arrived_at <= seen.arrived_at]
        else:
            self._latest_arrival = seen.arrived_at
        table.update(zip(keys, repeat(seen)))

    def remove(self, seen: SeenPrompt) -> None:
        table = self._table
        for key in seen.index_keys:
            if table.get(key) is seen:
                del table[key]


class LargeIndex(Index):
    def __init__(self) -> None:
        self._shards: list[dict[int, SeenPrompt]] = [{} for _ in range(SHARDS)]
        self._key_count = 0

    def size_bytes(self) -> int:
        return self._key_count * KEY_BYTES

    def is_empty(self) -> bool:
        return not self._key_count

    def get_each(self, keys: Iterable[int]) -> Iterator[SeenPrompt | None]:
        for_shards, keys = tee(keys)
        return map(dict.get, map(self._shards.__getitem__, map(mod, for_shards, repeat(SHARDS))), keys)

    def add(self, seen: SeenPrompt) -> None:
        shards, arrived_at, added = self._shards, seen.arrived_at, 0
        for key in seen.index_keys:
            shard = shards[key % SHARDS]
            holder = shard.get(key)
            if holder is None:
                shard[key] = seen
                added += 1
            elif holder.arrived_at <= arrived_at:
                shard[key] = seen
        self._key_count += added

    def remove(self, seen: SeenPrompt) -> None:
        shards, removed = self._shards, 0
        for key in seen.index_keys:
            shard = shards[key % SHARDS]
            if shard.get(key) is seen:
                del shard[key]
                removed += 1
        self._key_count -= removed
