"""How the rival routers are started: with their cache-aware policy, and otherwise their defaults."""

import os
import time
from collections.abc import Sequence

import httpx

from bench.common.processes import CouldNotRun, Launch
from bench.common.sockets import free_port

# For each, the arguments that come before those which all three take.
RIVALS = {
    "smg": ["launch", "--disable-tokenizer-autoload"],
    "sglang-router": ["launch"],
    "vllm-router": [],
}
_START_SECONDS = 90
_POLL_SECONDS = 0.1


def rival_launch(name: str, program: str, urls: Sequence[str], port: int) -> Launch:
    return Launch(
        [
            *(os.path.abspath(program), *RIVALS[name], "--policy", "cache_aware", "--log-level", "error"),
            *("--host", "127.0.0.1", "--port", str(port)),
            *("--prometheus-host", "127.0.0.1", "--prometheus-port", str(free_port())),
            *("--worker-urls", *urls),
        ],
        ready_path="/health",
        environment={"HF_HUB_OFFLINE": "1"},
        ready_seconds=_START_SECONDS,
    )


def await_servers(name: str, port: int, servers: int) -> None:
    """A rival listens before it has registered its servers."""
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(trust_env=False, timeout=_START_SECONDS) as client:
        while time.monotonic() < deadline:
            try:
                workers = client.get(f"http://127.0.0.1:{port}/workers").raise_for_status().json()["workers"]
            except httpx.HTTPError as error:
                raise CouldNotRun(f"{name} did not list its servers: {error}") from None
            if sum(worker["is_healthy"] for worker in workers) == servers:
                return
            time.sleep(_POLL_SECONDS)
    raise CouldNotRun(f"{name} did not find all {servers} servers healthy")
