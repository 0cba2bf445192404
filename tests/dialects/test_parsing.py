import gzip
import json
import tracemalloc
from random import Random

import orjson
import pytest

from proxy.dialects import parsing
from proxy.dialects.fields import load
from proxy.dialects.parsing import MAX_VALUES, ONE_STEP_BYTES, parse
from proxy.model import run_steps
from proxy.observe.request import read_request

CHAT = "/v1/chat/completions"
AWKWARD = ["a", " ", ",", "{", "}", "[", "]", '"', "\\", "\n", "é", "語", "😀", "\ud83d ", ',{"role"', "\\u0041", ":"]


@pytest.fixture
def tiny_windows(monkeypatch):
    """So that small documents are cut everywhere."""
    monkeypatch.setattr(parsing, "ONE_STEP_BYTES", 40)
    monkeypatch.setattr(parsing, "GUESSED_RUN_BYTES", 90)
    monkeypatch.setattr(parsing, "SCANNED_RUN_BYTES", 30)
    monkeypatch.setattr(parsing, "ONE_STEP_STRING_BYTES", 30)


def invented(random, depth=0):
    shape = random.randrange(5 if depth < 4 else 2) if depth else random.choice((2, 3, 4))
    size = random.choice((0, 1, 2, 6))
    if shape == 0:
        return random.choice((None, True, 0, -17, 2.5e-9, float("-inf")))
    if shape == 1:
        return "".join(random.choices(random.sample(AWKWARD, 3), k=size * 9))
    if shape == 2:
        return [invented(random, depth + 1) for _ in range(size)]
    if shape == 3:
        return [{"role": invented(random, depth + 1)} for _ in range(size)]
    return {random.choice(AWKWARD) * random.choice((1, 20)): invented(random, depth + 1) for _ in range(size)}


def spelt(random):
    style = random.choice(({}, {"indent": 2}, {"separators": (",", ":")}))
    return json.dumps(invented(random), ensure_ascii=random.random() < 0.5, **style).encode(errors="backslashreplace")


def outcome(read, payload):
    try:
        return json.dumps(read(payload))
    except ValueError:
        return "refused"


def in_steps(payload):
    return run_steps(parse(payload)).value


def test_parsing_in_steps_gives_what_the_standard_parser_gives(tiny_windows):
    random = Random(1)
    for _ in range(600):
        payload = spelt(random)
        assert outcome(in_steps, payload) == json.dumps(json.loads(payload)), payload


def test_damaged_json_is_refused_as_the_standard_parser_refuses_it(tiny_windows):
    random = Random(2)
    for _ in range(1500):
        payload = spelt(random)
        at = random.randrange(len(payload))
        mark = random.choice((b"", b",", b", ,", b'"', b"]", b"}", b"\\", b":"))
        payload = payload[:at] + mark + payload[at + random.choice((0, 1, len(payload))) :]
        # A raw line break inside a string is let through, where looking for it would cost a pass over an image.
        payload = payload.replace(b"\n", b" ")
        assert outcome(in_steps, payload) == outcome(json.loads, payload), payload


def repeated(unit, times=1_000_000):
    return b",".join([unit] * times)


def many_keys(times=300_000):
    return b",".join(b'"k%d":0' % key for key in range(times))


FLOODS = {
    "messages": lambda: b'"messages":[%b]' % repeated(b"{}"),
    "blocks": lambda: b'"messages":[{"role":"user","content":[%b]}]' % repeated(b'{"text":"a"}', 400_000),
    "tools": lambda: b'"tools":[%b]' % repeated(b"[[]]"),
    "a schema": lambda: b'"tools":[{"input_schema":{%b}}]' % many_keys(),
    "top-level keys": many_keys,
    "token arrays": lambda: b'"input":[[%b]]' % repeated(b"7"),
    "numbers that orjson refuses": lambda: b'"input":[%b]' % repeated(b"NaN"),
}


@pytest.fixture
def parsed_sizes(monkeypatch):
    """The length of everything that is handed to a JSON library."""
    sizes = []
    for library in (orjson, json):

        def spy(payload, real=library.loads):
            sizes.append(len(payload))
            return real(payload)

        monkeypatch.setattr(library, "loads", spy)
    return sizes


def most_parsed_in_a_step(steps, sizes):
    most = 0
    while True:
        sizes.clear()
        try:
            next(steps)
        except StopIteration as end:
            return max(most, sum(sizes)), end.value
        most = max(most, sum(sizes))


@pytest.mark.parametrize("encoding", ["", "gzip"])
@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_is_read_in_short_steps_and_still_gives_its_parameters(flood, encoding, parsed_sizes):
    body = b'{%b,"model":"m","stream":true}' % FLOODS[flood]()
    chunks = [gzip.compress(body, 1) if encoding else body]
    steps = read_request("POST", CHAT, {"content-encoding": encoding}, chunks)
    most, request = most_parsed_in_a_step(steps, parsed_sizes)
    assert 0 < most <= ONE_STEP_BYTES
    assert (request.parameters.model, request.parameters.stream) == ("m", True)
    assert (request.body, request.unreadable) == ({}, False)


def test_memory_does_not_grow_with_a_flood():
    peaks = []
    for messages in (2 * MAX_VALUES, 8 * MAX_VALUES):
        body = b'{"messages":[%b]}' % repeated(b"{}", messages)
        tracemalloc.start()
        load(body)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_punctuation_in_text_counts_for_nothing(parsed_sizes):
    turns = [{"role": "user", "content": '{},[1,2],"x"\n' * size} for size in (200_000, *[50] * 2000)]
    body = {"messages": [*turns, {"role": "user", "content": "half \ud83d"}], "model": "m"}
    steps = read_request("POST", CHAT, {}, [json.dumps(body).encode()])
    most, request = most_parsed_in_a_step(steps, parsed_sizes)
    assert request.body == body
    assert most <= 2 * ONE_STEP_BYTES


def test_items_that_start_like_their_blocks_and_like_the_tools_are_still_read_in_runs(monkeypatch):
    scanned, parse_run = [], parsing._parse_run
    monkeypatch.setattr(parsing, "_parse_run", lambda run: scanned.append(len(run)) or parse_run(run))
    item = {"type": "message", "content": [{"type": "text", "text": "語"}, {"type": "text", "text": "語" * 300}]}
    body = {"input": [item] * 500, "tools": [{"type": "function"}] * 50}
    assert in_steps(orjson.dumps(body)) == body
    assert 0 < sum(scanned) < parsing.GUESSED_RUN_BYTES / 4


def test_an_answer_keeps_the_fields_around_its_log_probabilities():
    choice = b'{"logprobs":{"content":[%b]},"finish_reason":"length"}' % repeated(b'{"bytes":[1,2]}', 200_000)
    answer = load(b'{"choices":[%b,%b],"usage":{"prompt_tokens":5}}' % (choice, choice))
    assert [choice["finish_reason"] for choice in answer["choices"]] == ["length", "length"]
    assert answer["usage"] == {"prompt_tokens": 5}
    assert len(answer["choices"][0]["logprobs"]["content"]) < MAX_VALUES / 3


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_endless_nesting_is_refused(opening):
    with pytest.raises(ValueError, match="nested too deeply"):
        load(opening * 1_000_000)
