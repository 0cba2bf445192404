"""The options that `calls` and `capacity` share."""

import argparse

from bench.calls.workloads import OUTPUT_TOKENS
from bench.common.arguments import positive
from bench.common.streams.options import add_comparison_options, add_run_options
from bench.common.streams.workload import Workload


def add_call_options(parser: argparse.ArgumentParser, targets: tuple[str, ...], seconds: float, rounds: int) -> None:
    parser.add_argument(
        "--seconds", type=positive(float), default=seconds, help="length of each window (default %(default)s)"
    )
    parser.add_argument(
        "--token-rate",
        type=positive(float),
        default=Workload.rate,
        help="tokens a second in each answer (default %(default)s)",
    )
    add_run_options(parser, rounds)
    add_comparison_options(parser, targets)


def describe_method(arguments: argparse.Namespace) -> str:
    return (
        f"Streamed calls of {OUTPUT_TOKENS} tokens at {arguments.token_rate:g} a second, arriving at random; "
        f"{arguments.seconds:g} s measured; "
        + (f"median of {arguments.rounds} rounds" if arguments.rounds > 1 else "one round")
    )
