"""Judges a finished run: each call, the accounts of lost records, and what the processes held."""

import re

from bench.faults.checks import accounts, calls, holdings
from bench.faults.evidence import Run

_CRASH = re.compile(r"traceback|exception|failed with|never retrieved|never awaited|destroyed but|\w+Error", re.I)
# The proxy names the cause when it loses its store or its history.
_OUTAGE = re.compile(r"cannot use the store of cache\.store_url|the history in .* is unavailable \((?!writing failed)")


def violations(run: Run) -> list[str]:
    crashes = (line for line in run.output.splitlines() if _CRASH.search(line) and not _OUTAGE.search(line))
    found = [
        *(f"a process printed: {line}" for line in crashes),
        *accounts.problems(run),
        *holdings.problems(run),
        *calls.problems(run),
    ]
    return [f"seed {run.seed}, {run.variant.name}, {problem}" for problem in found]
