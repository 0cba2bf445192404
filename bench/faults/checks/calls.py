"""Each call: were its bytes exact, was it sent once, and did it end as its script says?"""

from collections.abc import Iterator

from bench.faults.checks.exposure import may_have_broken
from bench.faults.evidence import Record, Run
from bench.faults.journal import ALTERED, BEGUN, EXACT
from bench.faults.script import Result


def problems(run: Run) -> Iterator[str]:
    for result in run.results:
        records = run.records.get(result.name, [])
        found = list(_never_excused(result, records, run.receipts.get(result.name, [])))
        if (harm := list(_harm(result, records))) and not may_have_broken(run, result, next(iter(records), None)):
            found += harm
        yield from (f"{result.name} ({result.kind}, {result.route}): {problem}" for problem in found)
    names = {result.name for result in run.results}
    yield from (f"{name}: a record of no call" for name in (run.records.keys() | run.stored.keys()) - names)


def harmed(run: Run) -> int:
    """How many calls ended otherwise than their scripts say, for whatever reason."""
    return sum(any(_harm(result, run.records.get(result.name, []))) for result in run.results)


def succeeded(result: Result) -> bool:
    return result.status == result.status_due and result.answer_complete


def _never_excused(result: Result, records: list[Record], receipts: list[str]) -> Iterator[str]:
    most = 1 if result.outcomes else 0
    if len(records) > most:
        yield f"{len(records)} records instead of {most}"
    if result.hung:
        yield "the call never ended"
    if succeeded(result) and result.answer_broken:
        yield "a broken answer looked complete"
    elif succeeded(result) and not result.answer_exact:
        yield "the answer's bytes changed"
    if ALTERED in receipts:
        yield "the request's bytes changed, or a broken request looked complete"
    elif succeeded(result) and EXACT not in receipts:
        yield "it was answered, though no upstream received it"
    if receipts.count(BEGUN) > 1:
        yield f"it was sent upstream {receipts.count(BEGUN)} times"


def _harm(result: Result, records: list[Record]) -> Iterator[str]:
    if result.outcomes and records and records[0].outcome not in result.outcomes:
        yield f"the outcome is {records[0].outcome} ({records[0].error}), not {' or '.join(sorted(result.outcomes))}"
    if result.must_succeed and not succeeded(result):
        yield f"a healthy call failed (status {result.status})"
