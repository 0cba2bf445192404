"""Plays calls that are already over through the observer and the recorder, on their own timeline.

It takes the place of the tap for the probe, the demo's past, the benchmarks and the tests, so they measure as the
proxy does.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from heapq import heappop, heappush
from itertools import count
from math import inf

from proxy.cache.diagnoser import Diagnoser
from proxy.cache.digesting import Arrival
from proxy.cache.fingerprints.scope import credential_of
from proxy.model import Call, Outcome, Targets, UpstreamReason, run_steps
from proxy.observe.call import CallObserver, Observation
from proxy.observe.reads import Read
from proxy.observe.record import Admission, Transfer, no_targets
from proxy.observe.yardsticks import Yardsticks
from proxy.pipeline.recorder import Recorder
from proxy.pricing.pricer import Pricer
from proxy.settings.schema import Settings

_DEFAULTS = Settings()
YARDSTICKS = Yardsticks(_DEFAULTS.buckets.gap_seconds, _DEFAULTS.stall_seconds, _DEFAULTS.first_token_stall_seconds)


@dataclass(frozen=True, slots=True)
class FinishedCall:
    """Header names are in lower case. The call ends with its last read, unless `ended_seconds` says otherwise."""

    # The path, with its query if it has one.
    target: str
    body: bytes
    # None if no answer began.
    status: int | None
    answer_headers: dict[str, str]
    reads: list[Read]
    method: str = "POST"
    headers: dict[str, str] = field(default_factory=dict)
    route: str = "route"
    upstream_host: str = ""
    started_at: float = 0.0  # Unix time
    interruption: Outcome | None = None
    # Without one, a call is numbered by its place.
    id: str = ""
    targets: Callable[[str | None], Targets] = no_targets
    headers_seconds: float | None = None
    ended_seconds: float | None = None
    upstream: str | None = None
    upstream_reason: UpstreamReason | None = None


def observe_finished(call: FinishedCall) -> Observation:
    """The call's record, without a cache verdict."""
    return _observe_answer(_observe_request(call, "0"), call)


def record_finished(calls: Iterable[FinishedCall], diagnoser: Diagnoser, pricer: Pricer | None = None) -> list[Call]:
    """The calls' records, with their cache verdicts. Calls come in the order of their starts, and may overlap."""
    records: dict[str, Call] = {}
    recorder = Recorder(
        diagnoser, {"list": lambda record, _: records.update({record.id: record})}, _NoLosses(), pricer=pricer
    )
    later = _Agenda()
    call_ids = []
    for number, call in enumerate(calls):
        later.run_until(call.started_at)
        call_id = call.id or str(number)
        call_ids.append(call_id)
        observer = _observe_request(call, call_id)
        if prompt := run_steps(observer.prompt()):
            credential = credential_of(call.headers, call.target.partition("?")[2])
            model = observer.parameters.model
            run_steps(recorder.arrive(Arrival(call_id, call.route, model, credential, prompt, call.started_at)))
        observation = _observe_answer(observer, call)
        timing = observation.call.timing
        if timing.first_token_seconds is not None:
            later.add(call.started_at + timing.first_token_seconds, partial(recorder.answer, call_id))
        later.add(call.started_at + timing.duration_seconds, partial(recorder.add, observation))
    later.run_until(inf)
    return [records[call_id] for call_id in call_ids]


def _observe_request(call: FinishedCall, call_id: str) -> CallObserver:
    observer = CallObserver(
        Admission(call_id, call.route, call.started_at, upstream_host=call.upstream_host, targets=call.targets),
        YARDSTICKS,
    )
    run_steps(observer.request(call.method, call.target.partition("?")[0], call.headers, [call.body]))
    return observer


def _observe_answer(observer: CallObserver, call: FinishedCall) -> Observation:
    if call.status is not None:
        observer.head(call.status, call.answer_headers)
        run_steps(observer.chunks(call.reads))
    ended_at, client_wait, _ = call.reads[-1] if call.reads else (0.0, 0.0, b"")
    transfer = Transfer(
        call.status,
        upstream=call.upstream,
        upstream_reason=call.upstream_reason,
        headers_seconds=call.headers_seconds,
        client_wait_seconds=client_wait,
        duration_seconds=call.ended_seconds or ended_at,
        interruption=call.interruption,
    )
    return run_steps(observer.end(transfer))


class _Agenda:
    def __init__(self) -> None:
        self._steps: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def add(self, at: float, step: Callable[[], None]) -> None:
        heappush(self._steps, (at, next(self._order), step))

    def run_until(self, now: float) -> None:
        while self._steps and self._steps[0][0] <= now:
            _, _, step = heappop(self._steps)
            step()


class _NoLosses:
    """With no proxy to protect, a loss is a fault to be seen."""

    def count_lost_records(self, count: int) -> None:
        raise AssertionError("a record was lost")

    def count_output_error(self, output: str) -> None:
        raise AssertionError("a record was lost")
