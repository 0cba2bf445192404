"""tokenpulse from this checkout, as it runs in production: with a log, a history file, findings and prices."""

import sqlite3
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import httpx

from bench.common.processes import Launch, serve_command
from bench.common.streams.client import Tally
from bench.common.streams.targets.audits import count_measured, unanalysed, uncounted
from bench.common.streams.targets.base import Site, Target

_LOG = "calls.jsonl"
# A call is recorded a moment after its answer.
_LOG_WAIT_SECONDS = 3
# Ending the load cuts off every stream at once, and each of those is recorded too.
_LOG_WAIT_SECONDS_A_STREAM = 0.003


class Tokenpulse(Target):
    metrics_path = "/metrics"

    def __init__(self, name: str, workers: int = 1) -> None:
        self.name = name
        self.workers = workers

    def version(self) -> str:
        libraries = ", ".join(f"{name} {version(name)}" for name in ("uvicorn", "uvloop", "httptools", "h2"))
        return f"{version('tokenpulse')} ({libraries})" + (f", {self.workers} workers" if self.workers > 1 else "")

    def prepare(self, site: Site) -> Launch:
        options = ["--port", str(site.port), "--workers", str(self.workers)]
        options += ["--log", str(site.directory / _LOG), "--history", str(self.history_file(site))]
        return Launch(serve_command(*options), environment=self.variables(site))

    def variables(self, site: Site) -> dict[str, str]:
        return {**site.environment, "TOKENPULSE_UPSTREAM": site.upstream_url}

    def history_file(self, site: Site) -> Path:
        return site.directory / "history.db"

    def metrics(self, site: Site) -> str:
        return httpx.get(f"http://127.0.0.1:{site.port}{self.metrics_path}", trust_env=False).text

    def audit(self, site: Site, tally: Tally) -> list[str]:
        log = site.directory / _LOG
        deadline = time.monotonic() + _LOG_WAIT_SECONDS + site.streams * _LOG_WAIT_SECONDS_A_STREAM
        while True:
            calls, tokens = count_measured(log.read_bytes() if log.exists() else b"")
            # The log may be ahead: the load can stop between a stream's last event and its last byte.
            if calls >= tally.completed_calls and tokens >= tally.completed_tokens:
                return []
            if time.monotonic() > deadline:
                return [
                    f"its log measures {calls} of {tally.completed_calls} completed calls "
                    f"and {tokens} of {tally.completed_tokens} tokens"
                ]
            time.sleep(0.1)

    def audit_analysis(self, site: Site, tally: Tally) -> list[str]:
        problems = unanalysed((site.directory / _LOG).read_bytes())
        deadline = time.monotonic() + _LOG_WAIT_SECONDS
        while (stored := self._stored_calls(site)) < tally.completed_calls and time.monotonic() < deadline:
            time.sleep(0.1)
        if stored < tally.completed_calls:
            problems.append(f"its history holds {stored} of {tally.completed_calls} completed calls")
        return problems + uncounted(self.metrics(site), tally.completed_calls)

    def _stored_calls(self, site: Site) -> int:
        with closing(sqlite3.connect(f"{self.history_file(site).as_uri()}?mode=ro", uri=True)) as history:
            return int(history.execute("SELECT count(*) FROM calls").fetchone()[0])
