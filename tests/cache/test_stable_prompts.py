from dataclasses import replace

import pytest

from bench.common.replaying import new_diagnoser, replay
from proxy.cache.judging.rules import Rules
from proxy.simulator.profile import CacheRules, Profile
from tests.support.caching import START, answered, block, brief, chat, claude, prose, simulate, verdicts

RULES = prose("rules")
TURNS = [prose(f"turn {index}", 250) for index in range(30)]
MARKED = [block(RULES, marked=True)]
STAMPED = [chat(f"It is 10:0{n}. {RULES}") for n in range(3)]


def counts(prompt, cached=None):
    return {"prompt_tokens": prompt} | ({} if cached is None else {"prompt_tokens_details": {"cached_tokens": cached}})


def judged(*exchanges, **options):
    return [call.cache for call in replay(exchanges, new_diagnoser(**options))]


@pytest.mark.parametrize("setting", [{"prompt_cache_key": "b"}, {"reasoning_effort": "high"}])
def test_a_changed_setting_is_named(setting):
    caches = verdicts(chat(RULES), chat(RULES, **setting), chat(RULES))
    assert (brief(caches)[1:], caches[1].where) == (["miss:settings_changed", "hit"], next(iter(setting)))


@pytest.mark.parametrize(
    ("requests", "cause"),
    [
        ([claude(RULES, f"Q{n}") for n in range(2)], "no_breakpoint"),
        ([claude(RULES, [block(prose(n, 30), marked=True)]) for n in range(2)], "breakpoint_misplaced"),
        ([claude([block(RULES), block(f"10:0{n}", marked=True)]) for n in range(2)], "breakpoint_misplaced"),
        ([claude(MARKED, *TURNS[:n]) for n in (5, 7)], "breakpoint_misplaced"),
        ([claude(MARKED, *TURNS[:n], [block(TURNS[n], marked=True)]) for n in (6, 28)], "breakpoint_misplaced"),
    ],
    ids=["absent", "on the question", "after a time", "frozen", "past the look-back"],
)
def test_breakpoints(requests, cause):
    assert brief(verdicts(*requests))[1] == f"miss:{cause}"


def asked_of(*documents):
    """A call for each string, with a document for each of its letters, and only the system text marked."""
    return [
        claude(MARKED, [*(block(prose(name, 300)) for name in names), block(f"Question {n}?")])
        for n, names in enumerate(documents)
    ]


@pytest.mark.parametrize(
    "documents",
    [("ab", "ab"), ("ab", "cd", "ef", "gh", "ab"), ("az", "bz", "cz", "dz", "az")],
    ids=["alone", "among other users", "before a template"],
)
def test_a_document_past_the_last_breakpoint_is_to_be_marked_too(documents):
    cache = verdicts(*asked_of(*documents))[-1]
    assert cache.cause == "breakpoint_misplaced"
    assert "into a user message; also mark the last block that they share" in cache.advice


def test_a_draw_that_comes_up_again_needs_no_breakpoint():
    """The popular document is in every draw, and only its rank shows that it was drawn."""
    draws = "ab", "ca", "ad", "ae", "fa", "ag", "ah", "ai", "ab"
    assert brief(verdicts(*asked_of(*draws)))[-1] == "hit"


def test_the_call_that_first_marks_a_prompt_is_not_blamed():
    assert brief(verdicts(claude(RULES), claude(MARKED), claude(MARKED)))[1:] == ["cold:first_seen", "hit"]


def test_a_server_that_caches_unasked_is_not_told_to_add_breakpoints():
    body = claude(RULES, model="local")
    usages = [{"input_tokens": 3000 - read, "cache_read_input_tokens": read} for read in (0, 2999, 0)]
    caches = judged(*(answered(body, usage, n, "/v1/messages") for n, usage in enumerate(usages)))
    assert brief(caches)[1:] == ["hit", "miss:upstream_miss"]


def test_expiry_follows_the_lifetime_that_was_asked_for():
    assert brief(verdicts(chat(RULES), chat(RULES), every=400))[1] == "miss:expired"
    assert brief(verdicts(claude(MARKED), claude(MARKED), every=400))[1] == "miss:expired"
    hour = claude([block(RULES, marked=True, ttl="1h")])
    usages = [{"input_tokens": 3000 - read, "cache_read_input_tokens": read} for read in (0, 2999, 0)]
    exchanges = [answered(hour, usage, 40 * n, "/v1/messages") for n, usage in enumerate(usages)]
    assert brief(judged(*exchanges))[1:] == ["hit", "miss:upstream_miss"]


@pytest.mark.parametrize("body", [chat(RULES), claude(MARKED)], ids=["automatic", "marked"])
def test_calls_that_start_together(body):
    assert brief(verdicts(body, body, body, every=0.01)) == ["cold:first_seen"] + ["miss:concurrent_start"] * 2


