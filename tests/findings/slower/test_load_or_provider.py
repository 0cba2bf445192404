"""Rises on a route whose arrivals come in bursts, where a brisk pace alone proves nothing."""

from random import Random

import pytest

from proxy.diagnose.findings.slower import SlowerWatch
from proxy.diagnose.record import Record, ServerTiming, Timing, Usage
from tests.support.slower import show

HEALTHY_CALLS, SLOW_CALLS = 480, 24
BURST_CALLS = 24
# For each burst in turn: the seconds between its calls, and the calls in flight.
BURSTS = [(8.0, 1), (1.0, 3), (16.0, 1), (0.25, 9), (4.0, 2)]
USUAL_SECONDS = 0.5


def finding_after(gap, slow_call, healthy_queue=None, slow_model="large"):
    """`slow_call` gives the calls in flight, the first token's time and the server's queue, by a call's place."""
    watch, chance, at = SlowerWatch("checkout"), Random(1), 1.8e9
    for number in range(HEALTHY_CALLS + SLOW_CALLS):
        if number < HEALTHY_CALLS:
            pause, in_flight = BURSTS[number // BURST_CALLS % len(BURSTS)]
            wait, queue = USUAL_SECONDS, healthy_queue
        else:
            pause, (in_flight, wait, queue) = gap, slow_call(number - HEALTHY_CALLS)
        at += pause
        wait *= chance.lognormvariate(0, 0.1)
        timing = Timing(first_token_seconds=wait, last_token_seconds=wait + 0.1, duration_seconds=wait + 0.1)
        record = Record(1, "checkout", "ok", "", timing, in_flight=in_flight, streamed=True)
        record.model = "large" if number < HEALTHY_CALLS else slow_model
        record.usage, record.server = Usage(1000, 0, 5, 0), ServerTiming(queue_seconds=queue)
        show(watch, record, at)
    [finding] = watch.findings()
    return finding


def blamed(finding):
    return [part for part, seconds in finding["parts"].items() if seconds]


def test_it_is_load_if_the_calls_that_met_few_others_are_as_quick_as_before():
    finding = finding_after(4.0, lambda place: (2, USUAL_SECONDS, None) if place % 5 == 4 else (8, 2.0, None))
    assert blamed(finding) == ["load"]


def test_it_is_load_if_the_busier_moments_are_the_slower_ones():
    finding = finding_after(4.0, lambda place: (6 + place % 12, 0.15 * (6 + place % 12), None))
    assert blamed(finding) == ["load"]


def test_it_is_the_provider_if_calls_that_ran_alone_are_as_slow():
    assert blamed(finding_after(4.0, lambda place: (1 + place % 12, 2.0, None))) == ["provider"]


@pytest.mark.parametrize("in_flight", [2, 8])
def test_it_is_the_provider_whether_or_not_the_crowd_follows(in_flight):
    assert blamed(finding_after(4.0, lambda _: (in_flight, 2.0, None))) == ["provider"]


def test_a_rise_within_an_ordinary_burst_blames_neither():
    finding = finding_after(0.4, lambda _: (9, 2.0, None))
    assert (finding["parts"]["load"], finding["parts"]["provider"]) == (None, None)
    assert "either more traffic (3 to 9 calls in flight) or the provider" in finding["text"]
    assert "load or provider +1." in finding["evidence"]


def test_a_new_model_that_begins_in_a_burst_is_not_load():
    assert blamed(finding_after(0.4, lambda _: (9, 2.0, None), slow_model="larger")) == ["provider"]


@pytest.mark.parametrize(("queue", "part"), [(1.5, "load"), (0.01, "provider")])
def test_the_servers_own_queue_settles_the_doubt(queue, part):
    assert blamed(finding_after(0.4, lambda _: (9, 2.0, queue), healthy_queue=0.01)) == [part]
