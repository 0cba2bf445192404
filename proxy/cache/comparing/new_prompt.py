"""The prompt that is being compared. Its text may be in another process, so a comparison never reads it, but asks."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Concatenate, ParamSpec, Self

from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.dialects.prompt import Segment
from proxy.model import Steps, T

P = ParamSpec("P")
# A module's own function, which is run where the text is. Neither its other arguments nor its result may hold text.
TextQuestion = Callable[Concatenate[FingerprintedPrompt, P], Steps[T]]


def fields_of(segments: Iterable[Segment]) -> str:
    """Each segment's field of the request, one a line. One string goes to another process faster than many."""
    return "\n".join(map(attrgetter("where"), segments))


class NewPrompt:
    def __init__(self, fingerprint: Fingerprint, fields: str) -> None:
        self.fingerprint = fingerprint
        self._fields = fields.split("\n")

    def where(self, segment: int) -> str:
        return self._fields[segment]

    def message_of(self, segment: int) -> str:
        """The same for all the blocks of one message."""
        return self._fields[segment].partition("]")[0]

    def place_of(self, chunk: int) -> tuple[str, int]:
        """The chunk's field, and how many characters of that field stand before it."""
        segment = self.fingerprint.segment_of(chunk)
        return self._fields[segment], self.fingerprint.characters(self.fingerprint.segment_starts[segment], chunk)

    def ask(self, question: TextQuestion[P, T], *arguments: P.args, **options: P.kwargs) -> Steps[T]:
        """With workers this is a round trip, so whatever the fingerprints can rule out is ruled out first."""
        raise NotImplementedError


class PromptAtHand(NewPrompt):
    """Its text is in this process."""

    def __init__(self, text: FingerprintedPrompt, fields: str) -> None:
        super().__init__(text.fingerprint, fields)
        self._text = text

    @classmethod
    def of(cls, text: FingerprintedPrompt) -> Self:
        return cls(text, fields_of(text.segments))

    def ask(self, question: TextQuestion[P, T], *arguments: P.args, **options: P.kwargs) -> Steps[T]:
        return question(self._text, *arguments, **options)
