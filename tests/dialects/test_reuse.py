"""Passing over the messages that were laid out before gives the prompt that reading them all gives."""

import json
from dataclasses import asdict, replace
from random import Random
from statistics import mean

import orjson
import pytest

from bench.cache_cost import agents
from proxy.cache.fingerprints import taking
from proxy.cache.fingerprints.hashing import Hasher
from proxy.cache.fingerprints.taking import MAX_MEMO_BYTES, take_fingerprint
from proxy.cache.lineage.marks import take_marks
from proxy.dialects import parsing
from proxy.dialects.prompt import Prompt
from proxy.dialects.reuse import history
from proxy.dialects.reuse.history import MAX_LAYOUT_BYTES, histories_of
from proxy.dialects.reuse.memo import Memo
from proxy.dialects.reuse.segments import RecalledSegment, read_segment
from proxy.model import run_steps
from proxy.observe.request import read_request
from tests.support.heap import held_by
from tests.support.sent import edited_conversation, shared_requests

HASHER = Hasher(b"key", b"scope")
CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
INVOKE = "/model/m/invoke"
# Room for a few runs or segments, so that it forgets all the time.
CRAMPED_BYTES = 4000


def shorten_runs(monkeypatch, run_bytes):
    monkeypatch.setattr(parsing, "ONE_STEP_BYTES", 100)
    monkeypatch.setattr(parsing, "GUESSED_RUN_BYTES", run_bytes)
    monkeypatch.setattr(parsing, "SHORT_RUN_BYTES", run_bytes // 4)
    monkeypatch.setattr(history, "LATEST_ITEMS", 2)
    monkeypatch.setattr(taking, "BATCH_SEGMENTS", 5)


def laid_out(path, body, layouts=None, credential="key"):
    histories = layouts and histories_of(layouts, "route", credential)
    request = run_steps(read_request("POST", path, {}, [body], histories))
    lay_out = request.dialect.lay_out
    return run_steps(lay_out(request.body, request.parameters)) if lay_out else Prompt()


def recalled_in(prompt):
    return sum(isinstance(segment, RecalledSegment) for segment in prompt.segments)


def fingerprint_of(prompt, *memo):
    """With the marks, which also come from the memo."""
    text = run_steps(take_fingerprint(prompt, HASHER, *memo))
    return asdict(text.fingerprint), run_steps(take_marks(prompt, text))


def recalled_while_agreeing(requests):
    """How many segments were recalled. Each of the two memos is tried roomy, and cramped."""
    sizes = ((MAX_LAYOUT_BYTES, MAX_MEMO_BYTES), (MAX_LAYOUT_BYTES, CRAMPED_BYTES), (CRAMPED_BYTES, MAX_MEMO_BYTES))
    memos, recalled = [(Memo(layouts), Memo(numbers)) for layouts, numbers in sizes], 0
    for path, body in requests:
        plain = laid_out(path, body)
        plain_fingerprint = fingerprint_of(plain)
        for layouts, numbers in memos:
            prompt = laid_out(path, body, layouts)
            recalled += recalled_in(prompt)
            assert fingerprint_of(prompt, numbers) == plain_fingerprint
            assert [(each.where, each.kind, each.characters) for each in prompt.segments] == [
                (each.where, each.kind, len(each.text)) for each in plain.segments
            ]
            assert replace(prompt, segments=list(map(read_segment, prompt.segments))) == plain
    return recalled


@pytest.mark.slow
def test_the_shared_cases_and_frameworks_requests(monkeypatch):
    shorten_runs(monkeypatch, 3000)
    assert recalled_while_agreeing(shared_requests()) > 1000


@pytest.mark.parametrize("path", agents.APIS)
def test_edited_conversations(path, monkeypatch):
    shorten_runs(monkeypatch, 5000)
    assert recalled_while_agreeing(edited_conversation(path, rounds=8, turns=10)) > 50


@pytest.mark.parametrize("path", agents.APIS)
def test_a_grown_conversation_is_read_only_near_its_end(path, monkeypatch):
    """Over enough turns for short runs to become a long one."""
    random, layouts, numbers = Random(1), Memo(MAX_LAYOUT_BYTES), Memo(MAX_MEMO_BYTES)
    session, read_by_turn = agents.new_session(random, rounds=70), []
    monkeypatch.setattr(RecalledSegment, "read", lambda segment: pytest.fail(f"{segment.where} was read after all"))
    for _ in range(40):
        session.rounds.append(agents.new_round(random))
        prompt = laid_out(path, orjson.dumps(agents.APIS[path](session)), layouts)
        fingerprint_of(prompt, numbers)
        read_by_turn.append(len(prompt.segments) - recalled_in(prompt) - agents.TOOLS)
    # A round is three or four segments, and a long run is some thirty rounds.
    assert mean(read_by_turn[1:]) < 30


MARKER = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
# Items that each API reads in its own way. Some add nothing, and some change what came before them.
ODD_ITEMS = (
    {"role": "user", "content": ""} | MARKER,
    {"role": "user", "content": [{"type": "text", "text": ""} | MARKER]},
    {"role": "user", "content": [{"cachePoint": {"type": "default"}}]},
    {"role": "user", "content": [{"type": "text", "text": "Marked at 10:41."} | MARKER]},
    {"role": "user", "content": [{"type": "image", "source": {"type": "base64", "data": "AAAA"}}]},
    {"role": "assistant", "content": [{"type": "compaction", "content": "So far."}]},
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}], "reasoning_content": "Well."},
    {"role": "system", "content": "New rules."},
    {"role": "user", "content": "Half \ud83d of an emoji"},
    {"role": "user", "content": [{"role": "a"}, {"role": "b"}]},
    {"type": "compaction", "encrypted_content": "gAAA"},
    {"type": "item_reference", "id": "item"},
    {"role": "user"},
    None,
)
FIELDS_BY_PATH = {
    CHAT: "messages",
    MESSAGES: "messages",
    INVOKE: "messages",
    "/model/m/converse": "messages",
    "/api/chat": "messages",
    "/v2/chat": "messages",
    "/v1/completions": "messages",
    RESPONSES: "input",
    "/v1beta/interactions": "input",
    "/v1beta/models/m:generateContent": "contents",
}


