import json
import secrets
import time
from pathlib import Path

import pytest

from proxy.dialects.parsing import ONE_STEP_BYTES
from proxy.export.call_log import CallLog
from proxy.simulator.profile import Profile
from tests.support.harness import until
from tests.support.heap import held_by
from tests.support.wire import CHAT, DONE, SSE_HEAD, delta, raw_post, usage


async def test_a_record_reaches_the_history_and_the_log(harness, tmp_path):
    async def script(peer):
        await peer.start(delta("a"), usage(), DONE, head=SSE_HEAD[:-2] + b"x-request-id: req_1\r\n\r\n")
        await peer.end()

    log = tmp_path / "calls.jsonl"
    proxy = await harness.proxy(script, log=log)
    headers = {
        "traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01",
        "x-stainless-retry-count": "2",
        "x-tokenpulse-session": "s" * 500,
    }
    response = await proxy.chat(headers=headers, max_completion_tokens=64, reasoning_effort="low")
    call = await proxy.call()
    expected = {
        "format": 1,
        "route": "default",
        "session": "s" * 128,
        "attempt": 3,
        "trace_id": "ab" * 16,
        "provider_request_id": "req_1",
        "max_output_tokens": 64,
        "reasoning_effort": "low",
        "in_flight": 1,
    }
    assert {name: call[name] for name in expected} == expected
    assert (await proxy.client.get(f"/_tokenpulse/api/calls/{response.headers['x-tokenpulse-id']}")).json() == call
    assert json.loads(await until(log.read_text)) == call


async def test_the_history_is_bounded_newest_first_and_filters_by_route(harness):
    url = (await harness.upstream()).url
    proxy = await harness.proxy(routes={"a": {"upstream": url}, "b": {"upstream": url}}, history_calls=3)
    ids = [(await proxy.chat(f"/{route}{CHAT}")).headers["x-tokenpulse-id"] for route in "aaba"]

    async def listed(query):
        return [call["id"] for call in (await proxy.client.get(f"/_tokenpulse/api/calls?{query}")).json()["calls"]]

    async def has_the_last():
        return ids[3] in await listed("")

    await until(has_the_last)
    assert await listed("route=&limit=5000") == ids[:0:-1]
    assert await listed("route=a&limit=1") == [ids[3]]
    assert (await proxy.client.get(f"/_tokenpulse/api/calls/{ids[0]}")).status_code == 404
    assert (await proxy.client.get("/_tokenpulse/api/calls?limit=x")).status_code == 422


async def test_streams_without_usage_are_counted_and_explained_once_a_route(harness, caplog):
    url = await harness.simulator(Profile(queue_seconds=0, decode_seconds_per_token=0))
    proxy = await harness.proxy(routes={name: {"upstream": url} for name in ("a", "b", "asks")})
    for route in "aab":
        await proxy.chat(f"/{route}{CHAT}")
    await proxy.chat(f"/asks{CHAT}", stream_options={"include_usage": True})
    await proxy.calls(4)
    assert [await proxy.metric("usage_missing_total", route=route) for route in ("a", "b", "asks")] == [2, 1, 0]
    assert [line.split(":")[0] for line in caplog.messages if "include_usage" in line] == ["route a", "route b"]


async def test_a_blocked_event_loop_shows_as_lag(harness):
    proxy = await harness.proxy()
    time.sleep(0.2)

    async def lagged():
        return await proxy.metric("event_loop_lag_seconds_sum") >= 0.15

    assert await until(lagged)


async def test_no_prompt_answer_or_key_is_kept(harness, tmp_path, caplog):
    marker = secrets.token_hex(8)

    async def script(peer):
        await peer.start(delta(marker), b"data: {broken %b\n\n" % marker.encode(), usage(5000, cached=0), DONE)
        await peer.end()

    log = tmp_path / "calls.jsonl"
    proxy = await harness.proxy(script, log=log)
    for minute in range(3):
        messages = [{"role": "system", "content": f"{marker} 10:0{minute} " + f"rule {marker}. " * 900}]
        body = json.dumps({"model": "m", "stream": True, "messages": messages, marker: {marker: 1}}).encode()
        reader, _ = await proxy.raw(raw_post(f"{CHAT}?key={marker}", body, b"authorization: %b\r\n" % marker.encode()))
        await reader.readuntil(b"0\r\n\r\n")
    calls = await proxy.calls(3)
    await until(lambda: log.read_text().count("\n") == 3)
    for kept in (json.dumps(calls), log.read_text(), (await proxy.client.get("/metrics")).text, caplog.text):
        assert marker not in kept
    assert held_by(proxy.upstream, marker)
    assert not held_by([proxy.service, proxy.server], marker)


async def test_nothing_of_a_conversation_that_is_long_enough_to_be_recalled_is_kept(harness):
    marker, proxy = secrets.token_hex(8), await harness.proxy()
    for turns, minute in ((300, 1), (302, 1), (304, 2)):
        contents = [f"Turn {turn} at 10:0{minute if turn == 90 else 0}. " + f"{marker} " * 40 for turn in range(turns)]
        messages = [{"role": ("user", "assistant")[turn % 2], "content": each} for turn, each in enumerate(contents)]
        body = json.dumps({"model": "m", "stream": True, "messages": messages}).encode()
        reader, _ = await proxy.raw(raw_post(CHAT, body, b"authorization: %b\r\n" % marker.encode()))
        await reader.readuntil(b"0\r\n\r\n")
    assert len(body) > ONE_STEP_BYTES
    assert sum(bool(call["cache"]["follows"]) for call in await proxy.calls(3)) == 2
    assert held_by(proxy.upstream, marker)
    assert not held_by([proxy.service, proxy.server], marker)


def test_a_torn_last_line_does_not_swallow_the_next(tmp_path):
    path = tmp_path / "calls.jsonl"
    path.write_bytes(b'{"a": 1}\n{"to')
    log = CallLog(path)
    log.add(b'{"b": 2}')
    log.close()
    assert path.read_bytes() == b'{"a": 1}\n{"to\n{"b": 2}\n'


async def test_a_full_disk_costs_lines_and_never_a_call(harness):
    if not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    proxy = await harness.proxy(log="/dev/full")
    assert (await proxy.chat()).status_code == 200
    assert await until(lambda: proxy.metric("log_lines_lost_total")) == 1
