"""Plain readers of whole bodies, which ours must agree with. They share no code with the product."""

import json
import re
import struct
from codecs import BOM_UTF8
from zlib import crc32

from botocore.eventstream import EventStreamBuffer, EventStreamMessage

_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
# orjson reads a whole number as a float once it needs more than 64 bits.
_EXACT_DIGITS = 18


def server_sent_events(body: bytes) -> list[tuple[bytes, bytes]]:
    """Each event's name and data, by the HTML standard."""
    events, name, data = [], b"", []
    *lines, _unfinished = re.split(rb"\r\n|\r|\n", body.removeprefix(BOM_UTF8))
    for line in lines:
        field, _, value = line.partition(b":")
        if not line:
            if data:
                events.append((name, b"\n".join(data)))
            name, data = b"", []
        elif field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.removeprefix(b" ")
    return events


def aws_messages(body: bytes) -> list[EventStreamMessage]:
    """As AWS's own SDK reads them. It raises all kinds of error for a damaged stream."""
    buffer = EventStreamBuffer()
    buffer.add_data(body)
    return list(buffer)


def aws_message(headers: bytes, payload: bytes) -> bytes:
    lengths = struct.pack(">II", _PRELUDE.size + len(headers) + len(payload) + _CHECKSUM_BYTES, len(headers))
    message = lengths + crc32(lengths).to_bytes(_CHECKSUM_BYTES) + headers + payload
    return message + crc32(message).to_bytes(_CHECKSUM_BYTES)


def aws_headers(event_name: bytes) -> bytes:
    kind = b"exception" if event_name.endswith(b"Exception") else b"event"
    strings = {b":message-type": kind, b":%b-type" % kind: event_name}
    return b"".join(b"%c%b\x07%b%b" % (len(key), key, len(text).to_bytes(2), text) for key, text in strings.items())


def spelling(value: object) -> str:
    """Equal for equal values of JSON. It minds the order of keys, tells 1 from true, and lets NaN equal itself."""
    spelt = json.dumps(value, ensure_ascii=False)
    return json.dumps(json.loads(spelt, parse_int=_as_orjson_would), ensure_ascii=False)


def _as_orjson_would(digits: str) -> float:
    return int(digits) if len(digits) <= _EXACT_DIGITS else float(digits)
