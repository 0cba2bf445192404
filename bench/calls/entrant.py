"""One running target, over all the windows of a comparison."""

import time

import uvloop

from bench.calls.window import Window, measure_window
from bench.calls.workloads import Batch
from bench.common.streams.client import Tally
from bench.common.streams.stage import Staged
from bench.common.usage import ProcessTree


class Entrant:
    def __init__(self, stage: Staged) -> None:
        self.target = stage.target
        self._stage = stage
        self._total = Tally()
        # The clock and its CPU time when its last window ended.
        self._resting_since: tuple[float, float] | None = None
        self._resting_seconds = self._resting_cpu_seconds = 0.0

    def measure(self, batch: Batch, answer_seconds: float) -> Window:
        if not self.target.clients_ask_for_usage:
            batch = batch.without_usage_option()
        if self._resting_since:
            (then, cpu_then), (now, cpu_now) = self._resting_since, self._clocks()
            self._resting_seconds += now - then
            self._resting_cpu_seconds += cpu_now - cpu_then
        window = uvloop.run(measure_window(self._stage, batch, answer_seconds))
        self._resting_since = self._clocks()
        self._total.completed_calls += window.tally.completed_calls
        self._total.completed_tokens += window.tally.completed_tokens
        return window

    def resting_cpu_ms_a_second(self) -> float | None:
        """Between its windows. Work that it put off until a window had closed would show here."""
        return self._resting_cpu_seconds / self._resting_seconds * 1000 if self._resting_seconds else None

    def audit(self) -> list[str]:
        site = self._stage.site
        return self.target.audit(site, self._total) + self.target.audit_analysis(site, self._total)

    def _clocks(self) -> tuple[float, float]:
        return time.monotonic(), ProcessTree(self._stage.pid).cpu_seconds()
