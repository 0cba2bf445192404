"""The prompts whose text stays in a worker until the supervisor has compared their digests, and the questions about it.

    worker                          supervisor
    "arrive"   the digest      ─▶   files it and compares
                               ◀─   "question"   only if the prompt broke a prefix
    "finding"  numbers         ─▶   goes on comparing
    drops the text             ◀─   counts the prompt in the ledger

Prompts are numbered in the order in which they were sent, so one count says which of them are done with.
"""

from array import array
from collections import OrderedDict
from operator import attrgetter
from typing import Any, NamedTuple

from proxy.cache.comparing.new_prompt import NewPrompt, P, TextQuestion
from proxy.cache.digesting import Digest
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.model import Steps, T
from proxy.runtime.workers.channel import Channel
from proxy.runtime.workers.encoding import encode_digest
from proxy.runtime.workers.ledger import Ledger


class Finding(NamedTuple):
    """The reply to a question. Looking may have added values to the worker's fingerprint, so those come too."""

    result: Any
    value_fields: "array[int]"
    searched_chunks: "array[int]"


class NoFinding(Exception):
    """The worker failed on the question, or has gone."""


class HeldPrompts:
    """The worker's side."""

    def __init__(self, channel: Channel, ledger: Ledger) -> None:
        self._channel, self._ledger = channel, ledger
        # By number, each with its characters.
        self._held: OrderedDict[int, tuple[FingerprintedPrompt, int]] = OrderedDict()
        self._sent = 0
        self.characters = 0

    def __len__(self) -> int:
        return len(self._held)

    def send(self, digest: Digest, text: FingerprintedPrompt) -> None:
        self._channel.send("arrive", encode_digest(digest))
        characters = sum(map(attrgetter("characters"), text.segments))
        self._held[self._sent] = text, characters
        self._sent += 1
        self.characters += characters

    def drop_compared(self) -> None:
        while len(self._held) > self._sent - self._ledger.prompts_compared:
            _, (_, characters) = self._held.popitem(last=False)
            self.characters -= characters

    def reply(
        self, number: int, question: TextQuestion[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> Steps[None]:
        finding = None
        try:
            text, _ = self._held[number]
            result = yield from question(text, *arguments, **options)
            finding = Finding(result, text.fingerprint.value_fields, text.fingerprint.searched_chunks)
        finally:
            self._channel.send("finding", number, finding)


class PromptInWorker(NewPrompt):
    """The supervisor's side. Whoever runs its comparison must stop while `is_asking`, and go on after `take`."""

    def __init__(self, digest: Digest, channel: Channel, number: int) -> None:
        super().__init__(digest.fingerprint, digest.facts.fields)
        self.is_asking = False
        self._channel, self._number = channel, number
        self._finding: Finding | None = None

    def ask(self, question: TextQuestion[P, T], *arguments: P.args, **options: P.kwargs) -> Steps[T]:
        self._channel.send("question", self._number, question, arguments, options)
        self.is_asking = True
        yield
        if self._finding is None:
            raise NoFinding
        result: T = self._finding.result
        self.fingerprint.value_fields[:] = self._finding.value_fields
        self.fingerprint.searched_chunks[:] = self._finding.searched_chunks
        return result

    def take(self, finding: Finding | None) -> None:
        self.is_asking, self._finding = False, finding
