import gzip
from datetime import datetime

import pytest

from proxy.diagnose.figures import start_time
from proxy.diagnose.findings.slower import SlowerWatch
from proxy.diagnose.record import read_record
from tests.support.recordings import SHARED
from tests.support.slow_days import START, UUID_ADVICE, daily, traffic
from tests.support.slower import show

RATE = 0.2
BEGINS, ENDS, LATER = 3000, 5000, 6500


def watched(records, watch=None):
    watch = watch or SlowerWatch("checkout")
    for record in records:
        show(watch, record, start_time(record))
    return watch


def logs(*names):
    for name in names:
        path = SHARED / "logs" / f"{name}.jsonl.gz"
        if not path.exists():
            pytest.skip(f"{path} is missing")
        with gzip.open(path) as lines:
            yield from map(read_record, lines)


def during(share=1.0, ends=ENDS, always=None, **changes):
    def change(job):
        vars(job).update(always or {})
        if BEGINS <= job.at < ends and job.draw < share:
            vars(job).update(changes)

    return change


def the_finding(seconds, change, rate=RATE, **options):
    [finding] = watched(traffic(seconds, rate, change, **options)).findings()
    return finding


def largest_part(finding):
    return max(finding["parts"], key=lambda part: finding["parts"][part] or 0)


def seconds_in(timestamp):
    return datetime.fromisoformat(timestamp).timestamp() - START


def test_a_regression_of_fourteen_calls_is_put_down_to_its_uuid():
    [finding] = watched(logs("regression-before", "regression-after")).findings()
    assert (finding["measure"], finding["started_at"]) == ("first_token", "2026-12-25T16:18:09.118Z")
    assert (finding["before_seconds"], finding["after_seconds"]) == pytest.approx((0.13, 0.46), abs=0.015)
    assert finding["parts"]["cache"] == pytest.approx(0.33, abs=0.02)
    assert finding["began_with"] == {"field": "tag", "value": "checkout-v42"}
    assert "UUID" in finding["text"]


def test_a_model_swap_is_seen_across_models():
    [finding] = watched(logs("model-swap-before", "model-swap-after")).findings()
    assert finding["began_with"] == {"field": "model", "value": "gpt-5"}
    assert finding["after_seconds"] == pytest.approx(4.2, abs=0.2)
    assert largest_part(finding) == "reasoning"


def test_one_agent_on_an_idle_server_is_not_slower():
    assert watched(logs("one-client")).findings() == []


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize(
    ("part", "changes"),
    [
        ("prompt_size", {"new_tokens": 40_000}),
        ("output_size", {"output_tokens": 1200}),
        ("reasoning", {"reasoning_tokens": 900}),
        ("provider", {"added_seconds": 8.0}),
    ],
)
def test_a_rise_is_found_in_twenty_calls_explained_and_resolved(part, changes, streamed):
    records = list(traffic(LATER, RATE, during(always={"streamed": streamed}, **changes)))
    slow = [index for index, record in enumerate(records) if start_time(record) >= START + BEGINS]
    watch = watched(records[: slow[19] + 1])
    [early] = watch.findings()
    assert (early["state"], largest_part(early), early["began_with"]) == ("active", part, None)
    assert seconds_in(early["started_at"]) == pytest.approx(BEGINS, abs=60)
    assert sum(early["parts"].values()) == pytest.approx(early["after_seconds"] - early["before_seconds"], abs=0.001)
    [late] = watched(records[slow[19] + 1 :], watch).findings()
    assert (late["state"], late["started_at"], late["seconds_saved"]) == ("resolved", early["started_at"], None)
    assert seconds_in(late["last_seen_at"]) == pytest.approx(ENDS, abs=60)


def test_a_release_that_breaks_the_cache_is_named_with_the_cause():
    finding = the_finding(ENDS, during(missed=True, release="v42"))
    assert finding["began_with"] == {"field": "release", "value": "v42"}
    assert finding["parts"]["cache"] == pytest.approx(0.8, abs=0.05)
    assert "when release v42 began" in finding["text"]
    assert UUID_ADVICE in finding["text"]


@pytest.mark.parametrize("released_at", [BEGINS - 2000, BEGINS - 60, BEGINS + 25])
def test_an_innocent_release_is_not_named(released_at):
    def change(job):
        job.release = "v42" if job.at > released_at else "v41"
        job.added_seconds = 2.0 * (job.at > BEGINS)

    assert the_finding(ENDS, change)["began_with"] is None


def test_a_canary_is_named_and_its_rollback_resolves_it():
    change = during(share=0.1, release="v42", added_seconds=2.0)
    finding = the_finding(ENDS, change)
    assert (finding["state"], finding["began_with"]) == ("active", {"field": "release", "value": "v42"})
    assert finding["seconds_saved"] == pytest.approx(0.2, abs=0.08)
    assert the_finding(LATER, change)["state"] == "resolved"


