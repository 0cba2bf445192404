"""Takes records one at a time, and reports on them by route and model."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import repeat
from typing import Any, Literal

import msgspec

from proxy.diagnose.figures import Figures, figures_of
from proxy.diagnose.findings import with_best_advice
from proxy.diagnose.findings.evidence import evidence_of
from proxy.diagnose.findings.finding import Json, ranked
from proxy.diagnose.findings.watch import MOST_RESOLVED
from proxy.diagnose.group import MAX_GROUPS, MAX_ROUTE_CHARACTERS, Group, GroupKey, usable_start
from proxy.diagnose.money.charge import charge_of
from proxy.diagnose.money.spending import Spending
from proxy.diagnose.narrowing import within
from proxy.diagnose.record import Record
from proxy.diagnose.runs import Runs
from proxy.diagnose.selection import Selection
from proxy.diagnose.summary import summarise
from proxy.diagnose.tails import tail_findings
from proxy.diagnose.unmeasured import unmeasured
from proxy.diagnose.watching import start_watching
from proxy.dialects.fields import name
from proxy.model import DEFAULT_FIRST_TOKEN_TARGET_SECONDS, OTHER, Hanging, Steps

DEFAULT_TARGET_SECONDS = DEFAULT_FIRST_TOKEN_TARGET_SECONDS
# What calls can be grouped by, beside their route and model.
BY_FIELDS = (
    "tag",
    "release",
    "prompt_kind",
    "served_model",
    "upstream",
    "session",
    "run",
    "dialect",
    "outcome",
    "route",
    "model",
)
# As many as a person would scroll through. Any other is found by its id.
LISTED_RUNS = 50

FindingsAt = Callable[[float | None, Sequence[Hanging]], list[Json]]

# Every step of a run holds its group's key, so equal keys are one object.
_shared_key = lru_cache(maxsize=MAX_GROUPS)(GroupKey)


@dataclass(slots=True)
class Coverage:
    """What a report was made from."""

    source: Literal["calls", "summaries"] = "calls"
    # The most by which a percentile can be off, as a share of it.
    percentile_error: float = 0.0
    # In Unix seconds. None leaves that end open.
    since: float | None = None
    until: float | None = None
    # False if some of the selected calls were left out.
    complete: bool = True
    # Sentences for the reader, on whatever was left out or taken in.
    notes: list[str] = field(default_factory=list)


class Analysis:
    def __init__(self, target_seconds: float | None = None, by: str | None = None, in_order: bool = False) -> None:
        """With no `target_seconds`, each call is held to its record's own target, or else to the default.

        It is quicker and smaller if the calls come `in_order` of their ends. One that is far out raises OutOfOrder.
        """
        if by is not None and by not in BY_FIELDS:
            raise ValueError(f"calls cannot be grouped by {by}; choose from {', '.join(BY_FIELDS)}")
        self.target_seconds = target_seconds
        self.by = by
        self.groups: dict[GroupKey, Group] = {}
        self.coverage = Coverage()
        # What its calls were selected by, which the way to a finding's calls must repeat.
        self.selection = Selection()
        self._runs = Runs()
        self._watching = start_watching(target_seconds, in_order)
        self._taken_findings: FindingsAt | None = None

    @property
    def calls(self) -> int:
        return sum(map(len, self.groups.values()))

    @property
    def takes_findings(self) -> bool:
        return self._taken_findings is not None

    def add(self, value: object) -> bool:
        """Takes JSON that is already parsed. False, with nothing changed, for anything that is not a Call record."""
        try:
            record = msgspec.convert(value, Record)
        except msgspec.ValidationError:
            return False
        return self.add_record(record)

    def add_record(self, record: Record) -> bool:
        """False, with nothing changed, if the record's start is not a time, or its outcome is not one that we know."""
        if (started_at := usable_start(record)) is None:
            return False
        self.add_all([record], [started_at])
        return True

    def add_all(self, records: Sequence[Record], starts: Sequence[float]) -> list[Figures]:
        """Takes each record with its `usable_start`, and gives their figures.

        Each stage takes all the calls before the next begins, as a processor runs short loops faster than a long one.
        """
        figures = list(map(figures_of, records))
        charges = list(map(charge_of, records))
        keys = list(map(self._admit, records))
        calls = list(zip(records, keys, starts, figures, charges, strict=True))
        for record, key, started_at, its_figures, charge in calls:
            self.groups[key].add(record, started_at, its_figures, charge, self.target_seconds)
        for record, key, started_at, its_figures, charge in calls:
            self._runs.add(record, key, started_at, its_figures, charge)
        if self._taken_findings is None:
            self._watching.add(list(map(evidence_of, records, starts, figures, repeat(self.target_seconds))))
        return figures

    def add_to_runs(self, record: Record, started_at: float) -> None:
        """For a call that the groups already count."""
        self._runs.add(record, self._key(record), started_at, figures_of(record), charge_of(record))

    def add_to_findings(self, record: Record, started_at: float) -> None:
        if self._taken_findings is None:
            self._watching.add([evidence_of(record, started_at, figures_of(record), self.target_seconds)])

    def skip_findings(self) -> None:
        """For calls that are only compared with."""
        self._taken_findings = lambda now, hanging: []

    def take_findings_from(self, findings: FindingsAt, selection: Selection) -> None:
        """From a Watch that has seen every call, for the selected route, model and time."""
        self._taken_findings = lambda now, hanging: [
            finding for finding in findings(now, hanging) if _concerns(finding, selection)
        ]

    def run(self, run_id: str) -> dict[str, Any] | None:
        return self._runs.get(run_id)

    def busiest_first(self) -> list[GroupKey]:
        return sorted(self.groups, key=lambda key: -len(self.groups[key]))

    def describe(self, key: GroupKey) -> dict[str, Any]:
        """The fields that name a group in JSON. With `by="tag"`, they include `tag`."""
        return ({self.by: key.by} if self.by else {}) | {"route": key.route, "model": key.model}

    def report(self, now: float | None = None, hanging: Sequence[Hanging] = ()) -> Steps[dict[str, Any]]:
        keys, summaries = self.busiest_first(), []
        for key in keys:
            summaries.append(self.describe(key) | (yield from summarise(self.groups[key])))
        findings = with_best_advice((yield from self._watched(now, hanging)), summaries)
        findings += yield from tail_findings(zip(summaries, map(self.groups.__getitem__, keys), strict=True), findings)
        findings = [within(finding, self.selection, self.takes_findings) for finding in findings]
        yield
        return {
            "calls": self.calls,
            "cost": Spending.of_all(group.spending for group in self.groups.values()).as_json(self.calls),
            "target_seconds": self.target_seconds or DEFAULT_TARGET_SECONDS,
            "by": self.by,
            "coverage": asdict(self.coverage),
            "unmeasured": unmeasured(self.groups, findings),
            "findings": ranked(findings, MOST_RESOLVED),
            "groups": summaries,
            "runs": (yield from self._runs.newest(LISTED_RUNS)),
        }

    def _watched(self, now: float | None, hanging: Sequence[Hanging]) -> Steps[list[Json]]:
        if self._taken_findings:
            return self._taken_findings(now, hanging)
        return (yield from self._watching.findings(now, hanging))

    def _key(self, record: Record) -> GroupKey:
        by = self.by and name(getattr(record, self.by))
        return _shared_key(record.route[:MAX_ROUTE_CHARACTERS], name(record.model), by)

    def _admit(self, record: Record) -> GroupKey:
        """The key of the call's group, which is begun if need be."""
        key = self._key(record)
        if key not in self.groups:
            key = self._within_cap(key)
            self.groups.setdefault(key, Group())
        return key

    def _within_cap(self, new: GroupKey) -> GroupKey:
        if len(self.groups) < MAX_GROUPS:
            return new
        return GroupKey(new.route if len(self.groups) < 2 * MAX_GROUPS else OTHER, OTHER, self.by and OTHER)


def _concerns(finding: Json, selection: Selection) -> bool:
    """A finding that names no model is about its whole route, and one that is active has not ended."""
    if selection.route not in (None, finding["route"]):
        return False
    if finding["model"] is not None and selection.model not in (None, finding["model"]):
        return False
    started_at, last_seen_at = (
        datetime.fromisoformat(finding[at]).timestamp() for at in ("started_at", "last_seen_at")
    )
    if selection.until is not None and started_at >= selection.until:
        return False
    return selection.since is None or finding["state"] == "active" or last_seen_at >= selection.since
