"""Descriptors and memory, when there are more callers than either allows."""

import asyncio
import gc
import resource
import ssl
import tracemalloc
from collections import Counter

import orjson
import pytest

from bench.common.certificates import Certificates
from proxy.relay.client.link import ClientLink
from tests.support.harness import until
from tests.support.programs import records, tokenpulse
from tests.support.upstream import short_stream
from tests.support.wire import raw_post

DESCRIPTORS = 128
CALLERS = 300


@pytest.fixture
def cramped(harness, tmp_path):
    """Starts a real process under a low hard limit."""

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))

    async def start(script):
        upstream = await harness.upstream(script)
        serve = tokenpulse(tmp_path, "serve", "--upstream", upstream.url, preexec_fn=lower_limit)
        return harness.stack.enter_context(serve), upstream

    return start


async def connect(harness, process):
    reader, writer = await asyncio.open_connection("127.0.0.1", process.port)
    harness.stack.callback(lambda: writer.transport.abort())
    return reader, writer


async def test_a_finished_request_does_not_wait_for_the_garbage_collector(harness):
    def links():
        return sum(type(item) is ClientLink for item in gc.get_objects())

    proxy = await harness.proxy()
    gc.disable()
    try:
        before = links()
        for _ in range(10):
            await proxy.chat()
        await proxy.calls(10)
        # The last request may still be ending.
        assert links() - before <= 1
    finally:
        gc.enable()


@pytest.mark.parametrize("ending", ["close", "abort"])
async def test_a_closed_tls_connection_does_not_wait_for_the_garbage_collector(harness, tmp_path, ending):
    """Each holds a buffer of 256 kB, and a full collection may be thousands of connections away."""

    def server_sessions():
        return sum(type(item) is ssl.SSLObject and item.server_side for item in gc.get_objects())

    files = Certificates.issue(tmp_path)
    proxy = await harness.proxy(tls_cert_file=files.certificate, tls_key_file=files.key)
    gc.disable()
    try:
        before = server_sessions()
        for _ in range(5):
            reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port, ssl=files.for_a_client())
            writer.write(raw_post())
            await reader.readuntil(b"0\r\n\r\n")
            getattr(writer.transport, ending)()
        await until(lambda: server_sessions() <= before)
    finally:
        gc.enable()


async def test_callers_past_the_descriptor_limit_get_a_503_and_a_record(harness, cramped):
    go_on, answers = asyncio.Event(), []

    async def script(peer):
        await go_on.wait()
        await short_stream(peer)

    async def call(reader, writer):
        writer.write(raw_post(headers=b"connection: close\r\n"))
        answers.append(await reader.read())

    process, upstream = await cramped(script)
    # All connect before any sends, so that refusing quickly is not enough.
    callers = [await connect(harness, process) for _ in range(CALLERS)]
    calling = asyncio.gather(*(call(*caller) for caller in callers))
    await until(lambda: calling.done() or len(answers) + len(upstream.requests) == CALLERS)
    go_on.set()
    await calling
    admitted = len(upstream.requests)
    assert admitted > DESCRIPTORS / 5
    assert Counter(answer[9:12] for answer in answers) == {b"200": admitted, b"503": CALLERS - admitted}
    error = orjson.loads(answers[0].partition(b"\r\n\r\n")[2])["error"]
    assert (error["fault"], f"{DESCRIPTORS} file descriptors" in error["message"]) == ("proxy", True)
    await until(lambda: len(records(process.url)) == CALLERS)
    assert Counter(call["outcome"] for call in records(process.url)) == {"ok": admitted, "refused": CALLERS - admitted}


async def test_idle_connections_do_not_keep_callers_out(harness, cramped):
    process, _ = await cramped(short_stream)
    for _ in range(CALLERS):
        reader, writer = await connect(harness, process)
        writer.write(raw_post())
        assert (await reader.readuntil(b"0\r\n\r\n")).startswith(b"HTTP/1.1 200")


async def test_connections_that_never_speak_make_way(harness, cramped):
    process, _ = await cramped(short_stream)
    for _ in range(DESCRIPTORS // 2 + 10):
        await connect(harness, process)
    reader, writer = await connect(harness, process)
    writer.write(raw_post())
    assert (await asyncio.wait_for(reader.readline(), 30)).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("size", [50_000, 100_000, 1_000_000])
async def test_a_body_is_not_kept_once_it_has_been_sent(either, size):
    calls, received = 20, []

    async def script(peer):
        received.append(len(await peer.reader.readexactly(size)))
        await peer.closed()

    proxy = await either.proxy(script)
    # The pipeline keeps no copy of a PUT, so what is left is the relay's.
    request = raw_post("/v1/files", bytes(size)).replace(b"POST", b"PUT", 1)
    tracemalloc.start()
    either.stack.callback(tracemalloc.stop)
    for _ in range(calls):
        await proxy.raw(request)
    await until(lambda: len(received) == calls)
    ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/proxy/relay/*")])
    assert sum(trace.size for trace in ours.traces if trace.size > 10_000) == 0
