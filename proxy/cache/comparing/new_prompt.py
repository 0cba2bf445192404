"""The prompt that is being compared. Its text may be in another process, so a comparison never reads it, but asks."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec

from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.model import Steps, T

P = ParamSpec("P")
# A module's own function, which is run where the text is. Neither its other arguments nor its result may hold text.
TextQuestion = Callable[Concatenate[FingerprintedPrompt, P], Steps[T]]


class NewPrompt:
    def __init__(self, fingerprint: Fingerprint) -> None:
        self.fingerprint = fingerprint

    def where(self, segment: int) -> str:
        """The segment's field of the request."""
        raise NotImplementedError

    def message_of(self, segment: int) -> str:
        """The same for all the blocks of one message."""
        return self.where(segment).partition("]")[0]

    def place_of(self, chunk: int) -> tuple[str, int]:
        """The chunk's field, and how many characters of that field stand before it."""
        segment = self.fingerprint.segment_of(chunk)
        return self.where(segment), self.fingerprint.characters(self.fingerprint.segment_starts[segment], chunk)

    def ask(self, question: TextQuestion[P, T], *arguments: P.args, **options: P.kwargs) -> Steps[T]:
        """With workers this is a round trip, so whatever the fingerprints can rule out is ruled out first."""
        raise NotImplementedError


class PromptAtHand(NewPrompt):
    """Its text is in this process."""

    def __init__(self, text: FingerprintedPrompt) -> None:
        super().__init__(text.fingerprint)
        self._text = text

    def where(self, segment: int) -> str:
        return self._text.segments[segment].where

    def ask(self, question: TextQuestion[P, T], *arguments: P.args, **options: P.kwargs) -> Steps[T]:
        return question(self._text, *arguments, **options)
