"""Numbers under digests, within a bound on their memory. Whatever it forgets is only worked out again."""

from sys import getsizeof

# Besides its numbers, an entry takes a digest, a `bytes` object and up to three slots of a table that has just grown.
ENTRY_BYTES = getsizeof(2**63) + getsizeof(b"") + 60

# None for what is not worth remembering.
Digest = int | None


class Memo:
    """Kept in two halves. When the newer is full, the older is dropped, and with it whatever was not used meanwhile.

    Unlike a list in order of use, this costs nothing when an entry is found.
    """

    def __init__(self, max_bytes: int) -> None:
        self._half_bytes = max_bytes // 2
        self._newer: dict[Digest, bytes] = {}
        self._older: dict[Digest, bytes] = {}
        self._newer_bytes = 0

    def get(self, digest: Digest) -> bytes | None:
        numbers = self._newer.get(digest)
        if numbers is None and (numbers := self._older.pop(digest, None)) is not None:
            self.put(digest, numbers)
        return numbers

    def put(self, digest: Digest, numbers: bytes) -> None:
        size = ENTRY_BYTES + len(numbers)
        if digest is None or size > self._half_bytes:
            return
        if self._newer_bytes + size > self._half_bytes:
            self._older, self._newer, self._newer_bytes = self._newer, {}, 0
        self._newer[digest] = numbers
        self._newer_bytes += size


# It has room for nothing, so everything is worked out afresh.
NO_MEMO = Memo(max_bytes=0)
