from array import array
from collections import Counter

import orjson
import pytest

from bench.common.streams.chat_events import ChatEvents
from bench.common.streams.client import Tally
from bench.common.streams.stamps import StampReader, first_stamp, stamp
from bench.common.streams.summary import Result, figures, percentile, ratios
from bench.common.streams.targets.audits import count_measured
from bench.common.streams.trial import Trial
from bench.common.streams.workload import Workload


def trial(delay_ms, tokens=1000, cpu_seconds=0.05):
    tally = Tally(token_delays_ns=array("q", [delay_ms * 1_000_000] * tokens))
    return Trial(tally, seconds=2, cpu_seconds=cpu_seconds)


def test_stamps_are_read_however_the_body_is_cut():
    events = ChatEvents(1, 9, 0)
    body = events.opening() + events.token(first_stamp(100, 7)) + events.token(stamp(200)) + events.ending(2)
    for cut in range(len(body)):
        reader = StampReader()
        assert reader.feed(body[:cut]) + reader.feed(body[cut:]) == [(100, 7), (200, None)]
        assert reader.done


def test_percentiles_are_by_nearest_rank():
    assert [percentile(range(1, 201), percent) for percent in (50, 99)] == [100, 198]
    assert percentile([7], 99) == 7
    assert percentile([], 50) is None


def test_each_round_is_set_against_its_own_direct_trial():
    result = Result("proxy")
    for through, direct in [(3, 1), (50, 2), (9, 5)]:
        result.add_round(trial(through), trial(direct), offered_tokens_per_second=500)
    assert result.median["added_token_p50_ms"] == 4
    assert result.median["cpu_per_token_us"] == pytest.approx(50)
    assert result.median["added_first_token_p50_ms"] is None
    assert not result.saturated


def test_a_target_that_falls_behind_is_saturated():
    result = Result("proxy")
    result.add_round(trial(900, tokens=600), trial(1), offered_tokens_per_second=500)
    assert result.saturated


def test_there_is_no_ratio_to_a_delay_lost_in_noise():
    compared = ratios(figures(trial(5, cpu_seconds=0.15), trial(2)), figures(trial(1), trial(2)))
    assert compared["cpu_per_token_us"] == pytest.approx(3)
    assert compared["added_token_p50_ms"] is None


def test_tokens_and_replacements_are_spread_evenly():
    openings = [Workload(streams=100, rate=50, tokens=250).opening(slot) for slot in range(100)]
    assert len({round(start % 0.02, 6) for start, _ in openings}) == 100
    endings_by_second = Counter(int(start + tokens / 50) for start, tokens in openings)
    assert all(19 <= endings_by_second[second] <= 21 for second in range(5))


def test_only_fully_measured_records_count():
    def line(outcome, first_token, tokens):
        record = {
            "outcome": outcome,
            "timing": {"first_token_seconds": first_token},
            "usage": {"output_tokens": tokens},
        }
        return orjson.dumps(record) + b"\n"

    log = line("ok", 0.1, 5) + line("ok", None, 5) + line("ok", 0.1, None) + line("client_closed", 0.1, 5)
    assert count_measured(log + b'{"half a rec') == (1, 5)
