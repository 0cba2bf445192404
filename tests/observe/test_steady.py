"""Counting steady reads together, and reading lookalikes as one, gives the record that the plain way gives."""

import re
from random import Random

import orjson
import pytest

from proxy.model import run_steps
from proxy.observe import events, steady
from proxy.observe.call import CallObserver
from proxy.observe.record import Admission, Transfer
from proxy.observe.timing import OutputTiming
from proxy.observe.yardsticks import Yardsticks, never_late
from proxy.pipeline.finished import YARDSTICKS
from tests.support.observing import EVENT_STREAM
from tests.support.recordings import body_of, cases, read
from tests.support.wire import CHAT, DONE, chat_request

GAPS = (0.0, 0.001, 0.004, 0.02, 0.02, 0.02, 0.07)
SILENCES = (0.1, 0.6, 12)


def delta(**fields):
    return b"data: %b\n\n" % orjson.dumps({"choices": [{"delta": fields}]})


def record_of(path, body, headers, reads, lateness=never_late, yardsticks=YARDSTICKS, batch=48):
    observer = CallObserver(Admission("id", "route", 0.0), yardsticks, lateness)
    run_steps(observer.request("POST", path, {}, [body]))
    observer.head(200, headers)
    for start in range(0, len(reads), batch):
        run_steps(observer.chunks(reads[start : start + batch]))
    transfer = Transfer(200, duration_seconds=reads[-1][0], client_wait_seconds=reads[-1][1])
    reader = observer._response.reader
    observation = run_steps(observer.end(transfer))
    return observation.call, observation.cache_clues, reader and (reader.output_characters, reader.reasoning_characters)


def assert_agrees_under_troubles(monkeypatch, random, path, body, headers, chunks):
    """Now and then the provider falls silent, the client waits, the proxy is late, or a read ends inside an event."""
    reads, late, at, waited = [], {}, 0.3, 0.0
    for chunk in chunks:
        cut = random.randrange(len(chunk)) if random.random() < 0.03 else 0
        for piece in filter(None, (chunk[:cut], chunk[cut:])):
            gap = random.choice(SILENCES if random.random() < 0.03 else GAPS)
            at += gap
            if random.random() < 0.03:
                waited += gap / 2
            elif random.random() < 0.03:
                late[at] = gap / 2
            reads.append((at, waited, piece))
    yardsticks = Yardsticks(YARDSTICKS.gap_edges, random.choice((0.05, 10)), 60)
    call = (path, body, headers, reads, lambda at: late.get(at, 0.0), yardsticks, random.choice((5, 48, 1000)))

    together = record_of(*call)
    with monkeypatch.context() as plain:
        plain.setattr(steady, "MAX_STEADY_READS", 0)
        assert record_of(*call) == together


@pytest.mark.parametrize("path", cases())
def test_a_recorded_answer_has_the_same_record_either_way(path, monkeypatch):
    recording = read(path)
    request, response = recording["request"], recording["response"]
    chunks = [chunk for chunk in re.split(rb"(?<=\n\n)|(?<=\r\n\r\n)|(?<=}\n)(?={)", body_of(response)) if chunk]
    target = request["path"].partition("?")[0]
    assert_agrees_under_troubles(
        monkeypatch, Random(path.name), target, body_of(request), response["headers"], chunks or [b" "]
    )


