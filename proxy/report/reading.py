"""Feeds the selected calls of any source to the analysis, and counts what was left out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from proxy.diagnose.analysis import Analysis
from proxy.diagnose.figures import start_time
from proxy.diagnose.group import usable_start
from proxy.diagnose.record import Record, read_newer_record, read_outline, read_record, record_fault
from proxy.diagnose.selection import Selection
from proxy.diagnose.watching import OutOfOrder
from proxy.errors import CannotRun
from proxy.history.calls import search
from proxy.history.database import is_history, open_for_reading, store_at
from proxy.history.reporting import analysis_of, run_of
from proxy.model import Outcome, run_steps
from proxy.report.finding_apart import WatchApart, has_a_second_core
from proxy.report.inventory import Inventory
from proxy.report.sources import OVERLONG_LINE, Answer, is_url, lines_of, shown

if TYPE_CHECKING:
    from proxy.report.remote import RemoteProxy

EVERY_CALL = Selection()
# When a filter selects nothing of a history, this many of its newest calls show what there is.
SURVEYED_CALLS = 1000
# A batch stays in the processor's cache from one stage of the analysis to the next. Long lines end it sooner.
BATCH_LINES = 256
BATCH_BYTES = 1 << 20
_OUTCOMES = frozenset(Outcome)


@dataclass(frozen=True, slots=True)
class Question:
    """What is asked of the calls, whichever they are."""

    # None holds each call to its own target.
    target_seconds: float | None = None
    by: str | None = None
    run_id: str | None = None


@dataclass(slots=True)
class Reading:
    source: str
    selection: Selection
    analysis: Analysis
    skipped: int = 0
    # Among the skipped.
    unknown_outcome: int = 0
    newer_format: int = 0
    # What was wrong with the first line that was skipped and is not blank.
    first_fault: str | None = None
    # The run that was asked for, where it is older than those that the analysis holds.
    older_run: dict[str, Any] | None = None
    # What makes the findings, where the analysis does not.
    apart: WatchApart | None = None

    def counts(self) -> dict[str, Any]:
        names = ("source", "skipped", "unknown_outcome", "newer_format", "first_fault")
        return {name: getattr(self, name) for name in names}

    def report(self, run_id: str | None) -> dict[str, Any]:
        report = self.counts() | run_steps(self.analysis.report())
        run_id = _shown_run(report, run_id)
        return report | {"run": self.older_run or (self.analysis.run(run_id) if run_id else None)}


def report_on(source: str, selection: Selection, question: Question) -> dict[str, Any]:
    """A proxy's own report also knows its hanging calls and its summaries, so it is used where it answers."""
    if not is_url(source):
        return read(source, [selection], question)[0].report(question.run_id)
    with closing(_connect(source)) as proxy:
        page = proxy.page(selection)
        if page.is_paged and question.target_seconds is None and question.by is None:
            report = proxy.report(selection)
            if report.get("calls") or report.get("findings"):
                run_id = _shown_run(report, question.run_id)
                nothing_left_out = _start(proxy.name, selection, question).counts()
                return nothing_left_out | report | {"run": proxy.run(run_id) if run_id else None}
        return _from_proxy(proxy, selection, question, page).report(question.run_id)


def read(source: str, selections: Sequence[Selection], question: Question, baselines: int = 0) -> list[Reading]:
    """One reading for each selection. The first `baselines` of them are only compared with, and need no findings."""
    if is_url(source):
        with closing(_connect(source)) as proxy:
            return [_from_proxy(proxy, selection, question, proxy.page(selection)) for selection in selections]
    if source != "-" and is_history(source):
        return [_from_history(source, selection, question) for selection in selections]
    if _can_be_read_again(source):
        # Most logs are as the proxy wrote them. One that was reversed or shuffled shows it within a few thousand lines.
        with suppress(OutOfOrder):
            return _from_file(source, selections, question, baselines, in_order=True)
    return _from_file(source, selections, question, baselines, in_order=False)


def _can_be_read_again(source: str) -> bool:
    """On macOS, /dev/stdin opens where the last read stopped, even if it is a file."""
    return source != "-" and os.path.isfile(source) and not source.startswith("/dev/")


def _from_file(
    source: str, selections: Sequence[Selection], question: Question, baselines: int, in_order: bool
) -> list[Reading]:
    readings = [_start(shown(source), selection, question, in_order) for selection in selections]
    for reading in readings[:baselines]:
        reading.analysis.skip_findings()
    with ExitStack() as stack:
        last = readings[-1]
        if len(readings) > baselines and has_a_second_core():
            last.analysis.skip_findings()
            last.apart = stack.enter_context(closing(WatchApart(question.target_seconds, in_order)))
        unselected = _feed(readings, stack.enter_context(closing(lines_of(source))))
        if last.apart:
            findings = last.apart.finish()
            last.analysis.take_findings_from(lambda now, hanging: findings, EVERY_CALL)
    for reading in readings:
        _refuse_if_empty(reading, unselected, is_whole=True)
    return readings


