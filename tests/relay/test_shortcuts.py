"""The relay's ways of saving work give what the plain ways give."""

import asyncio
import random
from contextlib import suppress
from types import SimpleNamespace

import httptools
import pytest

from proxy.relay import failures, watchdog
from proxy.relay.client import protocol
from proxy.relay.client.wire import Wire
from proxy.relay.deadline import Deadline
from proxy.relay.exchange import new_call_id
from proxy.relay.headers import HOP_BY_HOP, to_client, to_upstream
from proxy.relay.upstream.http2 import HTTP1_NAME, HTTP1_VALUE
from proxy.relay.watchdog import Watchdog
from tests.support.harness import until
from tests.support.wire import raw_post

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
FIRST, LAST, END = b"5\r\nfirst\r\n", b"4\r\nlast\r\n", b"0\r\n\r\n"
NAMES = b"host connection te transfer-encoding content-length x-a x-b x-tokenpulse-id x-tokenpulse-tag".split()
VALUES = [b"", b"keep-alive", b"Keep-Alive", b"close", b"X-A , host", b"keep-alive,x-b", b"content-length"]


def end_to_end(headers):
    named = {token.strip().lower() for name, value in headers if name == b"connection" for token in value.split(b",")}
    return [header for header in headers if header[0] not in HOP_BY_HOP | (named - {b"content-length"})]


def test_one_pass_over_the_headers_drops_what_several_would():
    draw = random.Random(1)
    for _ in range(2000):
        headers = [(draw.choice(NAMES), draw.choice(VALUES)) for _ in range(draw.randrange(8))]
        kept = end_to_end(headers)
        upward = [h for h in kept if h[0] != b"host" and not h[0].startswith(b"x-tokenpulse-")]
        framing = [h for h in headers if h[0] == b"transfer-encoding"]
        assert to_upstream(headers, b"up") == [(b"host", b"up"), *upward, *framing]
        assert to_client(headers, "1") == [*(h for h in kept if h[0] != b"x-tokenpulse-id"), (b"x-tokenpulse-id", b"1")]


def test_the_http1_parser_gives_only_headers_that_may_be_written_unchecked():
    given = []
    listener = SimpleNamespace(on_header=lambda name, value: given.append((name.lower(), value)))
    for odd in [*(bytes([byte]) for byte in range(256)), b"\r\n ", b"\r\n\t", b"\n "]:
        for line in (b"%bx: y", b"x%bx: y", b"x%b: y", b"x: %by", b"x: y%by", b"x: y%b", b"connection: a%bb"):
            with suppress(httptools.HttpParserError):
                httptools.HttpResponseParser(listener).feed_data(b"HTTP/1.1 200 OK\r\n%b\r\n\r\n" % (line % odd))
    assert len(given) > 1000
    assert [
        (name, value) for name, value in given if not (HTTP1_NAME.fullmatch(name) and HTTP1_VALUE.fullmatch(value))
    ] == []


@pytest.fixture
def writes(monkeypatch):
    """What the proxy writes to its clients, write by write."""
    written, made = [], Wire.connection_made

    class Noting:
        def __init__(self, transport):
            self._transport = transport

        def __getattr__(self, name):
            return getattr(self._transport, name)

        def write(self, data):
            written.append(data)
            self._transport.write(data)

    monkeypatch.setattr(Wire, "connection_made", lambda wire, transport: made(wire, Noting(transport)))
    return written


@pytest.mark.parametrize(
    "reads",
    [[FIRST + LAST + END], [FIRST, LAST + END], [b"", FIRST, LAST, END], [b"", END], [END]],
    ids=["whole", "two", "apart", "empty", "empty at once"],
)
async def test_what_came_in_one_read_leaves_in_one_write_and_nothing_waits_for_more(harness, writes, reads):
    async def script(peer):
        for number, read in enumerate(reads):
            peer.writer.write(read if number else HEAD + read)
            await until(lambda number=number: len(writes) > number)

    reader, _ = await (await harness.proxy(script)).raw(raw_post())
    await reader.readuntil(b"\r\n" + END)
    head, _, first = writes[0].partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200 OK\r\n") and head.endswith(b"\r\ntransfer-encoding: chunked")
    expected = [read.replace(FIRST + LAST, b"9\r\nfirstlast\r\n") for read in reads]
    assert [first, *writes[1:]] == ([b"", END] if reads == [END] else expected)


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("rest", [b"", b"not a chunk\r\n", b"0\r\n"], ids=["closed", "corrupt", "half an end"])
async def test_a_broken_body_gives_what_came_and_never_an_end(harness, writes, rest, apart):
    async def script(peer):
        if apart:
            peer.writer.write(HEAD)
            await until(lambda: writes)
        peer.writer.write((b"" if apart else HEAD) + FIRST + rest)
        peer.writer.close()

    reader, _ = await (await harness.proxy(script)).raw(raw_post())
    assert (await reader.read()).partition(b"\r\n\r\n")[2] == FIRST


