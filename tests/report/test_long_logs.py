"""Each shortcut that a long log takes gives what the plain way does."""

import pickle
import signal
import subprocess
from array import array
from random import Random

import msgspec
import orjson
import pytest

from bench.report_scale.scenario import calls
from proxy.diagnose import time_order, watching
from proxy.diagnose.analysis import Analysis
from proxy.diagnose.columns import Columns
from proxy.diagnose.figures import Figures, figures_of, start_time
from proxy.diagnose.findings.episode import Episode
from proxy.diagnose.findings.evidence import BY_PLACE, evidence_of
from proxy.diagnose.findings.sighting import Sighting
from proxy.diagnose.findings.slower import SlowerWatch, onset
from proxy.diagnose.findings.tracker import FAULTS, Tracker
from proxy.diagnose.group import PERIODS
from proxy.diagnose.record import Record, read_record
from proxy.diagnose.watching import OutOfOrder
from proxy.dialects.fields import name
from proxy.errors import CannotRun
from proxy.model import run_steps
from proxy.report import finding_apart, reading
from proxy.report.sources import lines_of
from tests.diagnose.test_joining import FAILURE, call
from tests.support.slower import show

# Every tenth call is slow, and so ends after several that follow it.
CALLS = [call(n, 90 if n % 10 == 0 else 0.3, **(FAILURE if 100 <= n < 130 else {})) for n in range(500)]
ORDERS = {
    "as written": CALLS,
    "reversed": CALLS[::-1],
    "shuffled": Random(1).sample(CALLS, len(CALLS)),
    "joined": CALLS[::2] + CALLS[1::2],
    "one straggler": CALLS[:100] + CALLS[101:] + CALLS[100:101],
}


@pytest.fixture(autouse=True)
def short_memories(monkeypatch):
    monkeypatch.setattr(watching, "HELD_CALLS", 20)
    monkeypatch.setattr(time_order, "BATCH_RECORDS", 150)
    monkeypatch.setattr(reading, "BATCH_LINES", 7)


def log_of(records):
    return b"".join(orjson.dumps(record) + b"\n" for record in records)


@pytest.mark.parametrize("order", ORDERS)
def test_a_file_gives_the_report_of_standard_input_which_is_always_sorted(report, monkeypatch, tmp_path, order):
    log = b"not a record\n" + log_of(ORDERS[order])
    from_file = report(log, "--json")[1]
    with (tmp_path / "calls.jsonl").open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        piped = report("-", "--json")[1]
    assert from_file | {"source": "standard input"} == piped
    assert (piped["calls"], piped["skipped"]) == (500, 1)
    assert [finding["calls"] for finding in piped["findings"] if finding["kind"] == "errors"] == [30]


def test_routes_that_are_watched_in_batches_have_the_findings_of_one_call_at_a_time():
    def findings(in_order):
        analysis = Analysis(in_order=in_order)
        assert all(analysis.add(record | {"route": f"r{n % 3}"}) for n, record in enumerate(CALLS))
        return run_steps(analysis.report())["findings"]

    assert {finding["route"] for finding in findings(in_order=True)} == {"r0", "r1", "r2"}
    assert findings(in_order=True) == findings(in_order=False)


def test_evidence_that_was_watched_once_gives_the_same_findings_again():
    analysis = Analysis()
    assert all(map(analysis.add, CALLS))
    first = run_steps(analysis.report())["findings"]
    assert first
    assert run_steps(analysis.report())["findings"] == first


def test_only_a_call_that_is_far_out_of_place_ends_the_quick_way():
    assert all(map(Analysis(in_order=True).add, CALLS))
    with pytest.raises(OutOfOrder):
        all(map(Analysis(in_order=True).add, ORDERS["one straggler"]))


def test_a_call_comes_back_from_sorting_as_it_went_in():
    left = {"outcome": "client_closed", "timing": {"duration_seconds": 30}}
    odd = [call(1, stalled=True), call(2, generation=None), call(3, cache=[], tag="é"), call(4) | left]
    records = [read_record(line) for line in log_of([*odd, *calls(200, routes=3)]).splitlines()]

    def evidence():
        return [evidence_of(record, start_time(record), figures_of(record), None) for record in records]

    order = time_order.TimeOrder()
    for each in evidence():
        order.add(each)
    assert evidence()[3].judgement.as_a_hang
    assert list(order) == sorted(evidence(), key=BY_PLACE)


