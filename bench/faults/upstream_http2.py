"""The same upstream over HTTP/2, and nothing else, so that a proxy which falls back to HTTP/1.1 fails the run.

A script's answer is written in HTTP/1.1, and is translated as far as it goes: a cut answer gives a stream with no end,
and bytes that do not parse give a frame that does not. An ending on the main route resets only the call's stream.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import httptools
from h2.errors import ErrorCodes

from bench.common.sockets import READ_BYTES
from bench.faults.journal import Journal
from bench.faults.script import Ending, GoAway, Script
from bench.faults.settings import ALONE, MAIN
from bench.faults.sockets import break_off
from bench.faults.upstream import Scripts, Upstream

_HIGHEST_STREAM_ID = 2**31 - 1
# Between a warning and the GOAWAY that names the last stream: many round trips on loopback.
_WARNING_SECONDS = 0.05
# Two types of frame and a flag, by their numbers on the wire.
_HEADERS, _GOAWAY = 0x1, 0x7
_END_HEADERS = 0x4
# Names entry 0 of the header table, which does not exist.
_BAD_HEADER_BLOCK = b"\x80"
_ONLY_HTTP1_HEADERS = (b"transfer-encoding", b"connection")


class Http2Upstream(Upstream):
    protocol = "h2"

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await _Connection(self._scripts, self._journal, writer).serve(reader)


def _frame(kind: int, flags: int, stream_id: int, payload: bytes) -> bytes:
    """For what h2 will not send: a broken frame, or a GOAWAY after which streams go on."""
    return len(payload).to_bytes(3) + bytes((kind, flags)) + stream_id.to_bytes(4) + payload


class _Translation:
    """What a script's HTTP/1.1 bytes have said so far."""

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._fields: list[tuple[bytes, bytes]] = []
        self.unsent_head: list[tuple[bytes, bytes]] = []
        self.unsent_body = bytearray()
        self.complete = self.garbled = False

    def feed(self, piece: bytes) -> None:
        try:
            self._parser.feed_data(piece)
        except httptools.HttpParserError:
            self.garbled = True

    def on_header(self, name: bytes, value: bytes) -> None:
        if name not in _ONLY_HTTP1_HEADERS:
            self._fields.append((name, value))

    def on_headers_complete(self) -> None:
        self.unsent_head = [(b":status", b"%d" % self._parser.get_status_code()), *self._fields]

    def on_body(self, body: bytes) -> None:
        self.unsent_body += body

    def on_message_complete(self) -> None:
        self.complete = True


@dataclass
class _Stream:
    id: int
    script: Script
    body: bytearray = field(default_factory=bytearray)
    uploaded: asyncio.Event = field(default_factory=asyncio.Event)


