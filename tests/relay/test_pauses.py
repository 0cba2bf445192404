"""No timer fires on silence that was ours."""

import asyncio
import os
import signal
import time

import pytest

from proxy.relay.client import protocol
from proxy.relay.upstream import opening
from proxy.relay.watchdog import Watchdog
from tests.support.harness import until
from tests.support.programs import records, tokenpulse
from tests.support.wire import SHORT_STREAM, delta, raw_post

HEALTH = b"GET /healthz HTTP/1.1\r\nhost: p\r\n\r\n"


async def test_calls_outlive_a_stop_longer_than_their_timeouts(harness, tmp_path):
    resumed = asyncio.Event()

    async def script(peer):
        await peer.start(delta("a"))
        await resumed.wait()
        await peer.chunk(SHORT_STREAM)
        await peer.end()

    upstream = await harness.upstream(script)
    limits = {"TOKENPULSE_READ_TIMEOUT_SECONDS": "2", "TOKENPULSE_UPLOAD_TIMEOUT_SECONDS": "2"}
    with tokenpulse(tmp_path, "serve", "--upstream", upstream.url, env=os.environ | limits) as process:
        (streaming, first), (uploading, second) = [
            await asyncio.open_connection("127.0.0.1", process.port) for _ in "12"
        ]
        first.write(raw_post())
        second.write(raw_post()[:-5])
        await streaming.readuntil(delta("a"))
        await until(lambda: len(upstream.requests) == 2)
        process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(2.5)
        process.send_signal(signal.SIGCONT)
        # Both peers go on only after the timers have had their chance.
        await asyncio.sleep(0.1)
        second.write(raw_post()[-5:])
        resumed.set()
        for reader in (streaming, uploading):
            await reader.readuntil(SHORT_STREAM + b"\r\n0\r\n\r\n")
        await until(lambda: len(records(process.url)) == 2)
        assert [call["outcome"] for call in records(process.url)] == ["ok", "ok"]


async def test_a_connection_being_opened_outlives_a_blocked_loop(harness, monkeypatch):
    dial = opening.dial

    async def dial_while_held_up(*arguments):
        time.sleep(0.6)
        await asyncio.sleep(0.001)
        return await dial(*arguments)

    async def script(peer):
        await peer.start(SHORT_STREAM)
        await peer.end()

    monkeypatch.setattr(opening, "dial", dial_while_held_up)
    upstream = await harness.upstream(script)
    reader, _ = await (await harness.proxy(upstream=upstream.url, connect_timeout_seconds=0.5)).raw(raw_post())
    assert (await reader.readline()).startswith(b"HTTP/1.1 200")


async def test_a_head_outlives_a_blocked_loop(harness, monkeypatch):
    monkeypatch.setattr(protocol, "HEAD_SECONDS", 1)
    reader, writer = await (await harness.proxy()).raw(HEALTH[:10])
    await asyncio.sleep(0.05)
    time.sleep(1.2)
    await asyncio.sleep(0.05)
    writer.write(HEALTH[10:])
    assert (await reader.readline()).startswith(b"HTTP/1.1 200")


async def test_a_request_that_came_during_a_pause_beats_the_keep_alive_timer(harness):
    reader, writer = await (await harness.proxy(keep_alive_seconds=1)).raw(HEALTH)
    await reader.readuntil(b"}")
    writer.write(HEALTH)
    time.sleep(1.2)
    assert (await reader.readline()).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("pause", [0, 0.6])
async def test_a_watchdog_still_fires_after_the_silence_that_was_not_ours(pause):
    fired, began = asyncio.Event(), time.monotonic()
    Watchdog(0.4, fired.set)
    time.sleep(pause)
    await until(fired.is_set)
    assert time.monotonic() - began >= 0.35 + pause
