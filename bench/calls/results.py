"""The arithmetic: windows to figures. A ratio is taken within each round, and then the median. None means unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bench.calls.window import Window
from bench.calls.workloads import Batch
from bench.common.streams.summary import Figures, delays_of, difference, median_of_known


@dataclass
class Row:
    """One target under one workload, over all rounds."""

    workload: str
    rate: float
    target: str
    skipped: str | None = None
    rounds: list[Figures] = field(default_factory=list)

    def median(self, name: str) -> float | None:
        return median_of_known(each[name] for each in self.rounds)

    def known(self, name: str) -> list[float]:
        return [value for each in self.rounds if (value := each[name]) is not None]


@dataclass
class Comparison:
    rows: list[Row]
    versions: dict[str, str] = field(default_factory=dict)
    # By target, the ms of CPU that it used a second between its windows.
    resting_cpu: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def add_round(self, workload: str, batch: Batch, windows: Mapping[str, Window]) -> None:
        for target, window in windows.items():
            self.row(workload, target).rounds.append(figures(target, windows, batch))
            self.problems += [f"{target}, {workload}: {problem}" for problem in window.problems]

    def has(self, workload: str, target: str) -> bool:
        return any((row.workload, row.target) == (workload, target) for row in self.rows)

    def row(self, workload: str, target: str) -> Row:
        return next(row for row in self.rows if (row.workload, row.target) == (workload, target))


def figures(target: str, windows: Mapping[str, Window], batch: Batch) -> Figures:
    """`windows` holds this round's window of every target, by name."""
    window = windows[target]
    cpu = _cpu_a_call(window)
    nginx, nginx_tls = _cpu_a_call(windows.get("nginx")), _cpu_a_call(windows.get("nginx-tls"))
    supervisor = _microseconds_a_call(window.first_process_cpu_seconds, window) if window.workers_cpu_seconds else None
    workers = _microseconds_a_call(window.workers_cpu_seconds, window)
    delays, direct = delays_of(window.tally), delays_of(windows["direct"].tally)
    return {
        "prompt_kb": batch.mean_bytes / 1000,
        "calls": window.calls,
        "calls_per_second": window.calls / max(len(batch.measured) / batch.rate, window.seconds),
        "trailing_seconds": window.trailing_seconds,
        "cpu_per_call_us": cpu,
        "times_nginx": ratio(cpu, nginx),
        "times_nginx_tls": ratio(cpu, nginx_tls),
        "beyond_nginx_us": difference(cpu, nginx),
        "supervisor_us": supervisor,
        "workers_us": workers,
        "workers_allowed": ratio(workers, supervisor),
        "resident_mb": window.resident_bytes / 1e6 or None,
        **delays,
        **{f"added_{name}": difference(delays[name], direct[name]) for name in delays},
    }


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom is not None and bottom > 0 else None


def _cpu_a_call(window: Window | None) -> float | None:
    return _microseconds_a_call(window.cpu_seconds, window) if window else None


def _microseconds_a_call(cpu_seconds: float, window: Window) -> float | None:
    return cpu_seconds / window.calls * 1e6 if cpu_seconds and window.calls else None
