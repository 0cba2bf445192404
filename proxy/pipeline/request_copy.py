"""A request's side copy, within the room that all calls share."""

from enum import Enum, auto

from proxy.model import Headers, immutable
from proxy.observe.request import MAX_REQUEST_BYTES, NoRoom, header_map, worth_copying
from proxy.pipeline.shedding import Shedding


@immutable
class RequestHead:
    method: str
    # As the upstream gets them.
    path: bytes
    query: bytes
    headers: Headers


# All that `worth_copying` asks about. The other headers are decoded when the request is read, and no call waits.
ABOUT_THE_BODY = (b"content-type", b"content-length")


class Copying(Enum):
    UNDER_WAY = auto()
    WHOLE = auto()
    # It would never be parsed: its type or its size rules that out.
    POINTLESS = auto()
    NO_ROOM = auto()


class RequestCopy:
    """Holds the prompt and the credential, so the tap drops it as soon as it has been looked at."""

    def __init__(self, head: RequestHead, shedding: Shedding) -> None:
        # The client's connection empties its own list when the call ends.
        self.head = RequestHead(head.method, head.path, head.query, head.headers.copy())
        about_the_body = header_map([header for header in head.headers if header[0] in ABOUT_THE_BODY])
        self.state = Copying.UNDER_WAY if worth_copying(head.method, about_the_body) else Copying.POINTLESS
        self.size = 0
        self._chunks: list[bytes] = []
        self._shedding = shedding

    def add(self, chunk: bytes, last: bool) -> None:
        if self.state is not Copying.UNDER_WAY:
            return
        if self.size + len(chunk) > MAX_REQUEST_BYTES:
            self._give_up(Copying.POINTLESS)
        elif not self._shedding.can_copy_request(len(chunk)):
            self._give_up(Copying.NO_ROOM)
        else:
            self._chunks.append(chunk)
            self.size += len(chunk)
            self._shedding.request_bytes += len(chunk)
            if last:
                self.state = Copying.WHOLE
                self._shedding.whole_request_bytes += self.size

    def take_body(self) -> list[bytes] | None:
        """None unless it is whole. Its room stays taken until `release`, for what is parsed from it."""
        chunks, self._chunks = self._chunks, []
        return chunks if self.state is Copying.WHOLE else None

    def take_room(self, size: int) -> None:
        """For what a whole body is decompressed to, which counts as more of it. Raises NoRoom."""
        if not self._shedding.can_copy_request(size):
            raise NoRoom
        self.size += size
        self._shedding.request_bytes += size
        self._shedding.whole_request_bytes += size

    def release(self) -> None:
        self._shedding.request_bytes -= self.size
        if self.state is Copying.WHOLE:
            self._shedding.whole_request_bytes -= self.size
        self._chunks, self.size = [], 0

    def _give_up(self, state: Copying) -> None:
        self.release()
        self.state = state
