"""The steady stretches of a stream, whose reads are counted together because that is several times cheaper.

A read is *steady* when it brings one more event of the kind before it, soon after, and nothing else has happened: no
pause, no wait for the client and no hold of the proxy. Nearly every token comes so.
"""

from proxy.model import Output
from proxy.observe.buffering.bursts import SILENCE_SECONDS, Bursts
from proxy.observe.timing import OutputTiming
from proxy.observe.yardsticks import Lateness

# Steady reads are taken without a pause, and these two keep that to about one slice of the scheduler's.
MAX_STEADY_READS = 96
MAX_STEADY_BYTES = 1024


class SteadyReads:
    def __init__(self, timing: OutputTiming, bursts: Bursts, lateness: Lateness) -> None:
        self._timing = timing
        self._bursts = bursts
        self._lateness = lateness
        self._longest_gap = min(SILENCE_SECONDS, timing.silences.shortest)
        # Of the latest read. Its output is NONE if no steady read can follow it.
        self.output = Output.NONE
        self._at = self._waited = 0.0
        # Of the reads that were taken and are not yet counted.
        self._times: list[float] = []
        self._sizes: list[int] = []

    @property
    def uncounted(self) -> int:
        return len(self._times)

    def follow(self, outputs: list[Output], at: float, waited: float) -> None:
        """This read was counted by itself, and steady ones may come after it."""
        if len(outputs) == 1 and outputs[0] > Output.HIDDEN_REASONING:
            self.output, self._at, self._waited = outputs[0], at, waited

    def take(self, at: float, waited: float, size: int) -> bool:
        """Whether this read, which holds one more whole event of that output, is steady and so has been taken."""
        is_steady = (
            waited == self._waited
            and 0.0 <= at - self._at < self._longest_gap
            and size <= MAX_STEADY_BYTES
            and len(self._times) < MAX_STEADY_READS
            and not self._lateness(at)
        )
        if is_steady:
            self._at = at
            self._times.append(at)
            self._sizes.append(size)
        return is_steady

    def count(self) -> None:
        """Brings the timing and the bursts up to date."""
        if self._times:
            self._timing.add_steady(self.output, self._times, self._waited)
            self._bursts.add_steady(self.output, self._times, self._sizes)
            self._times, self._sizes = [], []

    def end(self) -> None:
        """Something else is about to be counted."""
        self.count()
        self.output = Output.NONE
