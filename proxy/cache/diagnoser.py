"""Follows each call from its arrival, through its first answer, to its cache verdict."""

from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from proxy.cache.call_updates import Answered, Arrived, CallUpdate, Finished, Forgotten
from proxy.cache.comparing.comparison import Candidates, compare, look_up
from proxy.cache.comparing.look_back import LookBack
from proxy.cache.comparing.memory import Memory
from proxy.cache.comparing.new_prompt import NewPrompt, PromptAtHand
from proxy.cache.comparing.one_at_a_time import OneAtATime
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.comparing.whereabouts import visits_of
from proxy.cache.digesting import Arrival as Arrival
from proxy.cache.digesting import Digest, Digester
from proxy.cache.judging.evidence import Evidence
from proxy.cache.judging.lessons import learn_from
from proxy.cache.judging.no_fault import RECENT_SECONDS
from proxy.cache.judging.open_call import OpenCall
from proxy.cache.judging.rules import Rules
from proxy.cache.judging.sizes import Sizes, estimated_tokens, is_whole
from proxy.cache.judging.upstream import Upstream, Upstreams
from proxy.cache.judging.verdict import judge
from proxy.cache.lineage.conversations import Conversations
from proxy.dialects.base import CacheClues
from proxy.dialects.prompt import DEFAULT_TTL
from proxy.model import Cache, Call, Outcome, Steps, Usage

# A prompt whose cache lives long stays recent for this many of its lifetimes.
RECENT_LIFETIMES = 2
NO_CLUES = CacheClues()


