from random import Random

import orjson
import pytest

from bench.cache_cost import agents
from proxy.pipeline.tap import Tap
from proxy.simulator.profile import CacheRules, Profile
from tests.support.caching import chat, prose
from tests.support.wire import CHAT, SHORT_STREAM

RULES = prose("rules")


async def proxied(harness, reporting="always", **settings):
    profile = Profile(0.01, 0.00005, 0, output_tokens=3, cache=CacheRules(reporting=reporting))
    return await harness.proxy(upstream=await harness.simulator(profile), **settings)


async def send(proxy, minute, key="k"):
    body = chat(f"It is 10:{minute:02}. {RULES}", stream=True, stream_options={"include_usage": True})
    await proxy.client.post(CHAT, json=body, headers={"authorization": key})


async def test_misses_reach_the_metrics_by_cause(harness):
    proxy = await proxied(harness)
    for index in range(12):
        await send(proxy, index // 2)
    misses = [call["cache"] for call in await proxy.calls(12) if call["cache"]["result"] == "miss"]
    by_cause = {"cause": "volatile_value", "model": "gpt-4o"}
    assert await proxy.metric("cache_misses_total", **by_cause) == await proxy.metric("prefix_breaks_total") == 5
    assert await proxy.metric("cache_stranded_tokens_total", **by_cause) == sum(m["stranded_tokens"] for m in misses)
    assert await proxy.metric("time_to_first_token_by_prompt_seconds_count", cache="hit") == 6


async def test_seconds_lost_are_the_stranded_tokens_prefill_and_reach_the_metrics(harness):
    seconds_a_token = 0.0002
    proxy = await harness.proxy(upstream=await harness.simulator(Profile(0.01, seconds_a_token, 0, output_tokens=3)))
    # A miss and a hit in turn, until the cost is learnt. A busy machine's noise makes that take more calls.
    for minute in range(60):
        await send(proxy, minute)
        await send(proxy, minute)
        caches = [call["cache"] for call in await proxy.calls(2 * (minute + 1))]
        priced = [cache for cache in caches if cache["seconds_lost"]]
        if len(priced) >= 2:
            break
    assert [cache["result"] for cache in priced] == ["miss", "miss"]
    assert priced[-1]["seconds_lost"] == pytest.approx(priced[-1]["stranded_tokens"] * seconds_a_token, rel=0.4)
    total = sum(cache["seconds_lost"] for cache in priced)
    assert await proxy.metric("cache_lost_seconds_total", cause="volatile_value") == pytest.approx(total)


async def test_unknown_counts_a_break_but_neither_a_miss_nor_toward_the_hit_rate(harness):
    proxy = await proxied(harness, "never")
    for minute in range(3):
        await send(proxy, minute)
    await proxy.calls(3)
    names = ("prefix_breaks_total", "cache_misses_total", "cache_reported_input_tokens_total")
    assert [await proxy.metric(name) or 0 for name in names] == [2, 0, 0]


@pytest.mark.parametrize(("scope", "cause"), [("credential", "unexplained"), ("route", "volatile_value")])
async def test_a_route_whose_tokens_rotate_can_scope_by_route(harness, scope, cause):
    proxy = await proxied(harness, cache_scope=scope)
    for minute in range(2):
        await send(proxy, minute, key=f"token-{minute}")
    assert (await proxy.calls(2))[1]["cache"]["cause"] == cause


async def test_the_request_is_upstream_before_the_analysis_begins_and_a_fault_there_costs_only_the_verdict(
    harness, monkeypatch
):
    proxy, sent = await harness.proxy(), []

    handed_over, request_sent = [], Tap.request_sent
    monkeypatch.setattr(Tap, "request_sent", lambda tap: handed_over.append(request_sent(tap)))

    def build(prompt, hasher, memo):
        sent.append(bool(handed_over))
        raise RuntimeError

    monkeypatch.setattr("proxy.cache.digesting.take_fingerprint", build)
    await send(proxy, 0)
    call = await proxy.call()
    assert (sent, call["cache"]["result"], call["observer_errors"], call["usage"]["input_tokens"]) == (
        [True],
        "unknown",
        1,
        10,
    )


@pytest.mark.parametrize("path", agents.APIS)
async def test_a_grown_conversation_is_parsed_only_at_its_end(harness, monkeypatch, path):
    async def answer(peer):
        await peer.start(SHORT_STREAM)
        await peer.end()

    parsed, loads = [], orjson.loads
    monkeypatch.setattr(orjson, "loads", lambda spelt: parsed.append(len(spelt)) or loads(spelt))
    proxy, random = await harness.proxy(answer), Random(1)
    session, shares = agents.new_session(random, rounds=300), []
    for turn in range(1, 3):
        session.rounds.append(agents.new_round(random))
        body = orjson.dumps(agents.APIS[path](session))
        parsed.clear()
        await proxy.client.post(path, content=body)
        await proxy.calls(turn)
        shares.append(sum(size for size in parsed if size > 10_000) / len(body))
    assert shares[0] > 0.9
    assert shares[1] < 0.3