def test_misses_in_a_minority_of_calls_are_found():
    finding = the_finding(ENDS, during(share=0.35, missed=True, always={"new_tokens": 200}))
    assert (finding["state"], largest_part(finding)) == ("active", "cache")


def test_more_arrivals_are_load():
    finding = the_finding(BEGINS + 100, None, lambda at: 8 if at > BEGINS else RATE, queue_seconds=0.05)
    assert largest_part(finding) == "load"


def test_calls_that_pile_up_behind_a_slow_provider_are_not_load():
    finding = the_finding(ENDS, during(added_seconds=30.0))
    assert (finding["parts"]["load"], largest_part(finding)) == (0, "provider")


def test_the_provider_is_not_blamed_without_usage():
    finding = the_finding(ENDS, during(new_tokens=40_000, always={"has_usage": False}))
    assert [finding["parts"][part] for part in ("cache", "prompt_size", "provider")] == [None] * 3
    assert "report no usage" in finding["text"]


@pytest.mark.parametrize(
    ("part", "changes"), [("prompt_size", {"new_tokens": 20_000}), ("provider", {"added_seconds": 3.0})]
)
def test_an_upstream_that_counts_no_cached_tokens_still_gets_its_parts(part, changes):
    finding = the_finding(ENDS, during(always={"counts_cache": False, "missed": False}, **changes))
    assert finding["parts"]["cache"] is None
    assert finding["parts"][part] == pytest.approx(finding["after_seconds"] - finding["before_seconds"], rel=0.2)


def test_a_cache_that_stops_serving_is_found_without_verdicts():
    records = list(traffic(BEGINS + 100, RATE, during(missed=True, always={"new_tokens": 4000})))
    for record in records:
        record.cache = None
    [finding] = watched(records).findings()
    assert largest_part(finding) == "cache"


def test_a_crowd_that_longer_calls_cannot_explain_is_load():
    assert largest_part(the_finding(ENDS, during(others_in_flight=30, added_seconds=1.0))) == "load"


@pytest.mark.parametrize("seed", range(3))
def test_a_restart_that_renames_every_kind_of_prompt_is_no_rise(seed):
    def change(job):
        is_large = job.draw < 0.2
        job.prompt_kind = f"{is_large}-{job.at > BEGINS}"
        job.new_tokens += 20_000 * is_large

    assert watched(traffic(BEGINS + 250, RATE, change, seed=seed)).findings() == []


@pytest.mark.parametrize(
    ("changes", "named"),
    [({"added_seconds": 2.0}, False), ({"new_tokens": 20_000}, True), ({"added_seconds": 2.0, "share": 0.5}, True)],
)
def test_a_kind_of_prompt_is_named_only_if_more_than_its_name_is_new(changes, named):
    finding = the_finding(ENDS, during(always={"prompt_kind": "old"}, prompt_kind="new", **changes))
    assert finding["began_with"] == ({"field": "prompt_kind", "value": "new"} if named else None)


def test_labels_that_are_no_text_are_left_out():
    assert the_finding(ENDS, during(release=["v42"], tag={}, added_seconds=2.0))["began_with"] is None


@pytest.mark.parametrize("wait", ["proxy_wait", "client_wait"])
def test_the_proxys_and_the_clients_waits_are_no_rise(wait):
    assert watched(traffic(ENDS, RATE, during(**{wait: 20.0}))).findings() == []


def test_silence_resolves_nothing():
    watch = watched(traffic(ENDS, RATE, during(added_seconds=2.0)))
    assert [finding["state"] for finding in watch.findings(now=START + 30 * 86400)] == ["active"]


def test_a_rise_stays_active_for_days_and_then_becomes_the_norm():
    change = during(ends=10 * 86400, added_seconds=2.0)
    assert the_finding(2.9 * 86400, change, rate=0.01)["state"] == "active"
    finding = the_finding(4 * 86400, change, rate=0.01)
    assert finding["state"] == "resolved"
    assert "did not recover" in finding["text"]


@pytest.mark.parametrize(
    "trace", ["azure_2023_conv.csv.gz", "azure_2023_code.csv.gz", "mooncake_conversation.jsonl.gz"]
)
@pytest.mark.parametrize(("seconds", "peak_rate"), [(7 * 86400, 0.01), (1200, 5)])
def test_healthy_traffic_is_quiet_in_bounded_memory(trace, seconds, peak_rate):
    watch = watched(traffic(seconds, daily(peak_rate), trace=trace))
    assert watch.findings() == []
    assert len(watch.save()) < 250_000


@pytest.mark.parametrize("cut", [5, 400, 604, 800, 1005])
def test_a_saved_watch_goes_on_as_if_it_had_not_stopped(cut):
    records = list(traffic(LATER, RATE, during(missed=True, release="v42")))
    resumed = watched(records[cut:], SlowerWatch.load(watched(records[:cut]).save()))
    assert resumed.findings() == watched(records).findings() != []


def test_other_bytes_do_not_load():
    assert SlowerWatch.load(b"not a watch") is None
