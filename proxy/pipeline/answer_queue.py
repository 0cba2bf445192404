"""The chunks of one answer that have passed to the client and are yet to be read."""

from proxy.observe.reads import Read
from proxy.pipeline.shedding import MAX_UNREAD_ANSWER_BYTES, Shedding

# A batch's first read finds the processor's caches cold, and costs as much as a dozen later ones.
BATCH_READS = 96
BATCH_BYTES = 64 * 1024


class AnswerQueue:
    def __init__(self, shedding: Shedding) -> None:
        # Until the first token, every read is due at once: the cache diagnosis needs to know that it came.
        self.batching = False
        self.open = True
        # Chunks were dropped for lack of room.
        self.overflowed = False
        self._reads: list[Read] = []
        self._bytes = 0
        self._shedding = shedding

    def __bool__(self) -> bool:
        return bool(self._reads)

    def add(self, read: Read, size: int) -> bool:
        """Whether it is time to read what has gathered."""
        shedding = self._shedding
        short_of_room = shedding.unread_answer_bytes > MAX_UNREAD_ANSWER_BYTES
        if short_of_room and self._bytes + size >= BATCH_BYTES:
            self.overflowed = True
            self.close()
            return True
        self._reads.append(read)
        self._bytes += size
        shedding.unread_answer_bytes += size
        return len(self._reads) >= BATCH_READS or self._bytes >= BATCH_BYTES or not self.batching or short_of_room

    @property
    def is_pressing(self) -> bool:
        """When it is time to read: whether that is for the room that the reads take, and not for the first token."""
        return self.batching or self._bytes >= BATCH_BYTES or self.overflowed

    def take(self) -> tuple[list[Read], int]:
        """The reads and their size, which stays counted until it is given to `release`."""
        taken = self._reads, self._bytes
        self._reads, self._bytes = [], 0
        return taken

    def release(self, size: int) -> None:
        self._shedding.unread_answer_bytes -= size

    def close(self) -> None:
        """Drop what waits. Nothing more is to be added."""
        self.open = False
        self.release(self.take()[1])
