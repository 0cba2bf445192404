"""Where every call ends: its record gets its cache verdict and its cost, and goes to each output.

There is one recorder however many processes relay, so there is one memory of prompts and one set of counters.
"""

from collections.abc import Callable, Mapping
from time import time
from typing import Protocol

import msgspec

from proxy.cache.diagnoser import Diagnoser
from proxy.cache.digesting import Arrival
from proxy.errors import type_and_place
from proxy.model import Cache, Call, Steps
from proxy.observe.call import Observation
from proxy.observe.span_facts import SpanFacts
from proxy.pipeline.hints import Hints
from proxy.pricing.pricer import Pricer

# Takes a finished record, and the same as JSON.
Output = Callable[[Call, bytes], None]
# Takes a finished record as JSON, and what else its span needs.
SpanOutput = Callable[[bytes, SpanFacts], None]

# It takes half of orjson's time over dataclasses with slots.
encode_record = msgspec.json.Encoder().encode


class Recording(Protocol):
    """What a tap needs of the recorder, which is in this process or in the workers' supervisor."""

    # Whether calls have spans.
    traces: bool

    def expect(self) -> None:
        """A call has begun, so `add` or `lose` will follow."""

    def can_compare(self) -> bool:
        """Whether the recorder has time for another prompt."""

    def arrive(self, arrival: Arrival) -> Steps[None]:
        """Compare a call's prompt with recent ones."""

    def answer(self, call_id: str) -> None:
        """The model has shown that it is past the prompt."""

    def add(self, observation: Observation) -> None: ...

    def lose(self, call_id: str) -> None:
        """The call will never have a record."""

    def hint(self, route: str, hint: str) -> None: ...


class Losses(Protocol):
    def count_lost_records(self, count: int) -> None: ...

    def count_output_error(self, output: str) -> None: ...


class Recorder:
    def __init__(
        self,
        diagnoser: Diagnoser,
        outputs: Mapping[str, Output],
        losses: Losses,
        spans: SpanOutput | None = None,
        pricer: Pricer | None = None,
    ) -> None:
        self._diagnoser = diagnoser
        self._outputs = outputs
        self._losses = losses
        self._spans = spans
        self.traces = spans is not None
        self._pricer = pricer
        self._hints = Hints()

    def expect(self) -> None:
        """Calls in this process cannot vanish without it, so there is nothing to note."""

    def can_compare(self) -> bool:
        return True

    def arrive(self, arrival: Arrival) -> Steps[None]:
        return self._diagnoser.arrive(arrival)

    def answer(self, call_id: str) -> None:
        try:
            self._diagnoser.answer(call_id)
        except Exception as error:
            self._hints.once_for_all(_failed("cache diagnosis", error))

    def add(self, observation: Observation) -> None:
        call = self._with_verdict(observation)
        self._set_cost(call, observation)
        encoded = encode_record(call)
        for name, output in self._outputs.items():
            self._isolated(name, call.route, output, call, encoded)
        if self._spans and observation.span:
            self._isolated("traces", call.route, self._spans, encoded, observation.span)
        for hint in observation.hints:
            self.hint(call.route, hint)

    def lose(self, call_id: str) -> None:
        self._losses.count_lost_records(1)
        self.forget(call_id)

    def forget(self, call_id: str) -> None:
        """Drop what was held for a call's verdict."""
        self._diagnoser.forget(call_id)

    def hint(self, route: str, hint: str) -> None:
        self._hints.once(route, hint)

    def _isolated(self, name: str, route: str, output: Callable[..., None], *arguments: object) -> None:
        try:
            output(*arguments)
        except Exception as error:
            self._losses.count_output_error(name)
            self.hint(route, _failed(name, error))

    def _with_verdict(self, observation: Observation) -> Call:
        call = observation.call
        try:
            if call.shed:
                self._diagnoser.memory.incomplete_until(time())
            return self._diagnoser.finish(call, observation.cache_clues)
        except Exception as error:
            self.forget(call.id)
            self.hint(call.route, _failed("cache diagnosis", error))
            call.cache = Cache(cached_tokens=call.usage.cache_read_tokens)
            call.observer_errors += 1
            return call

    def _set_cost(self, call: Call, observation: Observation) -> None:
        if self._pricer is None:
            return
        try:
            call.cost = self._pricer.cost_of(call, observation.billing)
        except Exception as error:
            self._hints.once_for_all(_failed("pricing", error))


def _failed(part: str, error: Exception) -> str:
    return f"the {part} failed with {type_and_place(error)}; calls are not affected"