def invented_item(random):
    if random.random() < 0.15:
        return random.choice(ODD_ITEMS)
    block = {"text": f"Turn {random.random()} é"}
    return {"role": random.choice(("user", "assistant")), "content": [block], "parts": [block]}


def invented_requests(seed):
    """One growing list, which is sent to any API, with its fields in any order, and sometimes loses an item."""
    random = Random(seed)
    items = [invented_item(random) for _ in range(12)]
    style = random.choice(({}, {"indent": 1}, {"separators": (",", ":")}))
    for path in random.sample(list(FIELDS_BY_PATH), 4):
        for _ in range(3):
            items.append(invented_item(random))
            if random.random() < 0.2:
                del items[random.randrange(len(items))]
            fields = [("model", "m"), (FIELDS_BY_PATH[path], items), ("context_management", random.random() < 0.5)]
            yield path, json.dumps(dict(random.sample(fields, len(fields))), **style).encode()


def test_odd_items_in_every_api(monkeypatch):
    shorten_runs(monkeypatch, 600)
    assert sum(recalled_while_agreeing(invented_requests(seed)) for seed in range(20)) > 1000


def plain_turns(count, **fields):
    messages = [{"role": "user", "content": f"secret-{turn}"} for turn in range(count)]
    return orjson.dumps({"model": "m", "messages": messages, **fields})


def test_invoke_tells_its_format_from_messages_that_were_passed_over(monkeypatch):
    shorten_runs(monkeypatch, 300)
    typed = {"role": "user", "content": [{"type": "text", "text": "a"} | MARKER], "tool_calls": [{"id": "call"}]}
    untyped = [{"role": "user", "content": [{"text": "b"}]}] * 20
    body = orjson.dumps({"messages": [*untyped, typed, *untyped]})
    assert recalled_while_agreeing([(INVOKE, body)] * 2)


@pytest.mark.parametrize(("limit", "owner"), [("MAX_SEGMENTS", "prompt"), ("MAX_VALUES", "parsing")])
def test_what_is_passed_over_counts_toward_the_limits(limit, owner, monkeypatch):
    shorten_runs(monkeypatch, 300)
    monkeypatch.setattr(f"proxy.dialects.{owner}.{limit}", 100)
    bodies = [plain_turns(count) for count in range(25, 130, 5)]
    assert recalled_while_agreeing((CHAT, body) for body in bodies)
    assert not laid_out(CHAT, bodies[-1]).segments


def test_another_credential_gains_nothing_and_no_text_is_kept(monkeypatch):
    shorten_runs(monkeypatch, 300)
    layouts, body = Memo(MAX_LAYOUT_BYTES), plain_turns(50)
    recalled = [recalled_in(laid_out(CHAT, body, layouts, key)) for key in ("secret-a", "secret-b", "secret-a")]
    assert [count > 0 for count in recalled] == [False, False, True]
    assert held_by(layouts, "secret") == []
