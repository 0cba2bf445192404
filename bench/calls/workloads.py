"""The kinds of call that are measured. Their bodies are built beforehand, and every target gets the same ones."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import mean

from bench.calls.agent import BYTES_A_TURN, Agent, Conversation
from bench.calls.writer import Writer
from bench.common.apis import ANTHROPIC, OPENAI, Api
from bench.common.prompts import asked, request_body, without_usage_option

OUTPUT_TOKENS = 5
_SYSTEM_PROMPTS = 4
_SYSTEM_CHARACTERS = 7600
_QUESTION_CHARACTERS = (80, 320)
# Enough to open the connections, and for each system prompt to have been seen.
_WARMUP_SECONDS = 0.5
_FEWEST_CONVERSATIONS = 8
_WARMUP_TURNS = 2
# With more, even a small conversation would outgrow the size that it is named for. A longer window has more of them.
_MOST_MEASURED_TURNS = 13


@dataclass(frozen=True)
class Request:
    body: bytes
    # How much of it the provider would find in its cache.
    cached_bytes: int


@dataclass(frozen=True)
class Batch:
    """The calls of one round."""

    api: Api
    rate: float
    warmup: list[Request]
    measured: list[Request]

    @property
    def mean_bytes(self) -> float:
        return mean(len(request.body) for request in self.measured)

    def without_usage_option(self) -> "Batch":
        warmup, measured = (
            [replace(request, body=without_usage_option(request.body)) for request in requests]
            for requests in (self.warmup, self.measured)
        )
        return replace(self, warmup=warmup, measured=measured)


@dataclass(frozen=True, kw_only=True)
class Workload(ABC):
    name: str
    # Calls a second.
    rate: float
    api: Api = OPENAI

    def batch(self, seconds: float, round_number: int) -> Batch:
        """Each round has text of its own, since the targets remember the last one's."""
        measured = max(1, round(self.rate * seconds))
        warmup = self.warmup_calls(measured)
        writer = Writer(f"{self.name} {self.rate} {round_number}")
        requests = list(itertools.islice(self.requests(writer, measured), warmup + measured))
        return Batch(self.api, self.rate, requests[:warmup], requests[warmup:])

    def warmup_calls(self, measured: int) -> int:
        return math.ceil(self.rate * _WARMUP_SECONDS)

    @abstractmethod
    def requests(self, writer: Writer, measured: int) -> Iterator[Request]:
        """Without end."""


class Questions(Workload):
    """A new question under one of a few system prompts."""

    def requests(self, writer: Writer, measured: int) -> Iterator[Request]:
        systems = [writer.prose(_SYSTEM_CHARACTERS) for _ in range(_SYSTEM_PROMPTS)]
        sent = set()
        while True:
            system = writer.random.choice(systems)
            yield Request(_question(self.api, system, writer), len(system) if system in sent else 0)
            sent.add(system)


class NewTexts(Workload):
    """Prompts that share nothing."""

    def requests(self, writer: Writer, measured: int) -> Iterator[Request]:
        while True:
            yield Request(_question(self.api, writer.prose(_SYSTEM_CHARACTERS), writer), cached_bytes=0)


@dataclass(frozen=True, kw_only=True)
class Turns(Workload):
    """Several conversations take turns to grow. They start smaller, so that their mean size is the one named."""

    kilobytes: int

    def warmup_calls(self, measured: int) -> int:
        return _WARMUP_TURNS * _conversations_for(measured)

    def requests(self, writer: Writer, measured: int) -> Iterator[Request]:
        agent, count = Agent(self.api, writer, OUTPUT_TOKENS), _conversations_for(measured)
        turns_to_midway = _WARMUP_TURNS + measured / count / 2
        start_bytes = self.kilobytes * 1000 - turns_to_midway * BYTES_A_TURN
        conversations = [Conversation(agent, writer, start_bytes) for _ in range(count)]
        cached = dict.fromkeys(conversations, agent.shared_bytes) | {conversations[0]: 0}
        for conversation in itertools.cycle(conversations):
            body = conversation.next_turn()
            yield Request(body, cached[conversation])
            cached[conversation] = len(body)


@dataclass(frozen=True, kw_only=True)
class FirstTurns(Workload):
    """Long conversations that the target has not seen, as after a restart. Only the system prompt and tools recur."""

    kilobytes: int

    def requests(self, writer: Writer, measured: int) -> Iterator[Request]:
        agent = Agent(self.api, writer, OUTPUT_TOKENS)
        for cached_bytes in itertools.chain([0], itertools.repeat(agent.shared_bytes)):
            yield Request(Conversation(agent, writer, self.kilobytes * 1000).next_turn(), cached_bytes)


def _conversations_for(measured: int) -> int:
    return max(_FEWEST_CONVERSATIONS, math.ceil(measured / _MOST_MEASURED_TURNS))


def _question(api: Api, system: str, writer: Writer) -> bytes:
    question = writer.prose(writer.random.randint(*_QUESTION_CHARACTERS))
    return request_body(api, system, asked(question), OUTPUT_TOKENS)


# The rates leave tokenpulse's core mostly idle. Near saturation, calls share wake-ups and each looks cheaper.
SHORT = Questions(name="short", rate=200)
AGENT = Turns(name="agent", rate=25, kilobytes=400)
SMALL_AGENT = Turns(name="agent-small", rate=25, kilobytes=40)
ANTHROPIC_AGENT = Turns(name="agent-anthropic", rate=25, kilobytes=400, api=ANTHROPIC)
COLD_AGENT = FirstTurns(name="agent-cold", rate=15, kilobytes=400)
WORKLOADS = {
    workload.name: workload
    for workload in (
        SHORT,
        NewTexts(name="short-new", rate=200),
        Questions(name="short-anthropic", rate=200, api=ANTHROPIC),
        AGENT,
        ANTHROPIC_AGENT,
        SMALL_AGENT,
        COLD_AGENT,
    )
}
