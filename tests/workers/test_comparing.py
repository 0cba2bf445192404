"""A worker keeps each prompt's text, and its supervisor compares the digests."""

import asyncio
import pickle
import time
from copy import deepcopy
from random import Random

import httpx
import orjson
import psutil
import pytest

from bench.common.replaying import new_diagnoser, replay
from bench.outside_traffic.frameworks import load_scenarios
from proxy.cache.call_updates import Answered, Arrived, Finished
from proxy.cache.digesting import Arrival
from proxy.dialects import recognise
from proxy.dialects.base import CacheClues
from proxy.dialects.reuse.history import MAX_LAYOUT_BYTES, histories_of
from proxy.dialects.reuse.memo import Memo
from proxy.dialects.reuse.segments import RecalledSegment
from proxy.model import Call, Usage, run_steps
from proxy.observe.call import Observation
from proxy.observe.request import read_request
from proxy.pipeline import finished, scheduler
from proxy.pipeline.recorder import Recorder
from proxy.runtime.listening import listen, origin
from proxy.runtime.workers import held_prompts, inbox, supervisor
from proxy.runtime.workers.channel import Channel
from proxy.runtime.workers.encoding import decode_observation, encode_observation
from proxy.runtime.workers.remote import MAX_UNCOMPARED_PROMPTS
from proxy.settings.schema import Settings
from tests.support import cases, recordings
from tests.support.caching import chat, prose
from tests.support.fleet import callers, supervised
from tests.support.harness import until
from tests.support.heap import held_by
from tests.support.programs import tokenpulse
from tests.support.recordings import SHARED
from tests.support.split import Supervising
from tests.support.wire import CHAT, chat_request

RULES, CREDENTIAL = prose("rules", 1500), "sk-not-for-the-supervisor"
UNCACHED = Usage(input_tokens=2500, cache_read_tokens=0, output_tokens=5)


def stamped(minute):
    return chat(f"It is 10:{minute:02}:07.\n\n{RULES}")


def begin(worker, call_id, body, at=10):
    dialect, parameters = recognise("POST", CHAT, body)
    prompt = run_steps(dialect.lay_out(body, parameters))
    worker.recorder.expect()
    run_steps(worker.recorder.arrive(Arrival(call_id, "r", "gpt-4o", CREDENTIAL, prompt, at)))


def make_call(worker, call_id, body, at=10):
    begin(worker, call_id, body, at)
    call = Call(id=call_id, started_at="", route="r", model="gpt-4o", usage=UNCACHED)
    worker.recorder.add(Observation(call, CacheClues(), []))


@pytest.fixture
async def supervising():
    return Supervising(new_diagnoser())


@pytest.fixture
async def worker(supervising):
    async with supervising.worker() as worker:
        yield worker


@pytest.fixture
def same_with_workers(monkeypatch):
    """Plays calls in one process, and then tells two workers in turn all that its recorder was told."""
    told = []

    class Listening(Recorder):
        def arrive(self, arrival):
            told.append((arrival.call_id, lambda recorder: run_steps(recorder.arrive(arrival))))
            return super().arrive(arrival)

        def answer(self, call_id):
            told.append((call_id, lambda recorder: recorder.answer(call_id)))
            super().answer(call_id)

        def add(self, observation):
            as_observed = deepcopy(observation)
            told.append((observation.call.id, lambda recorder: recorder.add(as_observed)))
            super().add(observation)

    monkeypatch.setattr(finished, "Recorder", Listening)

    async def check(play):
        told.clear()
        expected, supervising = play(new_diagnoser()), Supervising(new_diagnoser())
        async with supervising.worker() as first, supervising.worker() as second:
            for call_id, tell in told:
                worker = (first, second)[int(call_id) % 2]
                tell(worker.recorder)
                await worker.settle()
        records = sorted(supervising.records, key=lambda call: int(call.id))
        assert list(map(orjson.dumps, records)) == list(map(orjson.dumps, expected))
        return first.questions + second.questions

    return check


async def test_the_shared_cases_have_the_same_records_as_in_one_process(same_with_workers):
    names = sorted(path.name.removesuffix(".json.gz") for path in cases.CASES.glob("*.json.gz"))
    if not names:
        pytest.skip(f"no cases in {cases.CASES}")
    for name in names:
        await same_with_workers(lambda one, name=name: finished.record_finished(cases.finished_calls(name), one))


