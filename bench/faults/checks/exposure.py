"""Which calls a blow may have cost something. A pause of a proxy, or trouble in a store, excuses no harm to a call."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from bench.faults.evidence import Blow, Record, Run
from bench.faults.pace import MOST_CALLS_AHEAD
from bench.faults.script import Result
from proxy.history.storing import CALLS_A_BATCH

# After these, no counter is left to say what was lost.
ENDS_THE_RECORDER = ("kill_proxy", "kill_supervisor")
_HISTORY_OUTAGES = ("lock_sqlite", "pause_postgres", "kill_postgres")


class Backlog(NamedTuple):
    """The ended calls that a kill may catch unwritten: those of the last seconds, or a proxy's last calls if more."""

    seconds: float
    calls: int


# The run's pace holds back a log's typical call. One of its workers may be nearly three times as far behind.
UNLOGGED = Backlog(2, 3 * MOST_CALLS_AHEAD)
# The history's thread gives way to the relay until it has one batch in hand and another waiting.
UNSTORED = Backlog(UNLOGGED.seconds + 1, UNLOGGED.calls + 2 * CALLS_A_BATCH)
# Inflating a bomb takes a dozen turns or more, and each waits for the whole queue of a busy proxy.
_BOMBS = ("request_bomb", "answer_bomb")
_MORE_SECONDS_FOR_A_BOMB = 20


def blow_to_proxy(run: Run, result: Result, kinds: Collection[str], backlog: Backlog | None = None) -> Blow | None:
    """A blow of these kinds to the call's own proxy, during the call or while it may have been in the backlog."""
    blows = [blow for blow in run.blows if blow.kind in kinds and blow.target == result.proxy]
    return _during(blows, result) if backlog is None else _during_backlog(run, blows, result, backlog)


def met_an_outage(run: Run, result: Result) -> bool:
    """Whether its record may have been lost to the history's own trouble, and counted, before its proxy was killed."""
    outages = [blow for blow in run.blows if blow.kind in _HISTORY_OUTAGES]
    # The history is tried again only after a pause, so an outage outlasts its blow.
    lengthened = [replace(blow, ended=blow.ended + UNSTORED.seconds) for blow in outages]
    return _during_backlog(run, lengthened, result, UNSTORED) is not None


def may_have_broken(run: Run, result: Result, record: Record | None) -> bool:
    if blow_to_proxy(run, result, ("kill_worker", "kill_proxy")):
        return True
    # Workers outlive their supervisor to finish what they have begun.
    if blow_to_proxy(run, result, ("kill_supervisor",)) and not was_begun(run, result):
        return True
    if record is None or record.upstream is None:
        return False
    port = int(record.upstream.rpartition(":")[2])
    to_its_replica = (b for b in run.blows if b.kind in ("kill_replica", "pause_replica") and b.target == port)
    return _during(to_its_replica, result) is not None


def was_begun(run: Run, result: Result) -> bool:
    """Whether the proxy is known to have taken the call. Otherwise it may have died with the request unread."""
    return result.status is not None or result.name in run.receipts


def _during_backlog(run: Run, blows: list[Blow], result: Result, backlog: Backlog) -> Blow | None:
    most_calls = backlog.calls * run.variant.proxies
    soon_after = (blow for blow in blows if 0 < blow.calls_before - result.calls_by_end <= most_calls)
    seconds = backlog.seconds + _MORE_SECONDS_FOR_A_BOMB * (result.kind in _BOMBS)
    return _during(blows, result, seconds) or next(soon_after, None)


def _during(blows: Iterable[Blow], result: Result, after_seconds: float = 0) -> Blow | None:
    return next((b for b in blows if result.began <= b.ended and b.began <= result.ended + after_seconds), None)
