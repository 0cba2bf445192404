"""Reads any source as a trace. A file's kind is told by its content."""

from contextlib import closing
from itertools import chain, islice

from proxy.diagnose.record import read_outline
from proxy.diagnose.selection import Selection
from proxy.errors import CannotRun
from proxy.history.calls import scan
from proxy.history.database import Unavailable, is_history, open_for_reading, store_at
from proxy.replay.trace.calls import Trace
from proxy.replay.trace.hashed import is_traced_call, read_hashed
from proxy.replay.trace.limits import MAX_TRACED_LINE_BYTES, OPENING_LINES
from proxy.replay.trace.records import read_records
from proxy.replay.trace.rows import BadLine
from proxy.replay.trace.table import find_header, read_table
from proxy.report.reading import EVERY_CALL
from proxy.report.remote import RemoteProxy
from proxy.report.sources import MAX_LINE_BYTES, OVERLONG_LINE, is_url, lines_of, shown


def read_trace(source: str, selection: Selection = EVERY_CALL) -> Trace:
    """At least one call, each with at least one token in and out. Raises CannotRun."""
    # The other calls of the same route and time are read too, since prefixes are shared by way of them.
    with_kin = Selection(route=selection.route, since=selection.since, until=selection.until)
    is_whole = not with_kin.filters
    if is_url(source):
        with closing(RemoteProxy(source)) as proxy:
            return read_records(proxy.name, proxy.calls(with_kin, proxy.page(with_kin)), selection, is_whole)
    if source != "-" and is_history(source):
        name = store_at(source).name
        try:
            with closing(open_for_reading(source)) as db:
                return read_records(name, scan(db, with_kin), selection, is_whole)
        except Unavailable as error:
            raise CannotRun(f"history: cannot read {name} ({error})") from None
    return _read_file(source, selection)


def _read_file(source: str, selection: Selection) -> Trace:
    name = shown(source)
    with closing(lines_of(source, whole=True, max_line_bytes=MAX_TRACED_LINE_BYTES)) as read:
        # Only a traced call, with an id for each of its blocks, has reason to be longer than a record.
        rest = (line if len(line) <= MAX_LINE_BYTES or is_traced_call(line) else OVERLONG_LINE for line in read)
        opening = list(islice(rest, OPENING_LINES))
        lines = chain(opening, rest)
        is_log, is_hashed = any(map(read_outline, opening)), any(map(is_traced_call, opening))
        header = None if is_log or is_hashed else find_header(opening)
        if is_log or not (is_hashed or header):
            return read_records(name, lines, selection, is_whole=True)
        if selection.filters:
            raise CannotRun(f"{name} is a trace, which cannot be filtered; leave out --{min(selection.filters)}")
        try:
            return read_table(name, lines, header) if header else read_hashed(name, lines)
        except BadLine as bad:
            # The entries of a JSON array come without a line's ending.
            unit = "line" if header or len(opening) == 1 or opening[0].endswith(b"\n") else "entry"
            raise CannotRun(f"{name}, {unit} {bad.number:,}: {bad}") from None
