"""JSON of any size and shape, parsed in short steps and into a bounded number of values.

A small document takes one call of orjson. In a large one, each array or object is read in *runs*: as many
neighbouring members as fit in a window, put between brackets and given to orjson together. A member too large for a
run is entered, and read in the same way. For example, `{"model":"m","messages":[A,B,C,D]}` may be read as the run
`"model":"m"` and then, inside `messages`, the runs `A,B` and `C,D`.

Past the limits, the rest of a long array or object is passed over, but what surrounds it is still read. So the
`model` after a million messages is found, and so is the `usage` after a million log probabilities.
"""

import gc
import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import orjson

from proxy.model import Steps

# Even when it holds nothing but tiny values, this much is parsed in a millisecond or two.
ONE_STEP_BYTES = 128 * 1024
# Half as much, because a run's values are also counted.
GUESSED_RUN_BYTES = ONE_STEP_BYTES // 2
# The end of a growing list is read in runs of about this size. Passing over one costs as much as reading 1 kB.
SHORT_RUN_BYTES = 8 * 1024
# A wrong guess costs a tenth of the scan that a right one spares.
GUESSES_A_RUN = 3
# A regular expression is some ten times slower than orjson.
SCANNED_RUN_BYTES = 8 * 1024
# A scan is wasted on a member that turns out to be large, so in each array or object they start short and double.
FIRST_SCAN_BYTES = 128
# Text is parsed several times faster than tiny values.
ONE_STEP_STRING_BYTES = 1024 * 1024
# A member that nests deeper than this is entered instead. Tool schemas seldom reach half of it.
SCANNED_DEPTH = 32

# A dozen values for each block of the longest prompt that is compared. As empty objects they take about 20 MB.
MAX_VALUES = 250_000
# Past MAX_VALUES, objects still keep their members, so that the fields around a long array are read.
SPARE_VALUES = 50_000
# An object's keys are later sorted in one step.
MAX_KEYS = 10_000
# Members whose places are wanted are read one by one. The largest APIs define about a hundred fields.
MAX_LOCATED_KEYS = 500
# Each level that is entered takes two frames of Python's stack, which has a thousand.
MAX_ENTERED_DEPTH = 100
# Real documents of 32 MB take under half as many. Only contrived nesting takes more.
MAX_TURNS = 100_000

_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_SPACE = re.compile(rb"[ \t\r\n]*")
_SPACES = frozenset({b" ", b"\t", b"\r", b"\n"})
_LITERAL = re.compile(rb"[-+.\w]*")
# A comma, and the start of the item after it up to its first key, such as `, {"role"`.
_SEPARATOR = re.compile(rb',\s*(?:\{\s*"\w*"|[\[{"])?')
_SEPARATOR_BYTES = 128
_ESCAPE_BYTES = len(rb"\u0000")
_STANDARD_DECODER = json.JSONDecoder()
_CHECKER = msgspec.json.Decoder(msgspec.Raw)


def _run_pattern() -> re.Pattern[bytes]:
    """Matches whole members and the commas between them. It finds where they end, and leaves checking to orjson."""
    inside = rb'(?:[^"\[\]{}]++|%b)*+' % _STRING
    for _ in range(SCANNED_DEPTH):
        inside = rb'(?:[^"\[\]{}]++|%b|[\[{]%b[\]}])*+' % (_STRING, inside)
    member = rb'(?:[^"\[\]{},]++|%b|[\[{]%b[\]}])++' % (_STRING, inside)
    return re.compile(rb"(?:,?%b(?=[,\]}]))+" % member, re.DOTALL)


_RUN = _run_pattern()


class PastLimits(ValueError):
    """It may well be valid, but it is more than we read."""


@dataclass(slots=True)
class Parsed:
    value: Any
    # False when members past the limits were left out.
    whole: bool = True


@dataclass(frozen=True, slots=True)
class Member:
    key: str
    value: Any
    # Where the value's bytes are.
    start: int
    end: int


class RunList(list[Any]):
    """A caller's own list for a field of a large object. It is handed the guessed runs unparsed.

    The list is taken to grow from one document to the next. Its last run then changes, so that one is kept short.
    """

    def add_run(self, run: memoryview) -> int:
        """Does what the function `add_run` does."""
        raise NotImplementedError


# By a field of the outermost object, the list that its array is read into, or None for a plain one.
OwnLists = Callable[[str], RunList | None]


