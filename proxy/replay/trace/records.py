"""Makes a trace of Call records. They may be in any order and larger than memory, so a temporary file sorts them."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing

from proxy.diagnose.analysis import Analysis
from proxy.diagnose.record import Record, read_record
from proxy.diagnose.selection import Selection
from proxy.errors import CannotRun
from proxy.replay.trace.calls import Trace
from proxy.replay.trace.kinship import Earlier, Guesses, Kinship
from proxy.replay.trace.limits import is_start
from proxy.replay.trace.sizing import Remark, Sizes, is_of_older_release, link_of, sizes_of
from proxy.report.inventory import Inventory
from proxy.report.reading import Reading, count_left_out, start_time_of

# A call that is left out has a row too, with no sizes, since others may share a prefix by way of it.
_TABLE = "CREATE TABLE calls (id, follows, shared, started_at, scope, session, input_tokens, output_tokens)"
# So has a call that is named but was not read, such as one from before the log begins.
_ADD_ABSENT = "INSERT INTO calls (id) SELECT follows FROM calls WHERE follows NOT NULL EXCEPT SELECT id FROM calls"
_LINKS = """SELECT rowid, (SELECT min(rowid) FROM calls AS other WHERE other.id = calls.follows), shared
    FROM calls WHERE follows NOT NULL"""
_BY_START = """SELECT rowid, follows IS NULL, shared, started_at, scope, session, input_tokens, output_tokens
    FROM calls WHERE input_tokens NOT NULL ORDER BY started_at, rowid"""


def read_records(name: str, lines: Iterable[bytes], selection: Selection, is_whole: bool) -> Trace:
    """`is_whole` is false if the source has already left out some calls that are not selected."""
    tally = _Tally(name, selection)
    try:
        # With no name, SQLite makes a file that nobody else sees and that goes with the process.
        with closing(sqlite3.connect("")) as db:
            db.execute(_TABLE)
            db.executemany("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?)", tally.rows(lines))
            trace = _trace_of(db)
    except sqlite3.Error as error:
        raise CannotRun(f"cannot sort the calls ({error}); set TMPDIR to a folder with room") from None
    if not trace:
        raise CannotRun(f"{name} {tally.why_empty(is_whole)}")
    trace.notes = tally.notes()
    return trace


def _trace_of(db: sqlite3.Connection) -> Trace:
    db.execute(_ADD_ABSENT)
    db.execute("CREATE INDEX by_id ON calls (id)")
    kinship = Kinship(db.execute("SELECT count(*) + 1 FROM calls").fetchone()[0])
    for row, other_row, shared in db.execute(_LINKS):
        kinship.link(row, other_row, shared)
    trace, guesses, first_start = Trace(), Guesses(), None
    for row, names_none, shared, started_at, scope, session, input_tokens, output_tokens in db.execute(_BY_START):
        if names_none and shared != 0:
            kinship.link(row, *guesses.guess(scope, session, input_tokens, shared))
        guesses.note(scope, session, Earlier(input_tokens, row))
        first_start = started_at if first_start is None else first_start
        trace.add(started_at - first_start, input_tokens, output_tokens, *kinship.send(row, input_tokens, len(trace)))
    return trace


class _Tally:
    """Turns lines into rows, and counts what the user should know of them."""

    def __init__(self, name: str, selection: Selection) -> None:
        self._selection, self._is_filtered = selection, bool(selection.filters)
        self._reading = Reading(name, selection, Analysis())
        self._first_bad_line = 0
        self._remarks = Counter[Remark]()
        self._unselected = Inventory()

    def rows(self, lines: Iterable[bytes]) -> Iterator[tuple[float | None, ...]]:
        for number, line in enumerate(lines, 1):
            record = read_record(line)
            if record is None or (started_at := start_time_of(record)) is None or not is_start(started_at):
                self._skip(number, line)
                continue
            link, sizes = link_of(record), self._sizes(record, line, started_at)
            scope = hash((record.route, _key(record.model)))
            session = hash((scope, record.session)) if isinstance(record.session, str) else None
            tokens = (sizes.input_tokens, sizes.output_tokens) if sizes else (None, None)
            yield _key(record.id), _key(link.follows), link.tokens, started_at, scope, session, *tokens

    def notes(self) -> list[str]:
        reading = self._reading
        notes = [f"{remark.value}: {self._remarks[remark]:,}" for remark in Remark if self._remarks[remark]]
        if reading.skipped:
            notes.append(f"Lines skipped as damaged: {reading.skipped:,} (the first is {self._first_fault()})")
        if reading.newer_format:
            notes.append(f"Records skipped as of a newer format: {reading.newer_format:,}; upgrade tokenpulse")
        return notes

    def why_empty(self, is_whole: bool) -> str:
        if self._remarks or self._reading.newer_format:
            return f"has no call that a trace can hold. {'. '.join(self.notes())}"
        if self._unselected.calls and is_whole:
            return self._unselected.explain(self._selection, is_whole)
        if self._reading.skipped and not self._unselected.calls:
            return f"is not a log, a trace in Mooncake's format or a CSV of token counts ({self._first_fault()})"
        return "has no call that the filters select" if self._is_filtered else "holds no calls"

    def _sizes(self, record: Record, line: bytes, started_at: float) -> Sizes | None:
        if self._is_filtered and not self._selection.matches(record, started_at):
            self._unselected.add(record, started_at)
            return None
        sizes = sizes_of(record, line)
        if isinstance(sizes, Remark):
            self._remarks[sizes] += 1
            return None
        if sizes.is_estimate:
            self._remarks[Remark.ESTIMATED] += 1
        if is_of_older_release(record):
            self._remarks[Remark.GUESSED] += 1
        return sizes

    def _skip(self, number: int, line: bytes) -> None:
        if line.strip():
            count_left_out(self._reading, line, None)
            if self._reading.first_fault and not self._first_bad_line:
                self._first_bad_line = number

    def _first_fault(self) -> str:
        return f"line {self._first_bad_line:,}: {self._reading.first_fault}"


def _key(name: object) -> int | None:
    """A name is only ever compared, so its hash stands for it."""
    return hash(name) if isinstance(name, str) else None
