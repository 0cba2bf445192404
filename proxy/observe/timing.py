"""First token, gaps and token speed, from the arrival of each output event.

`at` is seconds since the request's head arrived. `waited` is how much of that was spent blocked on the client:
it is not the provider's doing, so it is taken out of every gap. So is `late`, the time that a read may have waited
for the proxy itself.

A *pause* is a silence that the stream announced, for a hosted tool or for hidden reasoning. The model's visible
writing is not at fault for it, so two events with a pause between them have no gap, and show no pace.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from operator import sub

from proxy.dialects.base import Pause
from proxy.model import Gaps, Output, ReasoningView, SilenceKind, Span, Usage, edge_label
from proxy.observe.silences import Silences
from proxy.observe.timeline import Timeline

# Reasoning that is streamed in full runs to about four characters a token; a summary falls far short.
FULL_REASONING_CHARACTERS_PER_TOKEN = 2.5
# Most servers send an event for each token, and hardly any packs in more than this.
FULL_REASONING_TOKENS_PER_EVENT = 2
REASONING_OUTPUTS = (Output.REASONING, Output.REASONING_SUMMARY)


@dataclass(slots=True)
class _Pace:
    """A gap is None after a pause or a late read, and the others alone show the model's pace."""

    seconds: float = 0.0
    timed_gaps: int = 0
    untimed_gaps: int = 0

    def add(self, gap: float | None) -> None:
        if gap is None:
            self.untimed_gaps += 1
        else:
            self.timed_gaps += 1
            self.seconds += gap

    def add_timed(self, gaps: list[float]) -> None:
        self.timed_gaps += len(gaps)
        self.seconds = sum(gaps, self.seconds)

    def per_step(self, steps: int) -> float | None:
        # Output that came in a single read shows no speed at all.
        if self.seconds <= 0 or steps <= 0:
            return None
        return self.seconds / (steps * self.timed_gaps / (self.timed_gaps + self.untimed_gaps))