def in_brackets(run: memoryview) -> bytes:
    return b"".join((b"[", run, b"]"))


def add_run(items: list[Any], run: memoryview) -> int:
    """Adds a run's items, and counts their values. Raises ValueError if it is empty or no JSON."""
    if not (found := orjson.loads(in_brackets(run))):
        raise ValueError("a comma with no item after it")
    items += found
    return _count_values(found)


def parse_small(payload: bytes) -> Any:
    """In one step, so for at most about ONE_STEP_BYTES. Raises ValueError for what is not JSON."""
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        # Real traffic holds what orjson refuses: half an emoji cut by JavaScript, `-Infinity` as a log probability.
        try:
            return json.loads(payload)
        except RecursionError:
            raise PastLimits("JSON nested too deeply") from None


def parse(payload: bytes, vital_keys: Collection[str] = (), own_lists: OwnLists | None = None) -> Steps[Parsed]:
    """Raises ValueError for what is not JSON. An object past MAX_KEYS still takes its `vital_keys`."""
    if len(payload) <= ONE_STEP_BYTES:
        return Parsed(parse_small(payload))
    return (yield from _Parser(payload, vital_keys, own_lists).document())


def members_of(payload: bytes, start: int | None = None) -> Steps[list[Member]]:
    """An object's members in their order, repeated keys included. Raises ValueError for anything but an object.

    The object is the whole payload, or with `start`, the one that begins there.
    """
    return (yield from _Parser(payload, ()).located_members(start))


def _scan_sizes() -> Iterator[int]:
    size = FIRST_SCAN_BYTES
    while True:
        yield min(size, SCANNED_RUN_BYTES)
        size = min(2 * size, SCANNED_RUN_BYTES)


def _parse_run(run: bytes) -> Any:
    if members := parse_small(run):
        return members
    raise ValueError("a comma with no member after it")


def _count_values(container: object) -> int:
    """The garbage collector lists what containers hold about ten times faster than a loop in Python could."""
    level, values = [container], 0
    while level := gc.get_referents(*level):
        values += len(level)
    return values


