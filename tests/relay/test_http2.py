"""The passing and fault tests' equivalents over HTTP/2, and what only HTTP/2 can do."""

import asyncio
import gc
import secrets
import socket
import struct
from random import Random
from types import FunctionType, ModuleType

import httpx
import pytest
from h2 import events
from h2.errors import ErrorCodes
from h2.settings import SettingCodes

from proxy.relay.upstream.frames import FrameSplitter
from proxy.relay.upstream.http2 import WINDOW_BYTES
from proxy.relay.upstream.interface import UpstreamRequest
from proxy.relay.upstream.pool import REST_SECONDS
from proxy.settings.schema import RouteSettings
from tests.support.egress import start_egress
from tests.support.harness import until
from tests.support.http2 import Http2Upstream, short_stream
from tests.support.programs import accepts, free_port, program, started
from tests.support.upstream import UNWATCHED, upstream_of
from tests.support.wire import CHAT, SHORT_STREAM, chat_request, delta, raw_post

BINARY = [("content-type", "application/octet-stream")]


@pytest.fixture
def over_http2(harness, authority):
    async def start(script=short_stream, **settings):
        upstream = Http2Upstream(script, authority.server_tls(protocols=["h2"]))
        await harness.stack.enter_async_context(upstream)
        settings = {"ca_file": authority.file, "http2": True, "idle_timeout_seconds": 600} | settings
        proxy = await harness.proxy(upstream=upstream.url, **settings)
        proxy.upstream = upstream
        return proxy

    return start


async def echo(stream):
    body = await stream.body()
    await stream.answer(body, headers=[*BINARY, ("content-length", str(len(body)))])


async def never(stream):
    await asyncio.Future()


@pytest.mark.parametrize("egress_scheme", [None, "http", "https", "socks5"])
async def test_a_call_passes_unchanged_and_is_measured(over_http2, harness, authority, egress_scheme):
    egress = egress_scheme and await start_egress(harness, egress_scheme, authority)
    proxy = await over_http2(egress_proxy=egress.setting if egress else "none")
    body = b'{"model": "m", "stream": true, "messages": []}'
    reader, _ = await proxy.raw(raw_post(CHAT + "?a=%2F&&b", body, b"X-Twice: 1\r\nX-Twice: caf\xe9\r\n"))
    await reader.readuntil(b"0\r\n\r\n")
    assert proxy.upstream.requests[0].header_list == [
        (b":method", b"POST"),
        (b":scheme", b"https"),
        (b":authority", b"localhost:%d" % proxy.upstream.port),
        (b":path", b"/v1/chat/completions?a=%2F&&b"),
        (b"x-twice", b"1"),
        (b"x-twice", b"caf\xe9"),
        (b"content-length", b"%d" % len(body)),
    ]
    call = await proxy.call()
    assert (proxy.upstream.requests[0].received, call["outcome"], call["usage"]["input_tokens"]) == (body, "ok", 10)
    assert not egress or egress.connections == 1


async def test_a_server_without_http2_is_spoken_to_in_http1(harness, authority):
    upstream = await harness.upstream(tls=authority.server_tls())
    proxy = await harness.proxy(upstream=upstream.url, ca_file=authority.file, http2=True)
    assert ((await proxy.chat()).content, upstream.requests[0].line[-8:]) == (SHORT_STREAM, b"HTTP/1.1")


@pytest.mark.parametrize("chunked", [False, True])
async def test_bodies_of_any_size_share_one_connection_without_running_out_of_window(over_http2, chunked):
    async def pieces(body):
        yield body[:10]
        yield body[10:]

    proxy = await over_http2(echo)
    for size in [0, 1, 16_384, 16_385, 65_536, 3 * WINDOW_BYTES, *[WINDOW_BYTES // 8] * 20]:
        body = Random(size).randbytes(size)
        assert (await proxy.client.put("/v1/files", content=pieces(body) if chunked else body)).content == body
    assert proxy.upstream.connections == 1


async def test_each_piece_arrives_before_the_next_is_sent_and_extras_are_skipped(over_http2):
    pieces, seen = [b"da", b"ta: \xc3", b"\xa9\n", b"\n"], asyncio.Semaphore(0)

    async def script(stream):
        stream.head(103, [("link", "</a>")])
        stream.head()
        for piece in pieces:
            await seen.acquire()
            stream.h2.send_data(stream.id, piece, pad_length=7)
            stream.link.flush()
        stream.h2.send_headers(stream.id, [("x-trailer", "1")], end_stream=True)
        stream.link.flush()

    proxy = await over_http2(script)
    async with proxy.client.stream("POST", "/x") as response:
        arriving = response.aiter_raw()
        for piece in pieces:
            seen.release()
            assert await anext(arriving) == piece
        assert await anext(arriving, None) is None
    assert not {"link", "x-trailer"} & set(response.headers)


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 304), ("DELETE", 204)])
async def test_answers_without_a_body(over_http2, method, status):
    async def script(stream):
        stream.head(status, [] if status == 204 else [("content-length", "12")], end=True)

    proxy = await over_http2(script)
    assert [(await proxy.client.request(method, "/x")).status_code for _ in range(2)] == [status] * 2
    assert [call["outcome"] for call in await proxy.calls(2)] == ["ok", "ok"]


