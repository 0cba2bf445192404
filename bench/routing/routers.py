"""How each router is found and started. Rivals run with their cache-aware policy and otherwise their defaults."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from bench.common.processes import CouldNotRun, Launch, running, serve_command
from bench.common.rivals import RIVALS, await_servers, rival_launch
from bench.common.sockets import free_port
from bench.common.store import Valkey

# The load deals its calls to the servers itself, so this one costs nothing.
ROUND_ROBIN = "round-robin"
TOKENPULSE = "tokenpulse"
# Its processes share a Valkey.
TOKENPULSE_WITH_STORE = "tokenpulse-store"
ROUTERS = (ROUND_ROBIN, *RIVALS, TOKENPULSE, TOKENPULSE_WITH_STORE)
_START_SECONDS = 90


@dataclass(frozen=True)
class Deployment:
    proxies: int = 1
    # Of each tokenpulse. The rivals use every core by themselves.
    workers: int = 1
    # Holds a virtual environment for each rival, under its name.
    rivals_folder: Path | None = None


@dataclass(frozen=True)
class Started:
    ports: list[int]
    pids: list[int]


@contextmanager
def started(router: str, urls: Sequence[str], deployment: Deployment, folder: Path) -> Iterator[Started]:
    """Yields once the router knows every server."""
    if router == ROUND_ROBIN:
        yield Started([urlsplit(url).port or 0 for url in urls], [])
        return
    with ExitStack() as stack:
        store_url = stack.enter_context(_store(folder)) if router == TOKENPULSE_WITH_STORE else None
        ports, pids = [free_port() for _ in range(deployment.proxies)], []
        for port in ports:
            if router in RIVALS:
                launch = _rival(router, urls, port, deployment)
            else:
                launch = _tokenpulse(urls, port, deployment, store_url, folder)
            pids.append(stack.enter_context(running(launch, port, folder / f"{router}-{port}.out", None)))
            if router in RIVALS:
                await_servers(router, port, len(urls))
        yield Started(ports, pids)


def _tokenpulse(urls: Sequence[str], port: int, deployment: Deployment, store_url: str | None, folder: Path) -> Launch:
    settings = folder / f"tokenpulse-{port}.toml"
    settings.write_text(f"upstreams = {json.dumps(list(urls))}\n")
    return Launch(
        serve_command(f"--config={settings}", f"--port={port}", f"--workers={deployment.workers}"),
        environment={"TOKENPULSE_CACHE__STORE_URL": store_url} if store_url else {},
        ready_seconds=_START_SECONDS,
    )


def _rival(name: str, urls: Sequence[str], port: int, deployment: Deployment) -> Launch:
    folder = deployment.rivals_folder
    program = shutil.which(name, path=folder / name / "bin" if folder else None)
    if not program:
        raise CouldNotRun(f"{name} is not in {folder / name / 'bin'}" if folder else f"{name} is not on PATH")
    return rival_launch(name, program, urls, port)


@contextmanager
def _store(folder: Path) -> Iterator[str]:
    """tokenpulse would start without it, so it is ready before this yields."""
    store = Valkey(folder)
    try:
        yield store.url
    finally:
        store.kill()
