"""What a dialect provides: how to recognise its requests, and how to read its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from zlib import crc32

from proxy.dialects.charges import Charges
from proxy.dialects.endings import outcome_of
from proxy.dialects.fields import Json, name, text
from proxy.dialects.prompt import Prompt
from proxy.dialects.think_tags import TAG_ENDING, ThinkTags
from proxy.framing import JSON_LINES_TYPES, SSE_TYPE, Framer
from proxy.framing.ndjson import JsonLines
from proxy.framing.sse import ServerSentEvents
from proxy.framing.whole import WholeBody
from proxy.model import Cause, Outcome, Output, ServerTiming, Steps, Usage, immutable

# Zero for no text.
TextChecksum = int


def add_to_checksum(checksum: TextChecksum, piece: str) -> TextChecksum:
    """The result is the same however a text is cut into pieces."""
    return crc32(piece.encode("utf-8", "surrogatepass"), checksum)


@immutable
class Parameters:
    """What a request asks for, without its prompt."""

    model: str | None = None
    stream: bool | None = None
    max_output_tokens: int | None = None
    reasoning_effort: str | None = None
    # Set when the request itself is why no usage will come: the change that would bring it.
    usage_hint: str | None = None


@dataclass(frozen=True, slots=True)
class ProviderDiagnosis:
    """A provider's own account of a cache miss."""

    cause: Cause
    missed_tokens: int | None


@immutable
class CacheClues:
    """What an answer says of its prompt and its counts, besides the counts themselves."""

    diagnosis: ProviderDiagnosis | None = None
    # The provider ran tools of its own, so the input count holds their results, and may be a sum over several passes.
    ran_hosted_tools: bool = False
    # The provider changed the prompt before reading it: "context_management" or "compaction".
    edited_by: str | None = None
    # The API counts cached tokens apart from the input, so they were added to it. Some imitators include them already.
    cache_added_to_input: bool = False
    # The answer had a cached count that cannot be true. It is null in the record, but was not left out as a zero.
    cached_count_dropped: bool = False
    # By these a later prompt is seen to go on from this answer. Only keyed hashes of them outlast the call.
    answer_id: str | None = None
    text_checksum: TextChecksum = 0


class Pause(Enum):
    """A silence that the stream has announced. The next output ends it, if nothing else does."""

    HOSTED_TOOL = auto()
    # Hidden reasoning, or compaction.
    UNSEEN_WRITING = auto()


class Hindsight(Enum):
    """What an event shows about the time before it."""

    TEXT_WAS_REASONING = auto()
    SILENCE_WAS_REASONING = auto()


