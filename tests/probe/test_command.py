import asyncio
import gzip
import json
import ssl
from subprocess import PIPE

import httpx
import pytest
import trustme

from proxy.probe.capture import Capture
from proxy.probe.passive import event_arrivals
from proxy.probe.target import parse_target, pulse_behind
from tests.support.compressing import compress
from tests.support.programs import TOKENPULSE, free_port
from tests.support.wire import CHAT, DONE, SSE_HEAD, chat_request, delta

SHORT = "?events=60&first_ms=0&key=SECRET"


async def probe(*arguments, stdin=b""):
    process = await asyncio.create_subprocess_exec(
        *TOKENPULSE, "probe", *map(str, arguments), stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    out, error = await process.communicate(stdin)
    assert b"SECRET" not in out + error and b"Traceback" not in error
    return process.returncode, (out or error).decode()


def encoded(coding):
    return SSE_HEAD[:-2] + b"content-encoding: %b\r\n\r\n" % coding


def hop(origin, releasable, pack=bytes, head=SSE_HEAD):
    """Forwards to `origin`, and passes on as many of the bytes that it holds as `releasable` says."""

    async def script(peer):
        url, held = origin + peer.line.split()[1].decode(), b""
        async with httpx.AsyncClient() as client, client.stream("POST", url, content=await peer.body()) as answer:
            await peer.start(head=head)
            async for data in answer.aiter_raw():
                held += data
                if size := releasable(held):
                    await peer.chunk(pack(held[:size]))
                    held = held[size:]
        if held:
            await peer.chunk(pack(held))
        await peer.end()

    return script


HOPS = {
    "whole_response": (lambda held: 0,),
    "fixed_size": (lambda held: len(held) // 4096 * 4096,),
    "periodic": (lambda held: len(held) * (held.count(b"\n\n") >= 12),),
    "compressed": (lambda held: 0, gzip.compress, encoded(b"gzip")),
}


@pytest.mark.slow
@pytest.mark.parametrize("pattern", HOPS)
async def test_the_buffering_hop_is_named(harness, pattern):
    proxy = await harness.proxy()
    front = await harness.upstream(hop(proxy.url, *HOPS[pattern]))
    status, out = await probe(proxy.url + SHORT, front.url + SHORT, "--json")
    found = json.loads(out)
    assert (status, found["verdict"], found["first_buffering_hop"]) == (1, "buffered", front.url)
    near, far = found["hops"]
    assert (near["verdict"], near["advice"], far["pattern"]) == ("streamed", None, pattern)
    delay = {"fixed_size": 0.34, "periodic": 0.22}.get(pattern, 1.18)
    assert far["added_delay_seconds"] == pytest.approx(delay, rel=0.4) and far["advice"]


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
async def test_a_compressor_that_flushes_streams(harness, dialect):
    proxy = await harness.proxy()
    front = await harness.upstream(hop(proxy.url, len, gzip.compress, encoded(b"gzip")))
    status, out = await probe(front.url + SHORT, "--dialect", dialect, "-H", "Authorization: Bearer SECRET")
    assert status == 0 and out.endswith("No hop buffers.\n")
    assert front.requests[0].headers[b"authorization"] == b"Bearer SECRET"
    assert front.requests[0].headers[b"accept-encoding"] == b"gzip, deflate, br, zstd"


async def test_a_private_ca(harness, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    front = await harness.upstream(hop((await harness.proxy()).url, len), tls)
    status, out = await probe(front.url)
    assert status == 2 and "give --ca-file" in out
    assert (await probe(front.url + SHORT, "--ca-file", tmp_path / "ca.pem"))[0] == 0


async def cut_off(peer):
    await peer.start(delta("pulse 1/9 at 0.3000s"))
    peer.close()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (lambda peer: peer.answer(b"SECRET", 401), "it answered 401 Unauthorized; send its credentials"),
        (lambda peer: peer.answer(status=404), "it answered 404 Not Found"),
        (lambda peer: peer.answer(b"<html>"), "its answer is not a pulse stream"),
        (lambda peer: peer.answer(delta("pulse 1/9 at 0.3000s")), "the stream broke off after 1 of 9 tokens"),
        (lambda peer: peer.answer(b"plain", headers=b"content-encoding: gzip\r\n"), "its answer cannot be decoded"),
        (lambda peer: peer.answer(bytes(33 << 20)), "the answer is larger than 32 MB"),
        (lambda peer: peer.closed(), "no answer came within 3 s"),
        (cut_off, "the stream broke off"),
    ],
)
async def test_what_cannot_be_probed_is_exit_2(harness, script, reason):
    server = await harness.upstream(script)
    status, out = await probe(server.url.replace("//", "//me:SECRET@") + SHORT, "--timeout", 3)
    assert status == 2 and f"cannot probe {server.url}: {reason}" in out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "it refused the connection"),
        (["nowhere?key=SECRET"], "URL 2 is not valid"),
        (["-H", "SECRET"], "--header takes"),
        (["--timeout", "nan"], "--timeout must be"),
        (["--request", "-"], "standard input is not a JSON object"),
    ],
)
async def test_mistakes_are_exit_2(arguments, reason):
    status, out = await probe(f"http://127.0.0.1:{free_port()}", *arguments)
    assert status == 2 and reason in out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("events", "together", "status", "verdict"), [(60, 1, 0, "streamed"), (60, 15, 1, "buffered"), (3, 1, 0, "unknown")]
)
async def test_any_endpoint_is_judged_passively(harness, events, together, status, verdict):
    async def script(peer):
        await peer.start(head=encoded(b"br"))
        bursts = [delta("word ") * together] * (events // together)
        for data in compress("br", [*bursts, delta(finish="stop") + DONE]):
            await peer.chunk(data)
            await asyncio.sleep(0.02 * together)
        await peer.end()

    server, body = await harness.upstream(script), json.dumps(chat_request()).encode()
    code, out = await probe(server.url + CHAT, "--request", "-", "--json", stdin=body)
    assert (code, json.loads(out)["verdict"], server.requests[0].received) == (status, verdict, body)


BURSTS = [delta("word ") * 15, delta("word ") * 2 + b"data: {"]
EVENTS = {"content-type": "text/event-stream; charset=utf-8"}


@pytest.mark.parametrize(
    ("headers", "reads", "arrivals"),
    [
        (EVENTS, BURSTS, [0] * 15 + [1] * 2),
        (EVENTS | {"content-encoding": "br"}, list(compress("br", BURSTS)), [0] * 15 + [1] * 2),
        (EVENTS | {"content-encoding": "gzip"}, BURSTS, [0, 1]),
        ({"content-type": "application/json"}, [b'{"choices":', b"[]}"], [0, 1]),
    ],
    ids=["events", "compressed events", "corrupt", "document"],
)
def test_a_burst_in_one_read_is_drawn_by_its_events(headers, reads, arrivals):
    answer = Capture(200, headers, list(enumerate(reads)))
    assert event_arrivals(httpx.URL("http://127.0.0.1" + CHAT), chat_request(), answer) == arrivals


async def test_the_drawing_of_any_endpoint_shows_the_size_of_a_burst(harness):
    async def script(peer):
        await peer.start()
        await peer.chunk(delta("word ") * 200 + delta(finish="stop") + DONE)
        await peer.end()

    server = await harness.upstream(script)
    _, out = await probe(server.url + CHAT, "--request", "-", stdin=json.dumps(chat_request()).encode())
    assert "#" in next(line for line in out.splitlines() if "arrived [" in line)


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("", "/_tokenpulse/pulse/v1/messages"),
        ("/llm/?events=30", "/llm/_tokenpulse/pulse/v1/messages?events=30"),
        ("/_tokenpulse/pulse", "/_tokenpulse/pulse/messages"),
        ("/a/_tokenpulse/pulse/v1/responses", "/a/_tokenpulse/pulse/v1/responses"),
    ],
)
def test_where_the_pulse_is_sought(given, path):
    assert pulse_behind(parse_target(f"http://127.0.0.1{given}", 1), "anthropic").url.raw_path.decode() == path
