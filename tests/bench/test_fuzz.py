"""The fuzzer's own parts, without atheris: each oracle passes its seeds, and fails a product that is wrong."""

import json
from contextlib import suppress
from random import Random

import pytest

from bench.fuzz import limits
from bench.fuzz.folder import Folder, kind_of
from bench.fuzz.mutation import Mutator
from bench.fuzz.oracles import Broken
from bench.fuzz.targets import TARGETS
from tests.support.recordings import SHARED


def check_seeds(name, data_folder):
    target = TARGETS[name].load()
    seeds = [seed for seed in target.seeds(data_folder) if len(seed) <= limits.MAX_INPUT_BYTES]
    assert len(seeds) > 10
    for seed in seeds:
        target.check(seed)


@pytest.mark.parametrize("name", TARGETS)
def test_the_simulators_seeds_pass(name, tmp_path):
    check_seeds(name, tmp_path)
    assert all(file.is_file() for file in TARGETS[name].source_files())


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_the_recorded_seeds_pass(name):
    if not (SHARED / "recorded").exists():
        pytest.skip(f"no recordings in {SHARED}")
    check_seeds(name, SHARED)


@pytest.mark.parametrize(
    ("name", "place", "fault", "rule"),
    [
        ("framing", "proxy.framing.json_array.JsonArray.feed", lambda self, chunk: [], "each object of an array"),
        ("framing", "proxy.dialects.parsing._parse_run", lambda run: [], "as the standard parser reads it"),
        ("dialects", "proxy.relay.usage.chunks.is_only_usage", lambda chunk: True, "changes no other event"),
        ("dialects", "proxy.relay.usage.request.OPTIONS", b"{}", "changes nothing else"),
        ("dialects", "proxy.cache.diagnoser.Diagnoser.finish", None, "no unforeseen fault"),
        ("saved-requests", "proxy.cli.explain.describe", lambda result: "\x1b[2J", "cannot move the cursor"),
        ("traces", "proxy.replay.trace.writing.MILLISECONDS", 1, "the same times"),
    ],
)
def test_an_oracle_notices_a_planted_fault(name, place, fault, rule, tmp_path, monkeypatch):
    target = TARGETS[name].load()
    seeds = list(target.seeds(tmp_path))
    monkeypatch.setattr(place, fault)
    with pytest.raises(Broken, match=rule):
        for seed in seeds:
            target.check(seed)


def test_mutations_reach_json_inside_a_string_inside_an_event_and_mostly_keep_it_well_formed():
    event = b"data: " + json.dumps({"usage": {"tokens": 5}, "body": json.dumps({"a": [1, 2]})}).encode()
    mutator, values = Mutator(['"model"'], Random(0)), []
    for _ in range(500):
        with suppress(ValueError, RecursionError):
            values.append(json.loads(mutator.mutate(event).removeprefix(b"data: ")))
    assert len(values) > 300
    assert any("usage" not in value for value in values)
    assert any(isinstance(value.get("usage"), str) for value in values)
    assert any('"model"' in body for value in values if isinstance(body := value.get("body"), str))


def test_the_shortest_input_of_each_kind_of_find_is_kept(tmp_path):
    folder = Folder(tmp_path)
    for data, rule in ((b"long", "one"), (b"ab", "one"), (b"longer", "one"), (b"other", "two")):
        folder.keep(data, Broken(rule))
    assert sorted(file.read_bytes() for file in folder.found()) == [b"ab", b"other"]


def test_a_check_that_never_ends_is_interrupted_where_it_is():
    def spin(data):
        while True:
            with suppress(Exception):
                sum(data)

    with pytest.raises(limits.TookTooLong) as raised:
        limits.within_limits(spin, b"", seconds=0.01)
    assert kind_of(raised.value).startswith("TookTooLong in ")