class Reader:
    """Reads one answer. It keeps counts and states, never text."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.counts: dict[str, int] = {}
        self.finish: Outcome | None = None  # why the model stopped, once it has said so
        self.ended = False  # the terminal event has passed
        self.failed = False
        self.has_output = False
        self.pending = False  # the generation goes on in the background
        self.pause: Pause | None = None
        self.hindsight: Hindsight | None = None  # the observer takes it away after each event
        self.unpaced_tokens = 0  # output tokens that were written unseen and sent in one piece
        self.several_choices = False
        self.reasoning_characters = 0
        self.output_characters = 0  # of a stream's text, reasoning and tool arguments so far
        self.served_model: str | None = None
        self.answer_id: str | None = None
        self.text_checksum: TextChecksum = 0
        self.ran_hosted_tools = False
        self.edited_by: str | None = None
        self.server = ServerTiming()
        self.charges = Charges()
        self.diagnosis: ProviderDiagnosis | None = None
        self._finish_is_unknown = False
        self._tags = ThinkTags()

    def head(self, headers: dict[str, str]) -> None:
        """Read the answer's headers."""

    def event(self, data: Json) -> Output:
        """Read one event of a stream.

        `Output` is ordered on purpose: of several kinds in one event, readers give the `max`. Events that
        differ only in their output must leave the same counts as one event that holds it all.
        """
        raise NotImplementedError

    def document(self, data: Json) -> None:
        """Read an answer that was not streamed."""
        self.has_output = self.event(data) > Output.HIDDEN_REASONING

    def done(self) -> None:
        """The stream said `[DONE]`, which ends only some dialects."""

    def complete_at_close(self) -> bool:
        """Whether a clean end of the body, now, would be a whole answer."""
        return self.ended

    def outcome(self) -> Outcome:
        """Of an answer that was read to its end. `ok` takes output, or an ending that is known to be good."""
        if self.has_output:
            return self.finish or Outcome.OK
        if self.finish is Outcome.OK and self._finish_is_unknown:
            return Outcome.STREAM_ERROR
        return self.finish or Outcome.INCOMPLETE

    def cache_clues(self) -> CacheClues:
        return CacheClues(self.diagnosis, self.ran_hosted_tools, self.edited_by)

    def has_uncounted_fees(self) -> bool:
        """Whether a hosted tool ran that may have a fee, and is not counted in `charges`."""
        return self.ran_hosted_tools

    def usage(self) -> Usage:
        return Usage(**self.counts)

    def note_totals(self, **counts: int | None) -> None:
        """Streamed counts are running totals: the latest value of each wins, even a smaller one.

        A zero erases nothing, because gateways close a stream with zeros for what they did not count.
        """
        for field, value in counts.items():
            if value is not None:
                self.counts[field] = value or self.counts.get(field, 0)

    def note_model(self, value: object) -> None:
        self.served_model = name(value) or self.served_model

    def note_output(self, value: object, kind: Output = Output.TEXT) -> Output:
        """Count a piece of output, which may be empty."""
        if value and type(value) is str:
            self.output_characters += len(value)
            self.pause = None
            return kind
        return Output.NONE

    def note_text(self, value: object) -> Output:
        """Count a piece of the answer's text, which may be empty, or reasoning between tags."""
        if not value or type(value) is not str:
            return Output.NONE
        self.output_characters += len(value)
        self.text_checksum = add_to_checksum(self.text_checksum, value)
        self.pause = None
        if self._tags.watching or TAG_ENDING in value:
            return self._text_or_reasoning(value)
        return Output.TEXT

    def _text_or_reasoning(self, piece: str) -> Output:
        found_before = self._tags.found
        is_reasoning = self._tags.is_reasoning(piece)
        if self._tags.found and not found_before:
            self.hindsight = Hindsight.TEXT_WAS_REASONING
            self.reasoning_characters = self.output_characters - len(piece)
        if not is_reasoning:
            return Output.TEXT
        self.reasoning_characters += len(piece)
        return Output.REASONING

    def needs_each_piece(self, output: Output) -> bool:
        """Whether the next piece of such output may turn out to be of another kind."""
        return self._tags.in_reasoning or (self._tags.watching and output is Output.TEXT)

    def note_reasoning(self, value: object, shown: Output = Output.REASONING) -> Output:
        self.reasoning_characters += len(text(value))
        return self.note_output(value, shown)

    def stop_for(self, reason: object) -> None:
        """Take a finish reason, which may be empty."""
        if reason:
            outcome = outcome_of(text(reason))
            self._finish_is_unknown |= outcome is None
            self.stop(outcome or Outcome.OK)

    def stop(self, outcome: Outcome) -> None:
        """One choice that was cut short marks the call, whatever the others did."""
        if outcome is Outcome.STREAM_ERROR:
            self.failed = True
        if self.finish in (None, Outcome.OK):
            self.finish = outcome


def usual_framer(media_type: str, parameters: Parameters) -> Framer | None:
    # SDKs read a stream that they asked for as SSE whatever its label, so a mislabelled one works for them.
    mislabelled = parameters.stream and media_type in ("", "text/plain", "application/octet-stream")
    if media_type in JSON_LINES_TYPES:
        return JsonLines()
    return ServerSentEvents(bare_json=True) if media_type == SSE_TYPE or mislabelled else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    name: str
    # Both take the path of a POST, without query or final slash, and its body, which is empty if unreadable.
    matches: Callable[[str, Json], bool]
    read_parameters: Callable[[str, Json], Parameters]
    reader: Callable[[Parameters], Reader] | None
    lay_out: Callable[[Json, Parameters], Steps[Prompt]] | None = None
    # Whether a body, with no path to go by, bears this API's marks.
    resembles: Callable[[Json], bool] = lambda body: False
    # From the answer's media type: its framer if it is a stream.
    framer: Callable[[str, Parameters], Framer | None] = usual_framer
    # The framer of an answer that is not a stream.
    whole: Callable[[], Framer] = WholeBody
    generates: bool = True
    # Its answers show a generation that another call began.
    retrieves: bool = False
