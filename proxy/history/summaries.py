"""Mergeable summaries of the calls, by period and labels, kept far longer than the calls themselves.

Rewriting a summary costs far more than adding a call to it, so calls wait in `unsummarised` until there are enough to
fold in together. Every call is in exactly one place: there, or in one summary of each length of period. A call that
arrives late is folded into the periods in which it started.

Call `add` and `prune` in a transaction that has taken the writers' turn, so that replicas never merge at once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import msgspec

from proxy.diagnose.figures import figures_of
from proxy.diagnose.group import MAX_ROUTE_CHARACTERS, usable_start
from proxy.diagnose.mergeable import STORED_ROWS, Summary, decode_summary
from proxy.diagnose.record import Record
from proxy.dialects.fields import name
from proxy.history.engine import Database
from proxy.history.giving_way import giving_way
from proxy.model import OTHER, Steps

HOUR, DAY = 3600, 86400
# Each period's seconds, shortest first, and the days for which its summaries are kept. Each divides the next. A period
# is kept for as long as a report would want it at its edges: five minutes for a week's, an hour for a month's.
KEPT_DAYS = {300: 8, HOUR: 35, 6 * HOUR: 100, DAY: 800}
PERIODS = tuple(KEPT_DAYS)
# More would make folding cheaper for each call, but every report reads those that wait.
FOLDED_TOGETHER = 1000
# Shrinking a sample early keeps the same rows, and spares writing out most of those that would be dropped.
SHRINK_AFTER_CALLS = STORED_ROWS + STORED_ROWS // 4
# Callers choose tags, releases and models. Past this many sets of labels in a day, new tags and releases share one;
# past twice as many, new models do too; and past three times, routes.
MAX_LABEL_SETS_A_DAY = 128
# Other replicas wait while a fold runs, so it makes few round trips. This many are about half a megabyte.
SUMMARIES_A_STATEMENT = 32

TABLES = (
    """CREATE TABLE summaries (
        period INTEGER NOT NULL, start INTEGER NOT NULL, labels TEXT NOT NULL,
        calls INTEGER NOT NULL, size INTEGER NOT NULL, summary TEXT NOT NULL,
        PRIMARY KEY (period, start, labels))""",
    # A summary fills about a page, so without this, pruning and planning would read a page for each one's figures.
    "CREATE INDEX summary_sizes ON summaries (period, start, labels, calls, size)",
    "CREATE TABLE unsummarised (calls INTEGER NOT NULL, records TEXT NOT NULL)",
    "CREATE TABLE summary_horizons (period INTEGER PRIMARY KEY, kept_from INTEGER NOT NULL)",
    "CREATE TABLE watch_checkpoint (id INTEGER PRIMARY KEY, sequence INTEGER NOT NULL, state BLOB NOT NULL)",
)
_REPLACE_SUMMARY = (
    "ON CONFLICT (period, start, labels) DO UPDATE"
    " SET calls = excluded.calls, size = excluded.size, summary = excluded.summary"
)
# A summary's period, start and encoded labels.
_Key = tuple[int, int, str]


class Labels(NamedTuple):
    route: str
    model: str | None
    tag: str | None
    release: str | None

    @classmethod
    def of(cls, record: Record) -> "Labels":
        return cls(record.route[:MAX_ROUTE_CHARACTERS], name(record.model), name(record.tag), name(record.release))

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


decode_labels = msgspec.json.Decoder(Labels).decode
_decode_records = msgspec.json.Decoder(list[Record]).decode


def add(db: Database, records: Sequence[Record]) -> None:
    if not records:
        return
    [(waiting,)] = db.execute("SELECT coalesce(sum(calls), 0) FROM unsummarised")
    if waiting + len(records) < FOLDED_TOGETHER:
        db.execute("INSERT INTO unsummarised VALUES (?, ?)", (len(records), msgspec.json.encode(records).decode()))
        return
    giving_way(_fold(db, records))
    db.execute("DELETE FROM unsummarised")


def prune(db: Database, now: float, most_bytes: int | None = None) -> None:
    """To come within `most_bytes`, the shortest periods go first, oldest first."""
    horizons = {period: int(now - days * DAY) // DAY * DAY for period, days in KEPT_DAYS.items()}
    if most_bytes is not None:
        sizes = db.execute("SELECT period, start, SUM(size) FROM summaries GROUP BY period, start ORDER BY 1, 2")
        kept = [(period, start, int(size)) for period, start, size in sizes if start >= horizons[period]]
        excess = sum(size for _, _, size in kept) - most_bytes
        for period, start, size in kept:
            if excess <= 0:
                break
            horizons[period], excess = start + period, excess - size
    for period, kept_from in horizons.items():
        # A horizon moves only when something is lost, so that it tells a reader where summaries are missing.
        [(last,)] = db.execute("SELECT MAX(start) FROM summaries WHERE period = ? AND start < ?", (period, kept_from))
        if last is not None:
            db.execute("DELETE FROM summaries WHERE period = ? AND start < ?", (period, kept_from))
            db.execute(
                "INSERT INTO summary_horizons VALUES (?, ?) ON CONFLICT (period) DO UPDATE"
                " SET kept_from = excluded.kept_from WHERE excluded.kept_from > summary_horizons.kept_from",
                (period, last + period),
            )


def unsummarised(db: Database) -> Steps[list[Record]]:
    records: list[Record] = []
    for batch in _waiting_batches(db):
        records += batch
        yield
    return records


def _waiting_batches(db: Database) -> Iterator[list[Record]]:
    """Each is decoded only when its turn comes, so a fold holds one at a time."""
    return (_decode_records(batch) for (batch,) in db.execute("SELECT records FROM unsummarised"))


def _fold(db: Database, newest: Sequence[Record]) -> Steps[None]:
    label_sets = _LabelSets(db)
    additions: dict[tuple[int, Labels], Summary] = defaultdict(Summary)
    for record in chain(chain.from_iterable(_waiting_batches(db)), newest):
        if (started_at := usable_start(record)) is not None:
            start = int(started_at // PERIODS[0]) * PERIODS[0]
            summary = additions[start, label_sets.admit(Labels.of(record), start)]
            summary.add(record, started_at, figures_of(record))
            if summary.calls % SHRINK_AFTER_CALLS == 0:
                summary.sample.shrink(STORED_ROWS)
        yield
    parts: dict[_Key, list[Summary]] = defaultdict(list)
    for (start, labels), summary in additions.items():
        for period in PERIODS:
            parts[period, start - start % period, labels.encode()].append(summary)
        yield
    remaining = iter(parts.items())
    while some := dict(islice(remaining, SUMMARIES_A_STATEMENT)):
        yield from _merge_into_stored(db, some)


def _merge_into_stored(db: Database, additions: dict[_Key, list[Summary]]) -> Steps[None]:
    found = db.execute(
        "SELECT period, start, labels, summary FROM summaries WHERE "
        + " OR ".join(["(period = ? AND start = ? AND labels = ?)"] * len(additions)),
        [part for key in additions for part in key],
    )
    stored = {(period, start, labels): text for period, start, labels, text in found}
    rows = []
    for key, summaries in additions.items():
        whole = decode_summary(stored[key]) if key in stored else Summary()
        for summary in summaries:
            whole.merge(summary)
            yield
        text = whole.encode()
        rows.append((*key, whole.calls, len(text), text))
    db.insert("summaries", rows, _REPLACE_SUMMARY)


class _LabelSets:
    """Bounds each day's sets of labels. They are read afresh for every fold, since another replica may add some."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._by_day: dict[int, set[Labels]] = {}

    def admit(self, labels: Labels, start: int) -> Labels:
        day = start - start % DAY
        if (known := self._by_day.get(day)) is None:
            rows = self._db.execute("SELECT labels FROM summaries WHERE period = ? AND start = ?", (DAY, day))
            known = self._by_day[day] = {decode_labels(text) for (text,) in rows}
        if labels in known:
            return labels
        route, model, _, _ = labels
        vaguer = labels, Labels(route, model, OTHER, OTHER), Labels(route, OTHER, OTHER, OTHER)
        for multiple, candidate in enumerate(vaguer, start=1):
            if candidate in known or len(known) < multiple * MAX_LABEL_SETS_A_DAY:
                known.add(candidate)
                return candidate
        return Labels(OTHER, OTHER, OTHER, OTHER)
