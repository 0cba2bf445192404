import asyncio
from contextlib import closing
from math import inf
from random import Random
from time import monotonic
from urllib.parse import urlsplit

import pytest

from bench.common.egress import EgressProxy
from bench.common.sockets import deaf_port
from bench.faults.blows import kinds_of_blow
from bench.faults.catalogue import draw
from bench.faults.checks import violations
from bench.faults.journal import Journal
from bench.faults.mix import HEALTHY, weights
from bench.faults.pace import MOST_CALLS_AHEAD, Pace
from bench.faults.prompts import prompt
from bench.faults.run import Plan, fault_run
from bench.faults.settings import proxy_settings
from bench.faults.traffic import Traffic
from bench.faults.upstream import Upstream
from bench.faults.variants import VARIANTS
from tests.support.harness import until
from tests.support.postgres import need_postgres
from tests.support.programs import program


def survives(name, blow_seconds=None):
    run = asyncio.run(fault_run(VARIANTS[name], Plan(1, concurrency=24, calls=150, rate=50, blow_seconds=blow_seconds)))
    assert violations(run) == []
    assert {result.kind for result in run.results} == set(weights(run.variant))
    assert {blow.kind for blow in run.blows} == set(kinds_of_blow(run.variant) if blow_seconds else ())
    return run


def test_the_proxy_survives_the_mix():
    survives("everything")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain", "tls", "http2", "egress", "add_usage", "sqlite"])
def test_it_survives_over_each_transport_and_under_blows(name):
    survives(name, blow_seconds=0.5)


@pytest.mark.slow
def test_it_survives_every_part_being_killed_and_paused():
    """The variants that are not run here are each a part of this one."""
    program("valkey-server")
    need_postgres()
    run = survives("together", blow_seconds=0.3)
    assert run.stored and run.analysis["reasons for a replica"]["prefix"] and run.analysis["cache results"]["hit"]


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_a_quarter_of_calls_are_faulted_and_no_kind_is_too_rare(variant):
    by_kind = weights(variant)
    total = sum(by_kind.values())
    assert sum(weight for kind, weight in by_kind.items() if kind not in HEALTHY) > total / 4
    assert min(by_kind.values()) / total * 10**6 > 250


def test_a_script_depends_on_its_seed_and_number_alone():
    first, again, other = (draw(VARIANTS["together"], seed, 5000) for seed in (1, 1, 2))
    assert (first.request_wire, first.answer_wire) == (again.request_wire, again.answer_wire)
    assert first.request_body != other.request_body


def test_a_conversation_grows_from_round_to_round():
    first, second = (prompt(1, number, Random(number)).messages for number in (3, 3 + 256))
    assert second[: len(first)] == first and len(second) == len(first) + 2


async def test_calls_wait_for_a_log_that_is_behind_unless_its_proxy_is_dead(tmp_path, monkeypatch):
    monkeypatch.setattr("bench.faults.pace._LONGEST_WAIT_SECONDS", 600)
    log = tmp_path / "calls.jsonl"
    log.write_text('{"session":"call-5"}\n')
    pace = Pace(inf, [log])
    await pace.wait(MOST_CALLS_AHEAD + 5, ())
    waiting = asyncio.create_task(pace.wait(MOST_CALLS_AHEAD + 6, ()))
    await asyncio.sleep(0.05)
    assert not waiting.done()
    # One worker has caught up, and the other has not.
    log.write_text('{"session":"call-4"}\n{"session":"call-5"}\n{"session":"call-200"}\n')
    await asyncio.sleep(0.05)
    assert not waiting.done()
    log.write_text('{"session":"call-6"}\n{"session":"call-1"}\n')
    await waiting
    await pace.wait(10**6, {0})


async def test_the_egress_proxy_leads_only_from_the_named_port_to_the_upstream():
    def greet(_, writer):
        writer.write(b"hello")
        writer.close()

    async def connect(url, port):
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        writer.write(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % port)
        writer.write_eof()
        with closing(writer):
            return await reader.read()

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as upstream:
        upstream_port = upstream.sockets[0].getsockname()[1]
        with deaf_port() as named_port:
            async with EgressProxy(named_port, upstream_port).serving() as url:
                assert await connect(url, named_port) == b"HTTP/1.1 200 Connection established\r\n\r\nhello"
                assert (await connect(url, upstream_port)).startswith(b"HTTP/1.1 403")


@pytest.mark.slow
async def test_tasks_return_to_their_baseline(harness, tmp_path):
    traffic, journal = Traffic(VARIANTS["plain"], 2), harness.stack.enter_context(closing(Journal(tmp_path / "notes")))
    port = await harness.stack.enter_async_context(Upstream(traffic.in_flight.get, journal).serving())
    proxy = await harness.proxy(**proxy_settings(f"http://127.0.0.1:{port}"))
    baseline, deadline = len(asyncio.all_tasks()), monotonic() + 2
    await traffic.play([proxy.port], None, concurrency=24, pace=Pace(50), done=lambda: monotonic() > deadline)
    await until(lambda: len(asyncio.all_tasks()) <= baseline)
    assert await proxy.metric("requests_in_flight") == 0
