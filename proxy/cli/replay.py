"""Play traffic of a trace's shape at a server, and find the load up to which it holds the target."""

import json
import math
import sys
from argparse import Namespace

from proxy.cli import COULD_NOT_RUN, INTERRUPTED
from proxy.cli.colour import takes_colour
from proxy.cli.flags.replay import DEFAULT_DURATION_SECONDS
from proxy.errors import CannotRun, printable
from proxy.replay.address import parse_address, read_key
from proxy.replay.client import Client
from proxy.replay.consent import ask_to_spend
from proxy.replay.drawing import draw
from proxy.replay.judging import LEAST_TARGETS
from proxy.replay.plan import MARGIN, Plan
from proxy.replay.progress import ReplayProgress
from proxy.replay.replayer import Replayer
from proxy.replay.result import result_of
from proxy.replay.schedule import Limits, Schedule
from proxy.replay.trace.reading import read_trace
from proxy.runtime.process import run_forever

# Far beyond any use, and well within what the schedule's arithmetic can hold.
NUMBER_RANGE = (1e-6, 1e9)
EXIT_STATUS = {"found": 0, "at_least": 0, "none_held": 1, "unknown": COULD_NOT_RUN}


def run(options: Namespace) -> int:
    for name in ("target", "duration", "calls", "max_prompt", "timeout"):
        if (value := getattr(options, name)) is not None and not _is_in_range(value):
            raise CannotRun(f"--{name.replace('_', '-')} must be a number above zero, and at most a billion")
    speeds = _speeds(options.speed)
    if options.no_search and not speeds:
        raise CannotRun("--no-search needs --speed, to say what to play")
    address, key = parse_address(options.to, options.ca_file), read_key(options.key_env)
    trace = read_trace(options.source)
    for note in trace.notes:
        print(printable(note), file=sys.stderr)
    duration = options.duration or max(DEFAULT_DURATION_SECONDS, MARGIN * LEAST_TARGETS * options.target)
    schedule = Schedule(trace, Limits(duration, options.calls, options.max_prompt))
    plan = Plan(schedule, options.model, options.target, speeds, searches=not options.no_search)
    if not address.is_loopback:
        ask_to_spend(plan, address, options.key_env if key else None, options.yes)

    replayer = Replayer(plan, Client(address, key, options.timeout), options.key_env)
    try:
        run_forever(replayer.run(ReplayProgress()))
    except KeyboardInterrupt:
        if not replayer.trials:
            raise
        replayer.interrupted = True
    result = result_of(replayer)
    colour = takes_colour(sys.stdout)
    print(json.dumps(result, indent=2) if options.json else draw(result, colour))
    return INTERRUPTED if replayer.interrupted else EXIT_STATUS[result["result"]]


def _speeds(text: str | None) -> tuple[float, ...]:
    if text is None:
        return ()
    try:
        speeds = {float(part.removesuffix("x")) for part in text.replace(",", " ").split()}
    except ValueError:
        speeds = {math.nan}
    if not (speeds and all(map(_is_in_range, speeds))):
        raise CannotRun("--speed takes numbers above zero with commas between them, like 1,2,4")
    return tuple(sorted(speeds))


def _is_in_range(value: float) -> bool:
    return NUMBER_RANGE[0] <= value <= NUMBER_RANGE[1]
