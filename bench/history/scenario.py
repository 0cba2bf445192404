"""A week's report and searches on a history of a million calls, and what they add to the streams' delay."""

import argparse
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from time import perf_counter

import orjson

from bench.common.machine import describe_machine
from bench.common.processes import CHECKOUT, CouldNotRun
from bench.common.streams.client import Tally
from bench.common.streams.options import add_run_options, add_workload_options, chosen_workload
from bench.common.streams.summary import Result
from bench.common.streams.targets.base import Site, Target
from bench.common.streams.targets.tokenpulse import Tokenpulse
from bench.common.streams.trial import run_trial
from bench.common.streams.workload import Workload
from bench.common.table import markdown_table
from bench.disturbances.conditions import QUIET
from bench.history.filling import add_history_options, filled, renew_checkpoint
from proxy.history import calls
from proxy.history.database import open_for_reading

# Each search is for another call, from all over the week, so that none finds its pages in a cache.
SEARCHED_CALLS = 50
COMMAND_RUNS = 3
QUESTIONS = {"report": "a week's report, by the API", "id": "a search by id", "session": "a search by session"}


class WithHistory(Tokenpulse):
    def __init__(self, path: Path, workers: int) -> None:
        super().__init__("tokenpulse", workers)
        self._path = path

    def history_file(self, site: Site) -> Path:
        return self._path


class Asking:
    """The condition in which a week's report and two searches are asked for every two seconds."""

    def __init__(self, wanted: list[str]) -> None:
        self._wanted = wanted
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.reported_calls = 0

    async def prime(self, port: int, workload: Workload, tally: Tally) -> None:
        """The history is full already."""

    @contextmanager
    def disturbing(self, port: int) -> Iterator[list[str]]:
        lines: list[str] = []
        command = [sys.executable, "-m", "bench.history.asker", str(port), *self._wanted]
        with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield lines
            finally:
                process.kill()
                lines += process.communicate()[0].splitlines()

    def audit(self, lines: list[str], start: float, seconds: float) -> list[str]:
        """Also notes the time of each answer in the window. One that is empty would flatter the proxy."""
        problems = set()
        for moment, kind, taken, result in (line.split(maxsplit=3) for line in lines):
            if not result.isdigit() or result == "0":
                problems.add(f"{QUESTIONS[kind]} gave {result}")
            elif start <= float(moment) <= start + seconds:
                self.seconds[kind].append(float(taken))
                if kind == "report":
                    self.reported_calls = max(self.reported_calls, int(result))
        return [*problems, *(f"no answer to {title}" for kind, title in QUESTIONS.items() if not self.seconds[kind])]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_history_options(parser)
    parser.add_argument("--fill-only", action="store_true", help="measure nothing")
    add_workload_options(parser, Workload(warmup=3, seconds=16))
    add_run_options(parser)


def run(arguments: argparse.Namespace) -> int:
    """Exits 1 if calls or checks failed, and 2 if a trial could not run."""
    with filled(arguments) as path:
        try:
            return 0 if arguments.fill_only else _measure(path, arguments)
        except CouldNotRun as error:
            print(error, file=sys.stderr)
            return 2


def _measure(path: Path, arguments: argparse.Namespace) -> int:
    workload, target = chosen_workload(arguments), WithHistory(path, arguments.workers)
    renew_checkpoint(path)
    held, wanted = _calls_to_search(path)
    asking, quiet, asked = Asking(wanted), Result("quiet"), Result("asked")
    for number in range(1, arguments.rounds + 1):
        print(f"round {number} of {arguments.rounds}", file=sys.stderr)
        direct = run_trial(Target(), workload)
        if direct.problems:
            raise CouldNotRun(f"direct: {direct.problems[0]}")
        for result, condition in ((quiet, QUIET), (asked, asking)):
            result.add_round(run_trial(target, workload, condition), direct, workload.offered_tokens_per_second)
    timed = {QUESTIONS[kind]: seconds for kind, seconds in asking.seconds.items() if seconds}
    timed["a week's report, by the command"] = [_time_command(path) for _ in range(COMMAND_RUNS)]
    print(
        f"{held:,} calls in {path.stat().st_size / 1e6:,.0f} MB, of which the week's report covered "
        f"{asking.reported_calls:,}; {workload.streams} streams of {workload.rate:g} tokens a second; "
        f"{workload.seconds:g} s measured; rounds: {arguments.rounds}\n{describe_machine()}\n"
    )
    rows = [[title, str(len(each)), _ms(median(each)), _ms(max(each))] for title, each in timed.items()]
    print(markdown_table(["question", "times asked", "median ms", "longest ms"], rows), end="\n\n")
    headings = ["proxy", "tokens/s", "added p50 ms", "added p99 ms", "p99 rise ms", "peak MB"]
    print(markdown_table(headings, [_row(result, quiet) for result in (quiet, asked)]))
    problems = [f"{result.target}: {problem}" for result in (quiet, asked) for problem in result.problems]
    if problems:
        print("", *problems, sep="\n")
    return int(bool(problems))


def _calls_to_search(path: Path) -> tuple[int, list[str]]:
    """How many calls the history holds, and the id and session of some."""
    with closing(open_for_reading(str(path))) as db:
        last, held, _ = calls.totals(db)
        places = range(last - held, last, max(1, held // SEARCHED_CALLS))
        records = [orjson.loads(line) for place in places for _, line in calls.after(db, place, 1)]
    return held, [f"{record['id']},{record['session']}" for record in records if record["session"]]


def _time_command(path: Path) -> float:
    start = perf_counter()
    command = [sys.executable, "-m", "proxy", "report", str(path), "--since", "7d", "--json"]
    if (ended := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise CouldNotRun(f"tokenpulse report failed: {ended.stderr.strip()}")
    return perf_counter() - start


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f}"


def _row(result: Result, quiet: Result) -> list[str]:
    figures = result.median
    p50, p99, calm = figures["added_token_p50_ms"], figures["added_token_p99_ms"], quiet.median["added_token_p99_ms"]
    return [
        result.target,
        f"{figures['tokens_per_second']:,.0f}" + (" saturated" if result.saturated else ""),
        *("-" if added is None else f"{added:.3f}" for added in (p50, p99)),
        "-" if result is quiet or p99 is None or calm is None else f"{p99 - calm:+.3f}",
        f"{figures['peak_resident_mb']:.0f}",
    ]