class OutputTiming:
    def __init__(self, gap_edges: Sequence[float], stall_seconds: float) -> None:
        self.first_token: float | None = None
        self.first_text: float | None = None
        self.last_token: float | None = None
        self.longest_gap: float | None = None
        # Unlike a gap, this can follow the end of a pause.
        self.longest_silence = 0.0
        self.silences = Silences(stall_seconds)
        # What a silence of the provider's is by now. Before the first token, it is only the wait for that.
        self._silence_kind: SilenceKind | None = None
        self.tool_wait = 0.0
        self.events = 0
        self.pause: Pause | None = None
        self._pause_began = 0.0
        # Whether there was a pause since the last output event.
        self._paused = False
        self._edges = gap_edges
        self._gap_counts = [0] * (len(gap_edges) + 1)
        self._gap_sum = 0.0
        self._previous = 0.0
        self._timeline = Timeline()
        self._events_of = [0] * len(Output)
        # A run is visible output that no reasoning interrupts.
        self._in_run = False
        self._runs = 0
        self._pace = _Pace()
        self._pace_in_runs = _Pace()

    def add(self, outputs: list[Output], at: float, waited: float, late: float) -> None:
        """The events of one read."""
        events = 0
        for output in outputs:
            self._events_of[output] += 1
            if output is Output.HIDDEN_REASONING:
                self._in_run = False
                continue
            gap = self._count_gap(at, waited, late)
            events += 1
            if output in REASONING_OUTPUTS:
                self._in_run = False
            elif self._in_run:
                self._pace_in_runs.add(gap)
            else:
                self._in_run = True
                self._runs += 1
                if self.first_text is None:
                    self.first_text = at
        if events:
            self.events += events
            self.last_token = at
            self._timeline.add([at], events)
            self.silences.end_stretch(at, waited, late, self._silence_kind)
            self._silence_kind = SilenceKind.GAP

    def add_steady(self, output: Output, times: list[float], waited: float) -> None:
        """The same as `add` for each of these times, provided that their reads were steady."""
        moments = [at - waited for at in times] if waited else times
        gaps = list(map(sub, moments, [self._previous, *moments]))
        counts, edges = self._gap_counts, self._edges
        for gap in gaps:
            counts[bisect_left(edges, gap)] += 1
        self._gap_sum = sum(gaps, self._gap_sum)
        self.longest_gap = max(self.longest_gap or 0.0, max(gaps))
        self.longest_silence = max(self.longest_silence, self.longest_gap)
        self._pace.add_timed(gaps)
        if self._in_run:
            self._pace_in_runs.add_timed(gaps)
        self._events_of[output] += len(times)
        self.events += len(times)
        self._previous, self.last_token = moments[-1], times[-1]
        self._timeline.add(times, 1)
        self.silences.pass_short_stretches(times[-1])

    def end_silence(self, at: float, waited: float, late: float) -> None:
        """No more output is owed, since the terminal event has come or the stream is over."""
        self.silences.end_stretch(at, waited, late, self._silence_kind)
        self._silence_kind = None

    def set_pause(self, pause: Pause | None, at: float, waited: float, late: float) -> None:
        """The pause that holds after this read. It does not excuse the silence before it."""
        self.pause = pause
        if pause is not None:
            if self.first_token is not None:
                self.longest_silence = max(self.longest_silence, self.silence_until(at, waited, late))
            self.silences.end_stretch(at, waited, late, self._silence_kind)
            self._previous = self._pause_began = at - waited

    def excuse_silence(self, at: float, waited: float) -> None:
        """The silence up to this read was a pause."""
        is_tool = self.pause is Pause.HOSTED_TOOL
        if is_tool:
            self.tool_wait += self.silence_until(at, waited, 0.0)
        self.silences.end_stretch(at, waited, 0.0, SilenceKind.TOOL if is_tool else SilenceKind.REASONING)
        self._previous, self._paused = at - waited, True

    def paused_for(self, at: float, waited: float, late: float) -> float:
        return max(0.0, at - waited - late - self._pause_began)

    def recast_text_as_reasoning(self) -> None:
        """All the text so far has turned out to be reasoning."""
        seen = self._events_of
        seen[Output.REASONING] += seen[Output.TEXT]
        seen[Output.TEXT] = 0
        if not seen[Output.TOOL_CALL]:
            self.first_text, self._in_run, self._runs, self._pace_in_runs = None, False, 0, _Pace()

    def silence_until(self, at: float, waited: float, late: float) -> float:
        """Since the last output event, or the end of the last pause."""
        return max(0.0, at - waited - late - self._previous)

    def _count_gap(self, at: float, waited: float, late: float) -> float | None:
        """The gap, if it shows the model's pace."""
        gap = self.silence_until(at, waited, late)
        self._previous = at - waited
        if self.first_token is None:
            self.first_token, self._paused = at, False
            return None
        if gap > self.longest_silence:
            self.longest_silence = gap
        if self._paused:
            self._paused = False
            self._pace.add(None)
            return None
        self._gap_counts[bisect_left(self._edges, gap)] += 1
        self._gap_sum += gap
        if self.longest_gap is None or gap > self.longest_gap:
            self.longest_gap = gap
        timed = None if late else gap
        self._pace.add(timed)
        return timed

    def gaps(self) -> Gaps:
        counted = zip((*self._edges, float("inf")), self._gap_counts, strict=True)
        buckets = {edge_label(edge): gaps for edge, gaps in counted if gaps}
        return Gaps(sum(self._gap_counts), round(self._gap_sum, 6), buckets)

    def timeline(self) -> tuple[Span, ...]:
        return self._timeline.spans()

    def reasoning_view(self, usage: Usage, reasoning_characters: int) -> ReasoningView | None:
        """How much of the model's reasoning the stream showed; None if there is no sign of any."""
        tokens, seen = usage.reasoning_tokens or 0, self._events_of
        if seen[Output.REASONING_SUMMARY]:
            return "summarised"
        if seen[Output.REASONING]:
            in_full = max(
                seen[Output.REASONING] * FULL_REASONING_TOKENS_PER_EVENT,
                reasoning_characters / FULL_REASONING_CHARACTERS_PER_TOKEN,
            )
            return "streamed" if in_full >= tokens else "summarised"
        if tokens or (seen[Output.HIDDEN_REASONING] and usage.reasoning_tokens is None):
            return "hidden"
        return None

    def per_output_token(self, usage: Usage, reasoning: ReasoningView | None, unpaced_tokens: int) -> float | None:
        if usage.output_tokens is None:
            return None
        tokens = usage.output_tokens - unpaced_tokens
        if reasoning in (None, "streamed"):
            return self._pace.per_step(tokens - 1)
        if usage.reasoning_tokens:
            return self._pace_in_runs.per_step(tokens - usage.reasoning_tokens - self._runs)
        # The visible tokens cannot be told from the rest.
        return None