@pytest.mark.slow
async def test_frameworks_have_the_same_records_as_in_one_process(same_with_workers):
    if not (scenarios := load_scenarios(SHARED / "frameworks")):
        pytest.skip(f"no traffic in {SHARED / 'frameworks'}")
    questions = [await same_with_workers(lambda one, calls=calls: replay(calls, one)) for calls in scenarios.values()]
    assert any(questions)


def test_real_answers_observations_cross_unchanged():
    if not (paths := [case.values[0] for case in recordings.cases() if case.values[0]]):
        pytest.skip(f"no recordings in {recordings.RECORDED}")
    for path in paths:
        recording = recordings.read(path)
        request, response = recording["request"], recording["response"]
        chunks = recordings.cut(recordings.body_of(response), Random(path.name), 20)
        reads = [(0.1 * number, 0.0, chunk) for number, chunk in enumerate(chunks, 1)]
        answer = response["status"], response["headers"], reads
        sent = finished.observe_finished(
            finished.FinishedCall(request["path"], recordings.body_of(request), *answer, request["method"])
        )
        assert decode_observation(encode_observation(sent)) == sent, path


@pytest.mark.parametrize("odd", ['"\\ud800"', '"\\u0000é"', "1e400", "9" * 30, "1.5", "-1", "true", "[1]", "{}"])
@pytest.mark.parametrize("path", [CHAT, "/v1/responses", "/v1/messages"])
async def test_odd_values_give_the_same_records_as_in_one_process(same_with_workers, path, odd):
    def with_odd(*names):
        return "".join(f'"{name}": {odd}, ' for name in names)

    asked = with_odd(
        "model", "max_tokens", "max_output_tokens", "previous_response_id", "prompt_cache_retention", "user"
    )
    request = f'{{{asked}"input": "Hello", "messages": [{{"role": "user", "content": "Hello"}}]}}'
    usage = with_odd("completion_tokens", "output_tokens") + '"prompt_tokens": 9, "input_tokens": 9'
    answer = f'{{{with_odd("id", "model", "service_tier")}"usage": {{{usage}}}}}'
    reads = [(0.1, 0.0, answer.encode())]
    call = finished.FinishedCall(path, request.encode(), 200, {"content-type": "application/json"}, reads)
    await same_with_workers(lambda one: finished.record_finished([call, call], one))


def turns(count):
    return [{"role": ("user", "assistant")[turn % 2], "content": prose(turn, 100)} for turn in range(count)]


ORDINARY = {
    "a conversation that grows": lambda call: chat(RULES) | {"messages": turns(2 * call + 9)},
    "a new question": lambda call: chat(RULES, prose(f"question {call}", 300)),
    "an all-new prompt": lambda call: chat(prose(f"rules {call}", 1500), prose(f"question {call}")),
}


@pytest.mark.parametrize("name", ORDINARY)
async def test_ordinary_prompts_need_no_question(supervising, worker, name):
    for call in range(5):
        make_call(worker, str(call), ORDINARY[name](call))
        await worker.settle()
    assert (len(supervising.records), worker.questions) == (5, 0)


