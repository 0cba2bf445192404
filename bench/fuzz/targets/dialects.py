"""Any call gives a sound record without any of its text, and never needs the handlers of unforeseen faults.

An input has four sections: a head such as `POST /v1/messages 200 text/event-stream api.anthropic.com`, an earlier
request, a request, and the answer that both get. An answer in AWS's framing is given as lines of a name and a payload.
"""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from random import Random
from unittest.mock import patch

import orjson

from bench.fuzz import exchanges, references
from bench.fuzz.oracles import cut, random_for, require, require_sound_figures
from bench.fuzz.targets.add_usage import check_hiding, check_splice
from proxy.cache.comparing.memory import Memory
from proxy.cache.diagnoser import Diagnoser
from proxy.cache.judging.rules import Rules
from proxy.diagnose.analysis import Analysis
from proxy.diagnose.record import read_record
from proxy.framing import EVENT_STREAM_TYPE
from proxy.model import Call, Outcome, run_steps
from proxy.observe.call import CallObserver
from proxy.pipeline.finished import FinishedCall, observe_finished, record_finished
from proxy.pipeline.hints import Hints
from proxy.pricing.loading import price_lists
from proxy.pricing.pricer import Pricer
from proxy.settings.schema import Settings

BETWEEN_SECTIONS = b"\n\f\n"
_HEAD = re.compile(rb"([A-Z]+) (/[!-~]*) ([1-5]\d\d) ([!-~]*) ([\w.-]*)")
PLANTED = "Zq81mmT0aLw3"
# The end of each string that holds what a person or a model wrote.
_TEXT = re.compile(
    rb'"(?:content|text|thinking|system|instructions|prompt|description|arguments|partial_json|delta|response)"'
    rb'\s*:\s*"(?:[^"\\]|\\.)++(?=")'
)
GAPS_SECONDS = (0, 0.001, 0.02, 0.02, 0.02, 1, 40)
INTERRUPTIONS = (None, None, None, None, Outcome.CLIENT_CLOSED)
STARTED_AT = 1_800_000_000.0
# Longer than any answer here takes, and shorter than some caches last.
SECONDS_APART = 900
# The share of inputs whose whole report is made, which takes longer than all the rest.
REPORTED_SHARE = 0.1


def check(data: bytes) -> None:
    head, *sections = data.split(BETWEEN_SECTIONS, 3)
    if not (named := _HEAD.match(head)) or len(sections) < 3:
        return
    method, path, status, media_type, host = (part.decode() for part in named.groups())
    *bodies, answer = (_TEXT.sub(_plant, section) for section in sections)
    random = random_for(data)
    if path.endswith("/chat/completions"):
        check_splice(bodies[-1], random)
        check_hiding(answer, random)
    wire = _in_aws_framing(answer) if media_type == EVENT_STREAM_TYPE else answer

    def call(body: bytes, pieces: list[bytes], started_at: float, interruption: Outcome | None) -> FinishedCall:
        times = accumulate(random.choice(GAPS_SECONDS) for _ in pieces)
        return FinishedCall(
            path,
            body,
            int(status),
            {"content-type": media_type},
            [(at, 0.0, piece) for at, piece in zip(times, pieces, strict=True)],
            method=method,
            headers={"authorization": f"Bearer {PLANTED}"},
            upstream_host=host,
            started_at=started_at,
            interruption=interruption,
        )

    interruption, later = random.choice(INTERRUPTIONS), STARTED_AT + random.choice((1, 60, SECONDS_APART))
    calls = [call(bodies[0], [wire], STARTED_AT, None), call(bodies[1], cut(wire, random), later, interruption)]
    with patch.object(CallObserver, "note_fault", _raise), patch.object(Hints, "once_for_all", _check_hint):
        records = record_finished(calls, Diagnoser(b"key", Rules(), Memory(2**24, started_at=0)), _pricer())
        # Before the verdict, which may put right a count that the upstream doubled.
        in_pieces = observe_finished(calls[1]).call
        uncut = observe_finished(call(bodies[1], [wire], later, interruption)).call
    require(_facts(in_pieces) == _facts(uncut), "outcome and usage are the same however the bytes are cut")
    _check_records(records, random)


def _plant(text: re.Match[bytes]) -> bytes:
    """A text with a part of a tag is left alone, so that a tag can still span events."""
    return text[0] if b"<" in text[0] or b">" in text[0] else b"%b %b" % (text[0], PLANTED.encode())


def _raise(_observer: CallObserver, error: Exception) -> None:
    raise error


def _check_hint(_hints: Hints, hint: str) -> None:
    require(" failed with " not in hint, f"no unforeseen fault, but {hint}")
    require(PLANTED not in hint, "no text is logged")


@cache
def _pricer() -> Pricer:
    return Pricer(Settings(), price_lists(), Rules())


def _facts(record: Call) -> tuple:
    return record.outcome, record.streamed, record.usage, record.served_model


def _check_records(records: list[Call], random: Random) -> None:
    analysis = Analysis()
    for record in records:
        line = orjson.dumps(record)
        require(PLANTED.encode() not in line, "no text is recorded")
        # orjson writes NaN as null, so the figures are taken from the record itself.
        require_sound_figures(record)
        read = read_record(line)
        require(read is not None and analysis.add_record(read), "the report reads every record")
    if random.random() < REPORTED_SHARE:
        json.dumps(run_steps(analysis.report()), allow_nan=False)


def _in_aws_framing(lines: bytes) -> bytes:
    messages = []
    for line in lines.splitlines():
        name, _, payload = line.partition(b" ")
        if name == b"chunk":
            payload = b'{"bytes":"%b"}' % base64.b64encode(payload)
        messages.append(references.aws_message(references.aws_headers(name[:100]), payload))
    return b"".join(messages)


def _out_of_aws_framing(wire: bytes) -> bytes:
    lines = []
    for message in references.aws_messages(wire):
        name = message.headers.get(":event-type") or message.headers[":exception-type"]
        payload = base64.b64decode(json.loads(message.payload)["bytes"]) if name == "chunk" else message.payload
        lines.append(b"%b %b" % (name.encode(), payload))
    return b"\n".join(lines)


def seeds(data_folder: Path) -> Iterator[bytes]:
    for calls in exchanges.simulated():
        yield from (_seed(earlier.body, call) for earlier, call in pairwise(calls))
    yield from (_seed(call.body, call) for call in exchanges.single_calls(data_folder))
    # The simulator's applications all ask for usage by themselves.
    chat = exchanges.simulated()[0][0]
    for options in ({}, {"stream_options": None}, {"stream_options": {}}, {"stream_options": {"include_usage": False}}):
        body = json.dumps({"model": "m", "stream": True, **options, "messages": [{"role": "user", "content": "Hi"}]})
        yield _seed(b"", replace(chat, body=body.encode()))


def _seed(earlier_body: bytes, call: exchanges.Exchange) -> bytes:
    media_type = call.media_type.partition(";")[0]
    head = f"{call.method} {call.path} {call.status} {media_type} {exchanges.host_for(call.path)}".encode()
    answer = _out_of_aws_framing(call.answer) if media_type == EVENT_STREAM_TYPE else call.answer
    return BETWEEN_SECTIONS.join((head, earlier_body, call.body, answer))
