"""Command-line options that describe a workload and choose targets, for any scenario."""

import argparse
from dataclasses import fields

from bench.common.arguments import names_from, positive
from bench.common.streams.targets import known_targets
from bench.common.streams.targets.base import Target
from bench.common.streams.workload import Workload

_WORKLOAD_HELP = {
    "streams": "concurrent streams",
    "rate": "tokens a second in each stream",
    "tokens": "tokens in each stream",
    "prompt_kb": "size of the prompt",
    "warmup": "seconds before the measured window",
    "seconds": "length of the measured window",
}


def add_workload_options(parser: argparse.ArgumentParser, defaults: Workload) -> None:
    for field in (each for each in fields(Workload) if each.name in _WORKLOAD_HELP):
        parser.add_argument(
            "--" + field.name.replace("_", "-"),
            type=positive(int if field.type is int else float),
            default=getattr(defaults, field.name),
            help=f"{_WORKLOAD_HELP[field.name]} (default %(default)s)",
        )


def add_run_options(parser: argparse.ArgumentParser, rounds: int = 1) -> None:
    parser.add_argument(
        "--rounds",
        type=positive(int),
        default=rounds,
        help="interleaved rounds; the median is reported (default %(default)s)",
    )
    parser.add_argument("--workers", type=positive(int), default=1, metavar="N", help="tokenpulse's worker processes")


def add_comparison_options(parser: argparse.ArgumentParser, targets: tuple[str, ...]) -> None:
    parser.add_argument(
        "--only",
        type=names_from(known_targets(), "target"),
        default=targets,
        metavar="NAME,NAME",
        help=f"any of {', '.join(known_targets())}; direct always runs, as the baseline (default {','.join(targets)})",
    )
    parser.add_argument("--litellm", default="litellm", metavar="PATH", help="LiteLLM's command, if not on PATH")
    parser.add_argument("--json", action="store_true", help="print JSON, with each round's figures")


def chosen_workload(arguments: argparse.Namespace) -> Workload:
    return Workload(**{name: getattr(arguments, name) for name in _WORKLOAD_HELP})


def chosen_targets(arguments: argparse.Namespace) -> list[Target]:
    """Direct comes first."""
    targets = known_targets(arguments.litellm, arguments.workers)
    return [target for name, target in targets.items() if name in ("direct", *arguments.only)]
