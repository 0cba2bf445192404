"""A fall too small to show is written as zero, without a minus."""

import re

import orjson

from bench.report_scale.scenario import calls
from proxy.report.terminal import render
from proxy.report.text import seconds, whole

LOG = b"".join(orjson.dumps(call) + b"\n" for call in calls(40, routes=1, models=1))


def test_times_and_counts():
    assert (seconds(-0.00001, "+"), seconds(-0.0001, "+")) == ("+0.0 ms", "-0.1 ms")
    assert (whole(-0.5, "+"), whole(-1, "+")) == ("+0", "-1")


def test_growth_cost_and_shares(report, tmp_path):
    _, found, _ = report(LOG, "--baseline", str(tmp_path / "calls.jsonl"), "--json")
    found["groups"][0]["prompt_growth"] = 0.999
    (compared,) = found["baseline"]["groups"]
    for measure in compared["measures"]:
        measure["change"] = -0.00001
    for side, dollars in (("before", 1.0), ("after", 0.999)):
        compared["cost"][side] |= {"dollars_a_call": dollars, "priced_share": 1.0}
    text = " ".join(render(found, colour=False).split())
    assert "Prompt growth: +0%." in text
    assert "a change of +0%" in text
    assert not re.search(r"-0\.0 (ms|pt)", text)
