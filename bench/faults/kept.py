"""Reads what the proxies kept of the calls, straight from their logs and histories."""

import sqlite3
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import orjson

from bench.common.postgres import run_sql
from bench.faults.deployment import Deployment
from bench.faults.evidence import Record


class Logs:
    def __init__(self, paths: Iterable[Path]) -> None:
        self.records: dict[str, list[Record]] = {}
        self.analysis: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.torn_lines = 0
        for path in paths:
            with path.open("rb") as lines:
                for line in lines:
                    self._read(line)

    def _read(self, line: bytes) -> None:
        try:
            call = orjson.loads(line)
        except orjson.JSONDecodeError:
            self.torn_lines += 1
            return
        record = Record(*(call[name] and sys.intern(call[name]) for name in Record._fields))
        self.records.setdefault(str(call["session"]), []).append(record)
        findings = {
            "cache results": call["cache"]["result"],
            "cache causes": call["cache"]["cause"],
            "replicas": call["upstream"],
            "reasons for a replica": call["upstream_reason"],
            "shed": call["shed"],
        }
        for subject, finding in findings.items():
            if finding:
                self.analysis[subject][finding] += 1


def stored_calls(deployment: Deployment) -> Counter[str]:
    """How often each call is in the histories. Empty when they are in memory."""
    rows = []
    if deployment.variant.history == "postgres":
        rows = run_sql(deployment.postgres.url(), "SELECT session FROM tokenpulse.calls") or []
    elif deployment.variant.history == "sqlite":
        for proxy in range(deployment.variant.proxies):
            with closing(sqlite3.connect(deployment.history(proxy))) as database:
                rows += database.execute("SELECT session FROM calls")
    return Counter(bytes(session or b"None").decode() for (session,) in rows)
