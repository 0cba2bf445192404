"""The side copy of one call: a queue between the relay and the call's observer.

The relay only appends here, and nothing that it calls can raise. One job at a time then takes what has gathered to the
observer, in the order request, head, chunks, end, and takes the record to the recorder.

The cache diagnosis goes by the order in which calls were sent, answered and ended. So each of these three *stages*
takes a place in the scheduler's queue as it happens, and a job goes no further than the stages whose turn has come.

A call to a replica has a follower, who chooses for the next call by this one's first token and usage. So its job goes
first, and the long work of comparing its prompt becomes a second job, for which only the recorder waits.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from typing import Protocol

from proxy.cache.digesting import Arrival
from proxy.cache.fingerprints.scope import credential_of
from proxy.dialects.reuse.history import MAX_LAYOUT_BYTES, histories_of
from proxy.dialects.reuse.memo import Memo
from proxy.errors import type_and_place
from proxy.model import Call, Hanging, Headers, Steps, run_steps
from proxy.observe.call import CallObserver, Observation
from proxy.observe.record import Admission, Transfer
from proxy.observe.request import header_map
from proxy.observe.yardsticks import Yardsticks
from proxy.pipeline.answer_queue import AnswerQueue
from proxy.pipeline.held import HeldTime
from proxy.pipeline.in_flight import Phase, RunningCall
from proxy.pipeline.in_order import InOrder
from proxy.pipeline.recorder import Recording
from proxy.pipeline.request_copy import Copying, RequestCopy, RequestHead
from proxy.pipeline.scheduler import Scheduler
from proxy.pipeline.shedding import Shedding

# A client often sends its next request the moment that a call ends, and that request goes first.
RECORD_AFTER_SECONDS = 0.003
# The stages. They are plain numbers because Python 3.11 is slow to look up a member of an enumeration.
SENT, ANSWERED, ENDED = 1, 2, 3


@dataclass(frozen=True, slots=True)
class Shared:
    """What all the taps of a process share."""

    scheduler: Scheduler
    shedding: Shedding
    held: HeldTime
    recorder: Recording
    in_order: InOrder
    on_end: Callable[["Tap"], None]
    layouts: Memo = field(default_factory=partial(Memo, MAX_LAYOUT_BYTES))


class Follower(Protocol):
    """Hears what the observer learns, as soon as it does. A later call may name this one by `answer_id`."""

    def answer_began(self, at: float | None, answer_id: str | None) -> None:
        """`at` is the first token's monotonic time, or None for a stream that has begun and is not being read."""

    def call_observed(self, call: Call, answer_id: str | None) -> None: ...


