"""The log's thread rests between writes, and still writes every line, in order and to the right file."""

import pytest

from proxy.export import call_log
from proxy.export.call_log import CallLog
from tests.support.programs import eventually


@pytest.fixture
def resting(tmp_path, monkeypatch):
    """A log that has written one line, and would now rest for longer than any test waits."""
    monkeypatch.setattr(call_log, "REST_SECONDS", 3600)
    log = CallLog(path := tmp_path / "calls.jsonl")
    log.add(b"first")
    eventually(lambda: path.read_bytes() == b"first\n")
    yield log, path
    log.close()


def test_a_full_write_does_not_wait_for_the_rest_to_end(resting):
    log, path = resting
    lines = [b"%d" % number for number in range(call_log.LINES_A_WRITE)]
    for each in lines:
        log.add(each)
    eventually(lambda: path.read_bytes().split() == [b"first", *lines])


def test_nor_does_a_rotation_or_a_stop(resting):
    log, path = resting
    log.add(b"before")
    rotated = path.rename(path.with_suffix(".1"))
    log.reopen()
    eventually(path.exists)
    log.add(b"after")
    log.close()
    assert (rotated.read_bytes(), path.read_bytes()) == (b"first\nbefore\n", b"after\n")


def test_every_line_of_a_flood_is_written_in_order_or_counted(tmp_path):
    log = CallLog(path := tmp_path / "calls.jsonl")
    for number in range(count := 3 * call_log.MAX_WAITING_LINES):
        log.add(b"%d" % number)
    log.close()
    written = list(map(int, path.read_bytes().split()))
    assert written == sorted(set(written))
    assert len(written) + log.lines_lost == count
