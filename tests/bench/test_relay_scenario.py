import json
import subprocess
import sys

import pytest

from bench.common.processes import CHECKOUT
from bench.common.streams.summary import Result
from bench.common.streams.targets import known_targets
from bench.common.streams.workload import Workload
from bench.disturbances.conditions import Condition
from bench.relay.scenario import judge
from tests.support.programs import program


def test_a_direct_run_completes_calls_and_skips_a_missing_program(tmp_path):
    load = ["--streams", "4", "--rate", "100", "--tokens", "5", "--warmup", "0.2", "--seconds", "1", "--rounds", "1"]
    command = [sys.executable, "-m", "bench", *load, "--only", "litellm", "--litellm", tmp_path / "absent", "--json"]
    output = subprocess.run(command, cwd=CHECKOUT, capture_output=True, check=True).stdout

    direct, litellm = json.loads(output)["results"]
    assert direct["completed_calls"] >= 4
    assert direct["failed_calls"] == 0
    assert direct["median"]["first_token_samples"] > 0
    assert 0 < direct["median"]["most_open_streams"] <= 4
    assert "not found" in litellm["skipped"]


@pytest.mark.slow
def test_each_way_to_the_upstream_carries_measured_streams():
    program("nginx")
    names = ["tokenpulse", "nginx-tls", "tokenpulse-tls", "tokenpulse-http2", "tokenpulse-egress"]
    load = ["--streams", "4", "--rate", "50", "--tokens", "5", "--warmup", "0.2", "--seconds", "2", "--rounds", "1"]
    command = [sys.executable, "-m", "bench", *load, "--only", ",".join(names), "--json"]
    _, *results = json.loads(subprocess.run(command, cwd=CHECKOUT, capture_output=True).stdout)["results"]

    assert [(result["target"], result["problems"]) for result in results] == [(name, []) for name in names]
    assert all(result["median"]["cpu_per_token_us"] > 0 for result in results)


def test_tls_is_judged_against_nginx_over_tls_and_only_under_the_goals_own_load():
    ratios = {"nginx": {"cpu_per_token_us": 2.3}, "nginx-tls": {"cpu_per_token_us": 1.9}}
    names = ["nginx", "tokenpulse", "nginx-tls", "tokenpulse-tls"]
    targets, results = [known_targets()[name] for name in names], [Result(name, ratios=ratios) for name in names]

    verdicts = judge(targets, results, Workload(seconds=3, api="anthropic"))
    assert [(verdict.figure, verdict.met) for verdict in verdicts] == [(2.3, False), (1.9, True)]
    assert judge(targets, results, Workload(streams=250)) == []


def test_a_disturbance_that_fails_or_falls_behind_is_a_problem():
    condition = Condition("scraped", "scrape")
    assert condition.audit([f"{moment} ok" for moment in range(100, 105)], start=100, seconds=5) == []
    assert condition.audit(["90 ok", "101 HTTP 500"], start=100, seconds=5) == [
        "the disturbance failed: HTTP 500",
        "the disturbance came 1 times in the window, of 5 due",
    ]
