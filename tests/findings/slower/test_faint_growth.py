"""Answers that grow by less than they already vary, with the sizes of a real trace."""

from datetime import datetime

import pytest

from proxy.diagnose.figures import start_time
from proxy.diagnose.findings.slower import SlowerWatch
from tests.support.slow_days import START, traffic
from tests.support.slower import show

RATE, BEGINS, ENDS = 0.5, 2000, 2800


def findings_of(change, seed, trace):
    watch = SlowerWatch("checkout")
    for record in traffic(ENDS, RATE, change, trace=trace, seed=seed):
        show(watch, record, start_time(record))
    return watch.findings()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("release", ["v41", "v42"])
def test_answers_that_double_are_found_and_dated(release, seed):
    def change(job):
        job.new_tokens, job.missed = 100, False
        job.output_tokens *= 4
        if job.at > BEGINS:
            job.output_tokens, job.release = 2 * job.output_tokens, release

    [finding] = findings_of(change, seed, "azure_2023_code.csv.gz")
    assert max(finding["parts"], key=lambda part: finding["parts"][part] or 0) == "output_size"
    assert datetime.fromisoformat(finding["started_at"]).timestamp() - START == pytest.approx(BEGINS, abs=300)


def test_a_mix_that_wanders_among_its_usual_sizes_is_no_rise():
    def change(job):
        long_share = 0.6 if job.at > BEGINS else 0.35
        job.output_tokens = 400 if job.draw < long_share else 100

    assert findings_of(change, 1, "azure_2023_conv.csv.gz") == []