FAULTS = {
    "volatile_value": (stamped(1), stamped(2)),
    "keys_reordered": tuple(chat(f"Use {keys} here.\n\n{RULES}") for keys in ('"a": x, "b": y', '"b": y, "a": x')),
    "text_moved": (
        chat(RULES) | {"messages": turns(19)},
        chat(RULES) | {"messages": [{"role": "user", "content": "\n".join(f"Me: {t['content']}" for t in turns(19))}]},
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
async def test_each_kind_of_question_is_answered_and_no_text_crosses_or_stays(supervising, worker, cause):
    for call, body in enumerate(FAULTS[cause]):
        make_call(worker, str(call), body)
        await worker.settle()
    assert (supervising.records[-1].cache.cause, worker.questions > 0) == (cause, True)
    words, sent = FAULTS[cause][1]["messages"][0]["content"][-60:-30], pickle.dumps(worker.heard)
    assert [secret for secret in (words, "10:02", CREDENTIAL) if secret.encode() in sent] == []
    worker.recorder.report({}, [], {})
    assert held_by(worker.recorder, words) == held_by(worker.recorder, CREDENTIAL) == []


async def leave_a_question_open(worker):
    make_call(worker, "first", stamped(1))
    make_call(worker, "asked about", stamped(2), at=11)
    make_call(worker, "behind it", chat(prose("other rules")), at=12)
    await worker.be_heard()


async def test_a_paused_worker_holds_up_only_its_own_records(supervising, worker):
    await leave_a_question_open(worker)
    async with supervising.worker() as other:
        make_call(other, "elsewhere", stamped(3), at=13)
        await other.settle()
    await worker.settle()
    assert [(call.id, call.cache.follows) for call in supervising.records[:3]] == [
        ("first", None),
        ("elsewhere", "asked about"),
        ("asked about", "first"),
    ]
    assert [call.cache.cause for call in supervising.records[1:3]] == ["volatile_value"] * 2
    assert supervising.records[3].id == "behind it"


async def test_a_worker_that_dies_with_a_question_open_loses_only_that_verdict(supervising, worker):
    await leave_a_question_open(worker)
    begin(worker, "in flight", stamped(3), at=13)
    await worker.be_heard()
    assert (worker.inbox.close(), supervising.lost) == (1, 1)
    assert [(call.id, call.shed, call.cache.result) for call in supervising.records] == [
        ("first", None, "cold"),
        ("asked about", "comparison", "unknown"),
        ("behind it", None, "cold"),
    ]
    assert supervising.diagnoser.memory.waiting.is_empty()


async def test_a_question_that_fails_costs_the_verdict_and_not_the_record(supervising, worker, caplog):
    await leave_a_question_open(worker)
    await worker.inbox.take(("finding", 1, None))
    assert [call.cache.result for call in supervising.records] == ["cold", "unknown", "cold"]
    assert [call.observer_errors for call in supervising.records] == [0, 1, 0]
    assert "NoFinding" in caplog.text


async def test_no_text_waits_long_for_a_supervisor_that_has_stopped(supervising, worker, monkeypatch, caplog):
    make_call(worker, "first", stamped(1))
    make_call(worker, "asked about", stamped(2), at=11)
    worker.recorder.report({}, [], {})
    assert held_by(worker.recorder, RULES[:30])
    characters, much_later = worker.recorder.prompts.characters, time.monotonic() + 60
    monkeypatch.setattr(held_prompts, "monotonic", lambda: much_later)
    worker.recorder.report({}, [], {})
    assert held_by(worker.recorder, RULES[:30]) == []
    # Their digests still wait, so they still count against sending more.
    assert (len(worker.recorder.prompts), worker.recorder.prompts.characters) == (2, characters)
    await worker.settle()
    assert [(call.cache.result, call.shed, call.observer_errors) for call in supervising.records] == [
        ("cold", None, 0),
        ("unknown", "comparison", 0),
    ]
    assert not caplog.text


async def test_a_prompt_whose_digest_cannot_be_read_is_dropped(worker):
    begin(worker, "garbled", stamped(0))
    await worker.be_heard(garbling=True)
    worker.recorder.report({}, [], {})
    assert held_by(worker.recorder, RULES[:30]) == []


@pytest.mark.parametrize("path", [CHAT, "/v1/messages"])
async def test_nothing_of_a_long_conversation_stays_in_either_process(supervising, worker, path):
    """It is long enough for its runs to be recalled, and an edit near its start has one of them parsed after all."""
    layouts, recalled = Memo(MAX_LAYOUT_BYTES), 0
    history = [turn | {"content": f"{turn['content']} secret-4711 at 10:41:07."} for turn in turns(401)]
    edited = [*history[:90], history[90] | {"content": history[90]["content"].replace("10:41", "10:42")}, *history[91:]]
    for number, messages in enumerate((history[:-2], history, edited)):
        body, histories = orjson.dumps({"model": "m", "messages": messages}), histories_of(layouts, "r", CREDENTIAL)
        request = run_steps(read_request("POST", path, {}, [body], histories))
        prompt = run_steps(request.dialect.lay_out(request.body, request.parameters))
        recalled += sum(isinstance(segment, RecalledSegment) for segment in prompt.segments)
        run_steps(worker.recorder.arrive(Arrival(str(number), "r", "m", CREDENTIAL, prompt, 10)))
        worker.recorder.answer(str(number))
        assert held_by(worker.recorder, "secret-4711")
        await worker.settle()
    worker.recorder.report({}, [], {})
    assert recalled and worker.questions
    kept = [layouts, worker.recorder, worker.inbox, worker.heard]
    assert held_by(kept, "secret-4711") == held_by(kept, CREDENTIAL) == []


async def test_a_message_that_cannot_be_read_costs_no_other_call(supervising, worker):
    make_call(worker, "garbled", stamped(0))
    await worker.be_heard(garbling=True)
    await leave_a_question_open(worker)
    await worker.settle()
    assert (supervising.records[1].cache.cause, supervising.lost, worker.inbox.close()) == ("volatile_value", 1, 0)


async def test_replicas_hear_of_a_call_in_order_though_its_answer_overtook_its_comparison(supervising, worker):
    updates = []
    supervising.diagnoser.announce = updates.append
    await leave_a_question_open(worker)
    await worker.settle()
    assert [type(update) for update in updates if update.call_id == "asked about"] == [Arrived, Answered, Finished]


async def test_a_worker_holds_only_so_many_prompts_for_a_supervisor_that_is_behind(worker):
    for call in range(MAX_UNCOMPARED_PROMPTS):
        assert worker.recorder.can_compare()
        begin(worker, str(call), chat("Be brief."))
    assert not worker.recorder.can_compare()
    await worker.settle()
    assert (worker.recorder.can_compare(), worker.recorder.prompts.characters) == (True, 0)


@pytest.mark.slow
async def test_real_workers_answer_questions_up_to_their_last_call(harness, tmp_path):
    upstream, log = await harness.upstream(), tmp_path / "calls.jsonl"
    with tokenpulse(tmp_path, "serve", "--upstream", upstream.url, "--workers", 2, "--log", log) as process:
        async with httpx.AsyncClient(base_url=process.url) as client:
            for minute in range(4):
                await client.post(CHAT, json=chat_request(messages=stamped(minute)["messages"]))
        process.terminate()
        await until(lambda: process.poll() is not None)
    causes = [orjson.loads(line)["cache"]["cause"] for line in log.read_text().splitlines()]
    assert causes[1:] == ["volatile_value"] * 3


@pytest.mark.slow
async def test_records_that_wait_for_a_paused_worker_are_written_before_the_outputs_close(harness, monkeypatch):
    send, records, upstream = Channel.send, [], await harness.upstream()
    # No question reaches a worker, as if it had been paused just before.
    monkeypatch.setattr(Channel, "send", lambda self, *message: message[0] == "question" or send(self, *message))
    monkeypatch.setattr(supervisor, "STOP_SECONDS", 0.2)
    service = supervisor.Supervisor(Settings(workers=2, upstream=upstream.url), listen("127.0.0.1", 0))
    service.records.outputs["list"] = lambda call, _: records.append(call)
    async with service.records.running():
        async with service._relaying(), httpx.AsyncClient(base_url=origin("127.0.0.1", service.port)) as client:
            for minute in range(2):
                await client.post(CHAT, json=chat_request(messages=stamped(minute)["messages"]))
            await until(lambda: any(worker.inbox._endings for worker in service._workers))
            for worker in service._workers:
                psutil.Process(worker.process.pid).suspend()
        assert [call.shed for call in records] == [None, "comparison"]


@pytest.mark.slow
async def test_real_workers_take_up_a_key_that_replaces_the_first(harness):
    service, process = await supervised(harness, upstream=(await harness.upstream()).url)
    clients, records = list((await callers(harness, process)).values()), []
    service.records.outputs["list"] = lambda call, _: records.append(call)
    for number, client in enumerate(clients * 2):
        if number == len(clients):
            service.records.diagnoser.replace_key(b"k" * 32, time.time())
        # The supervisor answers this over the same channel, and so after it has told of the key.
        await client.get("/metrics")
        await client.post(CHAT, json=chat_request(RULES))
        await until(lambda number=number: len(records) > number)
    assert [call.cache.follows for call in records] == [None, records[0].id, None, records[2].id]


async def test_records_do_not_pile_up_behind_a_reply_that_is_at_the_end_of_a_backlog(supervising, worker, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_WAITING_ENDINGS", 5)
    await leave_a_question_open(worker)
    for call in range(5):
        make_call(worker, str(call), chat("Be brief."))
    await worker.be_heard()
    assert [call.shed for call in supervising.records] == [None, "comparison", *[None] * 6]
    await worker.settle()
    worker.recorder.report({}, [], {})
    assert (len(supervising.records), len(worker.recorder.prompts), worker.inbox.close()) == (8, 0, 0)


async def test_other_workers_have_turns_while_waiting_records_are_written(supervising, worker, monkeypatch):
    monkeypatch.setattr(scheduler, "SLICE_SECONDS", 0)
    monkeypatch.setattr(scheduler, "PACED_SHARE_OF_TURN", 0)
    await leave_a_question_open(worker)
    settling, written = asyncio.create_task(worker.settle()), set()
    while not settling.done():
        written.add(len(supervising.records))
        await asyncio.sleep(0)
    assert written == {1, 2, 3}