@pytest.mark.parametrize("header", [("x-note", "a\x01b"), ("x-note", "a\x7fb"), ("x(note)", "a")])
async def test_a_header_that_http1_cannot_carry_is_the_upstreams_fault_and_the_client_is_told(over_http2, header):
    proxy = await over_http2(lambda stream: stream.answer(headers=[header]))
    response = await proxy.client.get("/x")
    assert response.status_code == 502
    assert "without a valid HTTP answer" in response.text


async def test_a_slow_client_holds_back_the_upstream_while_pings_are_answered(over_http2):
    body = Random(0).randbytes(24 * 2**20)
    proxy = await over_http2(lambda stream: stream.answer(body, headers=BINARY))
    async with proxy.client.stream("GET", "/v1/files/1") as response:
        stream, before = proxy.upstream.requests[0], -1
        while before != (before := stream.sent_bytes):
            await asyncio.sleep(0.3)
        assert stream.sent_bytes < len(body)
        stream.h2.ping(b"12345678")
        stream.link.flush()
        await until(lambda: events.PingAckReceived in stream.link.acknowledged)
        assert await response.aread() == body
    assert (await proxy.call())["timing"]["client_wait_seconds"] > 0


async def test_an_upload_follows_a_window_that_shrinks_and_grows(over_http2):
    async def script(stream):
        for window in (10, 100_000):
            acknowledged = len(stream.link.acknowledged)
            stream.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: window})
            stream.link.flush()
            await until(lambda: len(stream.link.acknowledged) > acknowledged)  # noqa: B023
        await echo(stream)

    body = Random(0).randbytes(300_000)
    assert (await (await over_http2(script)).client.post("/x", content=body)).content == body


@pytest.mark.parametrize("size", [200_000, 8_000_000])
@pytest.mark.parametrize("then", ["nothing", "RST_STREAM", "close", "reset"])
async def test_a_refusal_before_the_prompt_was_read_reaches_the_client(over_http2, size, then):
    async def script(stream):
        await stream.answer(b"slow down", 429, BINARY)
        if then == "RST_STREAM":
            stream.reset(ErrorCodes.NO_ERROR)
        elif then == "close":
            stream.link.writer.close()
        elif then == "reset":
            await asyncio.sleep(0)  # lets the loop write the answer
            reset(stream)

    proxy = await over_http2(script)
    for _ in range(3):
        response = await proxy.client.post("/v1/files", content=bytes(size))
        assert (response.status_code, response.content) == (429, b"slow down")
    assert {call["outcome"] for call in await proxy.calls(3)} == {"http_error"}


def reset(stream):
    writer = stream.link.writer
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


@pytest.mark.parametrize("moment", ["during the upload", "before the head", "in the body"])
async def test_a_graceful_goaway_spares_the_call_and_retires_the_connection(over_http2, moment):
    async def script(stream):
        def at(now):
            if now == moment:
                stream.go_away(2**31 - 1)
                stream.go_away(stream.id)

        at("during the upload")
        await stream.body()
        at("before the head")
        stream.head(headers=[("content-length", "2")])
        await stream.data(b"a")
        at("in the body")
        await stream.data(b"b")
        stream.end()

    proxy = await over_http2(script)
    assert [(await proxy.client.post("/x", content=bytes(200_000))).content for _ in range(2)] == [b"ab"] * 2
    assert (proxy.upstream.connections, len(proxy.upstream.requests)) == (2, 2)
    await until(lambda: proxy.upstream.open_connections == 0)


TURN_AWAY = {
    "GOAWAY": lambda stream: stream.go_away(0),
    "REFUSED_STREAM": lambda stream: stream.reset(ErrorCodes.REFUSED_STREAM),
}


