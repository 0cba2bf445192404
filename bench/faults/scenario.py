"""Seeded healthy and broken calls, amid kills and pauses: is every body exact and every call counted?"""

import argparse
import asyncio
import secrets
import sys
from dataclasses import replace
from math import inf

from bench.common.arguments import positive
from bench.common.processes import CouldNotRun
from bench.faults.report import report
from bench.faults.run import Plan, fault_run
from bench.faults.variants import VARIANTS

_DEFAULT_SECONDS = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--variant", nargs="+", choices=VARIANTS, default=list(VARIANTS), help="default: each in turn")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=positive(float), help=f"in each variant (default {_DEFAULT_SECONDS})")
    length.add_argument("--calls", type=positive(int), metavar="N", help="in each variant, in place of --seconds")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="fixes the calls and the blows")
    parser.add_argument("--workers", type=positive(int), metavar="N", help="in place of each variant's own number")
    parser.add_argument("--concurrency", type=positive(int), default=64, help="clients that call at once (default 64)")
    parser.add_argument("--rate", type=positive(float), default=inf, help="most calls a second (default: no limit)")
    parser.add_argument("--overload", action="store_true", help="do not wait for a proxy whose analysis is behind")
    blows = parser.add_mutually_exclusive_group()
    blows.add_argument("--blow-seconds", type=positive(float), default=4, help="between kills or pauses (default 4)")
    blows.add_argument("--no-blows", action="store_true", help="kill and pause nothing")


def run(arguments: argparse.Namespace) -> int:
    """Exits 1 on a violation, or if a process did not start or did not last."""
    plan = Plan(
        arguments.seed,
        arguments.concurrency,
        calls=arguments.calls or inf,
        seconds=inf if arguments.calls else arguments.seconds or _DEFAULT_SECONDS,
        rate=arguments.rate,
        overload=arguments.overload,
        blow_seconds=None if arguments.no_blows else arguments.blow_seconds,
    )
    length = f"{plan.calls} calls" if arguments.calls else f"{plan.seconds:g} s"
    status = 0
    for name in arguments.variant:
        variant = replace(VARIANTS[name], workers=arguments.workers or VARIANTS[name].workers)
        print(f"\n{name}: seed {plan.seed}, {length}, {variant.workers} worker(s) a proxy", flush=True)
        try:
            status |= report(asyncio.run(fault_run(variant, plan)))
        except CouldNotRun as error:
            print(f"seed {plan.seed}, {name}: {error}", file=sys.stderr)
            status = 1
    return status
