"""One call's share of the room for large events and unstreamed answers, which are held until they are whole."""

from proxy.model import Steps
from proxy.observe.call import CallObserver
from proxy.observe.reads import Read
from proxy.pipeline.shedding import SMALL_FRAME_BYTES, Shedding


class FrameRoom:
    __slots__ = ("_observer", "_shedding", "_taken")

    def __init__(self, observer: CallObserver, shedding: Shedding) -> None:
        self._observer = observer
        self._shedding = shedding
        self._taken = 0

    def read(self, reads: list[Read]) -> Steps[None]:
        """Gives the observer these reads, and makes it skip the answer once a frame outgrows the room.

        It looks after every step, because one compressed read can hold the largest frame. Room is only given back at
        the end, so that a frame still counts while it is parsed.
        """
        observer = self._observer
        for _ in observer.chunks(reads):
            held = observer.held_bytes
            if held > SMALL_FRAME_BYTES and held > self._taken:
                if not self._shedding.can_hold_frame(held - self._taken):
                    observer.skip_answer()
                    break
                self._take_in_all(held)
            yield
        self.give_back_spare()

    def give_back_spare(self) -> None:
        if self._taken:
            held = self._observer.held_bytes
            self._take_in_all(held if held > SMALL_FRAME_BYTES else 0)

    def _take_in_all(self, size: int) -> None:
        self._shedding.unfinished_frame_bytes += size - self._taken
        self._taken = size
