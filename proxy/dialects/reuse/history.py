"""Lays out a conversation's messages, passing over the runs of them that were laid out before.

The parser reads a long list in runs, and where a run ends depends only on the bytes near it. So a conversation that
grew has the same runs as before, up to its last. Near the end they are short, so that little is read twice. For
example, with long runs in capitals:

    turn 1    A b c      all are parsed and laid out, and A and b are remembered
    turn 2    A b c d    A and b are only digested, and c is remembered now that enough messages follow it
    turn 30   A B e      the short runs have come to fill a long one, which is read once and remembered in their place
"""

import secrets
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import msgspec
import orjson

from proxy.dialects.fields import Json
from proxy.dialects.parsing import RunList, add_run, in_brackets
from proxy.dialects.prompt import MAX_SEGMENTS, Pauses, Prompt, Segment
from proxy.dialects.reuse.memo import Memo
from proxy.dialects.reuse.segments import RecalledSegment, digests_of
from proxy.model import Steps, run_steps

# Where the APIs put a conversation. A layout must read these lists through `add_history`, or else `parse_in_full`.
HISTORY_FIELDS = ("messages", "input", "contents")
# Half of this holds the layouts of about thirty conversations of 400 kB.
MAX_LAYOUT_BYTES = 2 * 1024 * 1024
# A run is not remembered until this many items follow it. Markers move among the last two exchanges.
LATEST_ITEMS = 4
# A run whose text is asked for is laid out in one step, and this many segments take two or three milliseconds.
MAX_RUN_SEGMENTS = 1000
# PYTHONHASHSEED may fix the key of Python's hash, so the scope is made secret here.
_SALT = secrets.token_hex(16)

# Lays out one item, given its place. It is a module's own function, and what it adds depends on its arguments alone.
AddItem = Callable[[Prompt, str, Json], Pauses]


class _Remembered(msgspec.Struct, array_like=True):
    items: int
    values: int
    # The same bytes give other segments in another API, or at another place in the list.
    layout: str
    segments: bytes


class _Run(NamedTuple):
    first: int
    end: int
    values: int
    digest: int
    spelt: memoryview
    # If it was remembered, it has not been parsed.
    remembered: _Remembered | None = None

    def parse(self) -> list[Any]:
        return cast(list[Any], orjson.loads(in_brackets(self.spelt)))


_encode = msgspec.msgpack.Encoder().encode
_decode_remembered = msgspec.msgpack.Decoder(_Remembered).decode
_decode_segments = msgspec.msgpack.Decoder(list[RecalledSegment]).decode


class History(RunList):
    """A conversation's list, with None in place of each item of a remembered run."""

    def __init__(self, memo: Memo, scope: tuple[str, ...]) -> None:
        self.memo = memo
        self.runs: list[_Run] = []
        self._scope = hash("\n".join((_SALT, *scope)))

    def add_run(self, run: memoryview) -> int:
        # Hashing a view would also hash the whole request behind it.
        first, digest = len(self), hash((self._scope, run.tobytes()))
        if packed := self.memo.get(digest):
            remembered = _decode_remembered(packed)
            self.extend([None] * remembered.items)
            self.runs.append(_Run(first, len(self), remembered.values, digest, run, remembered))
        else:
            values = add_run(self, run)
            self.runs.append(_Run(first, len(self), values, digest, run))
        return self.runs[-1].values

    def items_of(self, run: _Run) -> list[Any]:
        return run.parse() if run.remembered else self[run.first : run.end]


def histories_of(memo: Memo, *scope: str) -> Callable[[str], History | None]:
    """For the parser: by a request's field, the list to read it into."""
    return lambda field: History(memo, scope) if field in HISTORY_FIELDS else None


def parse_in_full(items: object) -> Steps[None]:
    """For a layout that looks at the items before it lays them out."""
    if isinstance(items, History):
        for run in items.runs:
            items[run.first : run.end] = items.items_of(run)
            yield


def add_history(prompt: Prompt, body: Json, field: str, add_item: AddItem) -> Steps[None]:
    items, done = body.get(field), 0
    if isinstance(items, History) and len(items) <= MAX_SEGMENTS:
        for run in items.runs:
            if done < run.first:
                yield from _add_items(prompt, field, add_item, done, items[done : run.first])
            yield from _add_run(prompt, field, add_item, items, run)
            done = run.end
            yield
        items = items[done:]
    yield from _add_items(prompt, field, add_item, done, items)


def _add_items(prompt: Prompt, field: str, add_item: AddItem, first: int, items: object) -> Steps[None]:
    for index, item in prompt.objects(items):
        yield from add_item(prompt, f"{field}[{first + index}]", item)
        yield from prompt.pause()


def _add_run(prompt: Prompt, field: str, add_item: AddItem, history: History, run: _Run) -> Steps[None]:
    layout = f"{add_item.__module__}.{add_item.__qualname__} {field}[{run.first}]"
    if run.remembered and run.remembered.layout == layout:
        prompt.add_segments(_recalled(run.remembered, _RunReader(field, add_item, run)))
        return
    lay_out = partial(_add_items, field=field, add_item=add_item, first=run.first, items=history.items_of(run))
    if len(history) - run.end >= LATEST_ITEMS and not prompt.too_large:
        alone = Prompt()
        yield from lay_out(alone)
        if alone.is_only_segments() and len(alone.segments) <= MAX_RUN_SEGMENTS:
            packed = yield from _packed(alone.segments)
            history.memo.put(run.digest, _encode(_Remembered(run.end - run.first, run.values, layout, packed)))
            prompt.add_segments(alone.segments)
            return
    yield from lay_out(prompt)


def _packed(segments: list[Segment]) -> Steps[bytes]:
    digests = yield from digests_of(segments)
    return _encode([RecalledSegment.of(segment, digests[index], index) for index, segment in enumerate(segments)])


def _recalled(remembered: _Remembered, read_run: Callable[[], list[Segment]]) -> list[Segment]:
    segments = _decode_segments(remembered.segments)
    for segment in segments:
        segment.read_run = read_run
    # They have every attribute of a Segment. A Struct's field cannot be made a property, so they are no subclass.
    return cast(list[Segment], segments)


class _RunReader:
    """Parses and lays out a remembered run after all, the first time that it is called."""

    def __init__(self, field: str, add_item: AddItem, run: _Run) -> None:
        self._field, self._add_item, self._run = field, add_item, run
        self._segments: list[Segment] = []

    def __call__(self) -> list[Segment]:
        if not self._segments:
            alone, items = Prompt(), self._run.parse()
            run_steps(_add_items(alone, self._field, self._add_item, self._run.first, items))
            self._segments = alone.segments
        return self._segments
