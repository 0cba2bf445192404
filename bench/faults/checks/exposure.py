"""Which calls a blow may have cost something. A pause of a proxy, or trouble in a store, excuses no harm to a call."""

from collections.abc import Collection, Iterable

from bench.faults.evidence import Blow, Record, Run
from bench.faults.script import Result

# After these, no counter is left to say what was lost.
ENDS_THE_RECORDER = ("kill_proxy", "kill_supervisor")
# A record is made soon after its call, behind a queue that the run's pace keeps to a few hundred calls.
UNLOGGED_SECONDS = 2
# The history is then written four times a second.
UNSTORED_SECONDS = UNLOGGED_SECONDS + 1


def blow_to_proxy(run: Run, result: Result, kinds: Collection[str], after_seconds: float = 0) -> Blow | None:
    """A blow of these kinds to the call's own proxy, during the call or within `after_seconds` of its end."""
    return _during((b for b in run.blows if b.kind in kinds and b.target == result.proxy), result, after_seconds)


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


def _during(blows: Iterable[Blow], result: Result, after_seconds: float = 0) -> Blow | None:
    return next((b for b in blows if result.began <= b.ended and b.began <= result.ended + after_seconds), None)