async def test_answers_of_every_framing_follow_each_other_on_one_connection(harness):
    sized = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n"
    # The method, the upstream's answer, and the body that the client must get.
    calls = [
        (b"GET", HEAD + FIRST + END, FIRST + END),
        (b"HEAD", HEAD, b""),
        (b"GET", b"HTTP/1.1 204 No Content\r\n\r\n", b""),
        (b"HEAD", sized, b""),
        (b"GET", sized + b"ok", b"ok"),
        (b"GET", HEAD + END, END),
        (b"GET", HEAD + LAST + END, LAST + END),
    ]
    answers = (answer for _, answer, _ in calls)

    async def script(peer):
        peer.writer.write(next(answers).replace(b"\r\n", b"\r\nconnection: close\r\n", 1))

    requests = b"".join(b"%b /x HTTP/1.1\r\nhost: proxy\r\n\r\n" % method for method, _, _ in calls)
    reader, _ = await (await harness.proxy(script)).raw(requests.removesuffix(b"\r\n") + b"connection: close\r\n\r\n")
    got = (await reader.read()).split(b"HTTP/1.1 ")[1:]
    assert [answer.partition(b"\r\n\r\n")[2] for answer in got] == [body for _, _, body in calls]


async def test_an_http10_client_gets_the_body_without_chunks(harness):
    async def script(peer):
        peer.writer.write(HEAD + FIRST + LAST + END)

    reader, _ = await (await harness.proxy(script)).raw(b"GET /x HTTP/1.0\r\n\r\n")
    head, _, body = (await reader.read()).partition(b"\r\n\r\n")
    assert (b"transfer-encoding" in head, body) == (False, b"firstlast")


async def test_a_body_in_pieces_of_any_size_arrives_whole(harness):
    draw = random.Random(2)
    large = protocol.LARGE_PIECE_BYTES
    pieces = [draw.randbytes(draw.choice([1, 7, large - 1, large, 3 * large])) for _ in range(40)]
    proxy = await harness.proxy()
    head = b"POST /upload HTTP/1.1\r\nhost: proxy\r\ntransfer-encoding: chunked\r\n\r\n"
    reader, _ = await proxy.raw(head + b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces) + END)
    await reader.readuntil(END)
    assert proxy.upstream.requests[0].received == b"".join(pieces)


async def test_watchdogs_that_share_a_timer_fire_and_stop_by_themselves(monkeypatch):
    # Every first look is then at the coming whole second, or the last one.
    monkeypatch.setattr(watchdog, "SHARED_TIMER_FROM_SECONDS", 0.05)
    monkeypatch.setattr(watchdog, "LOOKS_A_LIMIT", 1)
    fired = []
    monkeypatch.setattr(Watchdog, "_look", lambda self, last: fired.append(self))
    first, stopped, third = (Watchdog(0.05, lambda: None) for _ in range(3))
    stopped.stop()
    await until(lambda: len(fired) == 2)
    assert set(fired) == {first, third}


async def test_a_shared_timer_that_fired_early_is_not_joined_again(monkeypatch):
    # The loop's clock can run on while ours stands still, as when a Mac sleeps.
    monkeypatch.setattr(watchdog, "monotonic", lambda: 100.99)
    monkeypatch.setattr(watchdog, "SHARED_TIMER_FROM_SECONDS", 0.01)
    monkeypatch.setattr(watchdog, "LOOKS_A_LIMIT", 1)
    looked = []
    monkeypatch.setattr(Watchdog, "_look", lambda self, last: looked.append(self))
    for _ in range(2):
        newcomer = Watchdog(0.02, lambda: None)
        assert await until(lambda newcomer=newcomer: newcomer in looked)


@pytest.mark.slow
async def test_a_watchdog_that_began_on_a_shared_timer_fires_after_its_limit(monkeypatch):
    monkeypatch.setattr(watchdog, "LOOKS_A_LIMIT", 1)
    limit, fired, loop = watchdog.SHARED_TIMER_FROM_SECONDS, asyncio.Event(), asyncio.get_running_loop()
    began = loop.time()
    Watchdog(limit, fired.set)
    await fired.wait()
    assert loop.time() - began >= limit


@pytest.mark.parametrize("cancelled_too", [False, True])
async def test_a_deadline_takes_back_only_its_own_cancellation(cancelled_too):
    deadline = Deadline()
    call = asyncio.create_task(deadline.run(asyncio.sleep(600)))
    await asyncio.sleep(0)
    deadline.expire(failures.CLIENT_LEFT)
    deadline.expire(failures.CLIENT_STUCK)
    if cancelled_too:
        call.cancel()
    await asyncio.wait([call])
    assert (call.cancelled(), call.cancelling()) == (cancelled_too, cancelled_too)
    assert cancelled_too or call.result() is failures.CLIENT_LEFT


async def test_an_expiry_in_the_turn_of_the_clean_end_cancels_nothing():
    deadline = Deadline()

    async def phases():
        deadline.expire(failures.CLIENT_LEFT)

    assert await deadline.run(phases()) is None
    await asyncio.sleep(0)
    assert not asyncio.current_task().cancelling()


def test_ids_sort_by_the_second_and_differ_within_it():
    ids = [new_call_id(1_800_000_000.5 + second // 2) for second in range(100)]
    assert (len(set(ids)), {len(each) for each in ids}) == (100, {24})
    assert [each[:8] for each in ids] == sorted(each[:8] for each in ids)