@pytest.mark.parametrize("seed", range(40))
def test_stretches_of_every_kind_of_output_have_the_same_record_either_way(seed, monkeypatch):
    random = Random(seed)
    kinds = [
        delta(content="word"),
        delta(content="w" * 950),
        delta(content="</think>"),
        delta(reasoning_content="thought"),
        delta(reasoning_details=[{"data": "hidden"}]),
        delta(tool_calls=[{"function": {"arguments": "{"}}]),
        delta(content="two") * 2,
        delta(reasoning="twice", reasoning_details=[{"summary": "twice"}]),
        b": keep-alive\n\n",
        b"data: not JSON\n\n",
    ]
    chunks = [kind for kind in random.choices(kinds, k=12) for _ in range(random.choice((1, 3, 90)))]
    usage = b'data: {"usage": {"prompt_tokens": 9, "completion_tokens": 900}}\n\n'
    body = orjson.dumps(chat_request())
    assert_agrees_under_troubles(monkeypatch, random, CHAT, body, EVENT_STREAM, [*chunks, usage, DONE])


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("field", [b"content", b"reasoning_content"])
def test_any_text_in_the_place_of_another_has_the_same_record_either_way(seed, field, monkeypatch):
    random = Random(seed)
    usual = [b"a", b" word", "é😀".encode(), rb"\n", rb"\"", rb"\\", rb"\ud83d\ude00", rb"\"obfuscation\":\"a\""]
    tags = [b"<think>", b"</think>", b"</", b"think", b">", rb"</think\u003e", b"[THINK]", b"[/THINK]", b" "]
    broken = [b"", b'"', b"\\", b"\n", b"\r", b"\xff", rb"\ud83d", b'a","refusal":"b', b'a"}}]}\n\ndata: "']
    texts = [random.choice(tags), *random.choices(usual * 12 + tags + broken, k=200)]
    event = b'data: {"choices":[{"delta":{"%b":"%b"}}],"obfuscation":"%b"}\n\n'
    chunks = [event % (field, text, random.choice([b"", b"abc"] * 20 + broken)) for text in texts]
    assert_agrees_under_troubles(monkeypatch, random, CHAT, orjson.dumps(chat_request()), EVENT_STREAM, chunks)


@pytest.mark.parametrize(
    ("path", "event"),
    [
        (
            "/v1beta/models/gemini-2.5-pro:streamGenerateContent",
            b'{"candidates":[{"content":{"parts":[{"functionCall":{"name":"note","args":{"text":"n%d"}}}]}}]}',
        ),
        ("/api/chat", b'{"message":{"tool_calls":[{"function":{"name":"note","arguments":{"content":"n%d"}}}]}}'),
        (CHAT, b'{"choices":[{"delta":{"audio":{"transcript":"the same"}}}],"unknown":{"text":"n%d"}}'),
    ],
)
def test_a_text_that_is_not_the_whole_output_has_the_same_record_either_way(path, event, monkeypatch):
    is_lines = path == "/api/chat"
    headers = {"content-type": "application/x-ndjson"} if is_lines else EVENT_STREAM
    chunks = [(b"%b\n" if is_lines else b"data: %b\n\n") % (event % number) for number in range(60)]
    assert_agrees_under_troubles(monkeypatch, Random(1), path, orjson.dumps(chat_request()), headers, chunks)


def test_few_events_of_an_even_stream_are_parsed(monkeypatch):
    parsed = []
    monkeypatch.setattr(events, "parse_small", lambda payload: parsed.append(1) or orjson.loads(payload))
    event = b'data: {"choices":[{"delta":{"content":"%03d"}}],"obfuscation":"%b"}\n\n'
    reads = [(0.02 * number, 0.0, event % (number, b"x" * (number % 7))) for number in range(1, 481)]

    call, _, (characters, _) = record_of(CHAT, orjson.dumps(chat_request()), EVENT_STREAM, reads)

    assert (call.gaps.count, characters) == (479, 3 * 480)
    assert len(parsed) < 25


def test_few_reads_of_an_even_stream_are_counted_by_themselves(monkeypatch):
    by_themselves, add = [], OutputTiming.add
    monkeypatch.setattr(OutputTiming, "add", lambda *arguments: (by_themselves.append(1), add(*arguments)))
    reads = [(0.02 * number, 0.0, delta(content="word")) for number in range(1, 501)]

    call, _, _ = record_of(CHAT, orjson.dumps(chat_request()), EVENT_STREAM, reads)

    assert call.gaps.count == 499
    assert len(by_themselves) == 1