@pytest.mark.parametrize("how", TURN_AWAY)
@pytest.mark.parametrize(("refusals", "whole", "status", "sent"), [(1, 1, 200, 2), (9, 1, 502, 2), (1, 0, 502, 1)])
async def test_a_stream_that_never_began_is_sent_once_more_if_its_body_is_at_hand(
    over_http2, how, refusals, whole, status, sent
):
    async def script(stream):
        TURN_AWAY[how](stream) if len(proxy.upstream.requests) <= refusals else await echo(stream)

    proxy = await over_http2(script)
    request = raw_post("/x", b"prompt")
    reader, _ = await proxy.raw(request if whole else request[:-1])
    answer = await reader.readuntil(b"prompt" if status == 200 else b"before it began")
    assert answer.startswith(b"HTTP/1.1 %d" % status)
    assert len(proxy.upstream.requests) == proxy.upstream.connections == sent


BREAKS = {
    "RST_STREAM": lambda stream: stream.reset(ErrorCodes.INTERNAL_ERROR),
    "RST_STREAM without an error": lambda stream: stream.reset(ErrorCodes.NO_ERROR),
    "close": lambda stream: stream.link.writer.close(),
    "GOAWAY and close": lambda stream: (stream.go_away(stream.id), stream.link.writer.close()),
    "reset": reset,
    "not a frame": lambda stream: stream.link.writer.write(b"HTTP/1.1 200 OK\r\n\r\n"),
    "DATA on stream 0": lambda stream: stream.link.writer.write(b"\0\0\1\0\0\0\0\0\0x"),
    "half a GOAWAY": lambda stream: stream.link.writer.write(b"\0\0\1\7\0\0\0\0\0x"),
    "bad HPACK": lambda stream: stream.link.writer.write(b"\0\0\1\1\5\0\0\0\1\xfe"),
}


@pytest.mark.parametrize("how", [*BREAKS, "999", "abc"])
async def test_no_valid_answer_is_a_502_and_the_call_is_never_sent_again(over_http2, how):
    async def script(stream):
        await stream.body()
        BREAKS[how](stream) if how in BREAKS else stream.head(how)

    proxy = await over_http2(script)
    response = await proxy.chat()
    assert (response.status_code, response.json()["error"]["fault"]) == (502, "upstream")
    assert ((await proxy.call())["outcome"], len(proxy.upstream.requests)) == ("unreachable", 1)


@pytest.mark.parametrize("how", [*BREAKS, "short", *TURN_AWAY])
async def test_an_upstream_that_breaks_aborts_the_transfer(over_http2, how):
    seen = asyncio.Event()

    async def script(stream):
        await stream.body()
        stream.head(headers=[("content-length", "999")] if how == "short" else [])
        await stream.data(delta("a"))
        await seen.wait()
        stream.end() if how == "short" else (BREAKS | TURN_AWAY)[how](stream)

    proxy = await over_http2(script)
    with pytest.raises(httpx.RemoteProtocolError):
        async with proxy.client.stream("POST", CHAT, json=chat_request()) as response:
            async for chunk in response.aiter_raw():
                assert chunk == delta("a")
                seen.set()
    call = await proxy.call()
    assert (call["outcome"], call["error"]) == ("incomplete", "the upstream broke off its answer")
    assert len(proxy.upstream.requests) == 1


async def test_bytes_in_the_same_read_as_a_bad_frame_still_arrive(over_http2):
    async def script(stream):
        stream.h2.send_headers(stream.id, [(":status", "200")])
        stream.h2.send_data(stream.id, b"hello")
        stream.link.writer.write(stream.h2.data_to_send() + b"\0\0\1\0\0\0\0\0\0x")

    reader, _ = await (await over_http2(script)).raw(raw_post())
    assert (await reader.read()).endswith(b"\r\n\r\n5\r\nhello\r\n")


async def test_a_client_that_leaves_closes_the_upstream(over_http2):
    proxy = await over_http2(never)
    _, writer = await proxy.raw(raw_post())
    await until(lambda: proxy.upstream.requests)
    writer.close()
    await until(lambda: proxy.upstream.open_connections == 0)
    assert (await proxy.call())["outcome"] == "client_closed"


async def test_an_upstream_that_grants_no_window_is_a_504(over_http2):
    proxy = await over_http2(never, read_timeout_seconds=0.3)
    assert (await proxy.client.post("/x", content=bytes(200_000))).status_code == 504


async def test_an_idle_connection_answers_pings_and_settings_and_is_left_after_a_goaway(over_http2):
    proxy = await over_http2(echo)
    await proxy.chat()
    stream = proxy.upstream.requests[0]
    stream.h2.ping(b"12345678")
    stream.h2.update_settings({SettingCodes.MAX_CONCURRENT_STREAMS: 5})
    stream.link.flush()
    settings, ping = events.SettingsAcknowledged, events.PingAckReceived
    await until(lambda: stream.link.acknowledged == [settings, ping, settings])
    assert ((await proxy.chat()).status_code, proxy.upstream.connections) == (200, 1)
    stream.go_away(3)
    assert ((await proxy.chat()).status_code, proxy.upstream.connections, len(proxy.upstream.requests)) == (200, 2, 3)


