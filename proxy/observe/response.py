"""One answer, from wire bytes to timed events, usage and an outcome. A bad frame costs that frame alone."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from proxy.dialects.base import CacheClues, Dialect, Hindsight, Parameters, Reader
from proxy.dialects.endings import is_error_document, is_error_event
from proxy.dialects.fields import Json
from proxy.dialects.parsing import ONE_STEP_BYTES, PastLimits, parse, parse_small
from proxy.framing import JSON_LINES_TYPES, Frame, Framer
from proxy.framing.decompress import Decoder, Unreadable
from proxy.framing.shape import Shape, Sniffer
from proxy.framing.sse import ServerSentEvents
from proxy.framing.whole import WholeBody
from proxy.model import Buffering, Outcome, Output, ReasoningView, Steps, Usage
from proxy.observe.buffering.bursts import Bursts
from proxy.observe.buffering.verdict import Answer, answered_in_one_piece, judge
from proxy.observe.counts import without_contradictions
from proxy.observe.framer_choice import stream_framer
from proxy.observe.reads import Read, decoded_pieces
from proxy.observe.request import media_type
from proxy.observe.steady import SteadyReads
from proxy.observe.timing import OutputTiming
from proxy.observe.yardsticks import Lateness, Yardsticks

REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
MAX_REQUEST_ID_CHARACTERS = 128
# The work goes on elsewhere, and the body only says where to ask for it.
ACCEPTED = 202
# What reading a field of the wrong type, or text that is not JSON, raises.
MALFORMED = (ValueError, TypeError, AttributeError, KeyError, IndexError)


class ResponseObserver:
    def __init__(
        self,
        dialect: Dialect,
        parameters: Parameters,
        status: int,
        headers: dict[str, str],
        yardsticks: Yardsticks,
        lateness: Lateness,
        upstream_host: str,
    ) -> None:
        self.status = status
        self.request_id = next(
            (headers[name][:MAX_REQUEST_ID_CHARACTERS] for name in REQUEST_ID_HEADERS if headers.get(name)), None
        )
        self.timing = OutputTiming(yardsticks.gap_edges, yardsticks.stall_seconds)
        self._bursts = Bursts(lambda at: lateness(at) > 0)
        self._steady = SteadyReads(self.timing, self._bursts, lateness)
        self._lateness = lateness
        self._stall_seconds = yardsticks.stall_seconds
        # After a pause the model starts afresh, so it may take as long as a first token.
        self._longest_pause_seconds = yardsticks.first_token_stall_seconds
        # Whether the terminal event was too long in coming, once it has come.
        self._ended_late: bool | None = None
        self._headers, self._upstream_host = headers, upstream_host
        self._stream_requested = bool(parameters.stream)
        self.errors = 0
        self.error: str | None = None
        self._dialect, self._parameters = dialect, parameters
        answered = 200 <= status < 300
        label = media_type(headers)
        stream = dialect.framer(label, parameters) if answered else None
        self.streamed = stream is not None
        self.reader = dialect.reader(parameters) if dialect.reader and answered else None
        self._framer: Framer = stream or dialect.whole()
        # Until the first bytes have shown what the body is, its label stands and its pieces are held.
        self._sniffer = Sniffer(self._stream_requested and label in JSON_LINES_TYPES) if self.reader else None
        self._held: list[Read] = []
        self._shape = Shape.UNKNOWN
        self._decoder: Decoder | None = None
        self._last_frame_lost = False
        self._lost_before_output = False
        self.blind = False
        if self.reader:
            self.reader.head(headers)
        if self.reader or self.streamed:
            try:
                self._decoder = Decoder(headers.get("content-encoding", ""))
            except Unreadable as error:
                self._give_up(str(error))

    @property
    def reading(self) -> bool:
        return self._decoder is not None

    @property
    def begun(self) -> bool:
        """The model has shown that it is past the prompt."""
        return self.reader is not None and (not self._may_stream or self.timing.first_token is not None)

    @property
    def _may_stream(self) -> bool:
        return self.streamed or (self._sniffer is not None and self._stream_requested)

    @property
    def retrieved(self) -> bool:
        """It shows a generation that another call began."""
        return self._dialect.retrieves

    @property
    def deferred(self) -> bool:
        """It says only that the generation goes on in the background."""
        return (self.reader is not None and self.reader.pending) or (self.status == ACCEPTED and not self.streamed)

    @property
    def first_token_known(self) -> bool:
        """False when a frame too large to read came first: it may have been the first token."""
        return not self._lost_before_output

    @property
    def lost_its_end(self) -> bool:
        """Its last frame was not read, so the counts may be early running totals."""
        return self.blind or self._last_frame_lost

    @property
    def expects_tokens(self) -> bool:
        return self.reader is not None and self._may_stream and self.reading and not self.reader.ended

    def is_silent(self, now: float, waited: float) -> bool:
        """Whether a stream that has given a token, and has not ended, has given none for too long."""
        return self.expects_tokens and self._is_overdue(now, waited)

    def seconds_silent(self, now: float, waited: float) -> float:
        """Of a stream that has given a token."""
        measure = self.timing.silence_until if self.timing.pause is None else self.timing.paused_for
        return measure(now, waited, self._lateness(now))

    def stalled(self, ended_at: float, waited: float) -> bool | None:
        """Whether it ever fell silent for too long, between two tokens or after its last."""
        if self.timing.last_token is None:
            return None
        if self.timing.longest_silence >= self._stall_seconds:
            return True
        if self.blind:
            return None
        return self._ends_in_stall(ended_at, waited)

    def _ends_in_stall(self, ended_at: float, waited: float) -> bool:
        return self._is_overdue(ended_at, waited) if self._ended_late is None else self._ended_late

    def _is_overdue(self, at: float, waited: float) -> bool:
        limit = self._stall_seconds if self.timing.pause is None else self._longest_pause_seconds
        return self.seconds_silent(at, waited) >= limit

    def stop_reading(self) -> None:
        self.blind = True
        self._decoder = self._sniffer = None
        self._held = []
        self._framer = WholeBody()

    def _give_up(self, reason: str) -> None:
        self.stop_reading()
        self._fault(reason)

    def feed(self, reads: list[Read]) -> Steps[None]:
        if self._decoder is None:
            return
        pieces = decoded_pieces(reads, self._decoder)
        try:
            while self._sniffer is not None and (piece := next(pieces, None)):
                yield from self._sniff(self._sniffer, piece)
            if self.reading:
                yield from self._read(pieces, self._framer.feed)
        except Unreadable as error:
            self._give_up(str(error))
        finally:
            self._steady.count()

    def close(self, at: float, waited: float, cleanly: bool) -> Steps[None]:
        """The body ended."""
        try:
            if self._sniffer is not None:
                # An object that was cut off may be the first of many.
                yield from self._settle(self._sniffer.close() if cleanly else Shape.UNKNOWN)
            if self.reading and cleanly and self._shape is not Shape.BLANK:
                yield from self._read([(at, waited, b"")], lambda _: self._framer.close())
        except Unreadable as error:
            self._give_up(str(error))
        self._steady.end()
        if self.timing.pause is not None:
            self.timing.excuse_silence(at, waited)
            if self.timing.last_token is not None and not self.blind and self._ends_in_stall(at, waited):
                self.timing.silences.recast_pause_as_stall()
        # An answer that was not read to its end may have gone on unseen.
        if self.reader is not None and self.streamed and not self.blind:
            self.timing.end_silence(at, waited, self._lateness(at))

    def usage(self) -> Usage:
        reader = self.reader
        # Once blind, the counts seen so far may be early running totals. Every poll repeats the same counts.
        if reader is None or self.blind or (self.retrieved and not self.streamed):
            return Usage()
        # A filter may put words of its own in place of the model's.
        return without_contradictions(reader.usage(), reader.has_output and reader.finish is not Outcome.FILTERED)

    def cache_clues(self) -> CacheClues:
        if self.reader is None:
            return CacheClues()
        dropped = self.usage().cache_read_tokens is None and self.reader.usage().cache_read_tokens is not None
        return replace(
            self.reader.cache_clues(),
            cached_count_dropped=dropped,
            answer_id=self.reader.answer_id,
            text_checksum=self.reader.text_checksum,
        )

    def outcome(self, interruption: Outcome | None) -> Outcome:
        """`interruption` is how the transfer ended, if not cleanly."""
        reader = self.reader
        if self.status >= (300 if self._dialect.generates else 400):
            return Outcome.HTTP_ERROR
        if reader is None:
            return interruption or Outcome.OK
        if reader.failed:
            return Outcome.STREAM_ERROR
        # SDKs hang up at the terminal event, so what follows it does not count.
        if interruption and not reader.ended:
            return interruption
        # What we did not read is no evidence of a failure.
        if self.lost_its_end or self.deferred:
            return reader.finish or Outcome.OK
        if self.streamed and not reader.complete_at_close():
            return Outcome.INCOMPLETE
        return (reader.finish or Outcome.OK) if self._lost_before_output else reader.outcome()

    def buffering(self, reasoning: ReasoningView | None, duration: float) -> Buffering:
        reader = self.reader
        if self.streamed and not self.blind:
            answer = Answer(
                self._headers,
                self.usage(),
                characters=reader.output_characters - reader.reasoning_characters if reader else 0,
                served_model=reader.served_model if reader else None,
                reasons_unseen=reasoning in ("hidden", "summarised"),
                server_sent_events=isinstance(self._framer, ServerSentEvents),
                upstream_host=self._upstream_host,
            )
            totals = self._bursts.close(
                reasoning_in_full=reasoning == "streamed" and bool(answer.usage.reasoning_tokens)
            )
            return judge(totals, answer)
        if self._stream_requested and reader and reader.finish and not reader.failed and not self.streamed:
            return answered_in_one_piece(duration, self._headers)
        return Buffering(reason="the stream could not be read" if self.streamed else "not a stream")

    def _sniff(self, sniffer: Sniffer, read: Read) -> Steps[None]:
        if piece := read[2]:
            self._held.append(read)
            if shape := sniffer.feed(piece):
                yield from self._settle(shape)
        yield

    def _settle(self, shape: Shape) -> Steps[None]:
        """Chooses the framer, and gives it what was held, with the times at which it came."""
        held, self._held, self._sniffer, self._shape = self._held, [], None, shape
        stream = stream_framer(shape, media_type(self._headers), self._dialect, self._parameters)
        self.streamed, self._framer = stream is not None, stream or self._dialect.whole()
        if self.reader and not self.streamed and shape in (Shape.MARKUP, Shape.TEXT):
            # No API answers so. It is a gateway's error page, or a portal's.
            self.reader.failed = not self.deferred
            self.stop_reading()
            return
        yield from self._read(held, self._framer.feed)

    def _read(self, pieces: Iterable[Read], frames_in: Callable[[bytes], list[Frame]]) -> Steps[None]:
        """This loop is most of the cost of a token."""
        reader, framer, timing, steady = self.reader, self._framer, self.timing, self._steady
        if reader is None:
            yield from self._read_unknown(pieces, frames_in)
            return
        for at, waited, piece in pieces:
            frames = frames_in(piece)
            if timing.pause is not None:
                timing.excuse_silence(at, waited)
            outputs: list[Output] = []
            for name, payload in frames:
                self._last_frame_lost = False
                if name == b"error":
                    reader.failed = True
                if payload is None:
                    self._lose_frame(outputs)
                elif payload.startswith(b"[DONE]"):
                    reader.done()
                elif payload:
                    try:
                        # Nearly every event is small, and is spared the cost of a generator.
                        is_small = len(payload) <= ONE_STEP_BYTES
                        data = parse_small(payload) if is_small else (yield from parse(payload)).value
                        self._read_json(reader, data, outputs, at, waited)
                    except PastLimits:
                        self._lose_frame(outputs)
                    except MALFORMED:
                        # A document that is not text, such as an image, is not ours to judge.
                        self._last_frame_lost = self._shape is Shape.BINARY and not self.streamed
                        self._fault("an event that is not the JSON its API describes")
            goes_on = reader.pause is None and not reader.ended and not framer.mid_frame
            if not (goes_on and steady.take(outputs, at, waited, len(piece))):
                steady.end()
                self._count(reader, frames, outputs, at, waited, len(piece))
                if goes_on:
                    steady.follow(outputs, at, waited)
                yield

    def _read_unknown(self, pieces: Iterable[Read], frames_in: Callable[[bytes], list[Frame]]) -> Steps[None]:
        """An unknown API's events are not read, but how they arrive can still be judged."""
        for at, waited, piece in pieces:
            frames = frames_in(piece)
            self._bursts.add(at, waited, len(piece), frames, [Output.TEXT] * len(frames), self._framer.mid_frame)
            yield

    def _read_json(self, reader: Reader, data: Json, outputs: list[Output], at: float, waited: float) -> None:
        if not self.streamed:
            reader.failed |= is_error_document(data)
            reader.document(data)
        elif output := reader.event(data):
            if reader.hindsight is not None:
                self._take_hindsight(reader, outputs, at, waited)
            outputs.append(output)
        else:
            reader.failed |= is_error_event(data)

    def _count(
        self, reader: Reader, frames: list[Frame], outputs: list[Output], at: float, waited: float, size: int
    ) -> None:
        """What one read showed goes into the timing and the bursts."""
        timing, late = self.timing, self._lateness(at)
        self._bursts.add(at, waited, size, frames, outputs, self._framer.mid_frame)
        if outputs:
            timing.add(outputs, at, waited, late)
            reader.has_output = timing.events > 0
        if reader.pause is not timing.pause or (reader.pause is not None and outputs):
            timing.set_pause(reader.pause, at, waited, late)
        if reader.ended and self._ended_late is None:
            self._ended_late = self._is_overdue(at, waited)
            timing.end_silence(at, waited, late)

    def _take_hindsight(self, reader: Reader, outputs: list[Output], at: float, waited: float) -> None:
        """`outputs` holds the earlier events of the same read."""
        self._steady.end()
        if reader.hindsight is Hindsight.TEXT_WAS_REASONING:
            self.timing.recast_text_as_reasoning()
            outputs[:] = [Output.REASONING if output is Output.TEXT else output for output in outputs]
        elif not outputs:
            self.timing.excuse_silence(at, waited)
        reader.hindsight = None

    def _lose_frame(self, outputs: list[Output]) -> None:
        self._last_frame_lost = True
        self._lost_before_output |= not outputs and self.timing.first_token is None
        self._fault("a frame that is corrupt or past the size limit")

    def _fault(self, reason: str) -> None:
        self.errors += 1
        self.error = self.error or reason
