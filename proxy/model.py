"""The words that every other module shares: events, outcomes and the Call record.

`None` always means unknown, never zero. No field here may hold a prompt, a completion or a credential.
"""

# ruff: noqa: RUF009 (Ruff cannot see that the defaults are `immutable`.)

from collections.abc import Generator
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Literal, TypeVar, dataclass_transform

RECORD_FORMAT = 1
# Stands for every name past a cap.
OTHER = "__other__"
PROMPT_SIZE_EDGES = (1000, 4000, 16000, 64000)
PROMPT_SIZES = ("0-1k", "1k-4k", "4k-16k", "16k-64k", "64k+")

# The default of a route's `stall_seconds`, and the rule for records written before they said `stalled`.
DEFAULT_STALL_SECONDS = 5
# A smaller wait is within the noise of a provider's own timing.
MATERIAL_PROXY_WAIT_SECONDS = 0.1
MATERIAL_PROXY_WAIT_SHARE = 0.25
# About the longest that a person waits for an answer to begin without noticing the wait.
DEFAULT_FIRST_TOKEN_TARGET_SECONDS = 1.0

Headers = list[tuple[bytes, bytes]]

Policy = Literal["prefix", "least_loaded", "round_robin"]
# Why a call went to its replica.
UpstreamReason = Literal[
    "prefix",  # it holds the prompt's prefix
    "soonest",  # no replica holds a prefix worth having, and this one should answer first
    "spread",  # another holds more of the prefix, but is too busy
    "state",  # it holds the server-side state that the call names
    "least_loaded",
    "round_robin",
    "unread",  # least loaded, since the body was too large or could not be read
    "moved",  # the first choice could not be reached
    "header",  # someone else's balancer chose, and its answer names the replica
]

T = TypeVar("T")
# Work that grows with its input is a generator, which yields wherever its caller may pause it to serve streams.
Steps = Generator[None, None, T]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(cls: type[T]) -> type[T]:
    """A dataclass that mypy holds frozen, for those that are made on every call.

    One that is frozen at run time sets each field through `object.__setattr__`, and takes five times as long to make.
    """
    return dataclass(slots=True, unsafe_hash=True)(cls)


def run_steps(steps: Steps[T]) -> T:
    """Run to the end without pausing."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result


class Output(IntEnum):
    """What one event carries. An event that carries several kinds counts as the greatest."""

    NONE = 0
    HIDDEN_REASONING = 1  # a sign that the model reasons out of sight; not output
    REASONING_SUMMARY = 2
    REASONING = 3
    TOOL_CALL = 4
    TEXT = 5


class Outcome(StrEnum):
    OK = "ok"
    TRUNCATED = "truncated"
    FILTERED = "filtered"
    STREAM_ERROR = "stream_error"
    INCOMPLETE = "incomplete"
    HTTP_ERROR = "http_error"
    CLIENT_CLOSED = "client_closed"
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    REFUSED = "refused"


# The model ran until it, or its token limit, chose to stop.
COMPLETED = frozenset({Outcome.OK, Outcome.TRUNCATED, Outcome.FILTERED})
# A client that leaves is no failure of the call.
FAILED = frozenset(Outcome) - COMPLETED - {Outcome.CLIENT_CLOSED}


class Cause(StrEnum):
    VOLATILE_VALUE = "volatile_value"
    SYSTEM_CHANGED = "system_changed"
    TOOLS_REORDERED = "tools_reordered"
    TOOLS_CHANGED = "tools_changed"
    KEYS_REORDERED = "keys_reordered"
    BLOCKS_REORDERED = "blocks_reordered"
    HISTORY_EDITED = "history_edited"
    HISTORY_TRIMMED = "history_trimmed"
    REASONING_DROPPED = "reasoning_dropped"
    TEXT_MOVED = "text_moved"

    SETTINGS_CHANGED = "settings_changed"
    NO_BREAKPOINT = "no_breakpoint"
    BREAKPOINT_MISPLACED = "breakpoint_misplaced"
    EXPIRED = "expired"
    CONCURRENT_START = "concurrent_start"
    UPSTREAM_MISS = "upstream_miss"
    NEVER_CACHED = "never_cached"
    SCATTERED = "scattered"

    FIRST_SEEN = "first_seen"
    TOO_SHORT = "too_short"
    HIDDEN_PREFIX = "hidden_prefix"
    OTHER_AGENT = "other_agent"
    UNEXPLAINED = "unexplained"


# The causes that mean that the prompt itself changed.
PREFIX_BREAKS = frozenset(
    {
        Cause.VOLATILE_VALUE,
        Cause.SYSTEM_CHANGED,
        Cause.TOOLS_REORDERED,
        Cause.TOOLS_CHANGED,
        Cause.KEYS_REORDERED,
        Cause.BLOCKS_REORDERED,
        Cause.HISTORY_EDITED,
        Cause.HISTORY_TRIMMED,
        Cause.REASONING_DROPPED,
        Cause.TEXT_MOVED,
    }
)


class SilenceKind(StrEnum):
    """Whose a stream's silence was."""

    STALL = "stall"  # the provider's, for the route's `stall_seconds` or more
    GAP = "gap"  # the provider's, but shorter
    CLIENT = "client"
    PROXY = "proxy"
    TOOL = "tool"  # a hosted tool ran
    REASONING = "reasoning"  # the model reasoned out of sight, or compacted its context