def test_a_busy_route_is_not_mistaken_for_a_concurrent_start():
    exchanges = [
        answered(chat(RULES), counts(3000, read))._replace(at=START + at)
        for at, read in ((0, 0), (2, 2944), (5, 0), (5.1, 0))
    ]
    assert brief(judged(*exchanges))[2:] == ["miss:upstream_miss"] * 2


def test_a_call_that_was_refused_wrote_nothing():
    caches = judged(answered(chat(RULES), None, status=429), answered(chat(RULES), counts(3000, 0), 1))
    assert brief(caches) == ["unknown", "cold:first_seen"]


def test_reasoning_that_the_provider_strips():
    thought = [{"type": "thinking", "thinking": prose("thought", 200), "signature": "s"}, block("Looking.")]
    first = claude(
        MARKED,
        "Q",
        thought,
        [{"type": "tool_result", "content": prose("result", 1500)}],
        model="claude-sonnet-4-5",
        cache_control={"type": "ephemeral"},
    )
    second = first | {
        "messages": [*first["messages"], {"role": "assistant", "content": "Done."}, {"role": "user", "content": "And?"}]
    }
    usages = [{"input_tokens": 5000 - read, "cache_read_input_tokens": read} for read in (0, 2900)]
    cache = judged(answered(first, usages[0], 0, "/v1/messages"), answered(second, usages[1], 1, "/v1/messages"))[1]
    assert (cache.cause, cache.where) == ("reasoning_dropped", "messages[1].content[0].thinking")


def test_each_credential_has_its_own_cache():
    keys = [{"authorization": f"Bearer {key}"} for key in "aba"]
    assert brief(verdicts(*[chat(RULES)] * 3, headers=keys)) == ["cold:first_seen", "cold:first_seen", "hit"]


def test_sigv4_calls_are_scoped_by_their_access_key_id():
    signed = [
        {"authorization": f"AWS4-HMAC-SHA256 Credential={key}/2026/x, Signature={n}"} for n, key in enumerate("AAB")
    ]
    assert brief(verdicts(*STAMPED, headers=signed)) == ["cold:first_seen", "miss:volatile_value", "cold:first_seen"]


def test_a_prompt_under_the_minimum_is_no_fault_and_an_unknown_model_shows_its_own():
    short = [chat(f"It is 10:0{n}. {prose('short', 500)}") for n in range(2)]
    assert brief(verdicts(*short))[1] == "cold:too_short"
    mine, any_length = (
        [body | {"model": "mine"} for body in short],
        Profile(cache=CacheRules(minimum_tokens=0, block_tokens=16)),
    )
    assert brief(verdicts(*mine, profile=any_length))[1] == "cold:too_short"
    assert brief(verdicts(mine[0], *mine, profile=any_length))[1:] == ["hit", "miss:volatile_value"]


def test_the_configuration_overrides_the_rules():
    own = [{"model": ["GPT-4*"], "route": "route", "minimum_tokens": 9000}]
    assert brief(verdicts(*STAMPED, diagnoser=new_diagnoser(rules=own)))[1] == "cold:too_short"
    rules = [Rules(own).of(route, "gpt-4o") for route in ("route", "other")]
    assert [(rule.minimum_tokens, rule.block_tokens) for rule in rules] == [(9000, 128), (1024, 128)]


@pytest.mark.parametrize(
    ("model", "minimum"),
    [
        ("anthropic/claude-haiku-4.5", 4096),
        ("us.anthropic.claude-opus-4-7-v1:0", 2048),
        ("claude-opus-5", 512),
        ("claude-sonnet-5", 1024),
        ("openai/gpt-oss-20b", 0),
        ("o3", 1024),
        (None, 0),
    ],
)
def test_minimums(model, minimum):
    assert Rules().of("route", model).minimum_tokens == minimum


def test_without_cache_usage_the_result_is_unknown_but_a_break_is_named():
    caches = verdicts(*STAMPED[:2], STAMPED[1], profile=Profile(cache=CacheRules(reporting="never")))
    assert brief(caches) == ["unknown", "unknown:volatile_value", "unknown"]
    assert (caches[1].offset, caches[1].stranded_tokens, caches[1].seconds_lost) == (6, None, None)


def test_a_count_left_out_on_a_miss_is_a_miss_once_one_has_been_seen():
    calls = replay(simulate(STAMPED[0], *STAMPED, profile=Profile(cache=CacheRules(reporting="omitted_on_miss"))))
    assert brief(call.cache for call in calls) == ["unknown", "hit", "miss:volatile_value", "miss:volatile_value"]
    assert calls[2].usage.cache_read_tokens is None


def test_just_after_a_start_nothing_is_called_first_seen():
    caches = verdicts(chat(RULES), chat(prose("other")), every=400, diagnoser=new_diagnoser(started_at=START))
    assert brief(caches) == ["cold:unexplained", "cold:first_seen"]


