"""Cuts a stream into spells at its silences, and keeps only running totals.

A *spell* is the reads between two silences. It is a *burst* when it is short beside the silence before it: ten
events within 2 ms, after 300 ms of nothing, were written over those 300 ms and held somewhere on the way.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from proxy.framing import Frame
from proxy.model import Output

# Most models write tokens closer together than this, and a shorter hold is hard to notice.
SILENCE_SECONDS = 0.1
# A spell is a burst when it arrives in this share of the silence before it.
BURST_SHARE_OF_SILENCE = 0.25
# One event after a silence is only a slow model.
MIN_BURST_EVENTS = 2
# No model emits events faster than this, and a network bunches them by no more than this.
FASTEST_EVENTS_PER_SECOND = 2000
JITTER_SECONDS = 0.012
# Blame needs a margin: events must come this many times faster than the fastest model's, after allowing for jitter.
SPEED_MARGIN = 1.5
# A burst that jitter could have spread out is still sudden if the silence before it was this many times longer.
SUDDEN_SILENCE_RATIO = 100
# Reads this close together are one write, taken from the socket in parts.
ONE_READ_SECONDS = 0.0015
# TCP sends a large burst in flights of at least this size, a round trip apart.
FLIGHT_BYTES = 8 * 1024
FLIGHT_GAP_SECONDS = 0.005
# A flight's packets are sent back to back. Bytes that took longer than this to gather were paced by the sender.
LONGEST_FLIGHT_SECONDS = 2 * FLIGHT_GAP_SECONDS

# Gateways send these by themselves while they wait, so they do not show that the model server's events get through.
KEEP_ALIVE_NAMES = (b"ping", b"keepalive", b"keep-alive", b"heartbeat")
# Enough of an unnamed event to hold its type.
KEEP_ALIVE_BYTES = 32

# Whether the proxy itself was held up just before this time.
Paused = Callable[[float], bool]


@dataclass(slots=True)
class Spell:
    """Reads with no silence between them."""

    start: float
    silence: float
    # The client or the proxy, not a hop, may have made these events wait.
    tainted: bool
    end: float = 0.0
    # How long it took to arrive, without the round trips between TCP flights.
    seconds: float = 0.0
    longest_gap: float = 0.0
    events: int = 0
    # Providers release tool arguments and reasoning summaries in clumps of their own, so those prove nothing.
    # These are the others, which a model sends as it writes them.
    paced_events: int = 0
    reasoning_events: int = 0
    tool_events: int = 0
    mid_event: bool = False

    def count(self, outputs: list[Output]) -> None:
        self.events += _shown(outputs)
        self.paced_events += outputs.count(Output.TEXT)
        self.reasoning_events += outputs.count(Output.REASONING)
        self.tool_events += outputs.count(Output.TOOL_CALL)

    @property
    def telling_events(self) -> int:
        """The events that are evidence. No provider stops in the middle of an event, so then every event counts."""
        return self.events if self.mid_event else self.paced_events

    @property
    def faster_than_any_model(self) -> bool:
        fastest_model_seconds = self.events / FASTEST_EVENTS_PER_SECOND
        # Two releases in quick succession are still two releases, so the gap between them is left out.
        in_two = fastest_model_seconds < self.longest_gap <= BURST_SHARE_OF_SILENCE * self.silence
        seconds = self.seconds - self.longest_gap if in_two else self.seconds
        return seconds <= max(ONE_READ_SECONDS, (fastest_model_seconds - JITTER_SECONDS) / SPEED_MARGIN)

    @property
    def sudden(self) -> bool:
        """Faster than any model, or it would be but for jitter."""
        return self.faster_than_any_model or self.seconds <= min(JITTER_SECONDS, self.silence / SUDDEN_SILENCE_RATIO)

    @property
    def is_burst(self) -> bool:
        tight = self.silence >= SILENCE_SECONDS and self.seconds <= BURST_SHARE_OF_SILENCE * self.silence
        return tight and self.telling_events >= MIN_BURST_EVENTS and not self.tainted


@dataclass(slots=True)
class Prelude:
    """What came before the first output. Bytes that end inside an event filled a buffer, and count for nothing."""

    # When a read first ended between events, with keep-alives or anything else.
    passed_at: float | None = None
    # Likewise, once an event of the answer itself had come: a role, `message_start` or `response.created`.
    opened_at: float | None = None
    first_frame_at: float | None = None
    _opening_seen: bool = False

    def add(self, at: float, frames: list[Frame], mid_event: bool) -> None:
        if frames and self.first_frame_at is None:
            self.first_frame_at = at
        self._opening_seen = self._opening_seen or not all(map(_is_keep_alive, frames))
        if not mid_event and self.passed_at is None:
            self.passed_at = at
        if not mid_event and self._opening_seen and self.opened_at is None:
            self.opened_at = at


def _shown(outputs: list[Output]) -> int:
    return len(outputs) - outputs.count(Output.HIDDEN_REASONING)


def _is_keep_alive(frame: Frame) -> bool:
    name, payload = frame
    opening = (payload or b"")[:KEEP_ALIVE_BYTES]
    return name in KEEP_ALIVE_NAMES or opening in (b"", b"{}") or any(word in opening for word in KEEP_ALIVE_NAMES)


@dataclass(slots=True)
class Totals:
    prelude: Prelude
    events: int = 0
    tool_events: int = 0
    telling_events: int = 0
    tainted_events: int = 0
    spells: int = 0
    bursts: int = 0
    burst_events: int = 0
    # Gives the spread of burst sizes, and the size of the burst that a typical event is in.
    burst_events_squared: int = 0
    cut_bursts: int = 0  # ended in the middle of an event
    sudden_bursts: int = 0
    # The first burst's silence includes the wait for the first token, so only the later ones show the pace.
    later_bursts: int = 0
    later_events: int = 0
    later_silence: float = 0.0
    first: Spell | None = None
    largest: Spell | None = None
    largest_sudden: Spell | None = None
    last: Spell | None = None

    def add(self, spell: Spell) -> None:
        self.events += spell.events
        self.tool_events += spell.tool_events
        self.telling_events += spell.telling_events
        self.tainted_events += spell.events * spell.tainted
        self.spells += 1
        if spell.is_burst:
            self.bursts += 1
            self.burst_events += spell.telling_events
            self.burst_events_squared += spell.telling_events**2
            self.cut_bursts += spell.mid_event
            self.sudden_bursts += spell.sudden
            if self.first:
                self.later_bursts += 1
                self.later_events += spell.telling_events
                self.later_silence += spell.silence
            if self.largest is None or spell.events > self.largest.events:
                self.largest = spell
            if spell.sudden and (self.largest_sudden is None or spell.events > self.largest_sudden.events):
                self.largest_sudden = spell
        self.first, self.last = self.first or spell, spell


class Bursts:
    def __init__(self, paused: Paused) -> None:
        self._paused = paused
        self._prelude = Prelude()
        # Only the final usage shows whether reasoning was a summary, so the totals are kept both ways.
        self._totals = Totals(self._prelude)
        self._trusting_reasoning = Totals(self._prelude)
        self._spell: Spell | None = None
        self._waited = 0.0
        self._flight_bytes = 0
        self._flight_began = 0.0

    def add(
        self, at: float, waited: float, size: int, frames: list[Frame], outputs: list[Output], mid_event: bool
    ) -> None:
        """One read, or one piece of it. `waited` is the time blocked on the client so far."""
        spell = self._spell
        gap = at - spell.end if spell else at
        if not _shown(outputs):
            if spell is None and size:
                self._prelude.add(at, frames, mid_event)
            elif spell and gap < SILENCE_SECONDS:
                spell.mid_event = mid_event
                self._flight_bytes += size
            return
        if spell is None or gap >= SILENCE_SECONDS:
            if spell:
                self._count(spell)
            spell = self._spell = Spell(at, gap, tainted=self._paused(at))
            if gap >= FLIGHT_GAP_SECONDS:
                self._flight_bytes, self._flight_began = 0, at
            self._flight_bytes += size
        else:
            self._extend(spell, [at], [size])
        if waited > self._waited:
            spell.tainted |= waited - self._waited > JITTER_SECONDS
            self._waited = waited
        spell.end, spell.mid_event = at, mid_event
        spell.count(outputs)

    def add_steady(self, output: Output, times: list[float], sizes: list[int]) -> None:
        """The same as `add` for each of these reads, provided that they were steady."""
        assert self._spell is not None
        self._extend(self._spell, times, sizes)
        self._spell.mid_event = False
        self._spell.count([output] * len(times))

    def close(self, reasoning_in_full: bool) -> Totals:
        if self._spell:
            self._count(self._spell)
            self._spell = None
        return self._trusting_reasoning if reasoning_in_full else self._totals

    def _count(self, spell: Spell) -> None:
        self._totals.add(spell)
        self._trusting_reasoning.add(
            replace(spell, paced_events=spell.paced_events + spell.reasoning_events)
            if spell.reasoning_events
            else spell
        )

    def _extend(self, spell: Spell, times: list[float], sizes: list[int]) -> None:
        """By reads with no silence before any of them."""
        end, flight_bytes, flight_began = spell.end, self._flight_bytes, self._flight_began
        for at, size in zip(times, sizes, strict=True):
            gap, is_round_trip = at - end, False
            if gap >= FLIGHT_GAP_SECONDS:
                is_round_trip = flight_bytes >= FLIGHT_BYTES and end - flight_began < LONGEST_FLIGHT_SECONDS
                flight_bytes, flight_began = 0, at
            if not is_round_trip:
                spell.seconds += gap
                if gap > spell.longest_gap:
                    spell.longest_gap = gap
            end, flight_bytes = at, flight_bytes + size
        spell.end, self._flight_bytes, self._flight_began = end, flight_bytes, flight_began
