"""A call moves only while no replica can have begun it."""

import asyncio
from time import monotonic

import httpx
import orjson
import pytest
from h2.errors import ErrorCodes

from proxy.relay.destination import Destination
from proxy.relay.upstream.interface import UpstreamRequest
from proxy.settings.schema import RouteOptions
from tests.support import http2
from tests.support.harness import until
from tests.support.programs import free_port
from tests.support.scripted_replicas import arrived, calls_at, fleet, settled, unprobed, watch
from tests.support.upstream import UNWATCHED, short_stream
from tests.support.wire import CHAT, SHORT_STREAM, chat_request, delta


def nobody():
    return f"http://127.0.0.1:{free_port()}"


def first_try(proxy, replica):
    """Every call is offered to this replica first, whatever is known of its health."""
    replicas = proxy.app.relay.fleets.by_route["default"]
    replicas.health.available = lambda now: {replica: 1.0}


async def silent_handshake(harness):
    """Accepts connections, and never answers a TLS greeting."""
    writers = []
    server = await asyncio.start_server(lambda reader, writer: writers.append(writer), "127.0.0.1", 0)
    harness.stack.callback(lambda: [each.close() for each in (server, *writers)])
    return f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"


@pytest.mark.parametrize("routing", ["prefix", "round_robin"])
@pytest.mark.parametrize("size", [10, 300_000])
@pytest.mark.parametrize("fault", ["refused", "certificate"])
async def test_a_call_that_cannot_connect_moves_with_its_whole_body(harness, authority, fault, size, routing):
    dead = nobody() if fault == "refused" else (await harness.upstream(tls=authority.server_tls())).url
    proxy = await fleet(harness, count=1, also=[dead], routing=routing)
    first_try(proxy, dead)
    body = orjson.dumps(chat_request("x" * size))
    assert (await proxy.client.post(CHAT, content=body)).content == SHORT_STREAM
    assert [peer.received for peer in arrived(proxy)] == [body]
    call = await proxy.call()
    assert (call["upstream"], call["upstream_reason"], call["outcome"]) == (proxy.servers[0].url, "moved", "ok")
    assert [ended.result for ended in await settled(proxy)] == ["not_begun", "answered"]


async def test_the_time_lost_on_a_dead_replica_counts_as_connecting(harness):
    dead = await silent_handshake(harness)
    proxy = await fleet(harness, count=1, also=[dead], connect_timeout_seconds=0.5)
    first_try(proxy, dead)
    assert (await proxy.chat()).status_code == 200
    assert (await proxy.call())["timing"]["connect_seconds"] >= 0.49


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [("close", "unreachable"), ("reset", "unreachable"), ("503", "http_error"), ("silence", "timeout")],
)
async def test_a_call_that_a_replica_may_have_read_never_moves(harness, fault, outcome):
    async def script(peer):
        if fault == "503":
            await peer.answer(status=503)
        elif fault == "silence":
            await peer.closed()
        else:
            getattr(peer, fault)()

    proxy = await fleet(harness, script, read_timeout_seconds=0.3 if fault == "silence" else 60)
    assert (await proxy.chat()).status_code >= 502
    call = await proxy.call()
    assert (len(arrived(proxy)), call["outcome"], call["upstream"]) == (1, outcome, proxy.events[0].replica)
    assert [ended.result for ended in await settled(proxy)] == ["failed"]


@pytest.mark.parametrize("size", [10, 300_000])
async def test_a_refused_http2_stream_moves(harness, authority, size):
    async def refuse(stream):
        await stream.read()
        stream.reset(ErrorCodes.REFUSED_STREAM)

    tls = authority.server_tls(protocols=["h2"])
    refusing, taking = [
        await harness.stack.enter_async_context(http2.Http2Upstream(script, tls))
        for script in (refuse, http2.short_stream)
    ]
    proxy = await harness.proxy(upstreams=[refusing.url, taking.url], http2=True, ca_file=authority.file)
    first_try(proxy, refusing.url)
    body = orjson.dumps(chat_request("x" * size))
    assert (await proxy.client.post(CHAT, content=body)).content == SHORT_STREAM
    assert [stream.received for stream in taking.requests if stream.headers[b":method"] == b"POST"] == [body]
    assert (await proxy.call())["upstream_reason"] == "moved"


async def test_a_refused_stream_whose_body_was_not_kept_fails(harness, authority):
    async def refuse(stream):
        await stream.read()
        stream.reset(ErrorCodes.REFUSED_STREAM)

    tls = authority.server_tls(protocols=["h2"])
    servers = [await harness.stack.enter_async_context(http2.Http2Upstream(refuse, tls)) for _ in range(2)]
    urls = [server.url for server in servers]
    proxy = await harness.proxy(upstreams=urls, routing="round_robin", http2=True, ca_file=authority.file)
    watch(proxy, servers)
    assert (await proxy.chat(content="x" * 300_000)).status_code == 502
    assert len(await settled(proxy)) == 1


async def test_a_pooled_connection_to_a_killed_replica_costs_no_call(harness):
    proxy = await fleet(harness, lambda peer: peer.answer(), idle_timeout_seconds=600)
    doomed, survivor = proxy.servers
    first_try(proxy, doomed.url)
    await proxy.chat()
    assert doomed.open_connections
    await doomed.__aexit__()
    assert (await proxy.chat()).status_code == 200
    assert [call["upstream"] for call in await proxy.calls(2)] == [doomed.url, survivor.url]


