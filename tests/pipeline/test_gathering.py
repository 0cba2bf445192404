"""The analysis of frequent calls waits for company, and still hears of everything in the order in which it happened."""

import asyncio
import random
from itertools import count

import orjson
import pytest

from proxy.observe.record import Transfer
from proxy.pipeline import scheduler
from proxy.pipeline.answer_queue import BATCH_BYTES
from proxy.pipeline.scheduler import MAX_GATHERED_JOBS, SLICES_A_TURN, Scheduler
from proxy.pipeline.taps import Pipeline
from tests.support.harness import until
from tests.support.taps import Bench
from tests.support.wire import SHORT_STREAM, chat_request

FOR_GOOD = 600


async def gathering_bench():
    """Just after a release, so that nothing more runs until something makes it."""
    bench = Bench()
    bench.pipeline = Pipeline(bench.records.recorder, bench.settings.buckets.gap_seconds, FOR_GOOD)
    bench.pipeline.scheduler.gather(iter(()))
    await bench.pipeline.scheduler.drain()
    return bench


def note_what_the_recorder_hears(bench, monkeypatch):
    heard, recorder = [], bench.records.recorder

    def noting(name, id_of):
        original = getattr(recorder, name)
        monkeypatch.setattr(recorder, name, lambda told: (heard.append((name, id_of(told))), original(told))[1])

    noting("arrive", lambda arrival: arrival.call_id)
    noting("answer", lambda call_id: call_id)
    noting("add", lambda observation: observation.call.id)
    return heard


def stages_of_a_call(bench):
    tap = bench.admit()
    tap.request_chunk(orjson.dumps(chat_request("Hello")), True)
    tap.request_sent()
    yield "arrive", tap.id
    tap.response_head(200, [(b"content-type", b"text/event-stream")])
    tap.response_chunk(SHORT_STREAM, 0.1, 0)
    yield "answer", tap.id
    tap.end(Transfer(200, duration_seconds=0.1))
    yield "add", tap.id


@pytest.mark.parametrize("seed", range(3))
async def test_overlapping_calls_reach_the_recorder_in_the_order_of_their_stages(monkeypatch, seed):
    # With the clock stopped, no job is paused however slow the machine is.
    monkeypatch.setattr(scheduler, "monotonic", lambda: 1.0)
    bench = await gathering_bench()
    heard = note_what_the_recorder_hears(bench, monkeypatch)
    turns = [stages_of_a_call(bench) for _ in range(20)] * 3
    random.Random(seed).shuffle(turns)
    happened = [next(call) for call in turns]
    assert len(await bench.settle()) == 20
    assert (heard, bench.room_taken()) == (happened, (0, 0, 0))


async def test_a_large_answer_does_not_wait_for_company():
    bench = await gathering_bench()
    tap = bench.open()
    await asyncio.sleep(0)
    assert bench.room_taken() != (0, 0, 0)
    tap.response_chunk(b":" * BATCH_BYTES, 0.1, 0)
    assert await until(lambda: bench.room_taken() == (0, 0, 0))


def job(ran, name, steps=0):
    for _ in range(steps):
        yield
    ran.append(name)


async def test_a_job_after_a_lull_runs_at_once_and_the_next_ones_when_there_are_enough():
    jobs, ran = Scheduler(FOR_GOOD), []
    for number in range(MAX_GATHERED_JOBS):
        jobs.gather(job(ran, number))
    await until(lambda: not jobs.waiting_jobs)
    assert ran == [0]
    jobs.gather(job(ran, MAX_GATHERED_JOBS))
    await until(lambda: jobs.idle)
    assert ran == list(range(MAX_GATHERED_JOBS + 1))


async def test_gathered_jobs_run_when_their_time_is_up():
    jobs, ran = Scheduler(0.01), []
    for number in range(3):
        jobs.gather(job(ran, number))
    assert await until(lambda: ran == [0, 1, 2])


@pytest.mark.parametrize(("steps", "order"), [(SLICES_A_TURN - 1, "ab"), (SLICES_A_TURN, "ba")])
async def test_only_a_long_job_is_overtaken(monkeypatch, steps, order):
    # Each step then uses up a slice.
    monkeypatch.setattr(scheduler, "monotonic", count(1, scheduler.SLICE_SECONDS * 0.6).__next__)
    jobs, ran = Scheduler(), []
    jobs.add(job(ran, "a", steps))
    jobs.add(job(ran, "b"))
    await jobs.drain()
    assert "".join(ran) == order
