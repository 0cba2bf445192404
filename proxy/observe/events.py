"""Takes an answer's pieces through its framer and its reader, and times the events. A bad frame costs only itself."""

from collections.abc import Callable, Iterable

from proxy.dialects.base import Hindsight, Reader
from proxy.dialects.endings import is_error_document, is_error_event
from proxy.dialects.parsing import ONE_STEP_BYTES, PastLimits, parse, parse_small
from proxy.framing import Frame, Framer
from proxy.framing.ndjson import JsonLines
from proxy.framing.shape import Shape
from proxy.framing.sse import ServerSentEvents
from proxy.model import Output, Steps
from proxy.observe.buffering.bursts import Bursts
from proxy.observe.lookalikes import Lookalikes
from proxy.observe.reads import Read
from proxy.observe.steady import SteadyReads
from proxy.observe.timing import OutputTiming
from proxy.observe.yardsticks import Lateness, Yardsticks

# What reading a field of the wrong type, or text that is not JSON, raises.
MALFORMED = (ValueError, TypeError, AttributeError, KeyError, IndexError)
# Taking a pattern costs as much as reading two or three events, and it may find no lookalike. So a short answer takes
# none, and a long one takes one for so many events at most.
EVENTS_A_PATTERN = 8


class Events:
    def __init__(
        self, reader: Reader | None, framer: Framer, streamed: bool, yardsticks: Yardsticks, lateness: Lateness
    ) -> None:
        """`reader` is None for an API that we do not know."""
        # The body's first bytes may overrule its label, and so change these three before anything is read.
        self.framer, self.streamed, self.shape = framer, streamed, Shape.UNKNOWN
        self.timing = OutputTiming(yardsticks.gap_edges, yardsticks.stall_seconds)
        self.bursts = Bursts(lambda at: lateness(at) > 0)
        self.last_frame_lost = False
        self.lost_before_output = False
        self.errors = 0
        self.first_error: str | None = None
        self._reader = reader
        self._yardsticks = yardsticks
        self._lateness = lateness
        self._steady = SteadyReads(self.timing, self.bursts, lateness)
        self._alike: Lookalikes | None = None
        self._pattern_due_at = EVENTS_A_PATTERN
        # Whether the terminal event was too long in coming, once it has come.
        self._ended_late: bool | None = None

    def read(self, pieces: Iterable[Read]) -> Steps[None]:
        return self._read(pieces, self.framer.feed)

    def read_clean_end(self, at: float, waited: float) -> Steps[None]:
        return self._read([(at, waited, b"")], lambda _: self.framer.close())

    def seconds_silent(self, now: float, waited: float) -> float:
        """Of a stream that has given a token."""
        measure = self.timing.silence_until if self.timing.pause is None else self.timing.paused_for
        return measure(now, waited, self._lateness(now))

    def is_overdue(self, at: float, waited: float) -> bool:
        limits = self._yardsticks
        # After a pause the model starts afresh, so it may take as long as a first token.
        limit = limits.stall_seconds if self.timing.pause is None else limits.first_token_stall_seconds
        return self.seconds_silent(at, waited) >= limit

    def ends_in_stall(self, ended_at: float, waited: float) -> bool:
        return self.is_overdue(ended_at, waited) if self._ended_late is None else self._ended_late

    def _read(self, pieces: Iterable[Read], frames_in: Callable[[bytes], list[Frame]]) -> Steps[None]:
        """This loop is most of the cost of a token."""
        reader, steady = self._reader, self._steady
        if reader is None:
            yield from self._read_unknown(pieces, frames_in)
            return
        try:
            for at, waited, piece in pieces:
                if alike := self._alike:
                    if (text := alike.text_of(piece)) and steady.take(at, waited, len(piece)):
                        alike.texts.append(text)
                        continue
                    self._read_as_one(reader, alike)
                    self._alike = None
                frames, characters_before = frames_in(piece), reader.output_characters
                outputs = yield from self._read_frames(reader, frames, at, waited)
                goes_on = reader.pause is None and not reader.ended and not self.framer.mid_frame
                if not (goes_on and outputs == [steady.output] and steady.take(at, waited, len(piece))):
                    steady.end()
                    self._count(reader, frames, outputs, at, waited, len(piece))
                    if goes_on:
                        steady.follow(outputs, at, waited)
                    yield
                elif len(frames) == 1 and self.timing.events + steady.uncounted >= self._pattern_due_at:
                    self._take_pattern(reader, piece, reader.output_characters - characters_before)
        finally:
            if self._alike:
                self._read_as_one(reader, self._alike)
            steady.count()

    def _take_pattern(self, reader: Reader, piece: bytes, characters: int) -> None:
        self._pattern_due_at += EVENTS_A_PATTERN
        if isinstance(self.framer, ServerSentEvents | JsonLines) and not reader.needs_each_piece(self._steady.output):
            self._alike = Lookalikes.of(piece, characters)

    def _read_as_one(self, reader: Reader, alike: Lookalikes) -> None:
        if alike.texts:
            [(_, payload)] = self.framer.feed(alike.take_as_one_read())
            reader.event(parse_small(payload or b""))

    def _read_frames(self, reader: Reader, frames: list[Frame], at: float, waited: float) -> Steps[list[Output]]:
        if self.timing.pause is not None:
            self.timing.excuse_silence(at, waited)
        outputs: list[Output] = []
        for name, payload in frames:
            self.last_frame_lost = False
            if name == b"error":
                reader.failed = True
            if payload is None:
                self._lose_frame(outputs)
            elif payload.startswith(b"[DONE]"):
                reader.done()
            elif payload:
                try:
                    # Nearly every event is small, and is spared the cost of a generator.
                    data = parse_small(payload) if len(payload) <= ONE_STEP_BYTES else (yield from parse(payload)).value
                    if not self.streamed:
                        reader.failed |= is_error_document(data)
                        reader.document(data)
                    elif (output := reader.event(data)) is Output.NONE:
                        reader.failed |= is_error_event(data)
                    else:
                        if reader.hindsight is not None:
                            self._take_hindsight(reader, outputs, at, waited)
                        outputs.append(output)
                except PastLimits:
                    self._lose_frame(outputs)
                except MALFORMED:
                    # A document that is not text, such as an image, is not ours to judge.
                    self.last_frame_lost = self.shape is Shape.BINARY and not self.streamed
                    self.note_fault("an event that is not the JSON its API describes")
        return outputs

    def _read_unknown(self, pieces: Iterable[Read], frames_in: Callable[[bytes], list[Frame]]) -> Steps[None]:
        """An unknown API's events are not read, but how they arrive can still be judged."""
        for at, waited, piece in pieces:
            frames = frames_in(piece)
            self.bursts.add(at, waited, len(piece), frames, [Output.TEXT] * len(frames), self.framer.mid_frame)
            yield

    def _count(
        self, reader: Reader, frames: list[Frame], outputs: list[Output], at: float, waited: float, size: int
    ) -> None:
        """What one read showed goes into the timing and the bursts."""
        timing, late = self.timing, self._lateness(at)
        self.bursts.add(at, waited, size, frames, outputs, self.framer.mid_frame)
        if outputs:
            timing.add(outputs, at, waited, late)
            reader.has_output = timing.events > 0
        if reader.pause is not timing.pause or (reader.pause is not None and outputs):
            timing.set_pause(reader.pause, at, waited, late)
        if reader.ended and self._ended_late is None:
            self._ended_late = self.is_overdue(at, waited)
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
        self.last_frame_lost = True
        self.lost_before_output |= not outputs and self.timing.first_token is None
        self.note_fault("a frame that is corrupt or past the size limit")

    def note_fault(self, reason: str) -> None:
        self.errors += 1
        self.first_error = self.first_error or reason