class Tap:
    def __init__(
        self,
        shared: Shared,
        admission: Admission,
        head: RequestHead,
        arrived: float,
        yardsticks: Yardsticks,
        scoped_by_credential: bool,
    ) -> None:
        """`arrived` is the monotonic time of the request's head, from which all the call's times count."""
        held = shared.held
        self.id = admission.id
        self.route = admission.route
        # Whether the stream was silent past its threshold when it was last checked.
        self.stalled = False
        # The same for an unstreamed generation, which cannot be seen to stall.
        self.overdue = False
        self.follower: Follower | None = None
        # Set by a relay that knows better than the request does why a stream may lack usage.
        self.usage_hint: str | None = None
        self._shared = shared
        self._arrived = arrived
        self._held_before = held.seconds_until(arrived)
        self._scoped_by_credential = scoped_by_credential
        self._observer = CallObserver(admission, yardsticks, lambda at: held.lateness(arrived + at))
        # What waits for the observer. Each is None, or empty, once it has been handed over.
        self._request: RequestCopy | None = RequestCopy(head, shared.shedding)
        self._head: tuple[int, Headers] | None = None
        self._answer = AnswerQueue(shared.shedding)
        self._transfer: Transfer | None = None
        self._silence_check_due = False
        self._client_blocked_at: float | None = None
        self._client_wait = 0.0
        self._has_job = False
        # The last stage whose turn has come, and how many places it holds for turns to come.
        self._due = SENT
        self._places = 0
        self._answer_has_place = False
        # While the prompt is compared in a job of its own, what the recorder must hear after it.
        self._after_comparing: list[Callable[[], None]] | None = None

    # The relay's side.

    def request_chunk(self, chunk: bytes, last: bool) -> None:
        if self._request:
            self._request.add(chunk, last)

    def request_sent(self) -> None:
        """The request is upstream, so looking at it no longer delays it."""
        request = self._request
        if request and not self._has_job and self._shared.shedding.should_read_at_once(request.size):
            self._request = None
            run_steps(self._look_at_request(request))
        else:
            self._reach(SENT)

    def response_head(self, status: int, headers: Headers) -> None:
        self._head = status, headers

    def response_chunk(self, chunk: bytes, at: float, client_wait: float) -> None:
        """`at` counts from the request's arrival, and `client_wait` is the time blocked on the client so far."""
        if self._answer.open and self._answer.add((at, client_wait, chunk), len(chunk)):
            if self._answer.is_pressing:
                self._wake()
            elif not self._answer_has_place:
                self._answer_has_place = True
                self._reach(ANSWERED)

    def client_blocked(self, blocked: bool) -> None:
        """While the client is not reading, neither are we, so the upstream's silence means nothing."""
        if blocked:
            self._client_blocked_at = monotonic()
        elif self._client_blocked_at is not None:
            self._client_wait += monotonic() - self._client_blocked_at
            self._client_blocked_at = None

    def end(self, transfer: Transfer) -> None:
        held = self._shared.held.seconds_until(monotonic()) - self._held_before
        transfer.proxy_wait_seconds = max(0.0, min(held, transfer.duration_seconds))
        self._shared.on_end(self)
        self._shared.in_order.keep_place(self._observer.admission.id)
        self._transfer = transfer
        self._reach(ENDED)

    # The pipeline's side.

    def check_silence(self) -> bool:
        """Bring `stalled` and `overdue` up to date, and return whether either is set or may soon be."""
        self.overdue = self._client_blocked_at is None and self._observer.is_overdue(monotonic() - self._arrived)
        if not self._seems_silent():
            self.stalled = False
            return self.overdue
        if self._answer or self._has_job:
            # Its latest tokens may be among the chunks that wait, so the job decides after reading them.
            self._silence_check_due = True
            self._wake()
        else:
            self.stalled = True
        return True

    def hanging(self) -> Hanging | None:
        """A stream that has gone on since the last check is not."""
        if self.overdue or (self.stalled and self._seems_silent()):
            return self._observer.as_hanging(monotonic() - self._arrived, self._client_wait)
        return None

    def describe(self) -> Steps[RunningCall]:
        """It reads the chunks that wait, as they may hold the latest tokens, so it must be run to its end."""
        if self._answer and not self._has_job:
            self._has_job, self._due = True, max(self._due, ANSWERED)
            yield from self._work()
        observer, seconds, phase = self._observer, monotonic() - self._arrived, self._phase()
        sees_tokens = observer.awaits_first_token or (observer.answer_began and observer.wants_chunks)
        sees_silence = sees_tokens and phase != "uploading" and self._client_blocked_at is None and not self._answer
        return RunningCall(
            id=self.id,
            route=self.route,
            model=observer.parameters.model,
            tag=observer.caller.tag,
            stream_requested=observer.parameters.stream,
            started_at=observer.admission.started_at,
            seconds=round(seconds, 3),
            phase=phase,
            seconds_silent=observer.as_hanging(seconds, self._client_wait).seconds_silent if sees_silence else None,
            hanging=self.hanging() is not None,
        )

    def _phase(self) -> Phase:
        if self._request and not (self._has_job or self._places):
            return "uploading"
        return "waiting" if self._observer.awaits_first_token else "streaming"

    def _seems_silent(self) -> bool:
        if self._client_blocked_at is not None:
            return False
        return self._observer.is_silent(monotonic() - self._arrived, self._client_wait)

    def _reach(self, stage: int) -> None:
        if self.follower or not self._shared.shedding.can_keep_order():
            self._wake()
        else:
            self._places += 1
            self._shared.scheduler.gather(self._take_turn(stage), RECORD_AFTER_SECONDS if stage == ENDED else 0.0)

    def _take_turn(self, stage: int) -> Steps[None]:
        """A job that is under way goes on to this stage by itself."""
        self._places -= 1
        self._due = max(self._due, stage)
        if not self._has_job:
            self._has_job = True
            yield from self._work()

    def _wake(self) -> None:
        """Have all that waits looked at, without waiting for company."""
        self._due = ENDED
        if not self._has_job:
            self._has_job = True
            scheduler = self._shared.scheduler
            is_awaited = self.follower and (self._transfer or not self._answer.batching)
            if is_awaited and self._shared.shedding.can_go_first():
                scheduler.add_first(self._work())
            else:
                scheduler.add(self._work())

    def _work(self) -> Steps[None]:
        if request := self._request:
            self._request = None
            yield from self._look_at_request(request)
            del request
        while self._due >= ANSWERED and (self._head or self._answer):
            yield from self._look_at_answer()
        if self._answer.overflowed:
            self._observer.skip_answer()
        if self._transfer and self._due == ENDED:
            yield from self._record(self._transfer)
            return
        if self._silence_check_due:
            self._silence_check_due, self.stalled = False, self._seems_silent()
        self._has_job = False

    def _look_at_request(self, request: RequestCopy) -> Steps[None]:
        observer, head = self._observer, request.head
        headers, credential = header_map(head.headers), ""
        try:
            if self._scoped_by_credential:
                credential = credential_of(headers, head.query.decode("latin-1"))
            histories = histories_of(self._shared.layouts, observer.admission.route, credential)
            if request.state is Copying.NO_ROOM:
                observer.skip_request_body()
            lost = request.state in (Copying.UNDER_WAY, Copying.NO_ROOM)
            yield from observer.request(
                head.method, head.path.decode("latin-1"), headers, request.take_body(), lost=lost, histories=histories
            )
        except Exception as error:
            observer.note_fault(error)
        comparing = self._compare_prompt(request, credential)
        if not self.follower:
            yield from comparing
            return
        self._after_comparing = []
        # The first step takes the prompt from the observer, which may end before the next.
        next(comparing, None)
        if self._after_comparing is not None:
            self._shared.scheduler.add(comparing)

    def _compare_prompt(self, request: RequestCopy, credential: str) -> Steps[None]:
        observer, shared = self._observer, self._shared
        try:
            if not (shared.shedding.can_compare(request.size) and shared.recorder.can_compare()):
                observer.skip_prompt()
            elif prompt := (yield from observer.prompt()):
                call = observer.admission
                model = observer.parameters.model
                yield from shared.recorder.arrive(
                    Arrival(call.id, call.route, model, credential, prompt, call.started_at)
                )
        except Exception as error:
            observer.note_fault(error)
        finally:
            request.release()
        waiting, self._after_comparing = self._after_comparing or [], None
        for tell in waiting:
            tell()

    def _once_compared(self, tell: Callable[[], None]) -> None:
        if self._after_comparing is None:
            tell()
        else:
            self._after_comparing.append(tell)

    def _look_at_answer(self) -> Steps[None]:
        observer, answer = self._observer, self._answer
        if self._head:
            (status, headers), self._head = self._head, None
            observer.head(status, header_map(headers))
        self._answer_has_place = False
        if not answer:
            return
        if not self._shared.shedding.can_read_answers():
            observer.skip_answer()
        reads, size = answer.take()
        yield from observer.chunks(reads)
        answer.release(size)
        if not answer.batching and not observer.awaits_first_token:
            answer.batching = True
            if observer.answer_began:
                self._once_compared(partial(self._shared.recorder.answer, self.id))
        if self.follower and (at := observer.first_token_at) is not None:
            self.follower.answer_began(self._arrived + at, observer.answer_id)
        elif self.follower and observer.streams_unread:
            self.follower.answer_began(None, observer.answer_id)
        if not observer.wants_chunks:
            answer.close()

    def _record(self, transfer: Transfer) -> Steps[None]:
        if self.usage_hint and self._observer.parameters.usage_hint:
            self._observer.parameters = replace(self._observer.parameters, usage_hint=self.usage_hint)
        try:
            observation = yield from self._observer.end(transfer)
            if self.follower:
                self.follower.call_observed(observation.call, self._observer.answer_id)
            record = partial(self._hand_over, observation)
        except Exception as error:
            record = partial(self._lose, type_and_place(error))
        yield
        self._once_compared(partial(self._shared.in_order.run_in_turn, self.id, record))

    def _hand_over(self, observation: Observation) -> None:
        try:
            self._shared.recorder.add(observation)
        except Exception as error:
            self._lose(type_and_place(error))

    def _lose(self, fault: str) -> None:
        recorder = self._shared.recorder
        recorder.hint(self.route, f"a record was lost to {fault}; tokenpulse_records_lost_total counts them")
        recorder.lose(self._observer.admission.id)