class _Connection:
    def __init__(self, scripts: Scripts, journal: Journal, writer: asyncio.StreamWriter) -> None:
        self._scripts, self._journal, self._writer = scripts, journal, writer
        self._h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        # The streams whose answers are not finished, and the task that plays each stream's script.
        self._streams: dict[int, _Stream] = {}
        self._playing: dict[int, asyncio.Task[None]] = {}
        self._tasks = asyncio.TaskGroup()
        self._window_opened = asyncio.Event()
        self._last_stream_served = _HIGHEST_STREAM_ID
        self._going_away = self._broken = False

    async def serve(self, reader: asyncio.StreamReader) -> None:
        self._h2.initiate_connection()
        self._flush()
        async with self._tasks:
            # A breach of the protocol ends the connection, which fails its calls and so the run.
            with suppress(OSError, h2.exceptions.ProtocolError):
                while data := await reader.read(READ_BYTES):
                    for event in () if self._broken else self._h2.receive_data(data):
                        self._on_event(event)
                    self._flush()
            self._broken = True
            for task in self._playing.values():
                task.cancel()

    def _on_event(self, event: h2.events.Event) -> None:
        match event:
            case h2.events.RequestReceived():
                self._begin(event.stream_id, dict(event.headers)[b"x-call"].decode())
            case h2.events.DataReceived():
                self._receive(event)
            case h2.events.StreamEnded() if event.stream_id in self._streams:
                self._streams[event.stream_id].uploaded.set()
            case h2.events.StreamReset() if event.stream_id in self._streams:
                self._playing[event.stream_id].cancel()
                self._finish(event.stream_id)
            case h2.events.WindowUpdated() | h2.events.RemoteSettingsChanged():
                self._window_opened.set()

    def _begin(self, stream_id: int, name: str) -> None:
        # A stream past the GOAWAY's last is ignored, as is one whose client has left already.
        if stream_id > self._last_stream_served or not (script := self._scripts(name)):
            return
        if script.turned_away_once:
            script.turned_away_once = False
            # A client's streams have odd numbers, and 0 means that none was served.
            self._last_stream_served = max(0, stream_id - 2)
            self._send_goaway(self._last_stream_served)
            return
        self._journal.note_head(name)
        stream = self._streams[stream_id] = _Stream(stream_id, script)
        stream.script.head_reached_upstream.set()
        self._playing[stream_id] = task = self._tasks.create_task(self._play(stream))
        task.add_done_callback(lambda _: self._playing.pop(stream_id))

    def _receive(self, data: h2.events.DataReceived) -> None:
        """The connection's window always opens again. A stream's opens only if its body is being read."""
        if not data.flow_controlled_length:
            return
        self._h2.increment_flow_control_window(data.flow_controlled_length)
        stream = self._streams.get(data.stream_id)
        if stream and stream.script.upstream_reads_body:
            stream.body += data.data
            # The same read may have held the stream's reset.
            with suppress(h2.exceptions.StreamClosedError, KeyError):
                self._h2.increment_flow_control_window(data.flow_controlled_length, stream.id)

    async def _play(self, stream: _Stream) -> None:
        script = stream.script
        if script.upstream_reads_body:
            await stream.uploaded.wait()
        self._journal.note_request(script, bytes(stream.body) if script.upstream_reads_body else None)
        with suppress(OSError, h2.exceptions.ProtocolError):
            await self._answer(stream)
            if script.upstream_ending not in ("keep", "stall"):
                await asyncio.sleep(script.upstream_ending_delay)
                self._end(stream, script.upstream_ending)
            elif stream.id in self._streams:
                # A stall lasts until the proxy resets the stream or closes the connection.
                await asyncio.Future()

    async def _answer(self, stream: _Stream) -> None:
        script, answer = stream.script, _Translation()
        for index, piece in enumerate(script.answer_wire):
            if index and script.gap_seconds:
                await asyncio.sleep(script.gap_seconds)
            if script.goaway and script.goaway[0] == index:
                await self._go_away(script.goaway[1])
            answer.feed(piece)
            if answer.unsent_head:
                self._h2.send_headers(stream.id, answer.unsent_head)
                answer.unsent_head = []
            await self._send_body(stream.id, answer.unsent_body)
            self._flush()
            if answer.garbled:
                self._write(_frame(_HEADERS, _END_HEADERS, stream.id, _BAD_HEADER_BLOCK))
                return
        if answer.complete:
            self._h2.end_stream(stream.id)
            self._finish(stream.id)

    async def _send_body(self, stream_id: int, unsent: bytearray) -> None:
        while unsent:
            room = min(self._h2.local_flow_control_window(stream_id), self._h2.max_outbound_frame_size)
            if room <= 0:
                self._window_opened.clear()
                await self._window_opened.wait()
                continue
            self._h2.send_data(stream_id, bytes(unsent[:room]))
            del unsent[:room]
            self._flush()
            await self._writer.drain()
            # Draining need not yield, and a closed connection is noticed only on another turn of the loop.
            await asyncio.sleep(0)

    async def _go_away(self, manner: GoAway) -> None:
        """Leaves the closing to the proxy, so a drained connection that it forgets stays visible."""
        if self._going_away:
            return
        self._going_away = True
        if manner == "warned":
            self._send_goaway(_HIGHEST_STREAM_ID)
            await asyncio.sleep(_WARNING_SECONDS)
        self._last_stream_served = self._h2.highest_inbound_stream_id
        self._send_goaway(self._last_stream_served)

    def _send_goaway(self, last_stream_id: int) -> None:
        self._flush()
        self._write(_frame(_GOAWAY, 0, 0, last_stream_id.to_bytes(4) + ErrorCodes.NO_ERROR.to_bytes(4)))

    def _end(self, stream: _Stream, ending: Ending) -> None:
        if stream.script.route == MAIN:
            # After a whole answer, a reset with no error only declines the rest of the upload.
            answered = stream.id not in self._streams
            self._h2.reset_stream(stream.id, ErrorCodes.NO_ERROR if answered else ErrorCodes.INTERNAL_ERROR)
            self._finish(stream.id)
        elif stream.script.route == ALONE or not self._streams:
            # On the other routes the ending is an idle timeout, which spares a connection that is in use again.
            self._broken = True
            break_off(ending, self._writer)

    def _finish(self, stream_id: int) -> None:
        self._streams.pop(stream_id, None)
        self._flush()

    def _flush(self) -> None:
        self._write(self._h2.data_to_send())

    def _write(self, data: bytes) -> None:
        if data and not (self._broken or self._writer.is_closing()):
            self._writer.write(data)
