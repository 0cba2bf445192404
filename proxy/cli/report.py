"""Say what is wrong, since when, and where the time goes. With --baseline or --compare, exits 1 on a regression."""

import gc
import json
import sys
from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

from proxy.cli.colour import takes_colour
from proxy.cli.filters import selection_of
from proxy.cli.flags.report import Sides
from proxy.cli.streams import discard_output, print_encodable
from proxy.diagnose.baseline import compare
from proxy.diagnose.selection import Selection
from proxy.errors import CannotRun
from proxy.report.reading import Question, Reading, read, report_on
from proxy.report.terminal import render

# Records form no cycles, and searching a million of them for some is a large part of the time.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def run(options: Namespace) -> int:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    selection = selection_of(options)
    question = Question(options.target, options.by, options.run)
    if options.compare:
        report = _compare_sides(options.source, options.compare, selection, question)
    elif options.baseline is not None:
        report = _compare_sources(options.source, options.baseline, selection, question)
    else:
        report = report_on(options.source, selection, question) | {"baseline": None}
    if options.run is not None and report["run"] is None:
        raise CannotRun(f"{report['source']} has no recent run {options.run}; give a run, a session or a trace ID")
    colour = takes_colour(sys.stdout)
    _print(json.dumps(report, indent=2) if options.json else render(report, colour=colour, only_run=bool(options.run)))
    return int(report["baseline"] is not None and report["baseline"]["verdict"] == "regression")


def _compare_sources(source: str, baseline: str, selection: Selection, question: Question) -> dict[str, Any]:
    if source == baseline == "-":
        raise CannotRun("standard input can be read only once; give the log or the baseline as a file")
    # A baseline is from another time, release and session, so only the filters on the kind of traffic hold for it.
    same_traffic = Selection(route=selection.route, model=selection.model, tag=selection.tag)
    # First, so that a mistyped baseline is noticed before a long read.
    (before,) = read(baseline, [same_traffic], replace(question, run_id=None), baselines=1)
    (after,) = read(source, [selection], question)
    return _compared(before, after, question)


def _compare_sides(source: str, sides: Sides, selection: Selection, question: Question) -> dict[str, Any]:
    if sides.field in selection.filters:
        raise CannotRun(f"--compare already chooses the {sides.field}; leave out --{sides.field}")
    if question.by == sides.field:
        # Each side has one value of it, so no group would be on both.
        question = replace(question, by=None)
    filters: list[dict[str, Any]] = [{sides.field: value} for value in (sides.before, sides.after)]
    before, after = read(source, [replace(selection, **side) for side in filters], question, baselines=1)
    before.source += f" ({sides.field} {sides.before})"
    after.source += f" ({sides.field} {sides.after})"
    return _compared(before, after, question, across_routes=sides.field == "route")


def _compared(before: Reading, after: Reading, question: Question, across_routes: bool = False) -> dict[str, Any]:
    comparison = compare(before.analysis, after.analysis, across_routes)
    coverage = {"coverage": asdict(before.analysis.coverage)}
    return after.report(question.run_id) | {"baseline": before.counts() | coverage | comparison}


def _print(text: str) -> None:
    try:
        print_encodable(text, sys.stdout)
    except BrokenPipeError:
        # `| head` has seen enough.
        discard_output(sys.stdout)
