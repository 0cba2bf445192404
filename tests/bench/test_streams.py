"""The benchmarks' upstream must send what providers send, or a relay could be tuned to bytes that nobody sees."""

import json

import pytest

from bench.calls.workloads import WORKLOADS
from bench.common.apis import ANTHROPIC, OPENAI
from bench.common.streams.chat_events import ChatEvents
from bench.common.streams.message_events import MessageEvents
from bench.common.streams.stamps import StampReader
from tests.support.observing import observe, one_a_second
from tests.support.recordings import RECORDED, body_of, read


def pieces(events):
    return [events.opening(), events.token(b"one"), events.token(b" two"), events.ending(2)]


def documents(body):
    return [json.loads(line[6:]) for line in body.splitlines() if line.startswith(b"data: {")]


def key_paths(value, path=""):
    if isinstance(value, dict):
        return {found for key, each in value.items() for found in key_paths(each, f"{path}.{key}")}
    if isinstance(value, list) and value:
        return {found for each in value for found in key_paths(each, path)}
    return {path}


@pytest.mark.parametrize(
    ("make", "recording"),
    [
        (ChatEvents, "openai-chat/openai-stream-cache-read.json"),
        (MessageEvents, "anthropic/anthropic-stream-cache-read.json"),
    ],
)
def test_a_stream_has_every_field_of_a_recorded_one(make, recording):
    real = documents(body_of(read(RECORDED / recording)["response"]))
    ours = documents(b"".join(pieces(make(1, 2000, 1950))))
    assert key_paths(real) <= key_paths(ours)


@pytest.mark.parametrize("make", [ChatEvents, MessageEvents])
def test_the_same_text_comes_in_events_of_many_lengths(make):
    events = make(1, 2000, 1950)
    assert len({len(events.token(b"same")) for _ in range(200)}) > 10


@pytest.mark.parametrize(
    ("make", "api", "workload", "cached"),
    [(ChatEvents, OPENAI, "short", 1920), (MessageEvents, ANTHROPIC, "short-anthropic", 1950)],
)
def test_the_proxy_and_the_load_both_read_a_stream_to_its_end(make, api, workload, cached):
    sent = pieces(make(1, 2000, 1950))
    call = observe(one_a_second(*sent), api.path, WORKLOADS[workload].batch(0.01, 1).measured[0].body)
    assert (call.outcome, call.observer_errors, call.timing.first_token_seconds) == ("ok", 0, 2)
    assert (call.usage.input_tokens, call.usage.cache_read_tokens, call.usage.output_tokens) == (2000, cached, 2)

    reader = StampReader()
    reader.feed(b"".join(sent[:-1]))
    assert not reader.done
    reader.feed(sent[-1])
    assert reader.done


def test_a_chat_stream_has_no_usage_unless_it_was_asked_for():
    assert b"usage" not in b"".join(pieces(ChatEvents(1, 2000, 1950, with_usage=False)))
