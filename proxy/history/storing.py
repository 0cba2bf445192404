"""Adding calls to a history, and removing the oldest.

Every change begins by updating the one row of `totals`. That row's lock makes replicas write in turns, so sequence
numbers become visible in order, and no two replicas merge into one summary at once.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import orjson

from proxy.diagnose.figures import start_time
from proxy.diagnose.record import Record, read_outline, read_record
from proxy.diagnose.selection import SYMPTOMS
from proxy.history import summaries
from proxy.history.calls import totals
from proxy.history.conditions import ALWAYS, Condition, during, minute_of
from proxy.history.engine import Database, Row
from proxy.history.giving_way import giving_way
from proxy.history.schema import SYMPTOM_BITS, stored_text
from proxy.model import Steps

# Few enough that a transaction takes milliseconds, and a statement stays far below the limit on parameters.
CALLS_A_BATCH = 200
# About what a call takes in PostgreSQL beside its record: its columns, the row's header and its index entries.
OVERHEAD_BYTES = 450
CACHED_LABEL_SETS = 1024
# The parts of a record that hold the upstream's own figures.
REPORTED_PARTS = ("usage", "server")

_SYMPTOM_TESTS = [(bit, SYMPTOMS[name]) for name, bit in SYMPTOM_BITS.items()]
_WIDEN_MINUTE = "ON CONFLICT (minute) DO UPDATE SET last_sequence = excluded.last_sequence"
_RENEW_LABEL_SET = "ON CONFLICT (label_set) DO UPDATE SET last_sequence = excluded.last_sequence"


class Entry(NamedTuple):
    record: Record
    started_at: float
    stored: bytes
    # False if its figures are out of range. It can be looked up, and no summary counts it.
    sound: bool


def entry_of(line: bytes, pack: Callable[[bytes], bytes] = bytes) -> Entry | None:
    """None for a line that is no record."""
    sound = read_record(line)
    try:
        record = sound or _without_figures(line)
        return Entry(record, start_time(record), pack(line), sound is not None) if record else None
    except (ValueError, OverflowError):
        return None


def add(db: Database, entries: Sequence[Entry]) -> int:
    """At most CALLS_A_BATCH, with their summaries: all of them or none. Returns the first one's sequence number."""
    size = sum(len(entry.stored) + OVERHEAD_BYTES for entry in entries)
    described = giving_way(_described(entries))
    with db.transaction():
        db.execute(
            "UPDATE totals SET last_sequence = last_sequence + ?, calls = calls + ?, call_bytes = call_bytes + ?",
            [len(entries), len(entries), size],
        )
        first = totals(db).last_sequence - len(entries) + 1
        calls: list[Row] = []
        label_sets: dict[int, Row] = {}
        minutes: dict[int, list[int]] = {}
        for sequence, (entry, (label_set, labels, columns)) in enumerate(zip(entries, described, strict=True), first):
            label_sets[label_set] = label_set, sequence, *labels
            minutes.setdefault(minute_of(entry.started_at), []).append(sequence)
            calls.append((sequence, entry.started_at, label_set, *columns))
        db.insert("calls", calls)
        db.insert("label_sets", list(label_sets.values()), _RENEW_LABEL_SET)
        db.insert("minutes", [(minute, own[0], own[-1]) for minute, own in minutes.items()], _WIDEN_MINUTE)
        summaries.add(db, [entry.record for entry in entries if entry.sound])
    return first


def _described(entries: Sequence[Entry]) -> Steps[list[tuple[int, Row, Row]]]:
    """For each, the number of its labels, the labels, and its columns in `calls` from `symptoms` on."""
    described = []
    for record, _, stored, _ in entries:
        names = [name if isinstance(name, str) else None for name in (record.model, record.tag, record.release)]
        columns = (
            sum([bit for bit, shows in _SYMPTOM_TESTS if shows(record)]),
            stored_text(record.id),
            stored_text(record.session),
            stored_text(record.run),
            stored_text(record.trace_id),
            stored,
            stored_text(record.prompt_kind),
            stored_text(record.upstream),
        )
        described.append((*_label_set(record.route, *names), columns))
        yield
    return described


def take_turn(db: Database) -> None:
    """Within a transaction: waits for other writers, and keeps them out until its end."""
    db.execute("UPDATE totals SET calls = calls")


def remove_oldest(db: Database, count: int) -> int:
    """At most a batch. Returns how many went."""
    return _remove(db, ALWAYS, min(count, CALLS_A_BATCH))


def remove_before(db: Database, moment: float) -> int:
    """At most a batch of the calls that started earlier. Returns how many went."""
    expired = during(db, None, moment)
    # Looking first spares a store with nothing to prune its write lock.
    if expired and db.execute(f"SELECT 1 FROM calls WHERE {expired.on_calls} LIMIT 1", expired.params):
        return _remove(db, expired, CALLS_A_BATCH)
    return 0


def tidy(db: Database, now: float, summary_bytes: int) -> None:
    """Drops the summaries that are too old or too many, and the minutes whose calls have all gone."""
    with db.transaction():
        take_turn(db)
        db.execute("DELETE FROM minutes WHERE last_sequence < ?", [_first_sequence(db)])
        summaries.prune(db, now, summary_bytes)


def _remove(db: Database, condition: Condition, count: int) -> int:
    with db.transaction():
        take_turn(db)
        oldest = f"SELECT sequence FROM calls WHERE {condition.on_calls} ORDER BY sequence LIMIT {count}"
        [(removed, size, first, last)] = db.execute(
            "SELECT count(*), sum(length(record)), min(sequence), max(sequence) "
            f"FROM calls WHERE sequence IN ({oldest})",
            condition.params,
        )
        if removed:
            db.execute(
                f"DELETE FROM calls WHERE sequence BETWEEN ? AND ? AND {condition.sql}",
                [first, last, *condition.params],
            )
            db.execute(
                "UPDATE totals SET calls = calls - ?, call_bytes = call_bytes - ?",
                [removed, size + removed * OVERHEAD_BYTES],
            )
            db.execute("DELETE FROM label_sets WHERE last_sequence < ?", [_first_sequence(db)])
    return int(removed)


def _first_sequence(db: Database) -> int:
    """Of the oldest call, or of the next one if there is none."""
    return int(db.execute("SELECT coalesce((SELECT min(sequence) FROM calls), last_sequence + 1) FROM totals")[0][0])


@lru_cache(CACHED_LABEL_SETS)
def _label_set(route: str, model: str | None, tag: str | None, release: str | None) -> tuple[int, Row]:
    """Its number is a hash of the labels, so that replicas agree on it without asking."""
    labels = route, model, tag, release
    number = int.from_bytes(blake2b(orjson.dumps(labels), digest_size=8).digest(), signed=True)
    return number, tuple(map(stored_text, (*labels, model and model.lower(), tag and tag.lower())))


def _without_figures(line: bytes) -> Record | None:
    if read_outline(line) is None:
        return None
    return read_record(orjson.dumps(orjson.loads(line) | dict.fromkeys(REPORTED_PARTS) | {"timing": {}}))
