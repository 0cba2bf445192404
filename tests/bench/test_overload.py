import asyncio
import json
import subprocess
import sys
from dataclasses import replace

import pytest

from bench.common.metrics_page import total
from bench.common.processes import CHECKOUT
from bench.overload.load import Load
from bench.overload.trial import Trial, count_logged
from bench.overload.upstream import answer_to

pytestmark = pytest.mark.slow

CLEAN = Trial(8, 1, 10, {}, counted=10, logged=10, comparisons_shed=4, readings_shed=0, peak_megabytes=299)


def test_a_small_load_is_answered_and_counted():
    command = [sys.executable, "-m", "bench", "overload", "--connections=2", "--seconds=0.2", "--json"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    trials = json.loads(done.stdout)["trials"]
    assert [trial["prompt_kb"] for trial in trials] == [8, 100]
    for trial in trials:
        assert trial["answered"] == trial["counted"] == trial["logged"] > 0
        assert trial["peak_megabytes"] > 10


@pytest.mark.parametrize(
    ("doctored", "complaint"),
    [
        ({"counted": 9}, "/metrics has 9 of 10"),
        ({"counted": 11}, "/metrics has 11 of 10"),
        ({"counted": None}, "/metrics has 0 of 10"),
        ({"logged": 9}, "the log has 9 of 10"),
        ({"failures": {"HTTP 502": 1}}, "1 calls failed: HTTP 502"),
        ({"peak_megabytes": 301}, "past 300 MB"),
        ({"answered": 0, "counted": None, "logged": 0}, "no call was answered"),
    ],
)
def test_a_doctored_trial_fails(doctored, complaint):
    assert list(CLEAN.problems()) == []
    [problem] = replace(CLEAN, **doctored).problems()
    assert complaint in problem


async def test_the_answer_to_another_request_is_a_failure():
    async def answer_wrongly(reader, writer):
        await reader.readuntil(b'"max_tokens":')
        body = answer_to(b"another request")
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))
        writer.close()

    async with await asyncio.start_server(answer_wrongly, "127.0.0.1", 0) as server:
        load = Load(server.sockets[0].getsockname()[1], prompt_kb=1)
        while not (load.answered or load.failures):
            await load.apply(connections=1, seconds=0.05)
    assert (load.answered, set(load.failures)) == (0, {"wrong body"})


def test_lines_that_are_late_repeated_or_not_ok_do_not_count(tmp_path):
    in_time = b'{"id":"a","outcome":"ok"}\n' * 2 + b'{"id":"b","outcome":"timeout"}\n'
    (log := tmp_path / "calls.jsonl").write_bytes(in_time + b'{"id":"c","outcome":"ok"}\n')
    assert count_logged(log, len(in_time) + 5) == 1


def test_a_missing_series_is_not_zero():
    page = '# TYPE shed_total counter\nshed_total{work="a",route="x"} 2\nshed_total{work="a",route="y"} 3\n'
    assert (total(page, "shed_total", work="a"), total(page, "shed_total", work="b")) == (5, None)
