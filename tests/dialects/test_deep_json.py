"""JSON may nest deeper than Python's stack, and still be parsed."""

import json

import pytest

from proxy.cache.comparing.memory import Memory
from proxy.cache.diagnoser import Diagnoser
from proxy.cache.judging.rules import Rules
from proxy.dialects.fields import dump
from proxy.pipeline.finished import FinishedCall, record_finished

CORE = {"b": [1, 2.5, None, {}, [], "\ud83d é\n"], "a": {'"': True, "": 2**70}}
# Past Python's stack, and within what orjson reads.
DEEP = "[" * 1010 + "%d" + "]" * 1010


@pytest.mark.parametrize("sort_keys", [False, True])
def test_a_deep_value_is_spelt_as_a_shallow_one_is(sort_keys):
    value, depth = CORE, 20_000
    for _ in range(depth):
        value = [value]
    core = json.dumps(CORE, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)
    assert dump(value, sort_keys=sort_keys) == "[" * depth + core + "]" * depth


@pytest.mark.parametrize("field", [f'"tools": [{{"a": {DEEP}}}]', f'"tool_choice": {DEEP}'], ids=["tool", "setting"])
def test_deep_prompts_and_answers_are_measured(field):
    call = f'{{"functionCall": {{"args": {DEEP % 0}}}}}'
    answer = f'{{"candidates": [{{"content": {{"parts": [{call}]}}, "finishReason": "STOP"}}]}}'.encode()
    chats = [f'{{"model": "m", "messages": [{{"content": "Hi"}}], {field % leaf}}}'.encode() for leaf in (1, 2)]
    calls = [FinishedCall("/v1/chat/completions", chat, 429, {}, []) for chat in chats]
    calls.append(FinishedCall("/models/m:generateContent", b'{"contents": []}', 200, {}, [(1, 0, answer)]))
    records = record_finished(calls, Diagnoser(b"key", Rules(), Memory(2**20, started_at=0)))
    assert [(record.observer_errors, record.outcome) for record in records] == [(0, "http_error")] * 2 + [(0, "ok")]
