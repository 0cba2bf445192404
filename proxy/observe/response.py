"""One answer: what its body is, and the usage, outcome and buffering that its events come to."""

from dataclasses import replace

from proxy.dialects.base import CacheClues, Dialect, Parameters
from proxy.framing import JSON_LINES_TYPES
from proxy.framing.decompress import Decoder, Unreadable
from proxy.framing.shape import Shape, Sniffer
from proxy.framing.sse import ServerSentEvents
from proxy.framing.whole import WholeBody
from proxy.model import Buffering, Outcome, ReasoningView, Steps, Usage
from proxy.observe.buffering.verdict import Answer, answered_in_one_piece, judge
from proxy.observe.counts import without_contradictions
from proxy.observe.events import Events
from proxy.observe.framer_choice import stream_framer
from proxy.observe.reads import Read, decoded_pieces
from proxy.observe.request import media_type
from proxy.observe.yardsticks import Lateness, Yardsticks

REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
MAX_REQUEST_ID_CHARACTERS = 128
# The work goes on elsewhere, and the body only says where to ask for it.
ACCEPTED = 202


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
        self._lateness = lateness
        self._stall_seconds = yardsticks.stall_seconds
        self._headers, self._upstream_host = headers, upstream_host
        self._stream_requested = bool(parameters.stream)
        self._dialect, self._parameters = dialect, parameters
        answered = 200 <= status < 300
        label = media_type(headers)
        stream = dialect.framer(label, parameters) if answered else None
        self.reader = dialect.reader(parameters) if dialect.reader and answered else None
        self.events = Events(self.reader, stream or dialect.whole(), stream is not None, yardsticks, lateness)
        self.timing = self.events.timing
        # Until the first bytes have shown what the body is, its label stands and its pieces are held.
        self._sniffer = Sniffer(self._stream_requested and label in JSON_LINES_TYPES) if self.reader else None
        self._held: list[Read] = []
        self._decoder: Decoder | None = None
        self.blind = False
        if self.reader:
            self.reader.head(headers)
        if self.reader or self.streamed:
            try:
                self._decoder = Decoder(headers.get("content-encoding", ""))
            except Unreadable as error:
                self._give_up(str(error))

    @property
    def streamed(self) -> bool:
        return self.events.streamed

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
        return not self.events.lost_before_output

    @property
    def lost_its_end(self) -> bool:
        """Its last frame was not read, so the counts may be early running totals."""
        return self.blind or self.events.last_frame_lost

    @property
    def expects_tokens(self) -> bool:
        return self.reader is not None and self._may_stream and self.reading and not self.reader.ended

    def is_silent(self, now: float, waited: float) -> bool:
        """Whether a stream that has given a token, and has not ended, has given none for too long."""
        return self.expects_tokens and self.events.is_overdue(now, waited)

    def stalled(self, ended_at: float, waited: float) -> bool | None:
        """Whether it ever fell silent for too long, between two tokens or after its last."""
        if self.timing.last_token is None:
            return None
        if self.timing.longest_silence >= self._stall_seconds:
            return True
        if self.blind:
            return None
        return self.events.ends_in_stall(ended_at, waited)

    def stop_reading(self) -> None:
        self.blind = True
        self._decoder = self._sniffer = None
        self._held = []
        self.events.framer = WholeBody()

    def _give_up(self, reason: str) -> None:
        self.stop_reading()
        self.events.note_fault(reason)

    def feed(self, reads: list[Read]) -> Steps[None]:
        if self._decoder is None:
            return
        pieces = decoded_pieces(reads, self._decoder)
        try:
            while self._sniffer is not None and (piece := next(pieces, None)):
                yield from self._sniff(self._sniffer, piece)
            if self.reading:
                yield from self.events.read(pieces)
        except Unreadable as error:
            self._give_up(str(error))

    def close(self, at: float, waited: float, cleanly: bool) -> Steps[None]:
        """The body ended."""
        try:
            if self._sniffer is not None:
                # An object that was cut off may be the first of many.
                yield from self._settle(self._sniffer.close() if cleanly else Shape.UNKNOWN)
            if self.reading and cleanly and self.events.shape is not Shape.BLANK:
                yield from self.events.read_clean_end(at, waited)
        except Unreadable as error:
            self._give_up(str(error))
        if self.timing.pause is not None:
            self.timing.excuse_silence(at, waited)
            if self.timing.last_token is not None and not self.blind and self.events.ends_in_stall(at, waited):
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
        return (reader.finish or Outcome.OK) if self.events.lost_before_output else reader.outcome()

    def buffering(self, reasoning: ReasoningView | None, duration: float) -> Buffering:
        reader = self.reader
        if self.streamed and not self.blind:
            answer = Answer(
                self._headers,
                self.usage(),
                characters=reader.output_characters - reader.reasoning_characters if reader else 0,
                served_model=reader.served_model if reader else None,
                reasons_unseen=reasoning in ("hidden", "summarised"),
                server_sent_events=isinstance(self.events.framer, ServerSentEvents),
                upstream_host=self._upstream_host,
            )
            totals = self.events.bursts.close(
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
        events, held, self._held, self._sniffer = self.events, self._held, [], None
        stream = stream_framer(shape, media_type(self._headers), self._dialect, self._parameters)
        events.shape, events.streamed, events.framer = shape, stream is not None, stream or self._dialect.whole()
        if self.reader and not self.streamed and shape in (Shape.MARKUP, Shape.TEXT):
            # No API answers so. It is a gateway's error page, or a portal's.
            self.reader.failed = not self.deferred
            self.stop_reading()
            return
        yield from events.read(held)
