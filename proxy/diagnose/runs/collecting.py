"""Sorts calls into runs, in bounded memory."""

from collections import OrderedDict
from heapq import nlargest
from typing import Any

from msgspec import UNSET

from proxy.diagnose.figures import Figures
from proxy.diagnose.group import GroupKey
from proxy.diagnose.money.charge import Charge
from proxy.diagnose.record import Record
from proxy.diagnose.runs.chains import Chains
from proxy.diagnose.runs.describing import describe_steps, summarise
from proxy.diagnose.runs.missing import missing_steps
from proxy.diagnose.runs.step import Run, RunKind, Step, id_in, step_of
from proxy.model import Steps

# The runs least recently active are forgotten past this many calls in all, so that a long log fits in memory.
MAX_STEPS = 100_000
# An id that never changes, such as a fixed session header, must not push out every other run.
MAX_STEPS_A_RUN = 2000
# Any call may be the first of a conversation, and most are not. They wait apart, so that they push out no run.
MAX_OPENINGS = 20_000


class Runs:
    def __init__(self) -> None:
        # By id, least recently active first.
        self._runs: OrderedDict[str, Run] = OrderedDict()
        self._openings: OrderedDict[str, Step] = OrderedDict()
        self._chains = Chains()
        self._step_count = 0
        # The ids of the calls in `_runs`, once they have been asked for.
        self._call_ids: set[str | None] | None = None

    def add(self, record: Record, group: GroupKey, start_time: float, figures: Figures, charge: Charge | None) -> None:
        run_id = id_in(record.run) or id_in(record.session) or id_in(record.trace_id)
        if run_id is None:
            if record.continues is UNSET:
                self._chains.add(record, step_of(record, group, start_time, figures, charge), figures)
            return
        step = step_of(record, group, start_time, figures, charge)
        if run_id == step.call_id and run_id not in self._runs:
            self._openings[run_id] = step
            if len(self._openings) > MAX_OPENINGS:
                self._openings.popitem(last=False)
        else:
            self._add_step(run_id, _kind_of(record), step)

    def newest(self, most: int) -> Steps[list[dict[str, Any]]]:
        """Those of more than one call."""

        def latest_start(item: tuple[str, Run]) -> float:
            # A log may run forwards or backwards.
            steps = item[1].steps
            return max(steps[0].start_time, steps[-1].start_time)

        runs = (item for item in (self._chains.runs() | self._runs).items() if len(item[1].steps) > 1)
        summaries = []
        for run_id, run in nlargest(most, runs, key=latest_start):
            summaries.append(self._summary(run_id, run, _in_order(run)))
            yield
        return summaries

    def get(self, run_id: str) -> dict[str, Any] | None:
        run = self._runs.get(run_id) or self._chains.runs().get(run_id)
        if run is None and run_id in self._openings:
            run = Run("conversation", [self._openings[run_id]])
        if run is None:
            return None
        steps = _in_order(run)
        return self._summary(run_id, run, steps) | {"steps": describe_steps(steps)}

    def _add_step(self, run_id: str, kind: RunKind, step: Step) -> None:
        if (run := self._runs.get(run_id)) is None:
            opening = self._openings.pop(run_id, None)
            run = self._runs[run_id] = Run(kind, [opening] if opening else [])
            self._step_count += len(run.steps)
        elif run.kind == "conversation":
            run.kind = kind  # A call with no header may continue one that had a session.
        self._runs.move_to_end(run_id)
        self._call_ids = None
        if len(run.steps) < MAX_STEPS_A_RUN:
            run.steps.append(step)
            self._step_count += 1
        else:
            run.calls_past_cap += 1
        while self._step_count > MAX_STEPS:
            _, forgotten = self._runs.popitem(last=False)
            self._step_count -= len(forgotten.steps)

    def _summary(self, run_id: str, run: Run, steps: list[Step]) -> dict[str, Any]:
        missing = missing_steps(run_id, run, self._is_known)
        return {"id": run_id, "kind": run.kind, **summarise(steps), "missing_steps": missing}

    def _is_known(self, call_id: str) -> bool:
        if self._call_ids is None:
            self._call_ids = {step.call_id for run in self._runs.values() for step in run.steps}
        return call_id in self._call_ids or call_id in self._openings or call_id in self._chains


def _kind_of(record: Record) -> RunKind:
    return "session" if record.session else "trace" if record.trace_id else "conversation"


def _in_order(run: Run) -> list[Step]:
    return sorted(run.steps, key=lambda step: step.start_time)
