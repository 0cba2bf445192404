"""Turns a stretch of a prompt into tokens: the provider's counts shared out over the text, where they are of the text.

A count may hold far more than the request did: a hosted tool's results, a file's pages, a sum over several passes.
Then our own estimate stands in, so that nothing is stranded which the two requests did not share.
"""

from proxy.cache.comparing.matching import Match
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.subtokens import SUBTOKENS_PER_TOKEN
from proxy.cache.judging.open_call import OpenCall

ESTIMATED_TOKENS_PER_SUBTOKEN = 1 / SUBTOKENS_PER_TOKEN
# Tokenizers and chat templates stay within this factor of our estimate. A count beyond it is of something else.
MAX_COUNT_FACTOR = 2
# How far a prefix's tokens may be overestimated when the rest of its prompt is text of another density.
MAX_ESTIMATE_ERROR = 0.35


def is_whole(match: Match) -> bool:
    """Whether the new prompt begins with all of the earlier one."""
    return match.chunks == len(match.seen.fingerprint)


def estimated_tokens(fingerprint: Fingerprint) -> float:
    return fingerprint.subtokens() * ESTIMATED_TOKENS_PER_SUBTOKEN


def tokens_per_subtoken(seen: SeenPrompt) -> float | None:
    if not seen.input_tokens:
        return None
    counted = seen.input_tokens / max(1, seen.fingerprint.subtokens())
    credible = seen.count_is_of_prompt and counted <= MAX_COUNT_FACTOR * ESTIMATED_TOKENS_PER_SUBTOKEN
    return counted if credible else min(counted, ESTIMATED_TOKENS_PER_SUBTOKEN)


class Sizes:
    """Of one call's prompt, once its counts are in `call.seen`."""

    def __init__(self, call: OpenCall) -> None:
        self._seen, fingerprint, media = call.seen, call.fingerprint, call.outline.first_media
        self._subtokens_before_media = (
            None if media is None else fingerprint.subtokens(0, fingerprint.segment_starts[media])
        )
        self._scale = tokens_per_subtoken(call.seen) or ESTIMATED_TOKENS_PER_SUBTOKEN
        self.estimate = estimated_tokens(fingerprint)
        # What the request held, and what the provider counted.
        self.prompt = fingerprint.subtokens() * self._scale
        self.input = call.seen.input_tokens or self.prompt
        # A verdict asks for the same two or three stretches a dozen times.
        self._shared: dict[tuple[int, SeenPrompt], float] = {}
        self._errors: dict[tuple[int, SeenPrompt], float] = {}

    @property
    def provider_dropped_much(self) -> bool:
        """It read far less than was sent, as after a compaction, so what it read is not the prefix that we see."""
        return self.input * MAX_COUNT_FACTOR < self.estimate

    def own(self, subtokens: int) -> float:
        return subtokens * self._scale

    def shared(self, subtokens: int, earlier: SeenPrompt) -> float:
        """The tokens of this much text that `earlier` also sent."""
        if (tokens := self._shared.get((subtokens, earlier))) is None:
            tokens = self._shared[subtokens, earlier] = self._work_out_shared(subtokens, earlier)
        return tokens

    def _work_out_shared(self, subtokens: int, earlier: SeenPrompt) -> float:
        theirs, media_at = tokens_per_subtoken(earlier) or self._scale, self._subtokens_before_media
        if subtokens == earlier.fingerprint.subtokens():
            tokens = subtokens * theirs
            if earlier.count_is_of_prompt and self._seen.count_is_of_prompt:
                # A shared file explains any count, and what a cache served was surely prefix.
                shares_media = media_at is not None and media_at < subtokens
                tokens = max(tokens, (earlier.input_tokens if shares_media else earlier.cached_tokens) or 0)
            return min(self.input, tokens)
        # Each call's count gives an estimate. New text of another density inflates one, so take the lower.
        scale = min(self._scale, theirs)
        if media_at is not None:
            scale = min(scale, ESTIMATED_TOKENS_PER_SUBTOKEN)
        return min(self.input, subtokens * scale)

    def of(self, match: Match) -> float:
        return self.shared(match.subtokens, match.seen)

    def error(self, subtokens: int, earlier: SeenPrompt) -> float:
        """As a share. The more of a counted prompt the text covers, the less room there is to be wrong."""
        if (error := self._errors.get((subtokens, earlier))) is None:
            error = self._errors[subtokens, earlier] = self._work_out_error(subtokens, earlier)
        return error

    def _work_out_error(self, subtokens: int, earlier: SeenPrompt) -> float:
        counted = [seen for seen in (earlier, self._seen) if seen.input_tokens] or [self._seen]
        uncovered = [
            1 - subtokens / max(1, seen.fingerprint.subtokens()) for seen in counted if seen.count_is_of_prompt
        ]
        return max(0, min((MAX_ESTIMATE_ERROR, *uncovered)))
