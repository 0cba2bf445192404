"""The body that is held while a replica is chosen."""

import asyncio
import gzip
import secrets
import tracemalloc

import orjson
import pytest

from proxy.relay.held_body import MAX_HELD_BYTES
from tests.support.harness import until
from tests.support.heap import held_by
from tests.support.scripted_replicas import arrived, fleet, settled
from tests.support.wire import CHAT, chat_request, raw_post

CHUNKED = b"POST %b HTTP/1.1\r\nhost: p\r\ntransfer-encoding: chunked\r\n\r\n" % CHAT.encode()
END_OF_ANSWER = b"0\r\n\r\n"


def body_of(size):
    """With spacing that no serialiser would keep."""
    return b"  " + orjson.dumps(chat_request(secrets.token_hex(size // 2))).replace(b":", b" :  ") + b"\n"


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def held_bytes(proxy):
    return MAX_HELD_BYTES - proxy.app.relay.fleets.body_room.free_bytes


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("size", [100, 600_000])
async def test_nothing_is_sent_until_the_body_is_whole_and_then_it_is_the_callers(harness, size, chunked):
    proxy, body = await fleet(harness), body_of(size)
    request = CHUNKED + chunk(body[:50]) + chunk(body[50:]) + chunk(b"") if chunked else raw_post(body=body)
    reader, writer = await proxy.raw(request[:-20])
    await until(lambda: held_bytes(proxy) > len(body) - 30)
    assert (arrived(proxy), proxy.events) == ([], [])
    writer.write(request[-20:])
    await reader.readuntil(END_OF_ANSWER)
    assert [peer.received for peer in arrived(proxy)] == [body]
    call = await proxy.call()
    assert (call["upstream_reason"], call["model"], held_bytes(proxy)) == ("soonest", "m", 0)


@pytest.mark.parametrize(
    ("settings", "headers", "reason"),
    [
        ({"routing": "round_robin"}, b"", "round_robin"),
        ({"routing": "least_loaded"}, b"", "least_loaded"),
        ({"count": 1}, b"", None),
        ({"routing_body_megabytes": 0.001}, b"", "unread"),
        ({}, b"content-type: multipart/form-data; boundary=x\r\n", "unread"),
    ],
)
async def test_a_body_that_will_not_be_read_is_not_waited_for(harness, settings, headers, reason):
    proxy, body = await fleet(harness, **settings), body_of(5000)
    request = raw_post(body=body, headers=headers)
    reader, writer = await proxy.raw(request[: -len(body)])
    (peer,) = await until(lambda: arrived(proxy))
    writer.write(body)
    await reader.readuntil(END_OF_ANSWER)
    call = await proxy.call()
    assert (peer.received, call["upstream_reason"]) == (body, reason)
    assert call["upstream"] == f"http://{peer.headers[b'host'].decode()}"


@pytest.mark.parametrize("outgrown", ["limit", "shared room"])
async def test_a_chunked_body_that_outgrows_its_room_goes_on_as_it_arrives(harness, outgrown):
    proxy, body = await fleet(harness, routing_body_megabytes=0.001 if outgrown == "limit" else 1), body_of(5000)
    room = proxy.app.relay.fleets.body_room
    room.free_bytes = free = 1000 if outgrown == "shared room" else room.free_bytes
    reader, writer = await proxy.raw(CHUNKED + chunk(body[:900]))
    await until(lambda: room.free_bytes == free - 900)
    writer.write(chunk(body[900:2000]))
    (peer,) = await until(lambda: arrived(proxy))
    await until(lambda: room.free_bytes == free)
    writer.write(chunk(body[2000:]) + chunk(b""))
    await reader.readuntil(END_OF_ANSWER)
    assert (peer.received, (await proxy.call())["upstream_reason"]) == (body, "unread")


@pytest.mark.parametrize(("free", "read"), [(10_000, False), (200_000, True)])
async def test_what_a_body_decompresses_to_takes_room_while_it_is_read(harness, free, read):
    proxy, body = await fleet(harness), gzip.compress(orjson.dumps(chat_request("word " * 20_000)))
    room = proxy.app.relay.fleets.body_room
    room.free_bytes = free
    assert (await proxy.client.post(CHAT, content=body, headers={"content-encoding": "gzip"})).status_code == 200
    was_read = (await proxy.call())["upstream_reason"] != "unread"
    assert (arrived(proxy)[0].received, was_read, room.free_bytes) == (body, read, free)


@pytest.mark.parametrize("body", [b'{"messages": [', b"\xff\xfe", b"[]"])
async def test_a_body_that_cannot_be_read_is_relayed_all_the_same(harness, body):
    proxy = await fleet(harness)
    assert (await proxy.client.post(CHAT, content=body)).status_code == 200
    assert (arrived(proxy)[0].received, (await proxy.call())["upstream_reason"]) == (body, "unread")


async def test_a_client_that_expects_100_continue_gets_it(harness):
    proxy, body = await fleet(harness), body_of(100)
    reader, writer = await proxy.raw(raw_post(body=body, headers=b"expect: 100-continue\r\n")[: -len(body)])
    assert await reader.readuntil(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
    writer.write(body)
    assert (await reader.readuntil(END_OF_ANSWER)).startswith(b"HTTP/1.1 200")
    assert arrived(proxy)[0].received == body


@pytest.mark.parametrize(("then", "status"), [("leave", None), ("stall", 408), ("grow", 413), ("garble", 400)])
async def test_an_upload_that_fails_while_held_reaches_no_replica_and_frees_its_room(harness, then, status):
    patience = 0.2 if then == "stall" else 60
    proxy = await fleet(harness, upload_timeout_seconds=patience, max_request_megabytes=0.01)
    _, writer = await proxy.raw(CHUNKED + chunk(b"{" * 500))
    if then != "stall":
        await until(lambda: held_bytes(proxy) == 500)
        writer.close() if then == "leave" else writer.write(chunk(bytes(20_000)) if then == "grow" else b"zz\r\n")
    call = await proxy.call()
    assert (call["status"], call["upstream"]) == (status, None)
    assert (arrived(proxy), proxy.events, held_bytes(proxy)) == ([], [], 0)


async def test_calls_without_a_body_and_websockets_go_to_the_least_loaded(harness):
    async def script(peer):
        if b"upgrade" not in peer.headers:
            await peer.answer()
            return
        await peer.send(b"HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n")
        await peer.send(await peer.reader.readexactly(4))
        await peer.closed()

    proxy = await fleet(harness, script)
    reader, writer = await proxy.raw(
        b"GET /v1/realtime HTTP/1.1\r\nhost: p\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n"
    )
    await reader.readuntil(b"\r\n\r\n")
    writer.write(b"ping")
    assert await reader.readexactly(4) == b"ping"
    assert (await proxy.client.get("/v1/files")).status_code == 200
    writer.close()
    calls = await proxy.calls(2)
    assert [call["upstream_reason"] for call in calls] == ["least_loaded"] * 2
    assert calls[0]["upstream"] != calls[1]["upstream"]
    assert len(await settled(proxy)) == 2


async def test_a_held_body_is_let_go_once_it_has_been_sent(harness):
    calls, received, body = 5, [], body_of(300_000)

    async def script(peer):
        received.append(len(await peer.reader.readexactly(len(body))))
        await peer.closed()

    proxy = await fleet(harness, script)
    tracemalloc.start()
    harness.stack.callback(tracemalloc.stop)
    for _ in range(calls):
        await proxy.raw(raw_post(body=body))
    await until(lambda: len(received) == calls and proxy.app.pipeline.scheduler.idle)
    assert all(event.sketch.marks for event in proxy.events)
    ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/proxy/relay/*")])
    assert (sum(trace.size for trace in ours.traces if trace.size > 10_000), held_bytes(proxy)) == (0, 0)


async def test_no_prompt_or_key_is_kept(harness):
    marker, proxy = secrets.token_hex(8), await fleet(harness)
    for repeats in (1, 5000):
        body = orjson.dumps(chat_request(f"{marker} " * repeats))
        reader, _ = await proxy.raw(raw_post(f"{CHAT}?key={marker}", body, b"authorization: %b\r\n" % marker.encode()))
        await reader.readuntil(END_OF_ANSWER)
    await proxy.calls(2)
    assert held_by(proxy.servers, marker)
    assert not held_by([proxy.service, proxy.server, proxy.events], marker)


async def test_the_loop_goes_on_while_a_large_prompt_is_sketched(harness):
    proxy, turns = await fleet(harness), 0
    messages = [{"role": "user", "content": secrets.token_hex(500)} for _ in range(3000)]
    body = orjson.dumps({"model": "m", "messages": messages})
    await proxy.raw(raw_post(body=body))
    while not proxy.events:
        turns += held_bytes(proxy) == len(body)
        await asyncio.sleep(0)
    assert proxy.events[0].sketch.marks and turns >= 3