async def test_after_one_call_is_lost_the_replicas_other_idle_connections_are_not_trusted(harness):
    both_came, rebooted = asyncio.Barrier(2), set()

    async def script(peer):
        if peer.writer in rebooted:
            peer.reset()
            return
        if not rebooted:
            await both_came.wait()
        await peer.answer()

    proxy = await fleet(harness, script, idle_timeout_seconds=600)
    first_try(proxy, proxy.servers[0].url)
    await asyncio.gather(proxy.chat(), proxy.chat())
    rebooted.update(peer.writer for peer in arrived(proxy))
    assert [(await proxy.chat()).status_code for _ in range(2)] == [502, 200]


async def test_with_none_left_the_error_counts_them_and_all_are_still_tried(harness, authority):
    untrusted = await harness.upstream(tls=authority.server_tls())
    proxy = await fleet(harness, count=0, also=[nobody(), nobody(), untrusted.url])
    for _ in range(2):
        answer = await proxy.chat()
        error = answer.json()["error"]
        assert (answer.status_code, error["code"], error["fault"]) == (503, "no_replica", "upstream")
        assert "3 of 3 are down: the upstream refused the connection (2); the upstream's cert" in error["message"]
    assert [ended.result for ended in await settled(proxy)] == ["not_begun"] * 6
    assert {state.state for state in proxy.service.replicas()["default"]} == {"down"}
    assert {(call["outcome"], call["upstream"], call["model"]) for call in await proxy.calls(2)} == {
        ("unreachable", None, "m")
    }


async def test_a_call_does_not_wait_out_every_replica_of_a_fleet_that_hangs(harness):
    proxy = await fleet(
        harness, count=0, also=[await silent_handshake(harness) for _ in range(8)], connect_timeout_seconds=0.05
    )
    assert "of 8 are down, and the rest were not tried" in (await proxy.chat()).json()["error"]["message"]
    assert len(await settled(proxy)) <= 4


async def test_one_replicas_silence_is_not_held_against_the_next(harness):
    dead = [await silent_handshake(harness) for _ in range(3)]
    proxy = await fleet(harness, count=0, also=dead, connect_timeout_seconds=0.4, read_timeout_seconds=1)
    assert (await proxy.chat()).json()["error"]["code"] == "no_replica"
    assert [ended.result for ended in await settled(proxy)] == ["not_begun"] * 3


async def test_a_replica_that_is_marked_down_serves_when_no_other_is_left(harness):
    proxy = await fleet(harness)
    health = proxy.app.relay.fleets.by_route["default"].health
    for server in proxy.servers:
        health.note_unreachable(server.url, "refused", monotonic(), monotonic())
    assert not health.available(monotonic())
    assert (await proxy.chat()).status_code == 200


async def test_a_lone_replica_fails_as_a_plain_upstream_does_and_is_named(harness):
    url = nobody()
    listed, plain = await harness.proxy(upstreams=[url]), await harness.proxy(upstream=url)
    assert (await listed.chat()).content == (await plain.chat()).content
    assert ((await listed.call())["upstream"], (await plain.call())["upstream"]) == (url, None)


async def test_each_replica_has_its_own_host_and_base_path(either):
    bare, based = [await either.upstream(unprobed(short_stream)) for _ in range(2)]
    proxy = await either.proxy(upstreams=[bare.url, f"{based.url}/base/"], routing="round_robin")
    assert [(await proxy.chat(f"{CHAT}?a=%2F")).status_code for _ in range(2)] == [200, 200]
    for server, base in ((bare, ""), (based, "/base")):
        (peer,) = calls_at(server)
        assert peer.line.split()[1].decode() == f"{base}{CHAT}?a=%2F"
        assert peer.headers[b"host"].decode() == f"localhost:{server.port}"
    reader, _ = await proxy.raw(b"GET /../secret HTTP/1.1\r\nhost: p\r\n\r\n")
    assert (await reader.readline()).startswith(b"HTTP/1.1 400")


async def test_an_address_is_dialled_and_its_name_is_verified(harness, authority):
    server = await harness.upstream(lambda peer: peer.answer(), authority.server_tls("fleet.test"))
    url = httpx.URL(f"https://fleet.test:{server.port}")
    destination = Destination(url, RouteOptions(ca_file=authority.file), "127.0.0.1")
    harness.stack.callback(destination.upstream.close)
    answer = await destination.upstream.send(
        UpstreamRequest("GET", b"/", [(b"host", destination.host)], b""), UNWATCHED
    )
    answer.close()
    assert (answer.status, server.requests[0].headers[b"host"]) == (200, b"fleet.test:%d" % server.port)


async def test_a_replica_that_dies_mid_stream_breaks_the_transfer(harness):
    async def script(peer):
        await peer.start(delta("Hi"))
        await until(lambda: len(proxy.events) == 2)
        peer.reset()

    proxy = await fleet(harness, script)
    with pytest.raises(httpx.TransportError):
        await proxy.chat()
    assert ([ended.result for ended in await settled(proxy)], len(arrived(proxy))) == (["failed"], 1)