class Part(StrEnum):
    """Of a prompt."""

    TOOLS = "tools"
    INSTRUCTIONS = "instructions"
    MESSAGES = "messages"
    UNSEEN = "unseen"  # counted by the provider, but not in the request


Pattern = Literal["whole_response", "fixed_size", "periodic", "compressed"]
# What an overloaded proxy left undone for a call. The comparison goes first.
Shed = Literal["comparison", "reading"]
ReasoningView = Literal["streamed", "summarised", "hidden"]


@immutable
class Timing:
    upload_seconds: float | None = None
    connect_seconds: float | None = None
    headers_seconds: float | None = None
    first_token_seconds: float | None = None
    first_text_seconds: float | None = None
    last_token_seconds: float | None = None
    per_output_token_seconds: float | None = None
    longest_gap_seconds: float | None = None
    client_wait_seconds: float = 0.0
    proxy_wait_seconds: float = 0.0
    # Time in the provider's hosted tools. None unless the answer was a stream that could be timed.
    tool_wait_seconds: float | None = None
    duration_seconds: float = 0.0


@immutable
class Targets:
    """What the configuration held this call's route and model to. None where it set nothing."""

    first_token_seconds: float | None = None
    duration_seconds: float | None = None


@immutable
class ServerTiming:
    """The server's own account of a call, where it gives one."""

    queue_seconds: float | None = None
    prefill_seconds: float | None = None
    decode_seconds: float | None = None


@immutable
class Usage:
    """Input includes cached tokens and output includes reasoning, whatever the provider's own arithmetic."""

    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None


@immutable
class Gaps:
    count: int = 0
    sum_seconds: float = 0.0
    # Upper edge in seconds to the number of gaps in that bucket alone. Empty buckets are left out.
    buckets: dict[str, int] = field(default_factory=dict)


@immutable
class Buffering:
    verdict: Literal["streamed", "buffered", "unknown"] = "unknown"
    pattern: Pattern | None = None
    advice: str | None = None
    # Why the verdict is unknown.
    reason: str | None = None
    # The evidence. A burst is several events that arrived together.
    events: int | None = None
    bursts: int | None = None
    largest_burst_share: float | None = None
    silence_before_burst_seconds: float | None = None
    # How long the first event of a typical burst was held back.
    added_delay_seconds: float | None = None


@immutable
class Layout:
    """Sizes and places in a prompt, in tokens. They are the provider's count shared out over the text."""

    # In the order in which the provider caches them.
    parts: tuple[tuple[Part, int], ...] = ()
    # The place of the difference that the verdict blames.
    parted_at: int | None = None
    # From and to, of the text that was sent before. Empty where that is simply the prompt's beginning.
    resent: tuple[tuple[int, int], ...] = ()


@immutable
class Cache:
    result: Literal["hit", "miss", "cold", "unknown"] = "unknown"
    cause: Cause | None = None
    where: str | None = None
    offset: int | None = None
    stranded_tokens: int | None = None
    seconds_lost: float | None = None
    advice: str | None = None
    # The whole prompt and its settings equal those of a recent call that was answered.
    repeat: bool | None = None
    # The provider's count, or zero where it is known to leave the count out on a miss. Hit rates use this.
    cached_tokens: int | None = None
    # The id of the earlier call that this prompt was compared with, and the length of their common prefix.
    follows: str | None = None
    shared_tokens: int | None = None
    # False when `offset` is only the start of the chunk in which the difference lies.
    offset_is_exact: bool | None = None
    estimated_layout: Layout | None = None


@immutable
class Cost:
    """In US dollars, at list prices or the user's own."""

    dollars: float | None = None
    # What a miss's stranded tokens cost over what they would have cost cached. None unless the call is a priced miss.
    dollars_lost: float | None = None


# First arrival, last arrival, output events.
Span = tuple[float, float, int]
# Its kind, its start and its end.
Silence = tuple[SilenceKind, float, float]