def test_batches_give_the_report_of_one_call_at_a_time(report):
    log, analysis = log_of(calls(300, routes=2)), Analysis()
    assert all(analysis.add_record(read_record(line)) for line in log.splitlines())
    one_at_a_time = orjson.loads(orjson.dumps(run_steps(analysis.report())))
    assert one_at_a_time.items() <= report(log, "--json")[1].items()


def test_a_row_of_figures_is_packed_as_an_array_would_hold_it():
    columns, rows = Columns(), [figures_of(read_record(line)) for line in log_of(calls(100)).splitlines()]
    for row in rows:
        columns.add(row)
    for index, field in enumerate(Figures._fields):
        assert columns.known(field) == array("f", [row[index] for row in rows if row[index] is not None]).tolist()


@pytest.mark.parametrize("usual_seconds", [0.004, 0.04, 0.1])
def test_an_alarm_with_no_room_for_a_rise_would_have_been_refused(monkeypatch, usual_seconds):
    def state():
        random, watch = Random(3), SlowerWatch("route")
        for number in range(700):
            seconds = usual_seconds * random.lognormvariate(0, 0.3) * (1, 1, 1, 2, 1, 4, 1)[number // 100]
            record = msgspec.convert(call(number, seconds), Record)
            show(watch, record, start_time(record))
        return watch.save()

    quick = state()
    monkeypatch.setattr(onset, "_has_room_for_a_rise", lambda *_: True)
    assert state() == quick


def test_a_line_without_its_arrivals_is_the_same_record(tmp_path):
    log = log_of(calls(100))
    (tmp_path / "calls.jsonl").write_bytes(log)
    shortened = list(lines_of(str(tmp_path / "calls.jsonl")))
    assert sum(map(len, shortened)) < 0.7 * len(log)
    assert [read_record(line) or "unread" for line in shortened] == list(map(read_record, log.splitlines()))


@pytest.mark.parametrize("buckets", [{}, {"0.01": 3}])
@pytest.mark.parametrize("silences", [(), (("gap", 1.0, 2.0),)])
@pytest.mark.parametrize("has_cost", [True, False])
def test_arrivals_of_any_shape_are_left_out(tmp_path, buckets, silences, has_cost):
    record = orjson.loads(orjson.dumps(next(calls(1)))) | {"silences": silences, "tag": '},"gaps":{"count":{'}
    record["gaps"]["buckets"] = buckets
    log = log_of([{field: value for field, value in record.items() if has_cost or field != "cost"}])
    (tmp_path / "calls.jsonl").write_bytes(log)
    (shortened,) = lines_of(str(tmp_path / "calls.jsonl"))
    assert b"timeline" not in shortened
    assert (read_record(shortened) or "unread") == read_record(log)


def test_a_bad_call_straight_after_another_is_taken_as_if_it_were_weighed(monkeypatch):
    def states():
        random, tracker = Random(2), Tracker()
        shares_bad = [share for share in (0.01, 1, 0.3, 0.9, 0, 0.1, 1, 0.02) for _ in range(200)]
        for place, share_bad in enumerate(shares_bad, 1):
            if random.random() < share_bad:
                tracker.see(Sighting(place + random.uniform(0, 5), None, None), place, FAULTS, f"advice {place}")
                yield msgspec.msgpack.encode(tracker)

    quick = list(states())
    monkeypatch.setattr(Episode, "take_if_unbroken", lambda *_: False)
    assert list(states()) == quick


def test_periods_follow_the_calls_that_are_added_after_they_were_asked_for():
    analysis = Analysis()
    for calls_a_period in (1, 2):
        assert all(map(analysis.add, CALLS[analysis.calls : calls_a_period * PERIODS]))
        (group,) = analysis.groups.values()
        assert list(map(len, group.by_period("input_tokens"))) == [calls_a_period] * PERIODS


@pytest.mark.parametrize("text", ["", "gpt", "gpt-4o", "modèle", "a\ud800b", "long\ud800"])
def test_an_ascii_name_is_treated_as_any_other(text):
    assert name(text, 4) == (text[:4].encode(errors="replace").decode() or None)


@pytest.fixture
def helpers(monkeypatch):
    """A second process starts after 30 calls. Gives those that were started."""
    started, start = [], subprocess.Popen
    monkeypatch.setattr(reading, "has_a_second_core", lambda: True)
    monkeypatch.setattr(finding_apart, "MIN_CALLS", 30)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **named: started.append(start(*given, **named)) or started[-1]
    )
    return started


