"""What a route with replicas adds to a call, beside a route with one upstream in the same proxy."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import orjson

from bench.choosing.in_process import REPLICAS
from bench.common.processes import CouldNotRun, Launch, running, serve_command
from bench.common.sockets import free_port
from bench.common.streams.stage import running_upstream
from bench.common.streams.targets.extras import REASONS_BY_PROMPT

TOKENS_PER_SECOND = 1000
ROUTES = ("single", "fleet")
# The proxy analyses a prompt after sending it. A call that began meanwhile would be timed with that work.
REST_SECONDS = 0.005
REST_SECONDS_A_BYTE = 1e-7

_serials = count()


@contextmanager
def proxy_with_both_routes() -> Iterator[HTTPConnection]:
    with ExitStack() as stack:
        upstream_port, port = stack.enter_context(running_upstream(TOKENS_PER_SECOND, cpus=None)), free_port()
        # One process plays every replica, each under its own path.
        replicas = [f"http://127.0.0.1:{upstream_port}/{number}" for number in range(REPLICAS)]
        folder = Path(stack.enter_context(TemporaryDirectory()))
        config = folder / "tokenpulse.toml"
        config.write_text(f"[routes.single]\nupstream = {replicas[0]!r}\n[routes.fleet]\nupstreams = {replicas!r}\n")
        serve = serve_command("--config", str(config), "--port", str(port))
        stack.enter_context(running(Launch(serve), port, folder / "tokenpulse.txt", None))
        yield stack.enter_context(closing(HTTPConnection("127.0.0.1", port)))


def added_seconds(proxy: HTTPConnection, path: str, body_of: Callable[[int], bytes], calls: int) -> float:
    """The difference between the two routes' median times to the answer's head."""
    seconds: dict[str, list[float]] = {route: [] for route in ROUTES}
    for _ in range(calls):
        for route in ROUTES:
            seconds[route].append(_seconds_to_head(proxy, f"/{route}{path}", body_of(next(_serials))))
    _check_that_the_prompt_was_read(proxy)
    return median(seconds["fleet"]) - median(seconds["single"])


def _seconds_to_head(proxy: HTTPConnection, path: str, body: bytes) -> float:
    began = time.perf_counter()
    proxy.request("POST", path, body, {"content-type": "application/json"})
    answer = proxy.getresponse()
    seconds = time.perf_counter() - began
    answer.read()
    if answer.status != 200:
        raise CouldNotRun(f"{path} answered with status {answer.status}")
    time.sleep(REST_SECONDS + REST_SECONDS_A_BYTE * len(body))
    return seconds


def _check_that_the_prompt_was_read(proxy: HTTPConnection) -> None:
    proxy.request("GET", "/_tokenpulse/api/calls?route=fleet&limit=1")
    reasons = [call["upstream_reason"] for call in orjson.loads(proxy.getresponse().read())["calls"]]
    if not reasons or reasons[0] not in REASONS_BY_PROMPT:
        raise CouldNotRun(f"the last call was not routed by its prompt: its upstream_reason is {reasons}")
