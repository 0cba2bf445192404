"""Whether one worker keeps up with 1,000 short calls a second, and what it adds to the first token at half that."""

import argparse
import sys
from dataclasses import replace

from bench.calls.comparison import compare
from bench.calls.options import add_call_options, describe_method
from bench.calls.output import report
from bench.calls.results import Comparison
from bench.calls.workloads import SHORT
from bench.common.arguments import positive
from bench.common.processes import CouldNotRun
from bench.common.streams.options import chosen_targets
from bench.common.verdicts import Verdict

FULL_LOAD, HALF_LOAD = "full load", "half load"
# A target that keeps up still ends its last call a little after the direct path does.
_KEPT_UP_SHARE = 0.99
_MOST_ADDED_FIRST_TOKEN_MS = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rate", type=positive(float), default=1000, help="calls a second at full load (default %(default)s)"
    )
    add_call_options(parser, ("nginx", "tokenpulse"), seconds=5, rounds=3)


def run(arguments: argparse.Namespace) -> int:
    """Exits 1 if a goal was missed or calls or checks failed, and 2 if something could not run."""
    rate, targets = arguments.rate, chosen_targets(arguments)
    workloads = [replace(SHORT, name=HALF_LOAD, rate=rate / 2), replace(SHORT, name=FULL_LOAD, rate=rate)]
    try:
        comparison = compare(targets, workloads, arguments.seconds, arguments.rounds, arguments.token_rate)
    except CouldNotRun as error:
        print(error, file=sys.stderr)
        return 2
    return report(describe_method(arguments), comparison, judge(comparison, arguments.workers), arguments.json)


def judge(comparison: Comparison, workers: int) -> list[Verdict]:
    """That nothing was shed or lost is among the comparison's checks."""
    if not comparison.has(FULL_LOAD, "tokenpulse"):
        return []
    full, half = comparison.row(FULL_LOAD, "tokenpulse"), comparison.row(HALF_LOAD, "tokenpulse")
    cpu = full.median("cpu_per_call_us")
    return [
        Verdict(
            f"calls answered a second, of {full.rate:,g}, in the worst round",
            "at least",
            _KEPT_UP_SHARE * full.rate,
            min(full.known("calls_per_second"), default=None),
        ),
        # Answers alone could keep up for a while, with their analysis piling up behind them.
        Verdict("cores used, trailing work included", "at most", workers, cpu and cpu * full.rate / 1e6),
        Verdict(
            f"ms added to the first token at p99, at {half.rate:,g} a second",
            "at most",
            _MOST_ADDED_FIRST_TOKEN_MS,
            half.median("added_first_token_p99_ms"),
        ),
    ]
