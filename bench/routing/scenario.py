"""tokenpulse beside other routers, on two public traces: cache hits, and the wait for the first token."""

import argparse
import json
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.common.arguments import positive
from bench.common.machine import allow_open_files, describe_hardware
from bench.common.processes import CHECKOUT, CouldNotRun
from bench.common.rivals import RIVALS
from bench.common.table import markdown_table
from bench.routing.engine import FLEETS
from bench.routing.heat import Course, Heat, run_heat
from bench.routing.results import WARM_UP_SECONDS, Target, Trial, Verdict
from bench.routing.routers import ROUND_ROBIN, ROUTERS, TOKENPULSE_WITH_STORE, Deployment
from bench.routing.text import Writer
from bench.routing.workloads import Caller, agent_sessions, conversations

# Queues grow without end where a router overloads a slow server.
_MOST_CONNECTIONS = 4000
_HEADINGS = [
    "router", "calls", "hit rate", "p50 s", "p95 s", "p95 in servers", "errors", "busiest server",
    "CPU ms a call", "late s",
]  # fmt: skip


@dataclass(frozen=True)
class Trace:
    file: str
    read: Callable[[Path, float, Writer], list[Caller]]
    # Long enough to turn the caches over several times, or for a thousand calls.
    default_seconds: float
    # As fast as two idle cores carry all the routers at once.
    default_time_scale: float
    target: Target


TRACES = {
    "conversation": Trace(
        "traces/mooncake_conversation.jsonl.gz",
        conversations,
        900,
        10,
        Target(most_p95_ratio=0.5, least_hit_ratio=0.88),
    ),
    "agent": Trace(
        "traces/claude_code_sessions.jsonl.gz", agent_sessions, 1200, 20, Target(most_p95_ratio=1.2, hit_allowance=0.01)
    ),
}


@dataclass(frozen=True)
class Comparison:
    trace: str
    fleet: str
    # None for the whole trace.
    seconds: float | None
    time_scale: float
    heats: list[Heat]

    def trials(self) -> list[Trial]:
        return [trial for heat in self.heats for trial in heat.trials]

    def verdicts(self) -> list[Verdict]:
        rivals = [trial for trial in self.trials() if trial.router in RIVALS]
        ours = [trial for trial in self.trials() if trial.router not in (ROUND_ROBIN, *RIVALS)]
        return [TRACES[self.trace].target.judge(trial, rivals) for trial in ours] if rivals else []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, default=CHECKOUT.parent / "shared", help="the folder that holds traces/")
    add("--rivals", type=Path, metavar="FOLDER", help="holds an environment named after each rival (default: PATH)")
    add("--traces", nargs="+", choices=TRACES, default=list(TRACES))
    add("--fleets", nargs="+", choices=FLEETS, default=list(FLEETS))
    add("--routers", nargs="+", choices=ROUTERS, help=f"default: all; {TOKENPULSE_WITH_STORE} only with --proxies")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=positive(float), help="of the trace's time (default 900; agent 1200)")
    length.add_argument("--whole", dest="seconds", action="store_const", const=math.inf, help="play all of a trace")
    add("--time-scale", type=positive(float), metavar="N", help="run time N times as fast (default 10; agent 20)")
    add("--shrink", type=positive(int), default=4, metavar="N", help="send N times less text (default 4)")
    add("--at-once", type=positive(int), default=len(ROUTERS), metavar="N", help="routers at a time (default all)")
    add("--workers", type=positive(int), default=1, metavar="N", help="worker processes of each tokenpulse")
    add("--proxies", type=positive(int), default=1, metavar="N", help="deal the calls over N copies of each router")
    add("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    """Exits 1 if a target is missed or a comparison is not valid; 2 if nothing could be run."""
    setting = (
        f"Text shrunk {arguments.shrink} times, {arguments.proxies} of each router, "
        f"{arguments.workers} worker(s). Seconds are the trace's.\n{describe_hardware()}"
    )
    comparisons = []
    try:
        if not arguments.json:
            print(setting)
        for comparison in _compare(arguments):
            comparisons.append(comparison)
            if not arguments.json:
                print(*_describe(comparison), sep="\n", flush=True)
    except CouldNotRun as error:
        print(error, file=sys.stderr)
        return 2
    if arguments.json:
        results = [asdict(each) | {"verdicts": list(map(asdict, each.verdicts()))} for each in comparisons]
        print(json.dumps({"setting": setting, "comparisons": results}, indent=2))
    if not any(comparison.trials() for comparison in comparisons):
        return 2
    return 0 if all(verdict.holds and verdict.is_valid for each in comparisons for verdict in each.verdicts()) else 1


def _compare(arguments: argparse.Namespace) -> Iterator[Comparison]:
    if arguments.seconds and arguments.seconds <= WARM_UP_SECONDS:
        raise CouldNotRun(f"--seconds must be more than the warm-up, which is {WARM_UP_SECONDS}")
    for name in arguments.traces:
        if not (path := arguments.data / TRACES[name].file).is_file():
            raise CouldNotRun(f"{path} is missing; --data names the folder that holds traces/")
    allow_open_files(_MOST_CONNECTIONS)
    deployment = Deployment(arguments.proxies, arguments.workers, arguments.rivals)
    routers = arguments.routers or [name for name in ROUTERS if name != TOKENPULSE_WITH_STORE or arguments.proxies > 1]
    groups = [routers[first : first + arguments.at_once] for first in range(0, len(routers), arguments.at_once)]
    for name in arguments.traces:
        trace = TRACES[name]
        seconds = arguments.seconds or trace.default_seconds
        time_scale = arguments.time_scale or trace.default_time_scale
        callers = trace.read(arguments.data / trace.file, seconds, Writer(arguments.shrink))
        for fleet in arguments.fleets:
            course = Course(callers, seconds, FLEETS[fleet], time_scale, arguments.shrink)
            heats = [run_heat(group, course, deployment) for group in groups]
            yield Comparison(name, fleet, seconds if seconds < math.inf else None, time_scale, heats)


def _describe(comparison: Comparison) -> Iterator[str]:
    cores = max(heat.benchmark_cores for heat in comparison.heats)
    part = f"{comparison.seconds:g} s" if comparison.seconds else "All"
    yield (
        f"\n{part} of the {comparison.trace} trace at {comparison.time_scale:g} times the speed, "
        f"{comparison.fleet} fleet. Servers and load took {cores:.0%} of a core.\n"
    )
    yield markdown_table(_HEADINGS, [_row(trial) for trial in comparison.trials()])
    for heat in comparison.heats:
        yield from (f"{router} was skipped: {reason}" for router, reason in heat.skipped.items())
    for trial in comparison.trials():
        yield from (f"{trial.router} is NOT VALID: {doubt}" for doubt in trial.doubts())
    for verdict in comparison.verdicts():
        outcome = "holds the target" if verdict.holds else "MISSES the target"
        caveat = "" if verdict.is_valid else ", in a comparison that is not valid"
        yield f"{verdict.router} {outcome}{caveat}: {verdict.evidence}"


def _row(trial: Trial) -> list[str]:
    cpu = trial.cpu_milliseconds_a_call
    return [
        trial.router,
        f"{trial.calls:,}",
        f"{trial.hit_rate:.1%}",
        *(f"{seconds:.2f}" for seconds in (trial.p50_seconds, trial.p95_seconds, trial.server_p95_seconds)),
        f"{sum(trial.failures.values()):,}",
        f"{trial.busiest_share:.0%}",
        "-" if cpu is None else f"{cpu:.1f}",
        f"{trial.lateness_p95_seconds:.2f}",
    ]