class _Parser:
    """Each method starts at `_at`, and leaves it just past what it has read."""

    def __init__(self, data: bytes, vital_keys: Collection[str], own_lists: OwnLists | None = None) -> None:
        self._data = data
        self._view = memoryview(data)
        self._vital_keys = vital_keys
        self._own_lists = own_lists
        self._at = len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0
        self._values = 0
        self._turns = 0
        self._seek_objects_from = 0
        self._whole = True

    def document(self) -> Steps[Parsed]:
        value = yield from self._value(depth=0)
        yield from self._expect_end()
        return Parsed(value, self._whole)

    def located_members(self, start: int | None) -> Steps[list[Member]]:
        if start is not None:
            self._at = start
        if (yield from self._peek()) != b"{":
            raise ValueError("not an object")
        members: list[Member] = []
        more = yield from self._open(b"}")
        while more:
            if len(members) >= MAX_LOCATED_KEYS:
                raise PastLimits("an object with too many keys")
            key = yield from self._key()
            yield from self._peek()
            value_start = self._at
            value = yield from self._value(depth=1)
            members.append(Member(key, value, value_start, self._at))
            more = yield from self._comma_or(b"}")
        if start is None:
            yield from self._expect_end()
        return members

    def _expect_end(self) -> Steps[None]:
        if (yield from self._peek()):
            raise ValueError("text after the end of the JSON")

    def _value(self, depth: int, own_list: RunList | None = None) -> Steps[Any]:
        if depth > MAX_ENTERED_DEPTH:
            raise PastLimits("JSON nested too deeply")
        self._values += 1
        first = yield from self._peek()
        if first == b"[":
            return (yield from self._array(depth, [] if own_list is None else own_list))
        if first == b"{":
            return (yield from self._object(depth))
        if first == b'"':
            return (yield from self._string())
        return parse_small(self._take(_LITERAL, SCANNED_RUN_BYTES))

    def _array(self, depth: int, items: list[Any]) -> Steps[list[Any]]:
        # The same bytes are not guessed at for a second run.
        guess_from = 0
        more = yield from self._open(b"]")
        comma = None
        scans = _scan_sizes()
        while more:
            guessed = False
            if comma is not None and comma >= guess_from:
                guess_from = self._first_guess(comma, is_growing=isinstance(items, RunList))
                guessed = yield from self._add_guessed_run(items, guess_from)
            if guessed:
                scans = _scan_sizes()
            elif not (run := self._take(_RUN, next(scans)) or self._take_small_object()):
                items.append((yield from self._value(depth + 1)))
            elif self._has_room():
                items += self._counted(_parse_run(b"[%b]" % run))
            more = yield from self._comma_or(b"]")
            comma = self._at - 1
        return items

    def _take_small_object(self) -> bytes:
        """Empty unless an object begins here and ends within a scan's length.

        A list's first and last messages are in no guessed run. Entering one costs several times as much as having
        the standard parser find its end. Read as Latin-1, each byte is one character.
        """
        start = self._at
        if start < self._seek_objects_from or not self._data.startswith((b"{", b" {"), start):
            return b""
        window = str(self._view[start : start + SCANNED_RUN_BYTES], "latin-1")
        try:
            self._at += _STANDARD_DECODER.raw_decode(window, window.index("{"))[1]
        except (ValueError, RecursionError):
            # The objects inside it are not tried, so no byte is read in vain twice.
            self._seek_objects_from = start + SCANNED_RUN_BYTES
        return self._data[start : self._at]

    def _first_guess(self, comma: int, *, is_growing: bool) -> int:
        """Where the run after this comma ends: a long way on, or a short way if a growing list seems to end soon."""
        data, separator, limit = self._data, self._separator_at(comma), comma + GUESSED_RUN_BYTES
        ends_soon = is_growing and data.find(separator, limit + SHORT_RUN_BYTES, limit + GUESSED_RUN_BYTES) < 0
        if ends_soon and (end := data.find(separator, comma + SHORT_RUN_BYTES, limit)) >= 0:
            return end
        return data.rfind(separator, comma, limit)

    def _separator_at(self, comma: int) -> bytes:
        """An array's items mostly start alike, and searching for that start is far quicker than scanning them."""
        separator = _SEPARATOR.match(self._data, comma, comma + _SEPARATOR_BYTES)
        assert separator is not None
        return separator[0]

    def _add_guessed_run(self, items: list[Any], end: int) -> Steps[bool]:
        """A guess that falls inside a string or an item leaves it open, so only a right one parses.

        An item's own blocks may start as it does, and so may the items of the next array. So after a wrong guess,
        another is made short of where it failed.
        """
        for _ in range(GUESSES_A_RUN):
            if end <= self._at:
                break
            try:
                self._add_run(items, self._view[self._at : end])
            except orjson.JSONDecodeError as error:
                failed_at = self._at + len(error.doc[: error.pos].encode())
                end = self._data.rfind(self._separator_at(self._at - 1), self._at - 1, min(end, failed_at))
            except (ValueError, RecursionError):
                break
            else:
                self._at = end
                return True
            yield
        return False

    def _add_run(self, items: list[Any], run: memoryview) -> None:
        if self._has_room():
            self._values += items.add_run(run) if isinstance(items, RunList) else add_run(items, run)
        else:
            _CHECKER.decode(in_brackets(run))

    def _object(self, depth: int) -> Steps[dict[str, Any]]:
        members: dict[str, Any] = {}
        more = yield from self._open(b"}")
        scans = _scan_sizes()
        while more:
            if run := self._take(_RUN, next(scans)):
                found = _parse_run(b"{%b}" % run)
            else:
                found = yield from self._large_member(depth)
            if len(members) >= MAX_KEYS:
                self._whole = False
                found = {key: found[key] for key in self._vital_keys if key in found}
            # A large member's values were counted as they were read.
            members |= self._counted(found) if run else found
            more = yield from self._comma_or(b"}")
        return members

    def _large_member(self, depth: int) -> Steps[dict[str, Any]]:
        key = yield from self._key()
        own_list = self._own_lists(key) if self._own_lists and depth == 0 else None
        return {key: (yield from self._value(depth + 1, own_list))}

    def _key(self) -> Steps[str]:
        if (yield from self._peek()) != b'"':
            raise ValueError("a key that is not a string")
        key = yield from self._string()
        if (yield from self._peek()) != b":":
            raise ValueError("a key with no colon after it")
        self._at += 1
        return key

    def _string(self) -> Steps[str]:
        self._at += 1
        if (whole := self._string_at_once()) is not None:
            return whole
        pieces = []
        # The first piece is small, because the string may be.
        size = SCANNED_RUN_BYTES
        while True:
            piece, closed = self._piece_of_string(self._between_characters(self._at + size))
            pieces.append(piece)
            if closed:
                return "".join(pieces)
            size = min(2 * size, GUESSED_RUN_BYTES)
            yield

    def _string_at_once(self) -> str | None:
        """None unless its end is plain to see, and it is either short or quick to copy."""
        data, start = self._data, self._at
        end = data.find(b'"', start)
        if end < 0:
            raise ValueError("a string with no end")
        whole: str | None = None
        if data.find(b"\\", start, end) < 0:
            # ASCII with no escapes, such as an inline image, only has to be copied.
            with suppress(UnicodeDecodeError):
                whole = str(self._view[start:end], "ascii")
        if whole is None and end - start <= ONE_STEP_STRING_BYTES and not data.endswith(b"\\", start, end):
            with suppress(orjson.JSONDecodeError):
                whole = orjson.loads(self._view[start - 1 : end + 1])
        if whole is not None:
            self._at = end + 1
        return whole

    def _between_characters(self, limit: int) -> int:
        """A place at or just before `limit` that is inside neither an escape nor a UTF-8 sequence."""
        data = self._data
        if limit >= len(data):
            return len(data)
        backslash = data.rfind(b"\\", limit - _ESCAPE_BYTES, limit)
        if backslash >= 0:
            before = data[self._at : backslash]
            is_escaped = (len(before) - len(before.rstrip(b"\\"))) % 2
            return backslash + is_escaped
        # A sequence has at most three bytes after its first, and they all start with the bits 10.
        return next((end for end in range(limit, limit - 4, -1) if data[end] >> 6 != 0b10), limit)

    def _piece_of_string(self, end: int) -> tuple[str, bool]:
        """The text up to `end` or the closing quote, and whether it was the quote."""
        quoted = b"".join((b'"', self._view[self._at : end], b'"'))
        try:
            piece: str = orjson.loads(quoted)
        except orjson.JSONDecodeError:
            # The closing quote is in here, or half an emoji. The standard decoder says where it stopped.
            spelt = quoted.decode()
            piece, stop = _STANDARD_DECODER.raw_decode(spelt)
            if stop < len(spelt):
                self._at += len(spelt[1:stop].encode())
                return piece, True
        if end == len(self._data):
            raise ValueError("a string with no end")
        if "\ud800" <= piece[-1] <= "\udbff":
            # This is the first half of a pair of escapes, so it goes with the next piece.
            piece, end = piece[:-1], end - _ESCAPE_BYTES
        self._at = end
        return piece, False

    def _open(self, closer: bytes) -> Steps[bool]:
        """Passes the opening bracket, and says whether a member follows."""
        self._at += 1
        empty = (yield from self._peek()) == closer
        self._at += empty
        yield from self._end_turn()
        return not empty

    def _comma_or(self, closer: bytes) -> Steps[bool]:
        """Passes what follows a member, and says whether another comes."""
        mark = yield from self._peek()
        if mark not in (b",", closer):
            raise ValueError("members with no comma between them")
        self._at += 1
        yield from self._end_turn()
        return mark == b","

    def _end_turn(self) -> Steps[None]:
        self._turns += 1
        if self._turns > MAX_TURNS or self._values > MAX_VALUES + SPARE_VALUES:
            raise PastLimits("JSON with too many values")
        yield

    def _peek(self) -> Steps[bytes]:
        """Passes white space, and gives the byte after it, which is empty at the end."""
        while (byte := self._data[self._at : self._at + 1]) in _SPACES:
            if len(self._take(_SPACE, SCANNED_RUN_BYTES)) == SCANNED_RUN_BYTES:
                yield
        return byte

    def _take(self, pattern: re.Pattern[bytes], most_bytes: int) -> bytes:
        found = pattern.match(self._data, self._at, self._at + most_bytes)
        if found is None:
            return b""
        self._at = found.end()
        return found[0]

    def _has_room(self) -> bool:
        """Asked before a run of items is kept. A refusal leaves the document incomplete."""
        room = self._values <= MAX_VALUES
        self._whole &= room
        return room

    def _counted(self, run: Any) -> Any:
        self._values += _count_values(run)
        return run