@pytest.mark.parametrize("few_batches", [0, 1000], ids=["sent evidence", "sent lines"])
@pytest.mark.parametrize("options", [(), ("--since", CALLS[115]["started_at"], "--target", "0.05")])
def test_a_second_process_finds_the_same(report, monkeypatch, helpers, options, few_batches):
    log = b"not a record\n" + log_of(ORDERS["shuffled"])
    with monkeypatch.context() as one_core:
        one_core.setattr(reading, "has_a_second_core", lambda: False)
        alone = report(log, "--json", *options)[1]
    monkeypatch.setattr(finding_apart, "FEW_BATCHES", few_batches)
    monkeypatch.setattr(watching.Watch, "see", None)
    assert report(log, "--json", *options)[1] == alone
    assert alone["findings"]
    assert [helper.returncode is not None for helper in helpers] == [True]


@pytest.mark.slow
def test_a_log_that_the_second_process_finds_out_of_order_is_read_again(report, monkeypatch, helpers):
    log = log_of([call(n, 0.3, **(FAILURE if 100 <= n < 130 else {})) for n in reversed(range(5000))])
    found = report(log, "--json")[1]
    assert (found["calls"], [finding["calls"] for finding in found["findings"]]) == (5000, [30])
    assert [helper.returncode is not None for helper in helpers] == [True, True]


def test_where_no_process_can_start_the_first_finds_the_same(report, monkeypatch, helpers, tmp_path):
    log = log_of(ORDERS["one straggler"])
    with monkeypatch.context() as one_core:
        one_core.setattr(reading, "has_a_second_core", lambda: False)
        alone = report(log, "--json")[1]
    monkeypatch.setattr("sys.executable", str(tmp_path / "absent"))
    assert report(log, "--json")[1] == alone
    assert (bool(alone["findings"]), helpers) == (True, [])


def test_what_python_prints_as_it_starts_is_not_taken_for_the_answer(report, monkeypatch, helpers, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('monitoring is on', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    found = report(log_of(CALLS), "--json")[1]
    assert [finding["calls"] for finding in found["findings"] if finding["kind"] == "errors"] == [30]
    assert len(helpers) == 1


@pytest.mark.parametrize("unsent", [bytes, type(None)], ids=["a batch", "the end"])
def test_a_failure_to_send_is_raised_and_not_waited_out(monkeypatch, helpers, unsent):
    def dumps(message, plain=pickle.dumps):
        if isinstance(message, unsent):
            raise MemoryError
        return plain(message)

    monkeypatch.setattr(pickle, "dumps", dumps)
    monkeypatch.setattr(reading, "lines_of", _feeding(log_of(CALLS), lambda: None))
    with pytest.raises(MemoryError):
        reading.report_on("-", reading.EVERY_CALL, reading.Question())


def _feeding(log, then):
    def lines(source):
        yield from log.splitlines()[:100]
        then()
        yield from log.splitlines()[100:]

    return lines


def test_a_second_process_that_is_killed_is_an_error_and_not_a_report_without_findings(monkeypatch, helpers):
    monkeypatch.setattr(reading, "lines_of", _feeding(log_of(CALLS), lambda: helpers[0].kill()))
    with pytest.raises(CannotRun, match="ended early"):
        reading.report_on("-", reading.EVERY_CALL, reading.Question())


def test_ctrl_c_leaves_no_process(monkeypatch, helpers):
    monkeypatch.setattr(reading, "lines_of", _feeding(log_of(CALLS), lambda: signal.default_int_handler(0, None)))
    with pytest.raises(KeyboardInterrupt):
        reading.report_on("-", reading.EVERY_CALL, reading.Question())
    assert [helper.returncode for helper in helpers] == [-signal.SIGKILL]
