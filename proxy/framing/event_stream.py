"""AWS's binary event stream. An event's name is only in a header, so a frame's payload is `{"NAME": payload}`."""

import struct
from zlib import crc32

import orjson

from proxy.framing import ERROR_FRAME, LOST_FRAME, MAX_FRAME_BYTES, Frame
from proxy.framing.decompress import Unreadable

# Total length, length of the headers, and the checksum of those two.
_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
_MAX_HEADER_BYTES = 128 * 1024
# By type. The others, bytes and strings, give their own length.
_VALUE_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class EventStream:
    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self._limit = limit
        self._held = bytearray()
        self._to_skip = 0
        self._adrift = False

    @property
    def mid_frame(self) -> bool:
        return bool(self._held or self._to_skip)

    @property
    def held_bytes(self) -> int:
        return len(self._held)

    def feed(self, chunk: bytes) -> list[Frame]:
        if self._adrift:
            return self.close()
        held = self._held
        held += chunk
        frames: list[Frame] = []
        while True:
            if self._to_skip:
                skipped = min(self._to_skip, len(held))
                del held[:skipped]
                self._to_skip -= skipped
                if self._to_skip:
                    return frames
                frames.append(LOST_FRAME)
            if len(held) < _PRELUDE.size:
                return frames
            total, header_bytes, checksum = _PRELUDE.unpack_from(held)
            if crc32(held[:8]) != checksum or header_bytes > total - _PRELUDE.size - _CHECKSUM_BYTES:
                # Nothing says where the next message starts. What came before is still good, so it is returned first.
                self._adrift, self._held = True, bytearray()
                return frames
            if total > self._limit or header_bytes > _MAX_HEADER_BYTES:
                self._to_skip = total
            elif len(held) < total:
                return frames
            else:
                frames.append(_frame(bytes(held[:total]), header_bytes))
                del held[:total]

    def close(self) -> list[Frame]:
        if self._adrift:
            raise Unreadable("an event stream with a bad checksum")
        return []


def _frame(message: bytes, header_bytes: int) -> Frame:
    if crc32(message[:-_CHECKSUM_BYTES]) != int.from_bytes(message[-_CHECKSUM_BYTES:]):
        return LOST_FRAME
    payload_at = _PRELUDE.size + header_bytes
    try:
        headers = _headers(message[_PRELUDE.size : payload_at])
    except IndexError:
        return LOST_FRAME
    if headers.get(b":message-type") in (b"exception", b"error"):
        return ERROR_FRAME
    name = orjson.dumps(headers.get(b":event-type", b"").decode("latin-1"))
    return b"", b"{%b:%b}" % (name, message[payload_at:-_CHECKSUM_BYTES] or b"{}")


def _headers(block: bytes) -> dict[bytes, bytes]:
    headers, at = {}, 0
    while at < len(block):
        type_at = at + 1 + block[at]
        name, start = block[at + 1 : type_at], type_at + 1
        size = _VALUE_BYTES.get(block[type_at])
        if size is None:
            size, start = int.from_bytes(block[start : start + 2]), start + 2
        at = start + size
        headers[name] = block[start:at]
    return headers
