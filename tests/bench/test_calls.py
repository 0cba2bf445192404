import json
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import orjson
import pytest

from bench.calls import capacity
from bench.calls.load import arrivals
from bench.calls.output import report
from bench.calls.results import Comparison, Row
from bench.calls.scenario import judge_cost, judge_supervisor
from bench.calls.window import Window
from bench.calls.workloads import AGENT, ANTHROPIC_AGENT, SHORT, SMALL_AGENT, WORKLOADS, Batch, Request
from bench.common.apis import OPENAI
from bench.common.processes import CHECKOUT
from bench.common.streams.client import Tally
from bench.common.streams.targets.audits import unanalysed, uncounted
from tests.support.programs import program

CALLS = 1000


def window(cpu_us=0, seconds=1, first_token_ms=1, supervisor_us=0):
    return Window(
        Tally(first_token_delays_ns=[first_token_ms * 1_000_000]),
        calls=CALLS,
        seconds=seconds,
        cpu_seconds=cpu_us * CALLS / 1e6,
        first_process_cpu_seconds=(supervisor_us or cpu_us) * CALLS / 1e6,
        workers_cpu_seconds=(cpu_us - supervisor_us) * CALLS / 1e6 if supervisor_us else 0,
    )


def comparison_of(rounds_by_workload):
    """Each round maps a target to its window. Every workload offers all its calls in a second."""
    batch, comparison = Batch(OPENAI, CALLS, [], [Request(b"{}", 0)] * CALLS), Comparison([])
    for workload, rounds in rounds_by_workload.items():
        comparison.rows += [Row(workload, CALLS, target) for target in {"direct": None} | rounds[0]]
        for windows in rounds:
            comparison.add_round(workload, batch, {"direct": window()} | windows)
    return comparison


def beside_nginx(ours, nginx):
    return {"tokenpulse": window(ours), "nginx": window(nginx)}


def outcomes(verdicts):
    return [(verdict.figure and round(verdict.figure, 2), verdict.met) for verdict in verdicts]


def test_short_calls_share_a_few_system_prompts_and_new_texts_share_none():
    for name, systems in (("short", 4), ("short-new", 50)):
        batch = WORKLOADS[name].batch(0.25, 1)
        messages = [orjson.loads(request.body)["messages"] for request in batch.measured]
        assert len({system["content"] for system, _ in messages}) == systems
        assert len({question["content"] for _, question in messages}) == 50
        assert batch.mean_bytes == pytest.approx(8000, rel=0.03)


@pytest.mark.parametrize("seconds", [1, 10])
def test_a_conversation_keeps_its_named_size_however_long_the_window(seconds):
    assert SMALL_AGENT.batch(seconds, 1).mean_bytes == pytest.approx(40_000, rel=0.1)


@pytest.mark.parametrize("workload", [AGENT, ANTHROPIC_AGENT], ids=lambda workload: workload.name)
def test_a_turn_repeats_the_last_and_adds_a_tool_call_and_its_result(workload):
    batch = replace(workload, kilobytes=40).batch(1, 1)
    for earlier, later in pairwise((batch.warmup + batch.measured)[::8]):
        unmarked = (each.body.replace(b',"cache_control":{"type":"ephemeral"}', b"") for each in (earlier, later))
        before, after = (orjson.loads(body)["messages"] for body in unmarked)
        assert after[:-2] == before
        assert later.cached_bytes == len(earlier.body)
        marked = [b"cache_control" in orjson.dumps(message) for message in orjson.loads(later.body)["messages"]]
        assert marked == [False] * (len(after) - 1) + [workload is ANTHROPIC_AGENT]


def test_a_round_is_repeatable_and_shares_no_prompt_with_the_next():
    assert SHORT.batch(0.1, 1) == SHORT.batch(0.1, 1)
    first, second = ({each.body[:1000] for each in SHORT.batch(0.1, number).measured} for number in (1, 2))
    assert not first & second


def test_calls_arrive_unevenly_at_the_rate_asked_for():
    due = arrivals(2000, rate=500)
    gaps = [later - earlier for earlier, later in pairwise(due)]
    assert due[-1] == pytest.approx(4, rel=0.01)
    assert 0 <= min(gaps) < 0.0002
    assert max(gaps) > 0.01


def test_each_round_is_set_against_its_own_nginx():
    comparison = comparison_of({"short": [beside_nginx(900, 300), beside_nginx(1000, 200), beside_nginx(2100, 600)]})
    assert outcomes(judge_cost(comparison)) == [(3.5, True)]


