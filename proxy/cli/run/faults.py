"""What `--fail-on` can name, and which of those faults a call has. A finding takes several; here one is enough."""

from argparse import ArgumentTypeError
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from proxy.cache.explaining.findings import REQUESTS_FAULTS
from proxy.diagnose.figures import missed_duration_target, missed_first_token_target, stalled
from proxy.diagnose.findings.describing import KINDS
from proxy.diagnose.findings.judgement import LEAST_PATIENCE_SECONDS
from proxy.diagnose.findings.symptoms import Symptom, cache_fault_of, failure_of, was_held_by_proxy
from proxy.diagnose.record import Cache, Record
from proxy.dialects.fields import count, text
from proxy.model import COMPLETED, Cause

# No single call shows these, so they fail on the report's finding.
KINDS_OF_TRAFFIC = ("slower", "capacity", "tail")
FINDING_KINDS = sorted({*(kind for kind, *_ in KINDS.values()), *KINDS_OF_TRAFFIC})
# These turn on the provider or on timing, and would fail a build at random. They count only when they are named.
PROVIDERS_CAUSES = (Cause.EXPIRED, Cause.CONCURRENT_START, Cause.UPSTREAM_MISS, Cause.NEVER_CACHED, Cause.SCATTERED)
CAUSES = [*sorted(REQUESTS_FAULTS), *PROVIDERS_CAUSES]


class Fault(NamedTuple):
    kind: str
    # A cause of a miss, a status, or which target.
    detail: str = ""
    advice: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind} ({self.detail})" if self.detail else self.kind

    def is_among(self, chosen: frozenset[str]) -> bool:
        if self.kind == "cache":
            return self.detail in chosen or ("cache" in chosen and self.detail in REQUESTS_FAULTS)
        return self.kind in chosen


def read_kinds(listed: str) -> list[str]:
    kinds = listed.lower().replace("-", "_").replace(",", " ").split()
    known = [*FINDING_KINDS, *CAUSES]
    for kind in kinds or [""]:
        if kind not in known:
            close = "".join(f"did you mean {name}? Otherwise " for name in get_close_matches(kind, known, 1))
            raise ArgumentTypeError(
                f"{kind!r} is not a kind of fault; {close}choose from {', '.join(FINDING_KINDS)}, "
                "or name one cause of a cache miss, such as expired"
            )
    return kinds


def faults_of(record: Record, target_seconds: float | None) -> Iterator[Fault]:
    if record.outcome not in COMPLETED:
        if failure := failure_of(record, LEAST_PATIENCE_SECONDS):
            yield _fault(*failure)
    elif lacks_usage(record):
        yield _fault(Symptom.NO_USAGE)
    if isinstance(record.cache, Cache) and (cause := _cause_at_fault(record.cache)):
        yield _fault(Symptom.CACHE_FAULT, cause, record.cache.advice)
    if record.buffering and record.is_buffered:
        yield _fault(Symptom.BUFFERED, advice=record.buffering.advice)
    elif stalled(record):
        yield _fault(Symptom.STALL)
    if (count(record.attempt) or 1) > 1:
        yield _fault(Symptom.RETRY)
    if record.shed or was_held_by_proxy(record):
        yield _fault(Symptom.HELD_BY_PROXY)
    if missed_first_token_target(record, target_seconds):
        yield _fault(Symptom.LATE_FIRST_TOKEN, "first token")
    if missed_duration_target(record):
        yield _fault(Symptom.LATE_END, "duration")


def lacks_usage(record: Record) -> bool:
    was_read = record.is_generation and record.outcome in COMPLETED and record.shed != "reading"
    return was_read and (record.usage is None or record.usage.input_tokens is None)


def _cause_at_fault(cache: Cache) -> str | None:
    """A finding waits for usage to confirm a missing breakpoint or a changed setting. A mock server never gives it."""
    cause = text(cache.cause)
    return cause if cause in REQUESTS_FAULTS else cache_fault_of(cache)


def _fault(symptom: Symptom, detail: str = "", advice: object = None) -> Fault:
    return Fault(KINDS[symptom][0], detail, text(advice))
