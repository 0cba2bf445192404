"""The findings are the same whether a call is offered by the writer or read from the store."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from time import sleep, time

import pytest

from proxy.diagnose.findings import Watch
from proxy.history import calls, following, storing
from proxy.history.database import store_at
from proxy.history.following import Follower, Offer
from proxy.model import Outcome, Timing, Usage, run_steps
from tests.support.harness import until
from tests.support.stored import line

NOW = 1_800_000_000


def call(number):
    if number % 97 == 0:
        return line(number, NOW + number, usage=Usage(10**15))
    if number % 89 == 0:
        return line(number, NOW + number, outcome="from_a_later_release")
    if 200 <= number < 260:
        return line(number, NOW + number, outcome=Outcome.HTTP_ERROR, status=502)
    return line(number, NOW + number, timing=Timing(first_token_seconds=0.2, duration_seconds=1), usage=Usage(10))


def stored(db, numbers):
    entries = [storing.entry_of(call(number)) for number in numbers]
    return Offer(storing.add(db, entries), [entry.record if entry.sound else None for entry in entries])


def caught_up(db, follower=None):
    run_steps((follower := follower or Follower()).catch_up(db))
    return follower


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_offers_gaps_and_backlogs_gives_the_findings_of_the_store(db, seed):
    draw, follower = random.Random(seed), caught_up(db)
    for start in range(0, 500, 10):
        offer = stored(db, range(start, start + 10))
        # The others are another replica's.
        if draw.random() < 0.8:
            follower.offer(offer)
        if draw.random() < 0.5:
            run_steps(follower.keep_up())
        if draw.random() < 0.1:
            caught_up(db, follower)
    assert caught_up(db, follower).checkpoint() == caught_up(db).checkpoint()
    assert [found["kind"] for found in follower.findings(None, [])] == ["errors"]


def test_readers_that_race_the_writer_take_each_call_once(source, db):
    follower, is_written = caught_up(db), Event()

    def read():
        with closing(store_at(source).open_for_reading()) as own:
            while not is_written.wait(0.001):
                caught_up(own, follower)

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for start in range(0, 300, 5):
                follower.offer(stored(db, range(start, start + 5)))
                for _ in follower.keep_up():
                    sleep(0)
        finally:
            is_written.set()
    assert [reader.exception() for reader in readers] == [None, None]
    assert caught_up(db, follower).checkpoint() == caught_up(db).checkpoint()


async def test_a_proxy_whose_history_was_deleted_follows_the_new_one(harness, tmp_path):
    proxy = await harness.proxy(history=str(tmp_path / "history.db"))
    history, follower = proxy.service.records.history, proxy.service._live_report.follower
    await history.add_all(line(number, time(), outcome=Outcome.HTTP_ERROR, status=502) for number in range(30))
    await until(lambda: follower.is_at(30))
    assert follower.findings(None, [])
    for file in tmp_path.glob("history.db*"):
        file.unlink()
    await history.add_all(line(number, time()) for number in range(3))
    await until(lambda: follower.is_at(3))
    assert "errors" not in [found["kind"] for found in follower.findings(None, [])]


def test_a_backlog_of_offers_is_bounded_and_then_worked_off(db):
    follower = caught_up(db)
    for number in range(3 * following.MAX_OFFERS):
        follower.offer(stored(db, [number]))
    run_steps(follower.keep_up())
    assert follower.sequence == 0
    caught_up(db, follower)
    for number in range(following.MAX_OFFERS):
        follower.offer(last := stored(db, [100 + number]))
        run_steps(follower.keep_up())
    assert follower.is_at(last.first_sequence)


async def test_a_proxy_follows_its_own_calls_without_reading_them_back(harness, tmp_path, monkeypatch):
    proxy = await harness.proxy(history=str(tmp_path / "history.db"))
    history, follower = proxy.service.records.history, proxy.service._live_report.follower
    await until(lambda: follower.is_at(0))
    monkeypatch.setattr(calls, "after", lambda *_: [])
    await history.add_all(line(number, time()) for number in range(30))
    await until(lambda: follower.is_at(30))


async def test_a_proxy_follows_the_calls_of_another_unasked(harness, source, db):
    proxy = await harness.proxy(history=source)
    follower = proxy.service._live_report.follower
    await until(lambda: follower.is_at(0))
    storing.add(db, [storing.entry_of(line("elsewhere", time()))])
    await until(lambda: follower.is_at(1))


async def test_a_fault_in_the_findings_costs_no_record(harness, monkeypatch, caplog):
    monkeypatch.setattr(Watch, "add", lambda *_: 1 / 0)
    proxy = await harness.proxy()
    for count in (1, 2):
        await proxy.chat()
        await proxy.calls(count)
    await until(lambda: "following the history failed with ZeroDivisionError" in caplog.text)
    assert (await proxy.metric("history_up"), await proxy.metric("history_records_lost_total")) == (1, 0)
