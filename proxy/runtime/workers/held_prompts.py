"""The prompts whose text stays in a worker until the supervisor has compared their digests, and the questions about it.

    worker                          supervisor
    "arrive"   the digest      ─▶   files it and compares
                               ◀─   "question"   only if the prompt broke a prefix
    "finding"  numbers         ─▶   goes on comparing
    drops the text             ◀─   counts the prompt in the ledger

Prompts are numbered in the order in which they were sent, so one count says which of them are done with. If the
supervisor has stopped, their text is dropped all the same after MAX_HELD_SECONDS.
"""

from array import array
from collections import OrderedDict, deque
from operator import attrgetter
from time import monotonic
from typing import Any, NamedTuple

from proxy.cache.comparing.new_prompt import NewPrompt, P, TextQuestion
from proxy.cache.digesting import Digest
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.model import Steps, T
from proxy.runtime.workers.channel import Channel
from proxy.runtime.workers.encoding import encode_digest
from proxy.runtime.workers.ledger import Ledger

# A supervisor that is merely behind compares all that a worker may hold within a few seconds.
MAX_HELD_SECONDS = 10


class Finding(NamedTuple):
    """The reply to a question. Looking may have added values to the worker's fingerprint, so those come too."""

    result: Any
    value_fields: "array[int]"
    searched_chunks: "array[int]"


class NoFinding(Exception):
    """The worker failed on the question."""


class TextDropped(Exception):
    """The question came too late."""


class _Held(NamedTuple):
    text: FingerprintedPrompt
    until: float


class HeldPrompts:
    """The worker's side."""

    def __init__(self, channel: Channel, ledger: Ledger) -> None:
        self._channel, self._ledger = channel, ledger
        # By number.
        self._held: OrderedDict[int, _Held] = OrderedDict()
        # The characters of each prompt that is not yet compared, whether or not its text is still held.
        self._uncompared: deque[int] = deque()
        self._sent = 0
        self.characters = 0

    def __len__(self) -> int:
        return len(self._uncompared)

    def send(self, digest: Digest, text: FingerprintedPrompt) -> None:
        self._channel.send("arrive", encode_digest(digest, text.segments))
        characters = sum(map(attrgetter("characters"), text.segments))
        self._held[self._sent] = _Held(text, monotonic() + MAX_HELD_SECONDS)
        self._uncompared.append(characters)
        self._sent += 1
        self.characters += characters

    def drop_compared(self) -> None:
        """And the text of those that have waited too long."""
        held, uncompared = self._held, self._sent - self._ledger.prompts_compared
        while len(self._uncompared) > uncompared:
            self.characters -= self._uncompared.popleft()
        while held and (len(held) > uncompared or next(iter(held.values())).until < monotonic()):
            held.popitem(last=False)

    def reply(
        self, number: int, question: TextQuestion[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> Steps[None]:
        if number not in self._held:
            self._channel.send("finding", number, TextDropped())
            return
        text, finding = self._held[number].text, None
        try:
            result = yield from question(text, *arguments, **options)
            finding = Finding(result, text.fingerprint.value_fields, text.fingerprint.searched_chunks)
        finally:
            self._channel.send("finding", number, finding)


class PromptInWorker(NewPrompt):
    """The supervisor's side. Whoever runs its comparison must stop while `is_asking`, and go on after `take`."""

    def __init__(self, digest: Digest, fields: list[str], channel: Channel, number: int) -> None:
        super().__init__(digest.fingerprint)
        self.is_asking = False
        self._fields, self._channel, self._number = fields, channel, number
        self._finding: Finding | TextDropped | None = None

    def where(self, segment: int) -> str:
        return self._fields[segment]

    def ask(self, question: TextQuestion[P, T], *arguments: P.args, **options: P.kwargs) -> Steps[T]:
        self._channel.send("question", self._number, question, arguments, options)
        self.is_asking = True
        yield
        if self._finding is None:
            raise NoFinding
        if isinstance(self._finding, TextDropped):
            raise TextDropped
        result: T = self._finding.result
        self.fingerprint.value_fields[:] = self._finding.value_fields
        self.fingerprint.searched_chunks[:] = self._finding.searched_chunks
        return result

    def take(self, finding: Finding | TextDropped | None) -> None:
        self.is_asking, self._finding = False, finding
