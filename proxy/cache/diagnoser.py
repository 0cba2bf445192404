"""Follows each call from its arrival, through its first answer, to its cache verdict."""

from collections.abc import Callable

from msgspec import structs

from proxy.cache.call_updates import Answered, Arrived, CallUpdate, Finished, Forgotten
from proxy.cache.comparing.comparison import Candidates, compare, look_up
from proxy.cache.comparing.look_back import LookBack
from proxy.cache.comparing.memory import Memory
from proxy.cache.comparing.new_prompt import NewPrompt, PromptAtHand
from proxy.cache.comparing.one_at_a_time import OneAtATime
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.comparing.whereabouts import visits_of
from proxy.cache.digesting import Arrival, Digest, Digester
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
        # Digesting takes its turn too, or a later prompt that repeats this one would be quicker and overtake it.
        if filed := (yield from self._filing.run(self._digest_and_file(arrival))):
            yield from self._compare(arrival.call_id, *filed)

    def take_in(self, digest: Digest, prompt: NewPrompt) -> Steps[None]:
        """Files the prompt and compares it. By the first question about its text it is filed, and may be answered."""
        open_call, candidates = yield from self._filing.run(self._file(digest, prompt))
        yield from self._compare(digest.facts.call_id, prompt, open_call, candidates)

    def _digest_and_file(self, arrival: Arrival) -> Steps[tuple[NewPrompt, OpenCall, Candidates] | None]:
        if not (digested := (yield from self._digester.digest(arrival))):
            return None
        digest, text = digested
        prompt = PromptAtHand(text)
        open_call, candidates = yield from self._file(digest, prompt)
        return prompt, open_call, candidates

    def _compare(self, call_id: str, prompt: NewPrompt, open_call: OpenCall, candidates: Candidates) -> Steps[None]:
        try:
            yield from compare(prompt, candidates)
        except BaseException:
            self._end(call_id)
            raise
        open_call.compared = True
        self.announce(Arrived(call_id, open_call.seen))
        if open_call.answered:
            self.announce(Answered(call_id))

    def _file(self, digest: Digest, prompt: NewPrompt) -> Steps[tuple[OpenCall, Candidates]]:
        facts, fingerprint, keys = digest
        memory, outline, audience = self.memory, facts.outline, facts.audience
        served_model = self._upstreams.last_served(facts.route, facts.model)
        guess = self._rules.of(facts.route, facts.model, served_model, audience.api, audience.host)
        upstream = self._upstreams.expected(facts.route, facts.model, served_model)
        writes, lifetime = upstream.writes(guess, outline), upstream.lifetime_seconds(guess)
        look_back = LookBack.MESSAGE_ENDS if writes == "message_ends" else facts.look_back
        if writes == "message_ends" and outline.cacheable_segments:
            # The provider places this breakpoint by itself. No hash depends on a breakpoint.
            breakpoints = {outline.cacheable_segments - 1: DEFAULT_TTL} | fingerprint.breakpoints
            fingerprint.breakpoints = dict(sorted(breakpoints.items()))

        since = facts.at - max(RECENT_SECONDS, RECENT_LIFETIMES * max(lifetime, audience.asked_seconds))
        candidates = yield from look_up(prompt, keys, memory, since, look_back)
        comparison = candidates.comparison
        index_keys = yield from keys.to_file(comparison.longest.chunks if comparison.longest else 0)
        seen = SeenPrompt(fingerprint, facts.at, index_keys=index_keys, call_id=facts.call_id)
        seen.earlier_visits = visits_of(comparison.answered)
        memory.waiting.add(seen)
        open_call = self._open_calls[facts.call_id] = OpenCall(
            seen,
            fingerprint,
            comparison,
            outline,
            audience,
            guess,
            writes,
            facts.traits,
            remembered_seconds=facts.at - memory.complete_since,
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
        upstream = self._upstreams.of(counts.route, counts.model, counts.served_model)
        _take_counts(counts, upstream, seen, unmarked=seen is not None and not seen.fingerprint.breakpoints)

    def finish(self, call: Call, clues: CacheClues = NO_CLUES) -> Call:
        """Gives the record its verdict and its run, and puts its input count right if the upstream counted twice."""
        if was_answered(call):
            self.answer(call.id)
        open_call = self._end(call.id)
        if open_call is None:
            if call.usage.input_tokens is not None:
                self._count_uncompared(call, clues)
            return call
        turn, continues = self.conversations.place(call, open_call.traits, clues)
        open_call.turn = turn
        if open_call.answered:
            self._judge(call, open_call, clues)
        else:
            self.announce(Forgotten(call.id, turn))
        call.run, call.continues, call.prompt_kind = turn.run, continues, turn.prompt_kind
        return call

    def _count_uncompared(self, call: Call, clues: CacheClues) -> None:
        upstream = self._upstreams.of(call.route, call.model, call.served_model)
        if clues.cache_added_to_input:
            call.usage = upstream.input_count.corrected(call.usage, None)
        call.cache = Cache(cached_tokens=upstream.cached_tokens(call.usage, clues))
        upstream.note_prefill(call, call.cache.cached_tokens)

    def _end(self, call_id: str) -> OpenCall | None:
        """The call is over. If it was never answered, the provider cannot be taken to have its prompt."""
        open_call = self._open_calls.pop(call_id, None)
        if open_call and not open_call.answered:
            open_call.seen.failed = True
            self.memory.waiting.remove(open_call.seen)
        return open_call

    def _judge(self, call: Call, open_call: OpenCall, clues: CacheClues) -> None:
        upstream = self._upstreams.of(call.route, call.model, call.served_model)
        seen, open_call.upstream_reason = open_call.seen, call.upstream_reason
        seen.served_model, seen.upstream = call.served_model, call.upstream
        # The call that it matched may have ended since this one arrived, and so named its replica.
        seen.earlier_visits = visits_of(open_call.comparison.answered)
        # Believing a placeholder would make every prompt too short to have a fault.
        count, estimate = call.usage.input_tokens, estimated_tokens(open_call.fingerprint)
        if count is None or upstream.is_placeholder(count, estimate):
            self.announce(Forgotten(call.id, open_call.turn))
            believed = call.usage if count is None else Usage()
        else:
            self._count(call, open_call, clues, upstream)
            believed = call.usage
        evidence = self._evidence(call, believed, open_call, clues, upstream)
        call.cache = judge(evidence, seen.cached_tokens, _is_repeat(call, open_call))

    def _evidence(
        self, call: Call, usage: Usage, open_call: OpenCall, clues: CacheClues, upstream: Upstream
    ) -> Evidence:
        """With what the call itself has taught of its upstream."""
        cached = open_call.seen.cached_tokens
        audience = open_call.audience = structs.replace(open_call.audience, served_model=call.served_model or "")
        guess = self._rules.of(call.route, call.model, call.served_model, audience.api, audience.host)
        zero_was_left_out = guess.omits_zero and usage.input_tokens is not None and not clues.cached_count_dropped
        evidence = Evidence(
            open_call,
            open_call.comparison,
            Sizes(open_call),
            upstream,
            upstream.revise(guess, open_call.outline),
            clues,
            reported=cached is not None or zero_was_left_out,
            read=cached or 0,
            written=usage.cache_write_tokens,
        )
        learn_from(evidence)
        evidence.rule = upstream.revise(guess, open_call.outline)
        return evidence

    def _count(self, call: Call, open_call: OpenCall, clues: CacheClues, upstream: Upstream) -> None:
        """Notes the call's counts, and tells them to the other replicas."""
        outline, seen = open_call.outline, open_call.seen
        of_prompt = not (outline.hidden_by or outline.offers_hosted_tools or clues.ran_hosted_tools or clues.edited_by)
        if clues.cache_added_to_input:
            measurable = of_prompt and outline.first_media is None
            call.usage = upstream.input_count.corrected(call.usage, open_call if measurable else None)
        usage = call.usage
        cached = upstream.cached_tokens(usage, clues)
        counts = Finished(
            call.id,
            call.route,
            call.model,
            usage.input_tokens or 0,
            cached,
            call.served_model,
            of_prompt,
            open_call.turn,
            seen.upstream,
            seen.earlier_visits,
        )
        _take_counts(counts, upstream, seen, unmarked=not outline.marked)
        self.announce(counts)
        if not clues.ran_hosted_tools:
            upstream.note_prefill(call, cached)


def _take_counts(counts: Finished, upstream: Upstream, seen: SeenPrompt | None, *, unmarked: bool) -> None:
    # A hosted tool sets breakpoints of its own, and a hidden prefix may hold some.
    upstream.note_cached(counts.cached_tokens, unmarked=unmarked and counts.count_is_of_prompt)
    if seen:
        seen.input_tokens, seen.cached_tokens = counts.input_tokens, counts.cached_tokens
        seen.served_model, seen.count_is_of_prompt = counts.served_model, counts.count_is_of_prompt


def was_answered(call: Call) -> bool:
    """Whether the record shows that the provider read the prompt."""
    return bool(call.timeline) or call.usage.input_tokens is not None or call.outcome is Outcome.OK


def _is_repeat(call: Call, open_call: OpenCall) -> bool | None:
    if open_call.outline.hidden_by:
        return None
    same = open_call.comparison.answered
    whole = same is not None and same.chunks == len(open_call.fingerprint) and is_whole(same)
    return whole and (call.attempt or 1) == 1