class Diagnoser:
    def __init__(self, key: bytes, rules: Rules, memory: Memory) -> None:
        self.memory = memory
        self.announce: Callable[[CallUpdate], None] = lambda update: None
        self.on_new_key: Callable[[bytes], None] = lambda key: None
        self._digester = Digester(key)
        self._rules = rules
        self._started_at = memory.complete_since
        self._open_calls: dict[str, OpenCall] = {}
        self._filing = OneAtATime()
        self._upstreams = Upstreams()
        self.conversations = Conversations()

    @property
    def key(self) -> bytes:
        return self._digester.key

    def replace_key(self, key: bytes, now: float) -> None:
        """No prompt that was hashed under the old key will be found again."""
        self._digester.key = key
        self.memory.incomplete_until(now)
        self.on_new_key(key)

    def arrive(self, arrival: Arrival) -> Steps[None]:
        """For a prompt in this process. A worker digests its own, and its supervisor begins at `take_in`."""
        if digested := (yield from self._digester.digest(arrival)):
            digest, text = digested
            yield from self.take_in(digest, PromptAtHand(text, digest.fields))

    def take_in(self, digest: Digest, prompt: NewPrompt) -> Steps[None]:
        """Files the prompt and compares it. By the first question about its text it is filed, and may be answered."""
        open_call, candidates = yield from self._filing.run(self._file(digest, prompt))
        try:
            yield from compare(prompt, candidates)
        except BaseException:
            self._end(digest.call_id)
            raise
        open_call.compared = True
        self.announce(Arrived(digest.call_id, open_call.seen))
        if open_call.answered:
            self.announce(Answered(digest.call_id))

    def _file(self, digest: Digest, prompt: NewPrompt) -> Steps[tuple[OpenCall, Candidates]]:
        memory, fingerprint, outline, audience = self.memory, digest.fingerprint, digest.outline, digest.audience
        served_model = self._upstreams.last_served(digest.route, digest.model)
        guess = self._rules.of(digest.route, digest.model, served_model, audience.api, audience.host)
        rule = self._upstreams.expected(digest.route, digest.model).revise(guess, outline)
        look_back = LookBack.MESSAGE_ENDS if rule.writes == "message_ends" else digest.look_back
        if rule.writes == "message_ends" and outline.cacheable_segments:
            # The provider places this breakpoint by itself. No hash depends on a breakpoint.
            breakpoints = {outline.cacheable_segments - 1: DEFAULT_TTL} | fingerprint.breakpoints
            fingerprint.breakpoints = dict(sorted(breakpoints.items()))

        since = digest.at - max(RECENT_SECONDS, RECENT_LIFETIMES * max(rule.lifetime_seconds, audience.asked_seconds))
        candidates = yield from look_up(prompt, digest.keys, memory, since, look_back)
        comparison = candidates.comparison
        index_keys = yield from digest.keys.to_file(comparison.longest.chunks if comparison.longest else 0)
        seen = SeenPrompt(fingerprint, digest.at, index_keys=index_keys, call_id=digest.call_id)
        seen.earlier_visits = visits_of(comparison.answered)
        memory.waiting.add(seen)
        open_call = self._open_calls[digest.call_id] = OpenCall(
            seen,
            fingerprint,
            comparison,
            outline,
            audience,
            replace(guess, writes=rule.writes),
            digest.traits,
            remembered_seconds=digest.at - memory.complete_since,
            nothing_forgotten=memory.complete_since == self._started_at,
        )
        return open_call, candidates

    def answer(self, call_id: str) -> None:
        """The provider has begun to answer, so it has read the prompt."""
        if (open_call := self._open_calls.get(call_id)) and not open_call.answered:
            open_call.answered = True
            self.memory.keep(open_call.seen)
            if open_call.compared:
                self.announce(Answered(call_id))

    def forget(self, call_id: str) -> None:
        if self._end(call_id):
            self.announce(Forgotten(call_id))

    def learn(self, counts: Finished, seen: SeenPrompt | None) -> None:
        """Take in the token counts of another proxy's call, and where it went."""
        if seen:
            seen.upstream, seen.earlier_visits = counts.upstream, counts.earlier_visits
        self._take_counts(counts, seen, unmarked=seen is not None and not seen.fingerprint.breakpoints)

    def finish(self, call: Call, clues: CacheClues = NO_CLUES) -> Call:
        """The record with its verdict and its run, and its input count put right if the upstream counted twice."""
        if was_answered(call):
            self.answer(call.id)
        if self._has_placeholder_count(call):
            return replace(self.finish(replace(call, usage=Usage()), clues), usage=call.usage)
        open_call = self._end(call.id)
        if open_call is None:
            usage, cache = self._counted_only(call, clues)
            return replace(call, usage=usage, cache=cache)
        turn, continues = self.conversations.place(call, open_call.traits, clues)
        open_call.turn = turn
        if call.usage.input_tokens is None:
            self.announce(Forgotten(call.id, turn))
        usage, cache = self._judged(call, open_call, clues) if open_call.answered else (call.usage, call.cache)
        return replace(call, usage=usage, cache=cache, run=turn.run, continues=continues, prompt_kind=turn.prompt_kind)

    def _counted_only(self, call: Call, clues: CacheClues) -> tuple[Usage, Cache]:
        """For a call whose prompt was not compared."""
        if call.usage.input_tokens is None:
            return call.usage, call.cache
        upstream = self._upstreams.of(call.route, call.model, call.served_model)
        usage = upstream.input_count.corrected(call.usage, None) if clues.cache_added_to_input else call.usage
        cached = upstream.cached_tokens(usage, clues)
        upstream.note_prefill(call, usage, cached)
        return usage, Cache(cached_tokens=cached)

    def _has_placeholder_count(self, call: Call) -> bool:
        """Believing it would make every prompt too short to have a fault."""
        open_call = self._open_calls.get(call.id)
        if open_call is None or call.usage.input_tokens is None:
            return False
        upstream = self._upstreams.of(call.route, call.model, call.served_model)
        return upstream.is_placeholder(call.usage.input_tokens, estimated_tokens(open_call.fingerprint))

    def _end(self, call_id: str) -> OpenCall | None:
        """The call is over. If it was never answered, the provider cannot be taken to have its prompt."""
        open_call = self._open_calls.pop(call_id, None)
        if open_call and not open_call.answered:
            open_call.seen.failed = True
            self.memory.waiting.remove(open_call.seen)
        return open_call

    def _judged(self, call: Call, open_call: OpenCall, clues: CacheClues) -> tuple[Usage, Cache]:
        upstream = self._upstreams.of(call.route, call.model, call.served_model)
        usage, cached = self._count(call, open_call, clues, upstream)
        if not clues.ran_hosted_tools:
            upstream.note_prefill(call, usage, cached)
        evidence = self._evidence(call, open_call, clues, upstream)
        cache = judge(evidence)
        # That a missing count means zero is only a guess here. It may show a loss, but is no measurement otherwise.
        if cached is None and evidence.reported:
            if cache.result == "miss":
                cached = 0
            else:
                cache = Cache(
                    follows=cache.follows, shared_tokens=cache.shared_tokens, estimated_layout=cache.estimated_layout
                )
        slope = upstream.cost.seconds_per_token() if cache.result == "miss" else None
        if slope and cache.stranded_tokens:
            cache = replace(cache, seconds_lost=round(cache.stranded_tokens * slope, 3))
        return usage, replace(cache, cached_tokens=cached, repeat=_is_repeat(call, open_call))

    def _count(
        self, call: Call, open_call: OpenCall, clues: CacheClues, upstream: Upstream
    ) -> tuple[Usage, int | None]:
        """The call's usage and cached tokens, which are also noted and told to the other replicas."""
        usage, outline = call.usage, open_call.outline
        seen, open_call.upstream_reason = open_call.seen, call.upstream_reason
        seen.served_model, seen.upstream = call.served_model, call.upstream
        # The call that it matched may have ended since this one arrived, and so named its replica.
        seen.earlier_visits = visits_of(open_call.comparison.answered)
        if usage.input_tokens is None:
            return usage, None
        of_prompt = not (outline.hidden_by or outline.offers_hosted_tools or clues.ran_hosted_tools or clues.edited_by)
        if clues.cache_added_to_input:
            measurable = of_prompt and outline.first_media is None
            usage = upstream.input_count.corrected(usage, open_call if measurable else None)
        cached = upstream.cached_tokens(usage, clues)
        counts = Finished(
            call.id, call.route, call.model, usage.input_tokens or 0, cached, call.served_model, of_prompt
        )
        self._take_counts(counts, seen, unmarked=not outline.marked)
        self.announce(replace(counts, turn=open_call.turn, upstream=seen.upstream, earlier_visits=seen.earlier_visits))
        return usage, cached

    def _take_counts(self, counts: Finished, seen: SeenPrompt | None, *, unmarked: bool) -> None:
        # A hosted tool sets breakpoints of its own, and a hidden prefix may hold some.
        upstream = self._upstreams.of(counts.route, counts.model, counts.served_model)
        upstream.note_cached(counts.cached_tokens, unmarked=unmarked and counts.count_is_of_prompt)
        if seen:
            seen.input_tokens, seen.cached_tokens = counts.input_tokens, counts.cached_tokens
            seen.served_model, seen.count_is_of_prompt = counts.served_model, counts.count_is_of_prompt

    def _evidence(self, call: Call, open_call: OpenCall, clues: CacheClues, upstream: Upstream) -> Evidence:
        """With what the call itself has taught of its upstream."""
        audience, cached = open_call.audience, open_call.seen.cached_tokens
        open_call.audience = structs.replace(audience, served_model=call.served_model or "")
        guess = self._rules.of(call.route, call.model, call.served_model, audience.api, audience.host)
        zero_was_left_out = guess.omits_zero and call.usage.input_tokens is not None and not clues.cached_count_dropped
        evidence = Evidence(
            open_call,
            open_call.comparison,
            Sizes(open_call),
            upstream,
            upstream.revise(guess, open_call.outline),
            clues,
            reported=cached is not None or zero_was_left_out,
            read=cached or 0,
            written=call.usage.cache_write_tokens,
        )
        learn_from(evidence)
        return replace(evidence, rule=upstream.revise(guess, open_call.outline))


def was_answered(call: Call) -> bool:
    """Whether the record shows that the provider read the prompt."""
    return bool(call.timeline) or call.usage.input_tokens is not None or call.outcome is Outcome.OK


def _is_repeat(call: Call, open_call: OpenCall) -> bool | None:
    if open_call.outline.hidden_by:
        return None
    same = open_call.comparison.answered
    whole = same is not None and same.chunks == len(open_call.fingerprint) and is_whole(same)
    return whole and (call.attempt or 1) == 1
