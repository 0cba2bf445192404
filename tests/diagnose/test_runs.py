"""Runs in a log: what holds them together, where their time went, and what they lack."""

from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.diagnose.figures import figures_of, start_time
from proxy.diagnose.group import GroupKey
from proxy.diagnose.money.charge import charge_of
from proxy.diagnose.record import Record
from proxy.diagnose.runs import Runs, collecting
from proxy.diagnose.runs.describing import LISTED_KINDS
from proxy.model import run_steps
from proxy.report.runs import show_runs, show_steps
from proxy.report.screen import Screen


def call(name, at, seconds=1.0, tokens=1000, **fields):
    return {
        "format": 1,
        "id": name,
        "started_at": datetime.fromtimestamp(1_800_000_000 + at, UTC).isoformat(),
        "route": "route",
        "outcome": "ok",
        "timing": {"duration_seconds": seconds},
        "usage": {"input_tokens": tokens, "output_tokens": 100},
        **fields,
    }


def runs_of(calls):
    runs = Runs()
    for record in msgspec.convert(list(calls), list[Record]):
        runs.add(record, GroupKey("route", "m"), start_time(record), figures_of(record), charge_of(record))
    return runs


def conversation(length):
    return [call(f"c{turn}", 2 * turn, run="c0", continues=f"c{turn - 1}" if turn else None) for turn in range(length)]


AGENT = [
    call("a", 0, 4, run="a", continues=None, prompt_kind="agent"),
    call("b", 4, 30, run="a", continues="a", prompt_kind="summariser"),
    call("c", 61, 5, run="a", continues="b", prompt_kind="agent"),
    call("d", 67, 29, run="a", continues="c", prompt_kind="summariser"),
    call("e", 96, 4, run="a", continues="d", prompt_kind="agent"),
]


@pytest.mark.parametrize("order", [list, reversed])
def test_a_run_names_the_kind_of_prompt_the_step_and_the_pause_that_took_its_time(order):
    run = runs_of(order(AGENT)).get("a")
    assert (run["kind"], run["missing_steps"]) == ("conversation", None)
    kinds = [(kind["prompt_kind"], kind["calls"], kind["share"]) for kind in run["prompt_kinds"]]
    assert kinds == [("summariser", 2, 0.59), ("agent", 3, 0.13)]
    assert [step["id"] for step in run["slowest_steps"]] == ["b", "d", "c"]
    assert [(pause["after_step"], pause["seconds"]) for pause in run["longest_pauses"]] == [(2, 27), (3, 1)]
    assert run["time_went_to"] == (
        "The 2 calls like step 2 (m) took 59% of the run (59.0 s). Step 2 took 30% of the run (30.0 s). "
        "Pauses between calls took 28% of the run (28.0 s), 27.0 s of it after step 2."
    )


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 9), st.integers(1, LISTED_KINDS)), min_size=1))
def test_kinds_and_pauses_add_up_to_the_run_however_calls_overlap(steps):
    calls = [
        call(f"c{n}", at, seconds, session="s", prompt_kind=str(kind)) for n, (at, seconds, kind) in enumerate(steps)
    ]
    run = runs_of(calls).get("s")
    busy = {second for at, seconds, _ in steps for second in range(at, at + seconds)}
    assert sum(kind["seconds"] for kind in run["prompt_kinds"]) == pytest.approx(len(busy), abs=0.01)
    assert run["between_calls_seconds"] == run["total_seconds"] - len(busy)


def test_single_calls_are_not_listed_and_push_out_no_run(monkeypatch):
    monkeypatch.setattr(collecting, "MAX_STEPS", 5)
    runs = runs_of([*conversation(3), *(call(f"s{n}", 9 + n, run=f"s{n}", continues=None) for n in range(20))])
    assert [run["id"] for run in run_steps(runs.newest(50))] == ["c0"]
    assert runs.get("s3")["calls"] == 1


@pytest.mark.parametrize(("left_out", "at_least", "first"), [({0}, 1, True), ({2}, 1, False), ({0, 1, 2}, 2, True)])
def test_a_run_says_when_steps_are_missing(left_out, at_least, first):
    missing = runs_of(step for n, step in enumerate(conversation(5)) if n not in left_out).get("c0")["missing_steps"]
    assert (missing["at_least"], "the first" in missing["text"]) == (at_least, first)


def test_steps_past_the_cap_are_counted(monkeypatch):
    monkeypatch.setattr(collecting, "MAX_STEPS_A_RUN", 3)
    run = runs_of(conversation(10)).get("c0")
    assert (run["calls"], run["missing_steps"]["at_least"]) == (3, 7)


def following(name, at, tokens, follows, shared, **cache):
    return call(name, at, tokens=tokens, cache={"follows": follows, "shared_tokens": shared, **cache})


@pytest.mark.parametrize("order", [list, reversed])
def test_records_without_a_run_are_chained_by_what_they_follow(order):
    calls = [
        call("a", 0, tokens=1050),
        following("stranger", 2, 1400, "a", 1000),
        following("same question", 3, 1050, "a", 1050),
        following("b", 4, 1200, "a", 1050),
        following("timestamp", 6, 1400, "b", 10, cause="volatile_value", stranded_tokens=1150),
        following("trimmed", 8, 1300, "timestamp", 1000, cause="history_trimmed"),
    ]
    runs = runs_of(order(calls))
    [run] = run_steps(runs.newest(50))
    assert [step["id"] for step in runs.get("a")["steps"]] == ["a", "b", "timestamp", "trimmed"]
    assert run["missing_steps"] is None
    assert "may be missing" in runs_of(order(calls[3:])).get("b")["missing_steps"]["text"]


def test_odd_values_in_a_foreign_log_join_nothing():
    odd = [following("a", 0, 9, "a", 9, cause="other_agent"), following("b", 1, 900, "a", "many", cause=[])]
    assert run_steps(runs_of([*odd, call([], 2, run=7, continues={}), following("c", 3, 9, ["b"], 1)]).newest(50)) == []


def test_the_terminal_shows_the_parts_and_what_is_missing():
    runs, screen = runs_of([*AGENT[1:], *conversation(2)]), Screen()
    show_runs(screen, run_steps(runs.newest(50)))
    show_steps(screen, runs.get("a"), None)
    text = " ".join(screen.render(colour=False).split())
    for phrase in ("a 4+", "including the first", "2 calls like step 1 (m) 59.00 s 61.5%", "pause after step 1"):
        assert phrase in text


@pytest.mark.parametrize(("every", "is_advised"), [(2, True), (40, False)])
def test_parallel_calls_are_advised_only_where_calls_take_the_time(every, is_advised):
    run = runs_of(call(f"c{turn}", every * turn, session="s") for turn in range(4)).get("s")
    assert (run["advice"] is not None) == is_advised
