"""Reads a CSV of times and token counts, such as Azure's traces. It says nothing of shared prefixes."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from proxy.replay.trace.calls import Trace
from proxy.replay.trace.limits import MAX_INPUT_TOKENS, MAX_OUTPUT_TOKENS, OPENING_LINES, is_start
from proxy.replay.trace.rows import BadLine, Rows
from proxy.report.sources import OVERLONG_LINE

DELIMITERS = ",;\t|"
SECONDS_BY_UNIT = {"seconds": 1.0, "milliseconds": 0.001}
# By Azure's name for a column, the names that it may have, in lower case and with only their letters.
COLUMNS = {
    "TIMESTAMP": ("timestamp", "time", *SECONDS_BY_UNIT),
    "ContextTokens": ("contexttokens", "inputtokens", "prompttokens", "requesttokens", "inputlength"),
    "GeneratedTokens": ("generatedtokens", "outputtokens", "completiontokens", "responsetokens", "outputlength"),
}
# Enough of a bad value to find it in its line.
QUOTED_CHARACTERS = 40
# A spreadsheet may add decimals. Three zeros are not taken for those, since 4.000 may be four thousand.
_COUNT = re.compile(r"([0-9]{1,15})(?:[.,]00?)?")
_SCIENTIFIC_COUNT = re.compile(r"[0-9](?:\.[0-9]{1,15})?[eE]\+?[0-9]{1,2}")
_GROUPED_COUNT = re.compile(r"[1-9][0-9]{0,2}(?:[, '\u00a0\u202f][0-9]{3}){1,4}")
_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)?")
_DATE_AND_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}")


class Header(NamedTuple):
    line_number: int
    delimiter: str
    names: list[str]


def find_header(lines: Sequence[bytes]) -> Header | None:
    """The first line that names two of the columns. A title may stand above it."""
    # With bare carriage returns, one of `lines` may hold a million.
    for number, line in enumerate(islice(_texts(lines), OPENING_LINES), 1):
        for delimiter in DELIMITERS if len(line) < csv.field_size_limit() else "":
            names = _names(next(csv.reader([line], delimiter=delimiter), []))
            if sum(any(name in known for name in names) for known in COLUMNS.values()) > 1:
                return Header(number, delimiter, names)
    return None


def read_table(name: str, lines: Iterable[bytes], header: Header) -> Trace:
    """Raises BadLine."""
    places = [_place(header, column) for column in COLUMNS]
    texts = islice(_texts(lines), header.line_number, None)
    reader, rows = csv.reader(texts, delimiter=header.delimiter, skipinitialspace=True), Rows(name)
    try:
        for fields in reader:
            if any(map(str.strip, fields)):
                _add(rows, header, places, fields)
    except (csv.Error, ValueError) as error:
        raise BadLine(header.line_number + reader.line_num, str(error)) from None
    trace = rows.trace()
    trace.notes.append("A CSV does not say which prompts share a prefix, so none does")
    return trace


def _texts(lines: Iterable[bytes]) -> Iterator[str]:
    # Some spreadsheets end lines with a bare carriage return. Only ASCII matters in the columns that are read.
    return (part.decode(errors="replace") for line in lines for part in line.splitlines(keepends=True))


def _names(fields: list[str]) -> list[str]:
    return [re.sub("[^a-z]", "", field.lower()) for field in fields]


def _place(header: Header, column: str) -> int:
    places = [place for place, name in enumerate(header.names) if name in COLUMNS[column]]
    if len(places) != 1:
        fault = "more than one column" if places else "no column"
        raise BadLine(header.line_number, f"it has {fault} for {column}; a CSV needs one each of {', '.join(COLUMNS)}")
    return places[0]


def _add(rows: Rows, header: Header, places: list[int], fields: list[str]) -> None:
    if fields[0].encode() == OVERLONG_LINE:
        raise ValueError("it is too long to be a row")
    if len(fields) <= max(places) or any(map(str.strip, fields[len(header.names) :])):
        raise ValueError(f"the header has {len(header.names)} fields, and this row has {len(fields)}")
    start, input_tokens, output_tokens = (fields[place].strip() for place in places)
    # Files that were joined repeat their header.
    if start[:1].isdigit() or _names(fields) != header.names:
        rows.add(
            _seconds(start, header.names[places[0]]),
            _count(input_tokens, "input", MAX_INPUT_TOKENS, header.delimiter),
            _count(output_tokens, "output", MAX_OUTPUT_TOKENS, header.delimiter),
        )


def _seconds(text: str, column: str) -> float:
    if column in SECONDS_BY_UNIT:
        seconds = float(text.replace(",", ".")) * SECONDS_BY_UNIT[column] if _NUMBER.fullmatch(text) else None
        if seconds is None or not is_start(seconds):
            raise ValueError(f"{_quoted(text)} is not a time in {column}")
        return seconds
    if _NUMBER.fullmatch(text):
        raise ValueError(f"the time {_quoted(text)} has no unit; name its column {' or '.join(SECONDS_BY_UNIT)}")
    try:
        # A time without seconds would start a whole minute's calls at once.
        if _DATE_AND_TIME.match(text):
            moment = datetime.fromisoformat(text.removesuffix(" UTC"))
            if is_start(seconds := (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()):
                return seconds
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{_quoted(text)} is not a time like 2023-11-16 18:17:03.98, between 1970 and 2286")


def _count(text: str, kind: str, limit: int, delimiter: str) -> int:
    if plain := _COUNT.fullmatch(text):
        tokens = int(plain[1])
    elif _SCIENTIFIC_COUNT.fullmatch(text) and float(text).is_integer():
        tokens = int(float(text))
    # Where commas do not part the fields, a comma may be the decimal mark.
    elif _GROUPED_COUNT.fullmatch(text) and (delimiter == "," or "," not in text):
        tokens = int(re.sub("[^0-9]", "", text))
    else:
        raise ValueError(f"{_quoted(text)} is not a count of {kind} tokens; write it in digits alone")
    if tokens > limit:
        raise ValueError(f"{tokens:,} {kind} tokens are more than the limit of {limit:,}")
    return tokens


def _quoted(text: str) -> str:
    return repr(text[:QUOTED_CHARACTERS]) if text else "an empty field"