@dataclass(slots=True, kw_only=True)
class Call:
    """The observer and then the recorder fill it in, each in place. Once it reaches an output, nothing changes it."""

    format: int = RECORD_FORMAT
    id: str
    started_at: str
    route: str
    tag: str | None = None
    session: str | None = None
    release: str | None = None
    # The session, else the trace, else the run of the conversation that this prompt continues.
    run: str | None = None
    # The id of the call in the same run that this one goes on from.
    continues: str | None = None
    # The id of the first call that was seen with these tools and instructions.
    prompt_kind: str | None = None
    dialect: str = "other"
    generation: bool = False
    model: str | None = None
    served_model: str | None = None
    # The replica that answered, and why it got the call.
    upstream: str | None = None
    upstream_reason: UpstreamReason | None = None
    streamed: bool = False
    stream_requested: bool | None = None
    status: int | None = None
    outcome: Outcome = Outcome.OK
    error: str | None = None
    in_flight: int = 1
    attempt: int | None = None
    provider_request_id: str | None = None
    trace_id: str | None = None
    max_output_tokens: int | None = None
    reasoning_effort: str | None = None
    reasoning: ReasoningView | None = None
    # Whether the stream fell silent for its route's `stall_seconds`. None unless its output was timed.
    stalled: bool | None = None
    observer_errors: int = 0
    shed: Shed | None = None
    targets: Targets = Targets()
    timing: Timing = Timing()
    server: ServerTiming = ServerTiming()
    usage: Usage = Usage()
    buffering: Buffering = Buffering()
    cache: Cache = Cache()
    cost: Cost = Cost()
    gaps: Gaps = field(default_factory=Gaps)
    timeline: tuple[Span, ...] = ()
    silences: tuple[Silence, ...] = ()

    @property
    def seconds_before_decoding(self) -> float | None:
        if self.buffering.verdict == "buffered":
            return None  # the first token waited in the buffer too
        timing = self.timing
        if held_up_by_proxy(timing.proxy_wait_seconds, timing.first_token_seconds):
            return None
        firsts = timing.first_token_seconds, timing.first_text_seconds
        return before_decoding(*firsts, timing.per_output_token_seconds, self.usage.reasoning_tokens, self.reasoning)

    @property
    def chosen_replica(self) -> str | None:
        """Its URL, if we chose it. What another balancer's header names need not be a URL."""
        return None if self.upstream_reason == "header" else self.upstream

    @property
    def abandoned(self) -> bool:
        """A stream that timed out or was left before any token. If its answer was unreadable, nobody knows."""
        unread = (self.observer_errors or self.shed == "reading") and self.status == 200
        gave_up = self.outcome in (Outcome.TIMEOUT, Outcome.CLIENT_CLOSED)
        return self.generation and self.streamed and gave_up and not self.timeline and not unread


@immutable
class Hanging:
    """A call that is still in flight, and has been silent past its threshold."""

    route: str
    model: str | None
    started_at: float  # Unix time
    seconds_silent: float


def edge_label(edge: float) -> str:
    """A bucket's upper edge as Prometheus spells it."""
    return "+Inf" if edge == float("inf") else repr(float(edge))


def misses_first_token_target(
    target: float | None,
    first_token: float | None,
    before_unseen_reasoning: float | None,
    abandoned_after: float | None,
) -> bool | None:
    """The one rule for the report, the page and the metrics. None if the call does not show it either way.

    A target that was set holds for the first token as the caller saw it. The default does not count reasoning that
    came unseen before it, so it holds for `before_unseen_reasoning`, which is what `before_decoding` gives.
    """
    limit = DEFAULT_FIRST_TOKEN_TARGET_SECONDS if target is None else target
    if first_token is None:
        return True if abandoned_after is not None and abandoned_after > limit else None
    if target is not None or first_token <= limit:
        return first_token > limit
    return None if before_unseen_reasoning is None else before_unseen_reasoning > limit


def misses_duration_target(target: float | None, duration: float | None, outcome: str | None) -> bool | None:
    """There is no default. A call that did not complete shows a miss only if it had already taken too long."""
    if target is None or duration is None:
        return None
    return True if duration > target else False if outcome in COMPLETED else None


def held_up_by_proxy(proxy_wait_seconds: float, seconds: float | None) -> bool:
    """Whether so much of these seconds may be the proxy's own that they say nothing of the provider."""
    return proxy_wait_seconds >= max(MATERIAL_PROXY_WAIT_SECONDS, MATERIAL_PROXY_WAIT_SHARE * (seconds or 0))


def before_decoding(
    first_token: float | None,
    first_text: float | None,
    per_token: float | None,
    reasoning_tokens: float | None,
    view: str | None,
) -> float | None:
    """Waiting and prefill: the first token's time, less any reasoning that came unseen before it."""
    if first_token is None or view in (None, "streamed"):
        return first_token
    if not (reasoning_tokens and per_token and first_text):
        return None
    return max(0.0, min(first_token, first_text - reasoning_tokens * per_token))
