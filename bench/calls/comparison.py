"""Sends each workload through each target in turn. All stay up, so the windows compared are seconds apart."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack

from bench.calls.entrant import Entrant
from bench.calls.load import MOST_OPEN_CALLS
from bench.calls.results import Comparison, Row
from bench.calls.workloads import OUTPUT_TOKENS, Workload
from bench.common.machine import allow_open_files, as_load_generator, split_cpus
from bench.common.streams.stage import running_upstream, staged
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
        entrants = [Entrant(stack.enter_context(staged(target, upstream_port, MOST_OPEN_CALLS))) for target in present]
        for number in range(1, rounds + 1):
            for workload in workloads:
                print(f"round {number} of {rounds}: {workload.name}, {workload.rate:g} a second", file=sys.stderr)
                batch = workload.batch(seconds, number)
                with as_load_generator(load_cpus):
                    windows = {
                        entrant.target.name: entrant.measure(batch, answer_seconds=OUTPUT_TOKENS / token_rate)
                        for entrant in entrants
                        if batch.api in entrant.target.apis
                    }
                comparison.add_round(workload.name, batch, windows)
        for entrant in entrants:
            comparison.problems += [f"{entrant.target.name}: {problem}" for problem in entrant.audit()]
            if resting_cpu := entrant.resting_cpu_ms_a_second():
                comparison.resting_cpu[entrant.target.name] = resting_cpu
    return comparison
