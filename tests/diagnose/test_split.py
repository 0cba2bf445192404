import re
from random import Random

import pytest

from tests.diagnose.test_analysis import DECODE_BOUND, group_of, kinds, plain, records


def call(index, first, writing=0.25, tokens=2000, cached=0, output=50, timing=None, **fields):
    end = first + writing
    times = {"first_token_seconds": first, "last_token_seconds": end, "duration_seconds": end} | (timing or {})
    usage = {"input_tokens": tokens, "cache_read_tokens": cached, "output_tokens": output}
    return plain(index, timing=times, usage=usage, **fields)


@pytest.mark.parametrize("tokens", [60, 300, 2400])
@pytest.mark.parametrize("noise", [0, 0.002, 0.1])
def test_a_few_alike_prompts_on_a_slow_server_are_never_called_waiting(tokens, noise):
    for seed in range(20):
        random = Random(seed)
        calls = [call(n, random.gauss(3.2, noise), tokens=tokens + random.randrange(6)) for n in range(8)]
        group = group_of(calls)
        assert (group["bound"], group["seconds"]["waiting"], group["advice"]) == ("unknown", None, [])


def test_quick_calls_of_the_same_size_prove_that_the_others_wait():
    group = group_of([call(n, 3 if n % 4 else 0.3, in_flight=12 if n % 4 else 1) for n in range(40)])
    assert (group["bound"], kinds(group)) == ("waiting", ["concurrency"])
    assert "add capacity" in group["advice"][0]["text"]


@pytest.mark.parametrize("gap", [3, 6])
@pytest.mark.parametrize("healthy", [0, 5])
def test_a_freeze_is_not_decode(gap, healthy):
    frozen = [call(n, 0.2, gap + 0.5, timing={"longest_gap_seconds": gap}) for n in range(20)]
    group = group_of(frozen + [call(n, 0.2, 0.5) for n in range(healthy)])
    assert (group["bound"], group["seconds"]["decode"], group["advice"]) == ("unknown", None, [])
    assert "froze" in group["summary"]


@pytest.mark.parametrize(
    ("first", "writing", "pace", "parts"),
    [
        (0.5, 4.25, None, (0.5, 0.25)),
        (4.5, 0.25, None, (0.5, 0.25)),
        (2.5, 2.25, 0.005, (0.5, 0.25)),
        (2.5, 2.25, None, (None, None)),
    ],
    ids=["after the first token", "before it", "both", "both, with no pace to tell by"],
)
def test_hosted_tools_are_neither_waiting_nor_decode(first, writing, pace, parts):
    group = group_of([call(0, first, writing, timing={"tool_wait_seconds": 4, "per_output_token_seconds": pace})])
    assert (group["before_decode_seconds"], group["seconds"]["decode"]) == parts


def test_a_missing_cached_count_is_not_zero():
    # A growing conversation whose new end takes 2 s to prefill, on a server that caches and does not say so.
    group = group_of([call(n, 2, tokens=1000 + 500 * n, cached=None) for n in range(30)])
    assert (group["bound"], group["seconds"]["waiting"], group["advice"]) == ("unknown", None, [])


def test_time_that_grows_with_the_prompt_is_prefill_without_a_cached_count():
    group = group_of([call(n, 0.1 + n / 10, tokens=500 * n, cached=None) for n in range(1, 30)])
    assert (group["bound"], group["seconds"]["prefill"]) == ("prefill", pytest.approx(1.5))


@pytest.mark.parametrize(("wait", "expected"), [(0.1, []), (2, ["fixed_wait"])])
def test_an_idle_server_is_not_told_to_add_capacity(wait, expected):
    group = group_of([call(n, wait + n / 1000, 0.02, tokens=100 * n) for n in range(1, 30)])
    assert (group["bound"], kinds(group)) == ("waiting", expected)
    assert "capacity" not in str(group["advice"])


def test_streaming_shortens_the_wait_and_not_the_call():
    stream = group_of(records(DECODE_BOUND, stream=False))["advice"][0]
    assert (stream["kind"], stream["seconds_saved"]) == ("stream", None)
    assert stream["wait_seconds_saved"] == pytest.approx(4.8, rel=0.25)


def test_a_time_before_decode_that_is_lost_in_the_noise_is_not_passed_off_as_nothing():
    random = Random(3)
    outputs = [random.randrange(100, 200) for _ in range(40)]
    timings = [{"duration_seconds": 0.05 + 0.02 * output + random.gauss(0, 0.25)} for output in outputs]
    usages = [{"input_tokens": 2000, "output_tokens": output} for output in outputs]
    calls = [plain(n, streamed=False, timing=timings[n], usage=usages[n]) for n in range(40)]

    most_seconds = re.search(r"anything up to ([\d.]+) s", str(group_of(calls)))

    assert 0.05 < float(most_seconds[1]) < 1
