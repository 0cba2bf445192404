"""HTTP/2, parsed by h2 inside the socket's read callback.

A connection carries one call at a time, so no call waits behind another's slow client or a server's cap on streams.
It is always read, even while idle or paused, so that pings are answered. A pause withholds window instead.
"""

import asyncio
import re
from collections.abc import AsyncIterable
from dataclasses import dataclass

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.settings import SettingCodes, Settings
from hpack import NeverIndexedHeaderTuple

from proxy.model import Headers
from proxy.relay.upstream.answer import FINAL_STATUSES, Answer, has_no_body
from proxy.relay.upstream.failures import STREAM_NOT_BEGUN, STREAM_RESET, UPSTREAM
from proxy.relay.upstream.frames import BadFrame, FrameSplitter, last_stream_if_goaway
from proxy.relay.upstream.http1 import MAX_HEAD_BYTES
from proxy.relay.upstream.interface import UpstreamRequest
from proxy.relay.upstream.wire import Ending, Wire

# The most that is held for a slow client. It lets about 10 MB a second through a round trip of 50 ms.
WINDOW_BYTES = 512 * 1024
# An upload waits for the socket after each frame, so only a peer that pings and never reads leaves this much unsent.
MAX_UNSENT_BYTES = 1024 * 1024
OUR_SETTINGS = {
    SettingCodes.ENABLE_PUSH: 0,
    SettingCodes.INITIAL_WINDOW_SIZE: WINDOW_BYTES,
    SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD_BYTES,
    # A table for compressing headers would keep them after their call.
    SettingCodes.HEADER_TABLE_SIZE: 0,
}
# The caller's headers pass as they are, and so do the upstream's cookies.
CONFIGURATION = H2Configuration(validate_outbound_headers=False, normalize_inbound_headers=False)

# HTTP/2 allows names and values that the client's HTTP/1.1 does not (RFC 9110, sections 5.1 and 5.5).
HTTP1_NAME = re.compile(rb"[a-z0-9!#$%&'*+.^_`|~-]+")
HTTP1_VALUE = re.compile(rb"[\t\x20-\x7e\x80-\xff]*")


@dataclass(slots=True)
class _Stream:
    id: int
    method: str
    answer: Answer
    # What is left of the answer's content-length, if it has one.
    bytes_due: int | None = None
    # Received, and not yet given back to the peer as window.
    unacknowledged_bytes: int = 0
    was_reset: bool = False


