"""What a whole call costs in CPU, from a short one to an agent's turn, beside nginx, smg and LiteLLM."""

import argparse
import sys
from dataclasses import replace

from bench.calls.comparison import compare
from bench.calls.options import add_call_options, describe_method
from bench.calls.output import report
from bench.calls.results import Comparison, ratio
from bench.calls.workloads import AGENT, ANTHROPIC_AGENT, COLD_AGENT, SHORT, SMALL_AGENT, WORKLOADS
from bench.common.arguments import names_from, positive
from bench.common.processes import CouldNotRun
from bench.common.streams.options import chosen_targets
from bench.common.verdicts import Verdict

_DEFAULT_TARGETS = ("smg", "nginx", "tokenpulse")
_JUDGED = (SHORT.name, AGENT.name, ANTHROPIC_AGENT.name)
_DEFAULT_WORKLOADS = (*_JUDGED, SMALL_AGENT.name, COLD_AGENT.name)
_MOST_TIMES_NGINX = 4
# Every byte must still be relayed, which is nginx's whole cost. If the rest followed the size, this would near ten.
_MOST_TIMES_A_SMALL_TURN = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workloads",
        type=names_from(WORKLOADS, "workload"),
        default=_DEFAULT_WORKLOADS,
        metavar="NAME,NAME",
        help=f"any of {', '.join(WORKLOADS)} (default {','.join(_DEFAULT_WORKLOADS)})",
    )
    parser.add_argument("--rate", type=positive(float), help="calls a second, in place of each workload's own")
    add_call_options(parser, _DEFAULT_TARGETS, seconds=2, rounds=2)


def run(arguments: argparse.Namespace) -> int:
    """Exits 1 if a goal was missed or calls or checks failed, and 2 if something could not run."""
    chosen = [WORKLOADS[name] for name in arguments.workloads]
    workloads = [replace(workload, rate=arguments.rate or workload.rate) for workload in chosen]
    targets = chosen_targets(arguments)
    try:
        comparison = compare(targets, workloads, arguments.seconds, arguments.rounds, arguments.token_rate)
    except CouldNotRun as error:
        print(error, file=sys.stderr)
        return 2
    verdicts = judge_cost(comparison) if arguments.workers == 1 else judge_supervisor(comparison, arguments.workers)
    return report(describe_method(arguments), comparison, verdicts, arguments.json)


def judge_cost(comparison: Comparison) -> list[Verdict]:
    """A workload is judged when both tokenpulse and nginx were asked for."""
    ours = {
        row.workload: row
        for row in comparison.rows
        if row.target == "tokenpulse" and comparison.has(row.workload, "nginx")
    }
    verdicts = [
        Verdict(f"{name}: CPU a call, times nginx's", "at most", _MOST_TIMES_NGINX, ours[name].median("times_nginx"))
        for name in _JUDGED
        if name in ours
    ]
    if AGENT.name in ours and SMALL_AGENT.name in ours:
        large, small = (ours[workload.name].median("beyond_nginx_us") for workload in (AGENT, SMALL_AGENT))
        title = f"CPU beyond nginx's: {AGENT.name}, times {SMALL_AGENT.name}'s"
        verdicts.append(Verdict(title, "at most", _MOST_TIMES_A_SMALL_TURN, ratio(large, small)))
    return verdicts


def judge_supervisor(comparison: Comparison, workers: int) -> list[Verdict]:
    """The supervisor is not the limit if one core of it could serve all the workers at full load."""
    return [
        Verdict(f"{row.workload}: workers one supervisor can serve", "at least", workers, row.median("workers_allowed"))
        for row in comparison.rows
        if row.target == "tokenpulse" and row.workload in _JUDGED
    ]
