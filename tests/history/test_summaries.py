"""Reports from a history agree with reports from the same calls in a log."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cache
from random import Random

import orjson
import pytest

from bench.history.filling import WEEK_SECONDS, week_of_calls
from proxy.diagnose.analysis import Analysis
from proxy.diagnose.histogram import RELATIVE_ERROR
from proxy.diagnose.selection import Selection
from proxy.history import reporting, storing, summaries
from proxy.history.covering import cover
from proxy.history.database import store_at
from proxy.history.following import Checkpoint, Follower
from proxy.history.planning import usable
from proxy.history.reporting import analysis_of, run_of
from proxy.history.summaries import DAY, PERIODS
from proxy.model import OTHER, Outcome, Timing, Usage, run_steps
from tests.support.stored import line, store

END = 1_800_001_234
START = END - WEEK_SECONDS
CALLS = 700


@pytest.fixture(autouse=True)
def small_bounds(monkeypatch):
    monkeypatch.setattr(summaries, "FOLDED_TOGETHER", 250)
    monkeypatch.setattr(reporting, "EXACT_CALLS", 20)


@cache
def week():
    """In no order, so that most calls arrive late."""
    calls = [replace(call, route=call.tag) for call in week_of_calls(CALLS, END)]
    return Random(0).sample(list(map(orjson.dumps, calls)), CALLS)


def from_log(lines, selection, by=None):
    analysis = Analysis(by=by)
    for record, started_at in usable(lines):
        if selection.matches(record, started_at):
            analysis.add_record(record)
    return run_steps(analysis.report())


def from_history(db, selection, *more, **options):
    return run_steps(analysis_of(db, selection, *more, **options).report())


def assert_alike(merged, exact):
    def by_name(report):
        return {(group["route"], group["model"], group.get("release")): group for group in report["groups"]}

    assert (merged["calls"], by_name(merged).keys()) == (exact["calls"], by_name(exact).keys())
    for name, wanted in by_name(exact).items():
        group = by_name(merged)[name]
        assert (group["shares"], group["cache_hit_rate"]) == (wanted["shares"], wanted["cache_hit_rate"])
        assert sum(point["calls"] for point in group["over_time"]) == wanted["calls"]
        for timing, percentiles in wanted["percentiles"].items():
            assert group["percentiles"][timing]["count"] == percentiles["count"]
            if percentiles["count"]:
                assert group["percentiles"][timing] == pytest.approx(percentiles, rel=RELATIVE_ERROR)
        decode = wanted["seconds"]["decode"]
        assert group["seconds"]["decode"] == (decode and pytest.approx(decode, rel=0.01))


def remove_calls(db):
    while storing.remove_oldest(db, CALLS):
        pass


def test_summaries_and_edges_give_what_the_calls_give(db):
    store(db, week())
    for selection, by in [
        (Selection(), None),
        (Selection(since=START + 865, until=END - DAY + 1), None),
        (Selection(since=START + 3 * DAY + 0.5, route="batch"), "release"),
        (Selection(until=END - 4000, release="v6", tag="batch"), None),
    ]:
        merged = from_history(db, selection, None, by)
        assert (merged["coverage"]["source"], merged["coverage"]["since"]) == ("summaries", selection.since)
        assert_alike(merged, from_log(week(), selection, by))


def test_summaries_outlast_their_calls_and_say_what_they_cover(db):
    store(db, week())
    remove_calls(db)
    assert_alike(from_history(db, Selection()), from_log(week(), Selection()))
    with db.transaction():
        summaries.prune(db, END + 40 * DAY)
    assert {period for (period,) in db.execute("SELECT period FROM summaries")} == set(PERIODS[2:])
    merged = from_history(db, Selection(since=START + DAY, until=END - DAY))
    covered = Selection(since=merged["coverage"]["since"], until=merged["coverage"]["until"])
    assert START + DAY - PERIODS[2] < covered.since < START + DAY
    assert "widened" in merged["coverage"]["notes"][0]
    assert_alike(merged, from_log(week(), covered))


def test_a_size_limit_takes_the_shortest_periods_first(db):
    store(db, week())
    [(most_bytes,)] = db.execute("SELECT sum(size) + 1000 FROM summaries WHERE period > 3600")
    with db.transaction():
        summaries.prune(db, END, int(most_bytes))
    assert db.execute("SELECT sum(size) FROM summaries")[0][0] <= most_bytes
    selection = Selection(since=START + 5000)
    assert_alike(from_history(db, selection), from_log(week(), selection))


def test_replicas_that_write_at_once_lose_no_count(postgres):
    source = postgres.new_database()
    lines = [line(n, END + n, route=f"r{n % 3}", timing=Timing(first_token_seconds=n / 100)) for n in range(CALLS)]

    def write(share):
        with closing(store_at(source).open_for_writing()) as own:
            for start in range(0, len(share), 50):
                store(own, share[start : start + 50])

    with closing(store_at(source).open_for_writing()) as db, ThreadPoolExecutor() as pool:
        list(pool.map(write, (lines[::2], lines[1::2])))
        assert_alike(from_history(db, Selection()), from_log(lines, Selection()))


def test_what_summaries_cannot_serve_is_exact_or_says_where_it_stopped(db):
    store(db, week())
    for selection in (Selection(session="session-3"), Selection(since=END - 9000)):
        found = from_history(db, selection)
        assert (found["coverage"]["source"], found["coverage"]["complete"]) == ("calls", True)
        assert [group["percentiles"] for group in sorted(found["groups"], key=str)] == [
            group["percentiles"] for group in sorted(from_log(week(), selection)["groups"], key=str)
        ]
    cut = from_history(db, Selection(), 2.0, most_calls=100)
    assert (cut["calls"], cut["coverage"]["complete"]) == (100, False)
    assert "newest 100 of 700" in cut["coverage"]["notes"][0]
    assert (run_of(db, "session-3")["calls"], run_of(db, "batch")) == (8, None)


def test_tags_past_the_bound_share_a_summary_and_are_still_found(db, monkeypatch):
    monkeypatch.setattr(summaries, "MAX_LABEL_SETS_A_DAY", 3)
    store(db, [line(n, END + n, tag=f"t{n % 10}") for n in range(400)])
    assert db.execute("SELECT count(DISTINCT labels) FROM summaries") == [(4,)]
    groups = from_history(db, Selection(), None, "tag")["groups"]
    assert {group["tag"]: group["calls"] for group in groups} == {"t0": 40, "t1": 40, "t2": 40, OTHER: 280}
    assert from_history(db, Selection(tag="t9"))["calls"] == 40


def test_a_checkpoint_keeps_findings_whose_calls_are_gone(db):
    good = {"timing": Timing(first_token_seconds=0.2, duration_seconds=1), "usage": Usage(10), "tag": "good"}
    bad = {"outcome": Outcome.HTTP_ERROR, "status": 502, "tag": "bad"}
    store(db, [line(n, END + 10 * n, **(bad if 50 <= n < 80 else good)) for n in range(300)])
    follower = Follower()
    (finding,) = from_history(db, Selection(), follower=follower)["findings"]
    assert (finding["kind"], finding["state"]) == ("errors", "resolved")
    assert [found["state"] for found in from_history(db, Selection(tag="bad"))["findings"]] == ["active"]
    for elsewhere in (Selection(route="other"), Selection(since=END + 900), Selection(until=END + 400)):
        assert from_history(db, elsewhere)["findings"] == []

    Checkpoint(300, b"from another version").store(db)
    assert from_history(db, Selection())["findings"] == [finding]
    follower.checkpoint().store(db)
    remove_calls(db)
    assert from_history(db, Selection())["findings"] == [finding]


def test_a_cover_has_no_gap_and_no_overlap():
    random = Random(0)
    for _ in range(500):
        since = random.uniform(0, 3 * DAY)
        until = since + 10 ** random.uniform(0, 6)
        horizons = {period: random.choice([0, DAY, 2 * DAY]) for period in PERIODS[:-1]}
        found = cover(since, until, DAY, horizons)
        spans = sorted((part.since, part.until) for part in (*found.stretches, *found.edges))
        assert [start for start, _ in spans] + [until] == [since] + [end for _, end in spans]
        assert all(part.since >= horizons.get(part.period, 0) for part in found.stretches)
        assert all(edge.within.since <= edge.since and edge.until <= edge.within.until for edge in found.edges)


def test_shrinking_samples_early_stores_the_same_summaries(monkeypatch):
    lines = [line(n, END + n / 100, timing=Timing(first_token_seconds=n / 1000)) for n in range(800)]

    def stored():
        store(db := store_at(None).open_for_writing(), lines)
        return db.execute("SELECT * FROM summaries ORDER BY period, start")

    early = stored()
    monkeypatch.setattr(summaries, "SHRINK_AFTER_CALLS", len(lines) + 1)
    assert early == stored() != []
