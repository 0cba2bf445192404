"""What relaying a token costs: CPU, delay and memory, beside nginx, smg and LiteLLM."""

import argparse
import json
import sys
from dataclasses import asdict, replace

from bench.common.apis import APIS, OPENAI
from bench.common.machine import describe_machine
from bench.common.processes import CouldNotRun
from bench.common.streams.options import (
    add_comparison_options,
    add_run_options,
    add_workload_options,
    chosen_targets,
    chosen_workload,
)
from bench.common.streams.summary import Result, ratios
from bench.common.streams.targets.base import Target
from bench.common.streams.trial import run_trial
from bench.common.streams.workload import Workload
from bench.common.verdicts import Verdict, verdict_table
from bench.relay.table import render

_DEFAULT_TARGETS = ("smg", "nginx", "tokenpulse", "nginx-tls", "tokenpulse-tls")
_RIVALS = ("smg", "litellm")
# The goal holds for these, at the default streams, rate, length and prompt, with one worker.
_JUDGED = ("tokenpulse", "tokenpulse-tls")
_MOST_TIMES_NGINX = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workload_options(parser, Workload(warmup=2, seconds=4))
    parser.add_argument("--api", choices=APIS, default=OPENAI.name, help="whose stream (default %(default)s)")
    add_run_options(parser, rounds=2)
    add_comparison_options(parser, _DEFAULT_TARGETS)


def run(arguments: argparse.Namespace) -> int:
    """Exits 1 if the goal was missed or a target failed calls or checks, and 2 if there is no baseline."""
    workload, machine = replace(chosen_workload(arguments), api=arguments.api), describe_machine()
    targets = chosen_targets(arguments)
    try:
        results = compare(targets, workload, arguments.rounds)
    except CouldNotRun as error:
        print(error, file=sys.stderr)
        return 2
    verdicts = judge(targets, results, workload)
    if arguments.json:
        report = {"machine": machine, "workload": asdict(workload), "results": [asdict(each) for each in results]}
        print(json.dumps(report | {"verdicts": [each.as_json() for each in verdicts]}, indent=2))
    else:
        print(
            f"{workload.streams} {workload.api} streams of {workload.rate:g} tokens a second, "
            f"{workload.tokens} tokens each, {workload.prompt_kb:g} kB prompt; "
            f"{workload.warmup:g} s warm-up, {workload.seconds:g} s measured; "
            + (f"median of {arguments.rounds} rounds" if arguments.rounds > 1 else "one round")
        )
        print(machine, *(f"{each.target} {each.version}" for each in results if each.version), sep="\n")
        print("\n" + render(results))
        print("\nStreams open in the window:", ", ".join(_open_streams(each) for each in results if each.rounds))
        print("\n" + (verdict_table(verdicts) if verdicts else "No goal applies to these targets under this load."))
    return int(any(result.problems for result in results) or not all(verdict.met for verdict in verdicts))


def judge(targets: list[Target], results: list[Result], workload: Workload) -> list[Verdict]:
    """A target is judged when it was asked for together with its yardstick."""
    if replace(workload, warmup=Workload.warmup, seconds=Workload.seconds, api=Workload.api) != Workload():
        return []
    by_name = {result.target: result for result in results}
    return [
        Verdict(
            f"{target.name}: CPU a token, times {target.yardstick}'s",
            "at most",
            _MOST_TIMES_NGINX,
            by_name[target.name].ratios.get(target.yardstick, {}).get("cpu_per_token_us"),
        )
        for target in targets
        if target.name in _JUDGED and target.workers == 1 and target.yardstick in by_name
    ]


def _open_streams(result: Result) -> str:
    """A stream that is being replaced is not open, so the fewest can fall a little short."""
    median = result.median
    return f"{result.target} {median['fewest_open_streams']:.0f} to {median['most_open_streams']:.0f}"


def compare(targets: list[Target], workload: Workload, rounds: int) -> list[Result]:
    """Rounds are interleaved, so that a noisy minute does not fall on one target alone."""
    results = {target.name: Result(target.name, skipped=target.unfit_for(APIS[workload.api])) for target in targets}
    present = [target for target in targets if not results[target.name].skipped]
    for target in present:
        results[target.name].version = target.version()
    for number in range(1, rounds + 1):
        direct = None
        for target in present:
            print(f"round {number} of {rounds}: {target.name}", file=sys.stderr)
            try:
                trial = run_trial(target, workload)
            except CouldNotRun as error:
                if direct is None:
                    raise
                results[target.name].problems.append(str(error))
                continue
            direct = direct or trial
            results[target.name].add_round(trial, direct, workload.offered_tokens_per_second)
    proxies = {name: result for name, result in results.items() if result.rounds and name != "direct"}
    for target in present:
        rivals = _RIVALS if target.name == "tokenpulse" else ()
        for other in ("nginx", target.yardstick, *rivals):
            if target.name in proxies and other in proxies and other != target.name:
                proxies[target.name].ratios[other] = ratios(proxies[target.name].median, proxies[other].median)
    return list(results.values())
