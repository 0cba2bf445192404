"""From a key to the latest prompt that was filed under it."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import mod

from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.fingerprints.sizes import HASH_OBJECT_BYTES

# A table that grows is rebuilt in one go, so there are many small ones.
SHARDS = 64
# A table whose keys come and go has three to six slots of 18 bytes for each.
KEY_BYTES = HASH_OBJECT_BYTES + 80


class Index:
    def __init__(self) -> None:
        self._shards: list[dict[int, SeenPrompt]] = [{} for _ in range(SHARDS)]
        self._key_count = 0

    def size_bytes(self) -> int:
        return self._key_count * KEY_BYTES

    def is_empty(self) -> bool:
        return not self._key_count

    def get_each(self, keys: Sequence[int]) -> Iterator[SeenPrompt | None]:
        """A long prompt has thousands of keys, so they are looked up at the speed of C."""
        return map(dict.get, map(self._shards.__getitem__, map(mod, keys, repeat(SHARDS))), keys)

    def get_all(self, keys: Sequence[int]) -> list[SeenPrompt]:
        """A prompt for each key that has one."""
        return list(filter(None, self.get_each(keys)))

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
