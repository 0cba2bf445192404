"""Each check of the fault run fails on evidence that is doctored, and a blow excuses only what it can have caused."""

from collections import Counter
from dataclasses import replace

import pytest

from bench.faults.checks import violations
from bench.faults.evidence import AtRest, Blow, Holding, ProcessName, Record, Run, Series
from bench.faults.report import report
from bench.faults.script import Result
from bench.faults.variants import Variant

PROCESS, HOLDING = ProcessName(0, "process", 1), Holding(80, 10, 2)
AT_REST = AtRest(0, 0, {PROCESS: HOLDING})
HEALTHY = Result("call-0", "streamed", "main", frozenset({"ok"}), True, False, 200, True, True, began=10, ended=11)
OK = Record("ok")
CLEAN = Run(
    variant=Variant("doctored", history="sqlite"),
    seed=7,
    concurrency=16,
    seconds=1,
    results=[HEALTHY],
    blows=[],
    records={"call-0": [OK]},
    receipts={"call-0": ["begun", "exact"]},
    stored=Counter(["call-0"]),
    counters=[Counter()],
    analysis={},
    torn_lines=0,
    output="",
    series={PROCESS: Series([HOLDING] * 120)},
    baseline=AT_REST,
    final=AT_REST,
)


def call(**changes):
    return {"results": [replace(HEALTHY, **changes)]}


def blow(kind, at=10.5, target=0, calls_before=1301):
    return {"blows": [Blow(kind, at, at + 0.1, calls_before, target)]}


def counted(**counts):
    return {"counters": [Counter(counts)]}


def worker_killed(at=10.5, **counts):
    return blow("kill_worker", at) | counted(worker_restarts=1, **counts)


def at_rest(**changes):
    return {"final": replace(AT_REST, processes={PROCESS: replace(HOLDING, **changes)})}


def under_load(measure, each_second):
    start = getattr(HOLDING, measure)
    samples = [replace(HOLDING, **{measure: start + each_second(second)}) for second in range(120)]
    return {"series": {PROCESS: Series(samples)}}


def beside_an_elder(megabytes, seconds=240):
    filling = under_load("megabytes", lambda second: second / 2)["series"]
    elder = Series([replace(HOLDING, megabytes=megabytes)] * seconds)
    return {"series": filling | {ProcessName(1, "process", 2): elder}}


UNSTORED = {"stored": Counter()}
UNRECORDED = UNSTORED | {"records": {}}
BROKEN_OFF = call(answer_complete=False, answer_exact=False)
NEVER_READ = UNRECORDED | call(status=None, answer_complete=False) | {"receipts": {}}
AT_A_REPLICA = BROKEN_OFF | {"records": {"call-0": [Record("ok", "127.0.0.1:9001")]}}
LOCKED_THEN_KILLED = {"blows": [Blow("lock_sqlite", 16, 17, 700, 0), Blow("kill_proxy", 20, 21, 800, 0)]}
NO_EXCUSE = (
    *("pause_proxy", "pause_worker", "pause_supervisor", "kill_supervisor"),
    *("pause_store", "kill_store", "lock_sqlite", "pause_postgres", "kill_postgres"),
)

