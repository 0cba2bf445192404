"""Every call has a record or is counted lost, in the log and in the history.

The counts must be exact but for what nobody outside can know: whether a killed process had read a request of which
nothing came, what was lost with the counters themselves, and whether a commit that was never confirmed took effect.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from bench.faults.checks.exposure import ENDS_THE_RECORDER, UNLOGGED, UNSTORED, blow_to_proxy, met_an_outage, was_begun
from bench.faults.evidence import Blow, Run
from bench.faults.script import Result
from proxy.history.storing import CALLS_A_BATCH


@dataclass
class Account:
    """One proxy's calls that are missing from its log, or from its history, and its own count of them."""

    subject: str
    counted: int
    must_be_counted: list[Result] = field(default_factory=list)
    # In flight when a worker was killed, with no sign that it had read them.
    perhaps_unread: int = 0
    # Lost with the counters. For each, how long before the kill it had ended, or 0 if it was in flight.
    lost_with_counters: list[float] = field(default_factory=list)
    # The most that the count may exceed `must_be_counted` by.
    doubt: int = 0

    def lose_with_counters(self, result: Result, blow: Blow) -> None:
        self.lost_with_counters.append(max(0, blow.began - result.ended))

    def __str__(self) -> str:
        text = f"{self.subject}: {len(self.must_be_counted)} missing, {self.counted} counted lost"
        if self.perhaps_unread:
            text += f"; {self.perhaps_unread} more that a killed worker may not have read"
        if lost := self.lost_with_counters:
            text += f"; {len(lost)} more lost uncounted with the proxy itself, ended at most {max(lost):.2f} s before"
        return text


def problems(run: Run) -> Iterator[str]:
    for account in accounts(run):
        least = len(account.must_be_counted)
        if not least <= account.counted <= least + account.doubt:
            yield f"the count is wrong for {account}{_whereabouts(run, account.must_be_counted)}"
    yield from (f"{name}: {times} times in the history" for name, times in run.stored.items() if times > 1)
    if run.torn_lines > (kills := sum(blow.kind in ENDS_THE_RECORDER for blow in run.blows)):
        yield f"{run.torn_lines} lines of the logs are not JSON, after {kills} kills"


def accounts(run: Run) -> Iterator[Account]:
    for proxy in range(run.variant.proxies):
        due_a_record = [result for result in run.results if result.proxy == proxy and result.outcomes]
        yield _of_log(run, proxy, due_a_record)
        if run.variant.history != "memory":
            yield _of_history(run, proxy, due_a_record)


def _whereabouts(run: Run, missing: list[Result]) -> str:
    """The missing calls by the kill that their proxy met next, which tells a wrong count from a long backlog."""
    kills = [blow for blow in run.blows if blow.kind in ("kill_worker", *ENDS_THE_RECORDER)]
    groups: defaultdict[Blow | None, list[Result]] = defaultdict(list)
    for result in missing:
        later = (kill for kill in kills if kill.target == result.proxy and kill.ended >= result.began)
        groups[next(later, None)].append(result)
    text = ""
    for kill, results in groups.items():
        text += f"; {len(results)} from {results[0].name} to {results[-1].name}"
        if kill:
            text += f", up to {kill.began - results[0].began:.1f} s before {kill.kind} at call {kill.calls_before}"
    return text


def _of_log(run: Run, proxy: int, results: list[Result]) -> Account:
    counters = run.counters[proxy]
    account = Account(f"the log of proxy {proxy}", counters["records_lost"] + counters["log_lines_lost"])
    for result in results:
        if result.name in run.records:
            continue
        worker_killed = blow_to_proxy(run, result, ("kill_worker",), UNLOGGED)
        if blow := blow_to_proxy(run, result, ENDS_THE_RECORDER, UNLOGGED):
            account.lose_with_counters(result, blow)
            account.doubt += worker_killed is not None
        elif worker_killed and not was_begun(run, result):
            account.perhaps_unread += 1
            account.doubt += 1
        else:
            account.must_be_counted.append(result)
    return account


def _of_history(run: Run, proxy: int, results: list[Result]) -> Account:
    account = Account(f"the history of proxy {proxy}", run.counters[proxy]["history_records_lost"])
    # A batch whose commit was not confirmed is counted lost, though it may have been stored.
    account.doubt = CALLS_A_BATCH * sum(blow.kind == "kill_postgres" for blow in run.blows)
    for result in results:
        if result.name not in run.records or result.name in run.stored:
            continue
        if blow := blow_to_proxy(run, result, ENDS_THE_RECORDER, UNSTORED):
            account.lose_with_counters(result, blow)
            account.doubt += met_an_outage(run, result)
        else:
            account.must_be_counted.append(result)
    return account