def holds(root, marker):
    seen, waiting = set(), [root]
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, type | ModuleType | FunctionType | asyncio.AbstractEventLoop):
            continue
        seen.add(id(item))
        if isinstance(item, bytes | bytearray | memoryview) and marker in bytes(item):
            return True
        waiting += gc.get_referents(item)
    return False


@pytest.mark.parametrize("http2", [False, True])
async def test_a_pooled_connection_keeps_no_header_or_body(harness, authority, http2):
    marker, chunks = secrets.token_hex(8).encode(), []

    async def script(stream):
        await stream.answer(await stream.body(), headers=[("set-cookie", marker), ("x-secret", marker)])

    if http2:
        server = await harness.stack.enter_async_context(Http2Upstream(script, authority.server_tls(protocols=["h2"])))
    else:
        secret = b"x-secret: %b\r\n" % marker
        server = await harness.upstream(lambda peer: peer.answer(marker, headers=secret), authority.server_tls())
    upstream = upstream_of(
        RouteSettings(upstream=server.url, ca_file=authority.file, http2=http2, idle_timeout_seconds=600)
    )
    harness.stack.callback(upstream.close)
    headers = [(b"host", b"localhost"), (b"x-api-key", marker), (b"content-length", b"%d" % len(marker))]
    for _ in range(2):
        answer = await upstream.send(UpstreamRequest("POST", b"/x?key=" + marker, headers, marker), UNWATCHED)
        await answer.push_to(lambda chunk, at: chunks.append(chunk))
        answer.close()
        assert holds(server, marker) and not holds(upstream, marker)
        await asyncio.sleep(REST_SECONDS * 2)
    assert (b"".join(chunks), server.connections) == (marker * 2, 1)


def test_frames_survive_any_split():
    frames = [b"\0\0\0\4\1\0\0\0\0", b"\0\0\5\0\0\0\0\0\1hello", b"\0\0\0\0\1\0\0\0\1"]
    wire = b"".join(frames)
    for cut in range(len(wire) + 1):
        splitter = FrameSplitter()
        assert [*splitter.split(wire[:cut]), *splitter.split(wire[cut:])] == frames


NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}/body; proxy_temp_path {folder}/proxy; fastcgi_temp_path {folder}/fastcgi;
    uwsgi_temp_path {folder}/uwsgi; scgi_temp_path {folder}/scgi;
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate {pem}; ssl_certificate_key {pem}; ssl_protocols TLSv1.2 TLSv1.3;
        keepalive_requests 3;
        add_header x-via "$server_protocol $connection" always;
        location / {{ proxy_pass http://127.0.0.1:{behind}; proxy_http_version 1.1; proxy_buffering off; }}
        location /busy {{ return 429 "slow down"; }}
    }}
}}
"""


@pytest.fixture
async def nginx(harness, authority, tmp_path):
    async def script(peer):
        await peer.answer(await peer.body())

    port, behind = free_port(), await harness.upstream(script)
    pem, config = authority.write_server_pem(tmp_path / "server.pem"), tmp_path / "nginx.conf"
    config.write_text(NGINX.format(folder=tmp_path, port=port, pem=pem, behind=behind.port))
    with started([program("nginx"), "-e", "stderr", "-c", config], lambda: accepts(port), tmp_path / "nginx.out"):
        yield {"upstream": f"https://localhost:{port}", "ca_file": authority.file, "idle_timeout_seconds": 600}


@pytest.mark.parametrize("size", [100, 300_000])
async def test_no_call_fails_when_nginx_retires_every_third_connection(harness, nginx, size):
    proxy, body = await harness.proxy(**nginx, http2=True), Random(0).randbytes(size)
    responses = [await proxy.client.post("/x", content=body) for _ in range(12)]
    assert [response.content == body for response in responses] == [True] * 12
    vias = {response.headers["x-via"] for response in responses}
    assert (len(vias), {via.split()[0] for via in vias}) == (4, {"HTTP/2.0"})


@pytest.mark.parametrize("http2", [False, True])
@pytest.mark.parametrize(("path", "size", "status"), [("/busy", 200_000, 429), ("/x", 8_000_000, 413)])
async def test_nginxs_early_refusals_reach_the_client(harness, nginx, http2, path, size, status):
    proxy = await harness.proxy(**nginx, http2=http2)
    assert [(await proxy.client.post(path, content=bytes(size))).status_code for _ in range(10)] == [status] * 10
