"""Whether a finding counts a call. It has no rule of its own: it asks the code that judged the call for the finding."""

from proxy.diagnose.figures import figures_of
from proxy.diagnose.findings.calls_filter import LONG_WAIT, TIMED_DURATION, TIMED_FIRST_TOKEN, FindingCalls
from proxy.diagnose.findings.judgement import judge
from proxy.diagnose.findings.route import PATIENCE_IN_USUAL_WAITS, RouteWatch
from proxy.diagnose.findings.slower.sample import sample_of
from proxy.diagnose.findings.symptoms import Symptom
from proxy.diagnose.group import usable_start
from proxy.diagnose.record import Record

# Finer than any record tells a time.
TICK_SECONDS = 1e-7
# The `show` filter that holds every call with the symptom. The history has an index for each.
_SHOWN_AS: dict[str, str] = {
    Symptom.UPSTREAM_ERROR: "failed",
    Symptom.CLIENT_ERROR: "failed",
    Symptom.PROXY_ERROR: "failed",
    Symptom.RATE_LIMIT: "failed",
    Symptom.STALL: "stalled",
    Symptom.BUFFERED: "buffered",
    Symptom.LATE_FIRST_TOKEN: "slow",
    Symptom.LATE_END: "slow",
}


def shown_as(calls: FindingCalls) -> str | None:
    """`slow` goes by each record's own target, and so says nothing of another."""
    return _SHOWN_AS.get(calls.rule) if calls.target is None else None


def counts(calls: FindingCalls, record: Record) -> bool:
    """For a call that lies between the finding's first and last."""
    if (started_at := usable_start(record)) is None:
        return False
    figures = figures_of(record)
    if calls.rule == LONG_WAIT:
        return _reaches(figures.before_decode, calls.least)
    if calls.rule in (TIMED_FIRST_TOKEN, TIMED_DURATION):
        sample = sample_of(record, figures, started_at) if record.is_generation else None
        if sample is None or calls.label not in (None, *map("=".join, sample.labels)):
            return False
        return _reaches(sample.first_token if calls.rule == TIMED_FIRST_TOKEN else sample.duration, calls.least)
    watch = RouteWatch(
        calls.target,
        usual_first_token=_usual_wait(calls.cancelled_stream),
        usual_unstreamed_wait=_usual_wait(calls.cancelled_call),
    )
    watch.add(judge(record, started_at, figures, calls.target), started_at)
    return (calls.rule, calls.cause or "") in watch.trackers


def _reaches(seconds: float | None, least: float | None) -> bool:
    return seconds is not None and seconds >= (least or 0.0)


def _usual_wait(cancelled_after: float | None) -> float | None:
    """The shortest at which a client that left after so long has not yet given up."""
    return cancelled_after and (cancelled_after + TICK_SECONDS) / PATIENCE_IN_USUAL_WAITS