def _start(name: str, selection: Selection, question: Question, in_order: bool = False) -> Reading:
    return Reading(name, selection, Analysis(question.target_seconds, question.by, in_order))


def _shown_run(report: dict[str, Any], asked_for: str | None) -> str | None:
    return asked_for or next((found["id"] for found in report["runs"]), None)


def _from_history(source: str, selection: Selection, question: Question) -> Reading:
    with closing(open_for_reading(source)) as db:
        analysis = analysis_of(db, selection, question.target_seconds, question.by)
        reading = Reading(store_at(source).name, selection, analysis)
        if not analysis.groups and selection.filters:
            _refuse_if_empty(reading, _survey(search(db, EVERY_CALL, SURVEYED_CALLS).records), is_whole=False)
        if question.run_id:
            reading.older_run = run_of(db, question.run_id)
        return reading


def _from_proxy(proxy: "RemoteProxy", selection: Selection, question: Question, first_page: Answer) -> Reading:
    reading = _start(proxy.name, selection, question)
    _feed([reading], proxy.calls(selection, first_page))
    if not reading.analysis.groups and selection.filters:
        _refuse_if_empty(reading, _survey(proxy.page(EVERY_CALL, limit=SURVEYED_CALLS).oldest_first()), is_whole=False)
    return reading


def _feed(readings: list[Reading], lines: Iterable[bytes]) -> Inventory:
    """Gives the calls that were seen while any reading was still empty."""
    inventory = Inventory()
    is_filtered = any(reading.selection.filters for reading in readings)
    for batch in _batches(lines):
        records = list(map(read_record, batch))
        starts = [usable_start(record) if record else None for record in records]
        if is_filtered and not all(reading.analysis.groups for reading in readings):
            _take_stock(inventory, records)
        for reading in readings:
            _feed_batch(reading, zip(batch, records, starts, strict=True))
    if not (inventory.calls or any(reading.analysis.groups for reading in readings)):
        refuse_if_foreign(readings[0])
    return inventory


def _batches(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line)
        if size >= BATCH_BYTES or len(batch) == BATCH_LINES:
            yield batch
            batch, size = [], 0
    yield batch


def _feed_batch(reading: Reading, batch: Iterable[tuple[bytes, Record | None, float | None]]) -> None:
    """Each line comes with its record and its usable start, where it has them."""
    selection, lines, records, starts = reading.selection, [], [], []
    takes_all = not selection.filters
    for line, record, started_at in batch:
        if record is None or started_at is None:
            if takes_all or _may_be_selected(selection, line, record):
                count_left_out(reading, line, record)
        elif takes_all or selection.matches(record, started_at):
            lines.append(line)
            records.append(record)
            starts.append(started_at)
    figures = reading.analysis.add_all(records, starts)
    if reading.apart and records:
        reading.apart.add(lines, records, starts, figures)


def _may_be_selected(selection: Selection, line: bytes, record: Record | None) -> bool:
    """For a line that cannot be counted, by as much of it as can be read."""
    if record and (started_at := start_time_of(record)) is not None:
        return selection.matches(record, started_at)
    outline = read_outline(line)
    return outline is None or selection.route in (None, outline.route)


def count_left_out(reading: Reading, line: bytes, record: Record | None) -> None:
    if read_newer_record(line):
        reading.newer_format += 1
        return
    reading.skipped += 1
    if record is not None and record.outcome not in _OUTCOMES:
        reading.unknown_outcome += 1
    elif reading.first_fault is None and line.strip():
        reading.first_fault = _fault(line)


def _fault(line: bytes) -> str:
    if line == OVERLONG_LINE:
        return OVERLONG_LINE.decode()
    if b"}\r{" in line:
        return "lines end with a bare carriage return"
    return record_fault(line) or "started_at is not a time"


def _survey(lines: Iterable[bytes]) -> Inventory:
    inventory = Inventory()
    _take_stock(inventory, map(read_record, lines))
    return inventory


def _take_stock(inventory: Inventory, records: Iterable[Record | None]) -> None:
    for record in records:
        if record and (started_at := start_time_of(record)) is not None:
            inventory.add(record, started_at)


def start_time_of(record: Record) -> float | None:
    try:
        return start_time(record)
    except (ValueError, OverflowError):
        return None


def _refuse_if_empty(reading: Reading, inventory: Inventory, is_whole: bool) -> None:
    if inventory.calls and not (reading.analysis.groups or reading.unknown_outcome):
        raise CannotRun(f"{reading.source} {inventory.explain(reading.selection, is_whole)}")


def refuse_if_foreign(reading: Reading) -> None:
    if reading.unknown_outcome:
        return
    if reading.newer_format:
        raise CannotRun(f"{reading.source} holds only records of a newer format; upgrade tokenpulse")
    if reading.first_fault:
        raise CannotRun(
            f"{reading.source} holds no Call record ({reading.first_fault}); "
            "give a file written by `tokenpulse serve --log`"
        )


def _connect(url: str) -> "RemoteProxy":
    # Importing the HTTP client would add a quarter to the start of a report on a file.
    from proxy.report.remote import RemoteProxy

    return RemoteProxy(url)
