"""The time that `tokenpulse --help` and each command's `--help` take, beside that of starting Python."""

import subprocess
import sys
from argparse import ArgumentParser, Namespace
from statistics import median
from time import perf_counter

from bench.common.machine import describe_machine
from proxy.cli import COMMANDS

TARGET_SECONDS = 0.3


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--repeats", type=int, default=9, help="each figure is the median of so many runs")


def run(arguments: Namespace) -> int:
    """Exits 1 if the target is missed."""
    print(describe_machine().partition(";")[0])
    print(f"{'python alone':27}{_seconds(['-c', ''], arguments.repeats):.3f} s")
    slowest = 0.0
    for words in (["--help"], *([command, "--help"] for command in COMMANDS)):
        seconds = _seconds(["-m", "proxy", *words], arguments.repeats)
        print(f"{' '.join(['tokenpulse', *words]):27}{seconds:.3f} s")
        slowest = max(slowest, seconds)
    return int(slowest >= TARGET_SECONDS)


def _seconds(command: list[str], repeats: int) -> float:
    times = []
    for _ in range(max(1, repeats)):
        started = perf_counter()
        subprocess.run([sys.executable, *command], stdout=subprocess.DEVNULL, check=True)
        times.append(perf_counter() - started)
    return median(times)
