"""All that a finished run is judged on."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from bench.faults.script import Result
from bench.faults.variants import Variant


class Record(NamedTuple):
    """What matters here of a line in the call log."""

    outcome: str
    # The replica, as host and port.
    upstream: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Blow:
    """Something done to a process, from `began` until it was dead or running again, on the monotonic clock."""

    kind: str
    began: float
    ended: float
    calls_before: int
    # The proxy's number or the replica's port, where there is more than one.
    target: int | None = None


@dataclass(frozen=True)
class Holding:
    """What one process holds at a moment."""

    megabytes: float
    descriptors: int
    threads: int


class ProcessName(NamedTuple):
    proxy: int
    role: str
    pid: int

    def __str__(self) -> str:
        return f"proxy {self.proxy}, {self.role} {self.pid}"


@dataclass
class Series:
    """One process while the calls went on: a sample each second."""

    samples: list[Holding] = field(default_factory=list)
    peak_megabytes: float = 0
    cpu_seconds: float = 0


@dataclass(frozen=True)
class AtRest:
    """What the proxies hold once the traffic has stopped."""

    in_flight: float
    upstream_connections: int
    processes: dict[ProcessName, Holding]


@dataclass(frozen=True)
class Run:
    variant: Variant
    seed: int
    concurrency: int
    seconds: float
    results: list[Result]
    blows: list[Blow]
    # By the call's name: its lines in the logs, the upstreams' notes of it, and how often the histories hold it.
    records: dict[str, list[Record]]
    receipts: dict[str, list[str]]
    stored: Counter[str]
    # For each proxy, its counts of what was lost or replaced, summed over its lives.
    counters: list[Counter[str]]
    # How many records give each cache verdict, reason for a replica and so on.
    analysis: dict[str, Counter[str]]
    torn_lines: int
    output: str
    series: dict[ProcessName, Series]
    baseline: AtRest
    final: AtRest
