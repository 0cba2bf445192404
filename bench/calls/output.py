"""A comparison and its verdicts, as text or JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from bench.calls.results import Comparison, Row
from bench.common.machine import describe_machine
from bench.common.table import markdown_table, number
from bench.common.verdicts import Verdict, verdict_table

_HEADINGS = [
    *("workload", "target", "kB", "calls/s", "CPU µs/call", "times nginx", "in the rounds"),
    *("first p50", "first p99", "MB"),
]


def report(method: str, comparison: Comparison, verdicts: Sequence[Verdict], as_json: bool) -> int:
    """Prints the results, and returns the exit code."""
    if as_json:
        judged = [verdict.as_json() for verdict in verdicts]
        whole = {"method": method, "machine": describe_machine(), **asdict(comparison), "verdicts": judged}
        print(json.dumps(whole, indent=2))
    else:
        versions = [f"{name} {version}" for name, version in comparison.versions.items()]
        resting = ", ".join(f"{name} {number(cpu)}" for name, cpu in comparison.resting_cpu.items())
        sections = [
            "\n".join([method, describe_machine(), *versions]),
            "First-token delays are in ms. The direct row gives its own; the others give what they add to it.",
            markdown_table(_HEADINGS, [_cells(row) for row in comparison.rows]),
            _supervisor_table(comparison.rows),
            resting and f"CPU between windows, in ms a second: {resting}.",
            verdict_table(verdicts) if verdicts else "No goal applies to these targets and workloads.",
            "\n".join(comparison.problems) or "Every check passed.",
        ]
        print("\n\n".join(filter(None, sections)))
    return int(bool(comparison.problems) or not all(verdict.met for verdict in verdicts))


def _cells(row: Row) -> list[str]:
    if row.skipped:
        return [row.workload, f"{row.target} skipped: {row.skipped}"]
    added = "" if row.target == "direct" else "added_"
    multiples = row.known("times_nginx") if row.target != "nginx" else []
    return [
        row.workload,
        row.target,
        *(number(row.median(name)) for name in ("prompt_kb", "calls_per_second", "cpu_per_call_us", "times_nginx")),
        f"{number(min(multiples))} to {number(max(multiples))}" if len(multiples) > 1 else "-",
        *(number(row.median(f"{added}first_token_p{percent}_ms")) for percent in (50, 99)),
        number(row.median("resident_mb")),
    ]


def _supervisor_table(rows: Sequence[Row]) -> str | None:
    shown = ("supervisor_us", "workers_us", "workers_allowed")
    cells = [
        [row.workload, row.target, *(number(row.median(name)) for name in shown)]
        for row in rows
        if row.known("supervisor_us")
    ]
    headings = ["workload", "target", "supervisor µs/call", "worker µs/call", "busy workers that it can serve"]
    return markdown_table(headings, cells) if cells else None
