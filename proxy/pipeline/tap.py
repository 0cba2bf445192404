"""The side copy of one call: a queue between the relay and the call's observer.

The relay only appends here, and nothing that it calls can raise. One job at a time then takes what has gathered to the
observer, in the order request, head, chunks, end, and takes the record to the recorder. turns.py says when that job
runs, and request_work.py is its first part.

A call to a replica has a follower, who chooses for the next call by this one's first token and usage. So its job goes
first, and the long work of comparing its prompt becomes a second job, for which only the recorder waits.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Protocol

from proxy.errors import type_and_place
from proxy.model import Call, Hanging, Headers, Steps, run_steps
from proxy.observe.call import CallObserver, Observation
from proxy.observe.record import Admission, Transfer
from proxy.observe.request import header_map
from proxy.observe.yardsticks import Yardsticks
from proxy.pipeline.answer_queue import AnswerQueue
from proxy.pipeline.frame_room import FrameRoom
from proxy.pipeline.in_flight import Phase, RunningCall
from proxy.pipeline.request_copy import RequestCopy, RequestHead
from proxy.pipeline.request_work import RequestWork
from proxy.pipeline.shared import Shared
from proxy.pipeline.turns import ANSWERED, ENDED, SENT, Turns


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
        on_end: Callable[["Tap"], None],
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
        self._on_end = on_end
        self._arrived = arrived
        self._held_before = held.seconds_until(arrived)
        self._observer = CallObserver(admission, yardsticks, lambda at: held.lateness(arrived + at))
        self._turns = Turns(shared.scheduler)
        self._request_work = RequestWork(self._observer, shared, scoped_by_credential)
        self._frame_room = FrameRoom(self._observer, shared.shedding)
        # What waits for the observer. Each is None, or empty, once it has been handed over.
        self._request: RequestCopy | None = RequestCopy(head, shared.shedding)
        self._head: tuple[int, Headers] | None = None
        self._answer = AnswerQueue(shared.shedding)
        self._transfer: Transfer | None = None
        self._silence_check_due = False
        self._client_blocked_at: float | None = None
        self._client_wait = 0.0
        self._answer_has_place = False

    # The relay's side.

    def request_chunk(self, chunk: bytes, last: bool) -> None:
        if self._request:
            self._request.add(chunk, last)

    def request_sent(self) -> None:
        """The request is upstream, so looking at it no longer delays it."""
        request = self._request
        if request and not self._turns.has_job and self._shared.shedding.should_read_at_once(request.size):
            self._request = None
            run_steps(self._request_work.run(request, compares_apart=self.follower is not None))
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
        self._on_end(self)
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
        if self._answer or self._turns.has_job:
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
        if self._answer and not self._turns.has_job:
            yield from self._turns.advance_to(ANSWERED, self._work)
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
        if self._request and not (self._turns.has_job or self._turns.places):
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
            self._turns.take_place(stage, self._work)

    def _wake(self) -> None:
        is_awaited = bool(self.follower and (self._transfer or not self._answer.batching))
        self._turns.hurry(self._work, first=is_awaited and self._shared.shedding.can_go_first())

    def _work(self) -> Steps[None]:
        """The job. The one that records the call never gives up `has_job`, so none follows it."""
        if request := self._request:
            self._request = None
            yield from self._request_work.run(request, compares_apart=self.follower is not None)
            del request
        while self._turns.due >= ANSWERED and (self._head or self._answer):
            yield from self._look_at_answer()
        if self._answer.overflowed:
            self._observer.skip_answer()
            self._frame_room.give_back_spare()
        if self._transfer and self._turns.due == ENDED:
            yield from self._record(self._transfer)
            return
        if self._silence_check_due:
            self._silence_check_due, self.stalled = False, self._seems_silent()
        self._turns.has_job = False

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
        yield from self._frame_room.read(reads)
        answer.release(size)
        if not answer.batching and not observer.awaits_first_token:
            answer.batching = True
            if observer.answer_began:
                self._request_work.once_compared(partial(self._shared.recorder.answer, self.id))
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
        self._frame_room.give_back_spare()
        yield
        self._request_work.once_compared(partial(self._shared.in_order.run_in_turn, self.id, record))

    def _hand_over(self, observation: Observation) -> None:
        try:
            self._shared.recorder.add(observation)
        except Exception as error:
            self._lose(type_and_place(error))

    def _lose(self, fault: str) -> None:
        recorder = self._shared.recorder
        recorder.hint(self.route, f"a record was lost to {fault}; tokenpulse_records_lost_total counts them")
        recorder.lose(self._observer.admission.id)
