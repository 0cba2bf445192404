"""Starts all that a variant consists of, and ends it."""

import asyncio
import ssl
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import Any

from bench.common.certificates import Certificates
from bench.common.egress import EgressProxy
from bench.common.postgres import Postgres, running_postgres
from bench.common.processes import Launch, serve_command
from bench.common.sockets import deaf_port, free_port
from bench.common.store import Valkey
from bench.faults.egress import EGRESS_FAULTS
from bench.faults.journal import Journal
from bench.faults.programs import Program, Proxy
from bench.faults.settings import FLEET, as_toml, egress_settings, proxy_settings, variant_settings
from bench.faults.upstream import HEALTH_PATH, Scripts, Upstream
from bench.faults.upstream_http2 import Http2Upstream
from bench.faults.variants import Variant

# Many processes start at once, perhaps on a busy machine.
_START_SECONDS = 90


class Deployment:
    # Only where the variant has them.
    store: Valkey
    postgres: Postgres

    def __init__(self, variant: Variant, seed: int, folder: Path, stack: AsyncExitStack) -> None:
        self.variant, self._seed, self.folder, self._stack = variant, seed, folder, stack
        self._certificates = Certificates.issue(folder)
        self._egress_proxies: list[EgressProxy] = []
        self._scheme = "https" if variant.tls_upstream else "http"
        self.tls: ssl.SSLContext | None = self._certificates.for_a_client() if variant.tls_listener else None
        self.replicas = [self._replica(index) for index in range(variant.replicas)]
        self.proxies = [self._proxy(index) for index in range(variant.proxies)]

    async def start(self, scripts: Scripts) -> None:
        settings = await self._start_upstream(scripts) | variant_settings(self.variant, self._certificates)
        if self.replicas:
            settings["routes"][FLEET] = {"upstreams": [f"{self._scheme}://127.0.0.1:{r.port}" for r in self.replicas]}
        if self.variant.store:
            self.store = Valkey(self.folder)
            self._stack.callback(self.store.kill)
            settings["cache"] = {"store_url": self.store.url}
        if self.variant.history == "postgres":
            self.postgres = self._stack.enter_context(running_postgres())
        for index in range(self.variant.proxies):
            history = {"history": self.history(index)} if self.variant.history != "memory" else {}
            self._config(index).write_text(as_toml(settings | history))
        await self._start_all(self.replicas)
        await self._start_all(self.proxies)

    def log(self, proxy: int) -> Path:
        return self.folder / f"calls-{proxy}.jsonl"

    def history(self, proxy: int) -> str:
        return self.postgres.url() if self.variant.history == "postgres" else str(self.folder / f"history-{proxy}.db")

    def connections(self) -> int:
        """How many the proxies have open to the upstream and to the egress proxies."""
        return len(self._upstream.connections) + sum(len(egress.connections) for egress in self._egress_proxies)

    async def _start_upstream(self, scripts: Scripts) -> dict[str, Any]:
        """Returns the settings that lead to it."""
        variant, stack = self.variant, self._stack
        journal = stack.enter_context(closing(Journal(self.folder / "upstream.journal")))
        self._upstream = (Http2Upstream if variant.http2 else Upstream)(scripts, journal)
        tls = self._certificates.for_a_server(self._upstream.protocol) if variant.tls_upstream else None
        port = await stack.enter_async_context(self._upstream.serving(tls))
        if not variant.egress:
            return proxy_settings(f"{self._scheme}://127.0.0.1:{port}")
        named_port = stack.enter_context(deaf_port())
        self._egress_proxies = [kind(named_port, port) for kind in (EgressProxy, *EGRESS_FAULTS.values())]
        working, *faulty = [await stack.enter_async_context(each.serving()) for each in self._egress_proxies]
        faulty_by_route = dict(zip(EGRESS_FAULTS, faulty, strict=True))
        return egress_settings(f"https://127.0.0.1:{named_port}", working, faulty_by_route)

    async def _start_all(self, programs: Sequence[Program]) -> None:
        for program in programs:
            self._stack.callback(program.stop)
        await asyncio.gather(*(asyncio.to_thread(program.start) for program in programs))

    def _config(self, proxy: int) -> Path:
        return self.folder / f"tokenpulse-{proxy}.toml"

    def _replica(self, index: int) -> Program:
        port, tls = free_port(), self._certificates.for_a_client() if self.variant.tls_upstream else None
        command = [sys.executable, "-m", "bench.faults.replica", self.variant.name, str(self._seed), str(port)]
        launch = Launch(command, HEALTH_PATH, ready_seconds=_START_SECONDS, tls=tls)
        return Program(f"replica {index}", launch, port, self.folder)

    def _proxy(self, index: int) -> Proxy:
        port = free_port()
        command = serve_command(f"--config={self._config(index)}", f"--log={self.log(index)}", f"--port={port}")
        return Proxy(f"proxy {index}", Launch(command, ready_seconds=_START_SECONDS, tls=self.tls), port, self.folder)
