"""Plays saved prompts through the diagnoser, against an imagined provider whose cache follows its rules perfectly.

That provider never evicts, expires or scatters anything, so whatever misses is the requests' own doing.
"""

from dataclasses import dataclass
from sys import maxsize

from proxy.cache.comparing.memory import Memory
from proxy.cache.diagnoser import Diagnoser
from proxy.cache.digesting import Arrival
from proxy.cache.fingerprints.subtokens import SUBTOKENS_PER_TOKEN
from proxy.cache.judging.audience import Audience, Provider
from proxy.cache.judging.open_call import OpenCall
from proxy.cache.judging.rules import Rules
from proxy.dialects.prompt import Prompt
from proxy.model import Cache, Call, Usage, run_steps

# Calls are this far apart, so that they have an order and yet the longest sequence fits in the shortest lifetime.
SECONDS_APART = 0.001
# Long enough before the first call that nothing earlier could still be cached.
MEMORY_STARTED_AT = -(10.0**9)
# Only Claude speaks Anthropic's API without naming a model, as it does on Bedrock and Vertex.
UNNAMED_ANTHROPIC_MODEL = "claude"


@dataclass(frozen=True, slots=True)
class SavedPrompt:
    place: str
    route: str
    prompt: Prompt


@dataclass(frozen=True, slots=True)
class Played:
    saved: SavedPrompt
    verdict: Cache
    tokens: int
    minimum_tokens: int
    # The earlier prompt that it is best compared with, and the length of their common prefix.
    follows: SavedPrompt | None
    shared_tokens: int
    other_agent: bool
    # Its provider caches only what is marked, and nothing is.
    unmarked: bool


def dry_run(prompts: list[SavedPrompt]) -> list[Played]:
    diagnoser = _Rehearsal(b"nothing is kept", Rules(), Memory(maxsize, MEMORY_STARTED_AT))
    return [diagnoser.play(prompts, index) for index in range(len(prompts))]


class _Rehearsal(Diagnoser):
    """Makes up each call's usage from the comparison that it has just made."""

    def play(self, prompts: list[SavedPrompt], index: int) -> Played:
        saved, call_id, at = prompts[index], str(index), index * SECONDS_APART
        prompt, route, model = saved.prompt, f"{saved.route} {saved.prompt.host}", _model_of(saved.prompt)
        run_steps(self.arrive(Arrival(call_id, route, model, "", prompt, at)))
        call = self._open_calls.get(call_id)
        if call is None:
            return Played(saved, Cache(), 0, 0, None, 0, other_agent=False, unmarked=False)
        fingerprint, comparison = call.fingerprint, call.comparison
        tokens = fingerprint.subtokens() // SUBTOKENS_PER_TOKEN
        by_marks = _caches_by_marks(call, prompt, model)
        usage = Usage(input_tokens=tokens, cache_read_tokens=_cached_tokens(call, by_marks))
        verdict = self.finish(Call(id=call_id, started_at="", route=route, model=model, usage=usage)).cache
        follows = comparison.follows
        return Played(
            saved,
            verdict,
            tokens,
            call.rule.minimum_tokens,
            follows=prompts[int(follows.seen.call_id)] if follows and follows.seen.call_id else None,
            shared_tokens=follows.subtokens // SUBTOKENS_PER_TOKEN if follows else 0,
            other_agent=comparison.other_agent,
            unmarked=by_marks and not fingerprint.breakpoints,
        )


def _model_of(prompt: Prompt) -> str | None:
    model: str | None = prompt.settings.get("model")
    return model or (UNNAMED_ANTHROPIC_MODEL if prompt.api == "anthropic" else None)


def _caches_by_marks(call: OpenCall, prompt: Prompt, model: str | None) -> bool:
    """Other servers speak Anthropic's API and cache unasked, so an unmarked prompt is no fault of theirs."""
    known_to = Audience(prompt.api, prompt.host, model or "").provider in (Provider.CLAUDE, Provider.OPENAI)
    return call.writes != "automatic" and (known_to or bool(call.fingerprint.breakpoints))


def _cached_tokens(call: OpenCall, by_marks: bool) -> int:
    held = call.comparison.written if by_marks else call.comparison.answered
    tokens = held.subtokens // SUBTOKENS_PER_TOKEN if held else 0
    return tokens - tokens % call.rule.block_tokens if tokens >= call.rule.minimum_tokens else 0
