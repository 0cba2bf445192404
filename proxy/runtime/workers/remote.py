"""The supervisor's recorder, as a worker sees it.

If the supervisor falls behind, prompts go uncompared. Only if it stops altogether are records lost, and they are
counted. Calls never wait for it.
"""

import os

from proxy.cache.comparing.one_at_a_time import OneAtATime
from proxy.cache.digesting import Arrival, Digester
from proxy.export.metrics import Live
from proxy.export.spans.variables import asks_for_spans
from proxy.model import Hanging, Steps
from proxy.observe.call import Observation
from proxy.routing.states import ReplicaState
from proxy.runtime.workers.channel import Channel
from proxy.runtime.workers.encoding import encode_observation
from proxy.runtime.workers.held_prompts import HeldPrompts
from proxy.runtime.workers.ledger import Ledger

# For each worker. The first bounds the comparing that records must wait out, and the second the text that is held.
MAX_UNCOMPARED_PROMPTS = 200
MAX_UNCOMPARED_CHARACTERS = 16 * 2**20
# Room for some fifty thousand records.
MAX_UNSENT_FOR_RECORDS = 64 * 2**20


class RemoteRecorder:
    def __init__(self, channel: Channel, ledger: Ledger, key: bytes) -> None:
        # A worker has its supervisor's environment.
        self.traces = asks_for_spans(os.environ)
        self.digester = Digester(key)
        self.prompts = HeldPrompts(channel, ledger)
        self._channel = channel
        self._ledger = ledger
        # The calls whose fingerprints the supervisor holds, and must be told to forget if their records are lost.
        self._compared: set[str] = set()
        self._sending = OneAtATime()
        self._hinted: set[tuple[str, str]] = set()
        self._lags: list[float] = []
        self._lost = 0

    def expect(self) -> None:
        self._ledger.count_call()

    def can_compare(self) -> bool:
        self.prompts.drop_compared()
        return len(self.prompts) < MAX_UNCOMPARED_PROMPTS and self.prompts.characters < MAX_UNCOMPARED_CHARACTERS

    def arrive(self, arrival: Arrival) -> Steps[None]:
        """In order, or a later prompt that repeats this one would be quicker and overtake it."""
        return self._sending.run(self._digest_and_send(arrival))

    def _digest_and_send(self, arrival: Arrival) -> Steps[None]:
        if digested := (yield from self.digester.digest(arrival)):
            self.prompts.send(*digested)
            self._compared.add(arrival.call_id)

    def answer(self, call_id: str) -> None:
        if call_id in self._compared:
            self._channel.send("answer", call_id)

    def add(self, observation: Observation) -> None:
        self.prompts.drop_compared()
        if self._channel.unsent_bytes < MAX_UNSENT_FOR_RECORDS:
            self._channel.send("add", observation.call.id, encode_observation(observation))
            self._compared.discard(observation.call.id)
        else:
            self.lose(observation.call.id)

    def lose(self, call_id: str) -> None:
        self._lost += 1
        if call_id in self._compared:
            self._compared.remove(call_id)
            self._channel.send("forget", call_id)

    def hint(self, route: str, hint: str) -> None:
        if (route, hint) not in self._hinted:
            self._hinted.add((route, hint))
            self._channel.send("hint", route, hint)

    def note_lag(self, seconds: float) -> None:
        self._lags.append(seconds)

    def report(self, live: dict[str, Live], hanging: list[Hanging], replicas: dict[str, list[ReplicaState]]) -> None:
        self.prompts.drop_compared()
        if self._channel.unsent_bytes < MAX_UNSENT_FOR_RECORDS:
            self._channel.send("state", live, hanging, replicas, self._lags, self._lost)
            self._lost = 0
        self._lags = []