VIOLATIONS = [
    (call(answer_exact=False), "call-0 (streamed, main): the answer's bytes"),
    (call(answer_exact=False) | blow("kill_proxy"), "answer's bytes"),
    (call(answer_broken=True) | worker_killed(), "looked complete"),
    (call(hung=True) | worker_killed(), "never ended"),
    (call(status=502), "healthy call failed"),
    ({"receipts": {"call-0": ["begun", "altered"]}}, "request's bytes"),
    ({"receipts": {}}, "no upstream received it"),
    ({"receipts": {"call-0": ["begun", "begun", "exact"]}} | blow("kill_replica"), "sent upstream 2 times"),
    ({"records": {"call-0": [OK, OK]}}, "2 records"),
    ({"records": {"call-0": [Record("timeout")]}}, "outcome is timeout"),
    ({"records": {"call-0": [OK], "call-9": [OK]}}, "a record of no call"),
    *((BROKEN_OFF | blow(kind), "healthy call failed") for kind in NO_EXCUSE),
    (BROKEN_OFF | worker_killed(at=9), "healthy call failed"),
    (BROKEN_OFF | worker_killed(at=11.5), "healthy call failed"),
    (BROKEN_OFF | blow("kill_proxy", target=1), "healthy call failed"),
    (AT_A_REPLICA | blow("kill_replica", target=9002), "healthy call failed"),
    (UNRECORDED, "log of proxy 0: 1 missing, 0 counted"),
    (counted(records_lost=1), "log of proxy 0: 0 missing, 1 counted"),
    (UNRECORDED | worker_killed(), "1 missing, 0 counted"),
    (UNRECORDED | worker_killed(records_lost=2), "1 missing, 2 counted"),
    (NEVER_READ | worker_killed(records_lost=2), "2 counted"),
    (UNRECORDED | blow("kill_proxy", at=13.5, calls_before=901), "1 missing, 0 counted"),
    (UNRECORDED | blow("kill_proxy", at=13.5), "1 from call-0 to call-0, up to 3.5 s before kill_proxy at call 1301"),
    (UNRECORDED | call(kind="answer_bomb") | blow("kill_proxy", at=33.5), "1 missing, 0 counted"),
    (UNSTORED | blow("lock_sqlite"), "history of proxy 0: 1 missing, 0 counted"),
    (UNSTORED | blow("kill_proxy", at=14.5), "history of proxy 0: 1 missing, 0 counted"),
    (UNSTORED | blow("kill_proxy", at=13.5) | counted(history_records_lost=1), "0 missing, 1 counted"),
    (blow("lock_sqlite") | counted(history_records_lost=1), "0 missing, 1 counted"),
    (blow("kill_postgres") | counted(history_records_lost=201), "0 missing, 201 counted"),
    ({"stored": Counter({"call-0": 2})}, "2 times in the history"),
    ({"torn_lines": 1}, "not JSON"),
    ({"output": "Traceback (most recent call last):"}, "printed"),
    ({"output": "the history in h.db is unavailable (writing failed with KeyError)"}, "printed"),
    (counted(worker_restarts=1), "1 workers were replaced, and 0 killed"),
    ({"final": replace(AT_REST, in_flight=1)}, "requests_in_flight"),
    ({"final": replace(AT_REST, upstream_connections=1)}, "upstream connections"),
    ({"final": replace(AT_REST, processes={})}, "0 processes are left"),
    (at_rest(descriptors=11), "descriptors rose"),
    (at_rest(threads=3), "threads rose"),
    (at_rest(megabytes=200), "megabytes rose"),
    (under_load("megabytes", lambda second: second / 2), "under load, proxy 0, process 1: megabytes rose"),
    (beside_an_elder(megabytes=105), "megabytes rose from 105 to 122"),
    (beside_an_elder(megabytes=130, seconds=239), "megabytes rose from 102 to 122"),
    (under_load("descriptors", lambda second: second // 4), "descriptors rose"),
    (under_load("threads", lambda second: second // 40), "threads rose"),
]
EXPLAINED = [
    {},
    UNRECORDED | BROKEN_OFF | worker_killed(records_lost=1),
    UNRECORDED | counted(log_lines_lost=1),
    NEVER_READ | worker_killed(),
    NEVER_READ | worker_killed(records_lost=1),
    NEVER_READ | blow("kill_supervisor"),
    UNRECORDED | blow("kill_proxy", at=11.5),
    UNSTORED | blow("kill_proxy", at=13.5),
    UNRECORDED | call(kind="answer_bomb") | blow("kill_proxy", at=30),
    UNRECORDED | blow("kill_proxy", at=20, calls_before=900),
    UNRECORDED | call(calls_by_end=500) | blow("kill_proxy", at=20, calls_before=1400),
    UNSTORED | blow("kill_proxy", at=20, calls_before=1300),
    UNSTORED | blow("lock_sqlite") | counted(history_records_lost=1),
    UNSTORED | LOCKED_THEN_KILLED | counted(history_records_lost=1),
    blow("kill_postgres") | counted(history_records_lost=1),
    AT_A_REPLICA | blow("kill_replica", target=9001),
    under_load("megabytes", lambda second: min(second, 40)),
    beside_an_elder(megabytes=130),
    under_load("megabytes", lambda second: 40 * (second > 80 and second % 4 > 0)),
]


@pytest.mark.parametrize(("doctored", "complaint"), VIOLATIONS)
def test_a_doctored_run_fails(doctored, complaint):
    run = replace(CLEAN, **doctored)
    [found] = violations(run)
    assert found.startswith("seed 7, ") and complaint in found
    assert report(run) == 1


@pytest.mark.parametrize("changes", EXPLAINED)
def test_what_a_blow_or_a_count_explains_passes(changes):
    run = replace(CLEAN, **changes)
    assert violations(run) == []
    assert report(run) == 0
