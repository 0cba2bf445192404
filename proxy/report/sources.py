"""The records, still as JSON, in a log, an array or a saved answer of the calls API."""

import gzip
import re
import sys
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from io import BufferedReader
from typing import cast

import msgspec

from proxy.errors import CannotRun
from proxy.report.json_values import values_of
from proxy.report.progress import ReadingProgress

# A record takes a few kilobytes, so a line this long is something else, and is not held in memory.
MAX_LINE_BYTES = 1 << 20
# Unlike a log, an answer is held whole.
MAX_ANSWER_BYTES = 256 << 20
# The default buffer would take a system call for every other record.
BUFFER_BYTES = 1 << 17
GZIP_MAGIC = b"\x1f\x8b"
# Reading the clock for every line would show in the time taken.
LINES_A_PROGRESS_CHECK = 4096
# Enough of a file to tell its encoding, and an answer from a log.
HEAD_BYTES = 256
UTF16_STARTS = (BOM_UTF16_LE, BOM_UTF16_BE, '{"'.encode("utf-16-le"), '{"'.encode("utf-16-be"))
OVERLONG_LINE = b"a line too long to be a record"
_ANSWER_START = re.compile(rb'\s*\{\s*"calls"\s*:\s*\[')
# An array of records, or a record that is spread over indented lines. A log may open with a line like "[info] up".
_VALUES_START = re.compile(rb'\s*(\[\s*(\{|\]\s*$|\n\s*$)|\{\s*\n\s+")')
_URL = re.compile(r"(?P<scheme>[a-z][\w+.-]*://)(?:.*@)?(?P<place>[^?#]*)", re.IGNORECASE | re.DOTALL)
_PASSWORD_SETTING = re.compile(r"\bpassword\s*=.*", re.IGNORECASE | re.DOTALL)


class Answer(msgspec.Struct):
    # Newest first. Each is decoded by itself, so that a damaged one costs no other.
    calls: list[msgspec.Raw]
    # Unset from a proxy that has no paging, and null on the last page.
    next_cursor: int | str | msgspec.UnsetType | None = msgspec.UNSET

    @property
    def is_paged(self) -> bool:
        return self.next_cursor is not msgspec.UNSET

    def oldest_first(self) -> Iterator[bytes]:
        return map(bytes, reversed(self.calls))


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def shown(source: str) -> str:
    """A URL loses its password and its query, either of which may be a credential."""
    if url := _URL.match(source):
        return url["scheme"] + url["place"]
    return "standard input" if source == "-" else _PASSWORD_SETTING.sub("password=…", source.partition("?")[0])


def lines_of(source: str, whole: bool = False, max_line_bytes: int = MAX_LINE_BYTES) -> Generator[bytes, None, None]:
    """Each line of a log, whatever it holds, or each entry of an array or an answer.

    Unless `whole`, a record may lose the parts that the report does not read.
    """
    name = shown(source)
    try:
        with ExitStack() as stack:
            opened = sys.stdin.buffer if source == "-" else stack.enter_context(open(source, "rb", BUFFER_BYTES))
            file = cast(BufferedReader, opened)
            text = file
            if file.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC):
                text = cast(BufferedReader, stack.enter_context(gzip.GzipFile(fileobj=file)))
            head = text.peek(HEAD_BYTES)
            if head.startswith(UTF16_STARTS):
                raise CannotRun(f"{name} is UTF-16, as PowerShell's > writes it; save it as UTF-8")
            head = head.removeprefix(BOM_UTF8)
            if _ANSWER_START.match(head):
                yield from answer_of(name, text.read(MAX_ANSWER_BYTES + 1).removeprefix(BOM_UTF8)).oldest_first()
                return
            is_values = _VALUES_START.match(head)
            entries = values_of(name, text, max_line_bytes) if is_values else _lines(text, whole, max_line_bytes)
            progress = stack.enter_context(ReadingProgress(name, file))
            for number, entry in enumerate(entries, 1):
                if number % LINES_A_PROGRESS_CHECK == 0:
                    progress.show(number)
                yield entry
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise CannotRun(f"{name} is a damaged gzip file ({error}); pipe in what zcat can recover") from None
    except OSError as error:
        hint = "; a proxy's URL starts with http://" if re.match(r"[\w.-]+:\d+(/|$)", source) else ""
        raise CannotRun(f"cannot read {name} ({error.strerror}){hint}") from None


def _lines(file: BufferedReader, whole: bool, max_bytes: int) -> Iterator[bytes]:
    while line := file.readline(max_bytes):
        if len(line) == max_bytes and not line.endswith(b"\n"):
            while (rest := file.readline(max_bytes)) and not rest.endswith(b"\n"):
                pass
            yield OVERLONG_LINE
        else:
            # Logs that were joined have a byte order mark in the middle too.
            line = line.removeprefix(BOM_UTF8)
            yield line if whole else _without_arrivals(line)


def _without_arrivals(line: bytes) -> bytes:
    """A record as we write it ends with its gaps, timeline and silences: half its bytes, and of no use here."""
    # The last two objects are the gaps and their buckets. A search for one byte is many times quicker than for a word.
    gaps = line.rfind(b"{", 0, line.rfind(b"{"))
    end = gaps - len(b'},"gaps":')
    ours = (
        line.startswith(b'},"gaps":{"count":', end)
        and line.endswith((b"]]}\n", b']],"silences":[]}\n'))
        and line.startswith(b'{"format":1,"id":')
        and (line.rfind(b'"cost":{', 0, end) > 0 or line.rfind(b'"cache":{', 0, end) > 0)
    )
    return line[:end] + b"}}" if ours else line


def answer_of(name: str, data: bytes) -> Answer:
    if len(data) > MAX_ANSWER_BYTES:
        raise CannotRun(f"{name} holds more than {MAX_ANSWER_BYTES >> 20} MB of calls; report on the proxy's --log")
    try:
        return msgspec.json.decode(data, type=Answer)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise CannotRun(f'{name} is not one whole {{"calls": [...]}} answer from tokenpulse') from None
