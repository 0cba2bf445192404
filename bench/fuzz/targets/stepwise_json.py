"""The part of the framing target that holds our stepwise JSON parser to the standard one."""

import json
import re
from random import Random
from unittest.mock import patch

from bench.fuzz.oracles import require
from bench.fuzz.references import spelling
from proxy.dialects import parsing
from proxy.model import run_steps

# With these, a short input crosses as many windows as one of megabytes does.
TINY_WINDOWS = {"ONE_STEP_BYTES": 0, "GUESSED_RUN_BYTES": 90, "SCANNED_RUN_BYTES": 40, "ONE_STEP_STRING_BYTES": 30}
_LONGER_THAN_A_TINY_WINDOW = re.compile(rb"[-+.\deE]{%d}" % TINY_WINDOWS["SCANNED_RUN_BYTES"])
# The share of inputs that are instead repeated until they need steps with the real windows.
FULL_SIZE_SHARE = 0.02
NOT_JSON = "not JSON"


def check_json(body: bytes, random: Random) -> None:
    if random.random() < FULL_SIZE_SHARE:
        _compare(b"[%b]" % b",".join([body] * (2 + parsing.ONE_STEP_BYTES // (len(body) + 1))))
    elif not _LONGER_THAN_A_TINY_WINDOW.search(body):
        with patch.multiple(parsing, **TINY_WINDOWS):
            _compare(body)


def _compare(body: bytes) -> None:
    try:
        parsed = run_steps(parsing.parse(body))
    except parsing.PastLimits:
        return
    except ValueError:
        parsed = None
    try:
        expected = spelling(json.loads(body.decode("utf-8-sig")))
        found = spelling(parsed.value) if parsed else NOT_JSON
    except (UnicodeError, RecursionError):
        # The standard parser cannot judge these.
        return
    except ValueError:
        require(parsed is None or not parsed.whole or _is_json_but_for_controls(body), "what is not JSON is refused")
        return
    require(found == expected or (parsed and not parsed.whole), "JSON is read as the standard parser reads it")
    if parsed and isinstance(parsed.value, dict):
        _compare_members(body)


def _is_json_but_for_controls(body: bytes) -> bool:
    """A string of plain ASCII that no window holds is copied unsearched, so a raw control character in it passes."""
    try:
        json.loads(body.decode("utf-8-sig"), strict=False)
    except ValueError:
        return False
    return True


def _compare_members(body: bytes) -> None:
    try:
        members = run_steps(parsing.members_of(body))
    except parsing.PastLimits:
        return
    for member in members:
        in_place = json.loads(body[member.start : member.end])
        require(spelling(in_place) == spelling(member.value), "a member's bytes are where it says")
