"""Sends each workload through each target in turn. All stay up, so the windows compared are seconds apart."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack

import uvloop

from bench.calls.load import MOST_OPEN_CALLS
from bench.calls.results import Comparison, Row, figures
from bench.calls.window import Window, measure_window
from bench.calls.workloads import Batch, Workload
from bench.common.machine import allow_open_files, as_load_generator, split_cpus
from bench.common.streams.client import Tally
from bench.common.streams.stage import Staged, running_upstream, staged
from bench.common.streams.targets.base import Target


def compare(
    targets: Sequence[Target], workloads: Sequence[Workload], seconds: float, rounds: int, token_rate: float
) -> Comparison:
    """The direct path must be among the targets."""
    allow_open_files(MOST_OPEN_CALLS)
    present = [target for target in targets if not target.missing()]
    comparison = Comparison(
        rows=[
            Row(workload.name, workload.rate, target.name, skipped=target.unfit_for(workload.api))
            for workload in workloads
            for target in targets
        ],
        versions={target.name: version for target in present if (version := target.version())},
    )
    _, load_cpus = split_cpus(max(target.workers for target in targets))
    with ExitStack() as stack:
        upstream_port = stack.enter_context(running_upstream(token_rate, load_cpus))
        stages = [stack.enter_context(staged(target, upstream_port, MOST_OPEN_CALLS)) for target in present]
        totals = {target.name: Tally() for target in present}
        for number in range(1, rounds + 1):
            for workload in workloads:
                print(f"round {number} of {rounds}: {workload.name}, {workload.rate:g} a second", file=sys.stderr)
                batch = workload.batch(seconds, number)
                windows = _measure_each(stages, batch, load_cpus)
                for name, window in windows.items():
                    comparison.row(workload.name, name).rounds.append(figures(name, windows, batch))
                    comparison.problems += [f"{name}, {workload.name}: {problem}" for problem in window.problems]
                    totals[name].completed_calls += window.tally.completed_calls
                    totals[name].completed_tokens += window.tally.completed_tokens
        for stage in stages:
            target, total = stage.target, totals[stage.target.name]
            problems = target.audit(stage.site, total) + target.audit_analysis(stage.site, total)
            comparison.problems += [f"{target.name}: {problem}" for problem in problems]
    return comparison


def _measure_each(stages: Sequence[Staged], batch: Batch, load_cpus: set[int] | None) -> dict[str, Window]:
    windows = {}
    for stage in stages:
        if batch.api in stage.target.apis:
            sent = batch if stage.target.clients_ask_for_usage else batch.without_usage_option()
            with as_load_generator(load_cpus):
                windows[stage.target.name] = uvloop.run(measure_window(stage, sent))
    return windows