def test_memory_is_bounded_and_what_was_forgotten_is_not_called_first_seen():
    diagnoser = new_diagnoser(megabytes=0.02)
    caches = verdicts(*(chat(prose(n)) for n in range(30)), diagnoser=diagnoser)
    assert (brief(caches)[0], brief(caches)[-1]) == ("cold:first_seen", "cold:unexplained")
    assert 0 < diagnoser.memory.size <= 0.02 * 2**20
    assert len({entry for shard in diagnoser.memory.answered._shards for entry in shard.values()}) == len(
        diagnoser.memory
    )
    assert diagnoser.memory.waiting.is_empty()


def test_state_kept_by_the_provider():
    body = {"model": "gpt-4o", "previous_response_id": "resp_1", "input": "And then?"}
    usages = [{"input_tokens": 9000, "input_tokens_details": {"cached_tokens": read}} for read in (0, 0, 8000)]
    caches = judged(*(answered(body, usage, n, "/v1/responses") for n, usage in enumerate(usages)))
    assert brief(caches) == ["cold:hidden_prefix", "cold:hidden_prefix", "hit"]


@pytest.mark.parametrize(("read", "expected"), [(0, ("miss", "tools_changed", 5000)), (5900, ("hit", None, 0))])
def test_the_providers_own_diagnosis_is_used_but_usage_has_the_last_word(read, expected):
    reason = {"type": "tools_changed", "cache_missed_input_tokens": 5000}
    usage = {"input_tokens": 6000 - read, "cache_read_input_tokens": read}
    anthropic = answered(claude(MARKED), usage, 0, "/v1/messages", diagnostics={"cache_miss_reason": reason})
    report = {"type": "cache_miss", "reason": "tools_changed", "cache_missed_tokens": 5000}
    usage = {"input_tokens": 6000, "input_tokens_details": {"cached_tokens": read}}
    openai = answered({"input": RULES}, usage, 1, "/v1/responses", prompt_cache_diagnostics=report)
    assert [(c.result, c.cause, c.stranded_tokens) for c in judged(anthropic, openai)] == [expected] * 2


def test_our_finer_cause_stands_beside_the_providers():
    usage, reason = {"input_tokens": 3000, "cache_read_input_tokens": 0}, {"type": "system_changed"}
    bodies = [claude([block(f"10:0{n} {RULES}", marked=True)]) for n in range(2)]
    exchanges = [
        answered(b, usage, n, "/v1/messages", diagnostics={"cache_miss_reason": reason}) for n, b in enumerate(bodies)
    ]
    assert judged(*exchanges)[1].cause == "volatile_value"


@pytest.mark.parametrize("reasoning", [0, 400])
def test_seconds_lost_is_learnt_and_null_until_then(reasoning):
    profile = Profile(prefill_seconds_per_token=0.0003, jitter=0.1, output_spread=0.5, reasoning_display="hidden")
    bodies = [chat(f"It is 10:{n // 2:02}. {RULES}") for n in range(24)]
    misses = verdicts(*bodies, profile=replace(profile, reasoning_tokens=reasoning))[2::2]
    assert misses[0].seconds_lost is None
    assert misses[-1].seconds_lost == pytest.approx(misses[-1].stranded_tokens * 0.0003, rel=0.2)


def test_misses_all_of_one_size_cannot_show_what_a_token_costs():
    caches = verdicts(*(chat(f"It is 10:{n:02}. {RULES}") for n in range(20)), profile=Profile(jitter=0.2))
    assert {cache.seconds_lost for cache in caches} == {None}


@pytest.mark.parametrize(
    ("model", "context", "words"),
    [
        ("gpt-5.6-sol", "current_turn", 'set reasoning.context to "all_turns"'),
        ("gpt-5.4", "auto", "use a model that keeps it"),
        ("gpt-5.6-sol", "auto", None),
        ("gpt-5.4", "all_turns", None),
    ],
)
def test_the_request_decides_whether_reasoning_is_dropped(model, context, words):
    items = [
        {"role": "developer", "content": RULES},
        {"role": "user", "content": "Q"},
        {"type": "reasoning", "encrypted_content": "gAAA"},
        {"type": "function_call", "name": "look", "call_id": "1", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": prose("result", 1500)},
    ]
    later = [*items, {"role": "assistant", "content": "Done."}, {"role": "user", "content": "And?"}]
    exchanges = [
        answered(
            {"model": model, "reasoning": {"context": context}, "input": sent},
            {"input_tokens": 5000, "input_tokens_details": {"cached_tokens": read}},
            index,
            "/v1/responses",
        )
        for index, (sent, read) in enumerate([(items, 0), (later, 2944)])
    ]
    cache = judged(*exchanges)[1]
    assert (cache.cause == "reasoning_dropped") is bool(words)
    assert words is None or words in cache.advice
