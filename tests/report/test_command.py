import gzip
import json
import os
import socket
import subprocess
import sys
from codecs import BOM_UTF8
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import orjson
import pytest
from rich.cells import cell_len

from bench.report_scale.scenario import calls
from proxy.report import progress, sources


def lines(played):
    return b"".join(orjson.dumps(call) + b"\n" for call in played)


LOG = lines(calls(80, routes=2, models=1))
ANSWER = b'{"calls":[%b]}' % b",".join(reversed(LOG.splitlines()))


RECORDS = [json.loads(line) for line in LOG.splitlines()]
FORMS = {
    "gzip": gzip.compress(LOG),
    "windows": BOM_UTF8 + LOG.replace(b"\n", b"\r\n"),
    "answer": ANSWER,
    "array": json.dumps(RECORDS).encode(),
    "indented array": gzip.compress(BOM_UTF8 + json.dumps(RECORDS, indent=2).replace("\n", "\r\n").encode()),
    "two arrays": f"{json.dumps(RECORDS[:9])}\n{json.dumps(RECORDS[9:])}".encode(),
    "indented records": "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "indented answer": BOM_UTF8 + json.dumps(json.loads(ANSWER), indent=2).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_report(report, form):
    found = report(FORMS[form], "--json")
    assert found == report(LOG, "--json")
    assert [(group["calls"], group["bound"]) for group in found[1]["groups"]] == [(40, "decode")] * 2


def test_an_array_is_read_across_many_pieces(report, monkeypatch):
    monkeypatch.setattr(sources, "MAX_LINE_BYTES", 30_000)
    data = json.dumps([record | {"model": '模型 ]}"'} for record in RECORDS] + [7], ensure_ascii=False).encode()
    found = report(data, "--json")[1]
    assert len(data) > 90_000
    assert (found["calls"], found["skipped"], found["groups"][0]["model"]) == (80, 1, '模型 ]}"')


@pytest.mark.parametrize(("known", "calls_read"), [(LOG, 80), (b"", 0)], ids=["among others", "alone"])
def test_an_unknown_outcome_is_skipped_and_counted(report, known, calls_read):
    data = known + orjson.dumps(RECORDS[0] | {"outcome": "paused"})
    status, found, _ = report(data, "--json")
    assert (status, found["calls"], found["skipped"], found["unknown_outcome"]) == (0, calls_read, 1, 1)
    assert "1 record with an outcome" in report(data)[1]


@pytest.mark.parametrize("source", ["mysql://me:sesame@127.0.0.1/db", "host=127.0.0.1 password=sesame"])
def test_a_database_that_we_do_not_read_shows_no_password(report, source):
    status, _, err = report(source)
    assert (status, "sesame" in err) == (2, False)


def test_standard_input():
    output = subprocess.check_output([sys.executable, "-m", "proxy", "report", "-", "--json"], input=FORMS["gzip"])
    assert json.loads(output)["calls"] == 80


def test_other_lines_are_counted(report):
    data = b"\nstarting\n[1]\n" + b"x" * 3_000_000 + b'\n{"format":2,"route":"a"}\n' + LOG + LOG[:90]
    found = report(data, "--json")[1]
    assert (found["calls"], found["skipped"], found["newer_format"]) == (80, 5, 1)
    assert "1 record of a newer format; upgrade" in report(data)[1]


@pytest.mark.parametrize("data", [b"", b"\n", b'{"calls":[]}', b"[]\n"])
def test_an_empty_log_says_so(report, data):
    status, text, _ = report(data)
    assert (status, text[:18]) == (0, "There are no calls")
    assert report(data, "--json")[1]["groups"] == []


REFUSALS = {
    "UTF-16": [LOG.decode().encode("utf-16")],
    "no Call record": [b"hello\n"],
    "bare carriage return": [LOG.replace(b"\n", b"\r")],
    "got `str` - at `$.in_flight`": [orjson.dumps(RECORDS[0] | {"in_flight": "1"})],
    "started_at is not a time": [orjson.dumps(RECORDS[0] | {"started_at": "then"})],
    "upgrade": [b'{"format":2,"route":"a"}'],
    "damaged gzip": [FORMS["gzip"][:-99]],
    "not one whole": [ANSWER[:-9]],
    "entry 80 is damaged": [FORMS["array"][:-9]],
    "cut off after entry 80": [FORMS["array"][:-1]],
    "it has no tag": [LOG, "--tag", "typo"],
    "must be before --until": [LOG, "--since", "1h", "--until", "2h"],
    "leave out --route": [LOG, "--route", "a", "--compare", "route=a,b"],
    "No such file": ["missing.jsonl"],
    "it has route-0, route-1": [LOG, "--route", "typo"],
    "no recent run": [LOG, "--run", "typo"],
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_refusals_are_one_line(report, reason):
    status, out, err = report(*REFUSALS[reason])
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert reason in err


def test_route_run_and_target(report):
    found = report(LOG, "--json", "--route", "route-1", "--run", "session-3", "--target", "30")[1]
    assert (found["calls"], found["skipped"], found["groups"][0]["shares"]["under_target"]) == (40, 0, 1.0)
    assert [step["start_seconds"] for step in found["run"]["steps"]] == list(range(0, 72, 9))


def test_callers_text_stays_text_and_fits(report, tmp_path):
    name = "\x1b[2J\n" + "模型" * 90
    data = lines(replace(call, model=name, session=name, run=name) for call in calls(30))
    text = report(data, "--baseline", str(tmp_path / "calls.jsonl"))[1]
    assert "\x1b" not in text
    assert "\\x1b[2J\\n模型" in text
    assert max(map(cell_len, text.splitlines())) == 100
    assert text.index("Findings") < text.index("Bound by decode") < text.index("Newest runs")
    assert "* too few calls" in text


def test_only_a_regression_exits_1(report, tmp_path):
    (before := tmp_path / "before.jsonl").write_bytes(LOG)
    assert report(LOG, "--baseline", str(before))[0] == 0
    status, text, _ = report(lines(calls(80, routes=2, models=1, slower=2)), "--baseline", str(before))
    assert (status, "REGRESSION" in text) == (1, True)
    status, text, _ = report(b"", "--baseline", str(before))
    assert (status, "nothing was compared" in text) == (0, True)


def test_progress_goes_to_stderr(report, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert report(b"\n" * 8192, "--json")[2] == "Reading calls.jsonl: 4,096 lines (50%)\n"


@pytest.mark.parametrize("path", ["", "/_tokenpulse/#calls", "/_tokenpulse/api/calls?limit=5"])
def test_a_proxy_is_asked_for_its_whole_history(report, monkeypatch, path):
    asked = []

    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(ANSWER)

    monkeypatch.setenv("TOKENPULSE_ADMIN_TOKEN", "sesame")
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        Thread(target=server.handle_request, daemon=True).start()
        assert report(f"http://127.0.0.1:{server.server_port}{path}", "--json")[1]["calls"] == 80
    assert asked == [("/_tokenpulse/api/calls?limit=1000000", "Bearer sesame")]


def test_an_unreachable_url_shows_no_secret(report):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        status, _, err = report(f"http://me:sesame@127.0.0.1:{deaf.getsockname()[1]}/?key=sesame")
    assert (status, "cannot reach" in err, "sesame" in err) == (2, True, False)


def test_markup_stays_text_and_a_pipe_ignores_the_terminals_settings(report, monkeypatch):
    name = "[red]:smile:[/x][link=http://a]"
    data = lines(replace(call, model=name, session=name, run=name) for call in calls(30))
    plain = report(data)[1]
    assert f"route-0 / {name}, 30 calls" in plain and f"\n  {name}  " in plain
    for variable, value in {"FORCE_COLOR": "1", "COLUMNS": "30", "TERM": "dumb", "TTY_COMPATIBLE": "1"}.items():
        monkeypatch.setenv(variable, value)
    assert report(data)[1] == plain


def test_a_terminal_gets_colour_and_a_bar(report, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(os, "environ", {"TERM": "xterm"})
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    _, out, err = report(b"\n" * 4096 + LOG)
    assert "\x1b[1mFindings\x1b[0m" in out
    assert "Reading calls.jsonl: 4,096 lines" in err and "━" in err


@pytest.mark.parametrize(
    "line", [b'{"a":' + b"[" * 100_000, LOG.splitlines()[0].replace(b"req_", b"\xff")], ids=["deep", "not UTF-8"]
)
def test_a_damaged_line_costs_only_itself(report, line):
    found = report(line + b"\n" + LOG, "--json")[1]
    assert (found["calls"], found["skipped"]) == (80, 1)
