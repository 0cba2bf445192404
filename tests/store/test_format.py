"""Replicas of two releases share one store. These entries were written by the first release of format 1."""

import json
from base64 import b64decode
from dataclasses import replace

import pytest

from proxy.cache.comparing.memory import Memory
from proxy.cache.diagnoser import Diagnoser
from proxy.cache.digesting import Arrival
from proxy.cache.judging.rules import Rules
from proxy.dialects.prompt import DEFAULT_TTL, Kind, Prompt
from proxy.model import run_steps
from proxy.pipeline.sharing.encoding import Junk, Message, decode, encode

ARRIVED = (
    b'{"format":1,"sender":"a","number":1,"call":"1","kind":"arrived","at":5.0,"scope":1235448323941456534'
    b'8,"settings":{"model":17015833704420525007},"breakpoints":[[0,-1]],"sizes":[16,12,12,6,12,2,8,48,8,4'
    b"8]}\n"
) + b64decode(
    b"NKQvKjMr8w6IkRGlFjZVcAAAAAAMAAAAGQAAAAAAAAA2AAAAhwAAAAAARgNRCAAAAAABAAAAAgAAAAEEAAAAAPFE5FYGAAAACwAA"
    b"AHsAAAAGwLgLEQAAABIAAAAAAAAAfQbNlRcAAAAYAAAAAAAAAMhNtXkAAAAAAQAAAPtnNZ+qSdfiA5t+rO6v1rOIkRGlFjZVcMxY"
    b"ZBl3zfJfNKQvKjMr8w7WGKDTh72Gug=="
)
ANSWERED = b'{"format":1,"sender":"a","number":2,"call":"1","kind":"answered"}\n'
FINISHED = (
    b'{"format":1,"sender":"a","number":3,"call":"1","kind":"finished","route":"route","model":"m","input"'
    b':9,"cached":0}\n'
)
FORGOTTEN = b'{"format":1,"sender":"a","number":5,"call":"2","kind":"forgotten"}\n'


def parts(entry):
    line, _, body = entry.partition(b"\n")
    return json.loads(line), body


@pytest.mark.parametrize("entry", [ARRIVED, ANSWERED, FINISHED, FORGOTTEN], ids=lambda entry: parts(entry)[0]["kind"])
def test_a_released_entry_is_read_and_written_back_the_same(entry):
    assert parts(encode(decode(entry))) == parts(entry)


def test_a_prompt_has_the_fingerprint_and_the_keys_that_it_had_then():
    prompt = Prompt(settings={"model": "m"})
    prompt.add_text("system", Kind.SYSTEM, "It is 10:41.")
    prompt.segments[0].breakpoint_ttl = DEFAULT_TTL
    prompt.add_json("call", Kind.ASSISTANT, {"b": 1, "a": 2})
    diagnoser, updates = Diagnoser(b"example", Rules(), Memory(2**20, 0)), []
    diagnoser.announce = updates.append
    run_steps(diagnoser.arrive(Arrival("1", "route", "m", "key", prompt, 5.0)))
    now, then = updates[0], decode(ARRIVED).update
    assert set(now.seen.index_keys) == set(then.seen.index_keys)
    now.seen.index_keys = then.seen.index_keys  # Their order means nothing.
    assert parts(encode(Message("a", 1, now))) == parts(ARRIVED)


@pytest.mark.parametrize(
    ("entry", "change"),
    [
        (FINISHED, {"input": -1}),
        (FINISHED, {"input": 10**400}),
        (FINISHED, {"cached": True}),
        (FINISHED, {"model": "m" * 2000}),
        (ANSWERED, {"kind": "other"}),
        (ANSWERED, {"format": 0}),
        (ARRIVED, {"at": "now"}),
        (ARRIVED, {"breakpoints": [[7, 300]]}),
        (ARRIVED, {"sizes": []}),
        (ARRIVED, {"settings": {str(name): 1 for name in range(100)}}),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_field_that_no_replica_would_write_is_junk(entry, change):
    head, body = parts(entry)
    with pytest.raises(Junk):
        decode(json.dumps(head | change).encode() + b"\n" + body)


def test_later_fields_are_added_beside_the_released_ones_and_read_back():
    arrived, finished = decode(ARRIVED), decode(FINISHED)
    arrived.update.seen.fingerprint.possible_settings["user"] = 7
    finished = finished._replace(update=replace(finished.update, served_model="m-1", count_is_of_prompt=False))
    (head, columns), (released_head, released_columns) = parts(encode(arrived)), parts(ARRIVED)
    assert (head, columns) == (released_head | {"possible_settings": {"user": 7}}, released_columns)
    assert parts(encode(finished))[0] == parts(FINISHED)[0] | {"served_model": "m-1", "count_is_of_prompt": False}
    seen = decode(encode(arrived)).update.seen
    assert (seen.call_id, seen.fingerprint.possible_settings) == ("1", {"user": 7})
    assert decode(encode(finished)) == finished