def test_growth_is_judged_by_what_is_spent_beyond_nginx():
    comparison = comparison_of({"agent": [beside_nginx(4500, 1000)], "agent-small": [beside_nginx(1400, 400)]})
    assert outcomes(judge_cost(comparison)) == [(4.5, False), (3.5, False)]


def test_a_goal_whose_yardstick_could_not_run_is_not_met():
    comparison = comparison_of({"short": [{"tokenpulse": window(900)}]})
    assert judge_cost(comparison) == []
    comparison.rows.append(Row("short", CALLS, "nginx", skipped="nginx is not on PATH"))
    assert outcomes(judge_cost(comparison)) == [(None, False)]


def test_a_supervisor_serves_as_many_workers_as_it_is_cheaper_than_one():
    comparison = comparison_of({"short": [{"tokenpulse": window(1000, supervisor_us=200)}]})
    assert outcomes(judge_supervisor(comparison, workers=2)) == [(4, True)]
    assert outcomes(judge_supervisor(comparison, workers=8)) == [(4, False)]


@pytest.mark.parametrize(
    ("full", "added_ms", "expected"),
    [
        ({"tokenpulse": window(800)}, 1, [(1000, True), (0.8, True), (1, True)]),
        ({"tokenpulse": window(1250, seconds=1.25)}, 3, [(800, False), (1.25, False), (3, False)]),
        # Answers kept up while their analysis piled up.
        ({"tokenpulse": window(1500)}, 1, [(1000, True), (1.5, False), (1, True)]),
        # The load itself fell behind, so the rate was never offered.
        (
            {"direct": window(seconds=2), "tokenpulse": window(500, seconds=2)},
            1,
            [(500, False), (0.5, True), (1, True)],
        ),
    ],
)
def test_capacity_needs_the_rate_the_core_and_the_delay(full, added_ms, expected):
    half = {"tokenpulse": window(800, first_token_ms=1 + added_ms)}
    comparison = comparison_of({capacity.FULL_LOAD: [full], capacity.HALF_LOAD: [half]})
    assert outcomes(capacity.judge(comparison, workers=1)) == expected


@pytest.mark.parametrize(
    ("ours", "problems", "code", "words"),
    [(1000, [], 0, "Every check passed"), (1300, [], 1, "MISSED"), (1000, ["3 records had work shed"], 1, "work shed")],
)
def test_a_miss_or_a_failed_check_is_shown_and_exits_1(ours, problems, code, words, capsys):
    comparison = replace(comparison_of({"short": [beside_nginx(ours, 300)]}), problems=problems)
    assert report("method", comparison, judge_cost(comparison), as_json=False) == code
    assert words in capsys.readouterr().out


def test_the_audit_names_what_records_and_metrics_lack():
    whole = {"outcome": "ok", "shed": None, "cache": {"result": "hit"}, "buffering": {"a": 1}, "cost": {"dollars": 0}}
    changes = [{}, {"shed": ["cache"], "cache": None}, {"cost": None}, {"outcome": "client_closed", "cost": None}]
    log = b"".join(orjson.dumps(whole | change) + b"\n" for change in changes)
    assert unanalysed(log) == ["1 records had work shed", "1 records have no cache verdict", "1 records have no cost"]

    page = 'tokenpulse_requests_total{outcome="ok"} 9\ntokenpulse_shed_total{work="cache"} 2\n'
    assert uncounted(page, 10) == ["tokenpulse_shed_total is 2", "its metrics count 9 of 10 completed calls"]


@pytest.mark.slow
def test_calls_of_both_apis_pass_every_check_and_the_supervisor_is_told_from_its_workers():
    program("nginx")
    load = ["--workloads", "agent-small,short-anthropic", "--rate", "20", "--seconds", "0.3", "--rounds", "1"]
    command = [sys.executable, "-m", "bench", "calls", *load, "--only", "nginx,tokenpulse", "--workers", "2", "--json"]
    result = json.loads(subprocess.run(command, cwd=CHECKOUT, capture_output=True, check=True).stdout)

    assert result["problems"] == []
    assert [row["rounds"][0]["calls"] for row in result["rows"]] == [6] * 6
    for figures in (row["rounds"][0] for row in result["rows"] if row["target"] == "tokenpulse"):
        assert figures["times_nginx"] > 0
        assert 0 < figures["supervisor_us"] < figures["cpu_per_call_us"]
        assert 0 < figures["workers_us"] < figures["cpu_per_call_us"]
