"""Sequences of requests, each a path and a body: what real clients sent, and conversations that are edited."""

from functools import cache
from random import Random

import orjson
import pytest

from bench.cache_cost import agents
from bench.outside_traffic.frameworks import load_scenarios
from tests.support import cases
from tests.support.recordings import SHARED


@cache
def shared_requests():
    """Those of every case, and of every framework."""
    names = [path.name.removesuffix(".json.gz") for path in sorted(cases.CASES.glob("*.json.gz"))]
    scenarios = load_scenarios(SHARED / "frameworks")
    if not names or not scenarios:
        pytest.skip(f"no cases or no frameworks in {SHARED}")
    requests = [(call["path"], call["body"].encode()) for name in names for call in cases.load(name)["calls"]]
    return requests + [(call.path, call.body) for calls in scenarios.values() for call in calls]


def edited_conversation(path, rounds, turns):
    random = Random(path)
    session = agents.new_session(random, rounds)
    for _ in range(turns):
        _edit(session, random)
        session.rounds.append(agents.new_round(random))
        yield path, orjson.dumps(agents.APIS[path](session))


def _edit(session, random):
    rounds, at = session.rounds, random.randrange(len(session.rounds))
    match random.choice(("nothing", "nothing", "drop", "swap", "repeat", "replace", "drop a tool")):
        case "drop":
            del rounds[at]
        case "swap":
            rounds[0], rounds[at] = rounds[at], rounds[0]
        case "repeat":
            rounds.append(rounds[at])
        case "replace":
            rounds[at] = agents.new_round(random)
        case "drop a tool":
            session.tools.popitem()