class Http2Connection:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.party = UPSTREAM
        self._frames = FrameSplitter()
        self._stream: _Stream | None = None
        self._flowing = True
        self._going_away = False
        self._window_changed = asyncio.Event()
        self._h2 = H2Connection(CONFIGURATION)
        self._h2.local_settings = Settings(client=True, initial_values=OUR_SETTINGS)
        self._h2.decoder.max_header_list_size = MAX_HEAD_BYTES
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(WINDOW_BYTES - self._h2.inbound_flow_control_window)
        self._flush()
        wire.hand_to(self)

    def start(self, request: UpstreamRequest, answer: Answer) -> None:
        if not self._takes_streams():
            answer.fail(STREAM_NOT_BEGUN if self.wire.open or self._going_away else UPSTREAM.no_answer())
            return
        stream = self._stream = _Stream(self._h2.get_next_available_stream_id(), request.method, answer)
        body = request.body
        self._h2.send_headers(stream.id, _request_fields(request), end_stream=body == b"")
        if body == b"":
            answer.request_sent()
        elif isinstance(body, bytes) and len(body) <= self._room(stream):
            self._h2.send_data(stream.id, body, end_stream=True)
            answer.request_sent()
        else:
            answer.upload_with(self._upload(stream, body))
        self._flush()

    def set_flowing(self, flowing: bool) -> None:
        self._flowing = flowing
        if flowing and self._stream and self.wire.open:
            self._acknowledge(self._stream)
            self._flush()

    def finish(self) -> bool:
        # The next call needs the window that this one's last bytes took.
        self.set_flowing(True)
        self._stream = None
        # A server may fill the header table although it was asked not to.
        return self._takes_streams() and not self._h2.decoder.header_table.dynamic_entries

    def alive(self) -> bool:
        return self.wire.still_open() and self._takes_streams()

    def close(self) -> None:
        self.wire.abort()

    def _takes_streams(self) -> bool:
        return (
            self.wire.open
            and not self._going_away
            # Counting the open streams also makes h2 forget the closed ones.
            and self._h2.open_outbound_streams == 0
            and self._h2.remote_settings.max_concurrent_streams > 0
            and self._h2.highest_outbound_stream_id < self._h2.HIGHEST_ALLOWED_STREAM_ID
        )

    def _flush(self) -> None:
        if data := self._h2.data_to_send():
            self.wire.write(data)

    # Sending a body.

    async def _upload(self, stream: _Stream, body: bytes | AsyncIterable[bytes]) -> None:
        if isinstance(body, bytes):
            await self._send_data(stream, body)
        else:
            async for data in body:
                await self._send_data(stream, data)
                if not self._can_send(stream):
                    return
        if self._can_send(stream):
            self._h2.end_stream(stream.id)
            self._flush()
            stream.answer.request_sent()

    async def _send_data(self, stream: _Stream, data: bytes) -> None:
        sent = 0
        while sent < len(data) and self._can_send(stream):
            if (room := self._room(stream)) > 0:
                self._h2.send_data(stream.id, data[sent : sent + room])
                sent += room
                self._flush()
                await self.wire.drain()
            else:
                self._window_changed.clear()
                await self._window_changed.wait()

    def _can_send(self, stream: _Stream) -> bool:
        return self.wire.open and not stream.was_reset

    def _room(self, stream: _Stream) -> int:
        """For the next frame. It is below zero when the peer has shrunk a window that was in use."""
        # The peer may allow larger frames than it is wise to queue.
        return min(self._h2.local_flow_control_window(stream.id), FrameSplitter.MAX_PAYLOAD_BYTES)

    # Called by the wire.

    def received(self, data: bytes, at: float) -> None:
        pieces: list[bytes] = []
        stream, ended, valid = self._stream, False, True
        try:
            # Frame by frame, since h2 drops the events of good frames when a bad one comes in the same read.
            for frame in self._frames.split(data):
                # h2 refuses every frame after a GOAWAY, though the streams that it spares go on.
                if (last_stream := last_stream_if_goaway(frame)) is not None:
                    self._go_away(last_stream)
                    continue
                for event in self._h2.receive_data(frame):
                    if isinstance(event, events.WindowUpdated | events.RemoteSettingsChanged):
                        self._window_changed.set()
                    elif stream and getattr(event, "stream_id", None) == stream.id:
                        ended |= self._on_stream_event(stream, event, pieces, at)
        # h2 lets a ValueError through for some malformed headers.
        except (H2Error, BadFrame, ValueError):
            valid = False
        if stream:
            self._pass_on(stream, b"".join(pieces), at, ended)
        if not valid or self.wire.unsent_bytes > MAX_UNSENT_BYTES:
            self.wire.abort()
            return
        if stream and self._flowing:
            self._acknowledge(stream)
        self._flush()

    def ended(self, ending: Ending) -> None:
        if self._stream:
            self._stream.answer.break_off()

    def _on_stream_event(self, stream: _Stream, event: events.Event, pieces: list[bytes], at: float) -> bool:
        """Returns whether the answer is now whole. Interim answers and trailers are not relayed."""
        if isinstance(event, events.DataReceived):
            stream.unacknowledged_bytes += event.flow_controlled_length
            if stream.bytes_due is not None:
                stream.bytes_due -= len(event.data)
                if stream.bytes_due < 0:
                    raise BadFrame
            pieces.append(event.data)
        elif isinstance(event, events.ResponseReceived):
            _begin(stream, [(bytes(name), bytes(value)) for name, value in event.headers], at)
        elif isinstance(event, events.StreamEnded):
            if stream.bytes_due:
                raise BadFrame
            return True
        elif isinstance(event, events.StreamReset):
            stream.was_reset = True
            if not stream.answer.status:
                stream.answer.fail(STREAM_NOT_BEGUN if event.error_code == ErrorCodes.REFUSED_STREAM else STREAM_RESET)
        return False

    def _pass_on(self, stream: _Stream, chunk: bytes, at: float, ended: bool) -> None:
        if ended:
            stream.answer.next_is_last()
        if chunk:
            stream.answer.deliver(chunk, at)
        # A reset after the declared length only tells us to stop uploading.
        if ended or (stream.was_reset and stream.bytes_due == 0):
            stream.answer.end()
        elif stream.was_reset:
            stream.answer.break_off()

    def _go_away(self, last_stream: int) -> None:
        self._going_away = True
        if (stream := self._stream) and stream.id > last_stream:
            stream.was_reset = True
            if not stream.answer.status:
                stream.answer.fail(STREAM_NOT_BEGUN)

    def _acknowledge(self, stream: _Stream) -> None:
        if stream.unacknowledged_bytes:
            self._h2.acknowledge_received_data(stream.unacknowledged_bytes, stream.id)
            stream.unacknowledged_bytes = 0


def _request_fields(request: UpstreamRequest) -> list[NeverIndexedHeaderTuple]:
    """None of them enters the compression table, where a key would outlive its call."""
    (_, host), *headers = request.headers
    line = [(b":method", request.method.encode()), (b":scheme", b"https"), (b":authority", host)]
    fields = [*line, (b":path", request.target), *headers]
    return [NeverIndexedHeaderTuple(name, value) for name, value in fields if name != b"transfer-encoding"]


def _begin(stream: _Stream, fields: Headers, at: float) -> None:
    by_name = dict(fields)
    status = int(by_name[b":status"])
    if status not in FINAL_STATUSES:
        stream.answer.fail(UPSTREAM.invalid_status())
        raise BadFrame
    headers = [field for field in fields if not field[0].startswith(b":")]
    if not all(HTTP1_NAME.fullmatch(name) and HTTP1_VALUE.fullmatch(value) for name, value in headers):
        raise BadFrame
    if has_no_body(stream.method, status):
        stream.bytes_due = 0
    elif b"content-length" in by_name:
        stream.bytes_due = int(by_name[b"content-length"])
    stream.answer.begin(status, headers, at)
