"""`python -m bench [SCENARIO]`. A scenario is a module with `add_arguments(parser)` and `run(arguments)`."""

import argparse
import signal
import sys

from bench.buffering_accuracy import scenario as buffering_accuracy
from bench.cache_accuracy import scenario as cache_accuracy
from bench.cache_cost import scenario as cache_cost
from bench.calls import capacity
from bench.calls import scenario as calls
from bench.choosing import scenario as choosing
from bench.disturbances import scenario as disturbances
from bench.faults import scenario as faults
from bench.fuzz import scenario as fuzz
from bench.help_time import scenario as help_time
from bench.history import scenario as history
from bench.incidents import scenario as incidents
from bench.outside_traffic import scenario as outside_traffic
from bench.overload import scenario as overload
from bench.page import scenario as page
from bench.relay import scenario as relay
from bench.replay import scenario as replay
from bench.report_scale import scenario as report_scale
from bench.routing import scenario as routing
from bench.routing_model import scenario as routing_model

SCENARIOS = {
    "relay": relay,
    "calls": calls,
    "capacity": capacity,
    "disturbances": disturbances,
    "overload": overload,
    "faults": faults,
    "fuzz": fuzz,
    "cache-accuracy": cache_accuracy,
    "cache-cost": cache_cost,
    "outside-traffic": outside_traffic,
    "buffering-accuracy": buffering_accuracy,
    "report-scale": report_scale,
    "help-time": help_time,
    "history": history,
    "replay": replay,
    "page": page,
    "incidents": incidents,
    "routing": routing,
    "routing-model": routing_model,
    "choosing": choosing,
}
DEFAULT_SCENARIO = "relay"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench")
    subparsers = parser.add_subparsers(dest="scenario", required=True)
    for name, scenario in SCENARIOS.items():
        scenario.add_arguments(subparsers.add_parser(name, help=scenario.__doc__, description=scenario.__doc__))
    if not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help")):
        argv = [DEFAULT_SCENARIO, *argv]
    arguments = parser.parse_args(argv)
    # Unwind as Ctrl-C does, so that child processes are ended. Raising here would only break one connection.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        return int(SCENARIOS[arguments.scenario].run(arguments))
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
