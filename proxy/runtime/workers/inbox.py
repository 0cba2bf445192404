"""Takes one worker's digests and records to the recorder, and accounts for every call that the worker began.

A comparison that has put a question to the worker is set aside until the reply. Meanwhile later prompts are compared,
and only this worker's records wait: that call's own, and those that ended after it. The reply comes behind
all that the worker has already sent, so if too many records gather, the comparison is shed instead.
"""

import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from proxy.cache.diagnoser import Diagnoser, was_answered
from proxy.errors import type_and_place
from proxy.model import Steps, run_steps
from proxy.observe.call import Observation
from proxy.pipeline.recorder import Losses, Recorder
from proxy.pipeline.scheduler import paced
from proxy.runtime.workers.channel import Channel
from proxy.runtime.workers.encoding import decode_digest, decode_observation
from proxy.runtime.workers.held_prompts import PromptInWorker, TextDropped
from proxy.runtime.workers.ledger import Ledger

# About two seconds of a worker at full speed, and some ten megabytes.
MAX_WAITING_ENDINGS = 2000

log = logging.getLogger("tokenpulse")


class _Comparing(NamedTuple):
    call_id: str
    prompt: PromptInWorker
    steps: Steps[None]


class Inbox:
    def __init__(
        self, diagnoser: Diagnoser, recorder: Recorder, losses: Losses, channel: Channel, ledger: Ledger
    ) -> None:
        self._diagnoser, self._recorder, self._losses = diagnoser, recorder, losses
        self._channel, self._ledger = channel, ledger
        self._prompts_received = 0
        # By the prompt's number, in that order.
        self._comparing: dict[int, _Comparing] = {}
        # Their numbers, by the call's id.
        self._numbers: dict[str, int] = {}
        # The calls that have ended, in that order, each with the step that records or forgets it.
        self._endings: deque[tuple[str, Callable[[], None]]] = deque()
        self._awaiting_verdict: set[str] = set()
        # The calls whose comparison was cut short, for want of a reply.
        self._uncompared: set[str] = set()
        # Those whose comparison met a fault of ours.
        self._failed: set[str] = set()
        # The calls that have a record or have been counted as lost.
        self._accounted_for = 0

    async def take(self, message: tuple[Any, ...]) -> None:
        match message:
            case ("arrive", encoded):
                await paced(self._go_on(self._begin(encoded)))
            case ("finding", number, finding) if number in self._comparing:
                self._comparing[number].prompt.take(finding)
                await paced(self._go_on(number))
            case ("answer", call_id):
                self._recorder.answer(call_id)
            case ("add", call_id, encoded):
                self._add(call_id, encoded)
            case ("forget", call_id):
                self._endings.append((call_id, partial(self._forget, call_id)))
        if self._endings:
            await paced(self._run_endings())

    def count_lost(self, calls: int) -> None:
        self._accounted_for += calls
        self._losses.count_lost_records(calls)

    def close(self) -> int:
        """The worker has gone and its last message has been read. Returns the calls that went with it."""
        for number in list(self._comparing):
            self._shed(number)
        run_steps(self._run_endings())
        lost = self._ledger.calls_begun - self._accounted_for
        self.count_lost(lost)
        for call_id in list(self._awaiting_verdict):
            self._forget(call_id)
        return lost

    def _begin(self, encoded: bytes) -> int:
        """Returns the prompt's number."""
        # It has one even if it cannot be read, or the later ones' questions would go to other prompts.
        number = self._prompts_received
        self._prompts_received += 1
        try:
            digest, fields = decode_digest(encoded)
        except Exception:
            self._note_compared()
            raise
        call_id = digest.facts.call_id
        prompt = PromptInWorker(digest, fields, self._channel, number)
        self._comparing[number] = _Comparing(call_id, prompt, self._diagnoser.take_in(digest, prompt))
        self._numbers[call_id] = number
        self._awaiting_verdict.add(call_id)
        return number

    def _add(self, call_id: str, encoded: bytes) -> None:
        try:
            observation = decode_observation(encoded)
        except Exception:
            self.count_lost(1)
            self._endings.append((call_id, partial(self._forget, call_id)))
            raise
        if was_answered(observation.call):
            # The client's next prompt must find this one answered, even if its record has to wait.
            self._recorder.answer(call_id)
        self._endings.append((call_id, partial(self._record, observation)))

    def _go_on(self, number: int) -> Steps[None]:
        """Up to the comparison's next question, or its end."""
        call_id, prompt, steps = self._comparing[number]
        try:
            for _ in steps:
                if prompt.is_asking:
                    return
                yield
        except TextDropped:
            self._uncompared.add(call_id)
        except Exception as error:
            self._failed.add(call_id)
            log.error("comparing a prompt failed with %s; calls are not affected", type_and_place(error))
        self._end_comparing(number)

    def _shed(self, number: int) -> None:
        call_id, _, steps = self._comparing[number]
        steps.close()
        self._uncompared.add(call_id)
        self._end_comparing(number)

    def _end_comparing(self, number: int) -> None:
        self._numbers.pop(self._comparing.pop(number).call_id, None)
        self._note_compared()

    def _note_compared(self) -> None:
        """The worker may drop every prompt before the first that is still being compared."""
        self._ledger.note_compared(next(iter(self._comparing), self._prompts_received))

    def _run_endings(self) -> Steps[None]:
        """Up to the first whose call waits for a reply."""
        while self._endings:
            call_id, ending = self._endings[0]
            if call_id in self._numbers:
                if len(self._endings) <= MAX_WAITING_ENDINGS:
                    return
                self._shed(self._numbers[call_id])
            self._endings.popleft()
            ending()
            if self._endings:
                yield

    def _record(self, observation: Observation) -> None:
        call = observation.call
        self._accounted_for += 1
        try:
            if call.id in self._uncompared:
                call.shed = call.shed or "comparison"
            call.observer_errors += call.id in self._failed
            self._recorder.add(observation)
        except Exception as error:
            self._losses.count_lost_records(1)
            log.error("a record was lost to %s; calls are not affected", type_and_place(error))
        self._forget(call.id)

    def _forget(self, call_id: str) -> None:
        for calls in (self._awaiting_verdict, self._uncompared, self._failed):
            calls.discard(call_id)
        self._recorder.forget(call_id)
