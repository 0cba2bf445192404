"""From a file to the JSON values in it: one document, several in a row, or those among the lines of a log."""

import ast
import gzip
import json
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from io import BytesIO

from proxy.errors import CannotRun

STANDARD_INPUT = "-"
# A file is held whole, and takes a few times its size once parsed.
MAX_FILE_BYTES = 256 * 1024 * 1024
GZIP_MAGIC, XZ_MAGIC = b"\x1f\x8b", b"\xfd7zXZ\x00"

# A log's line may begin with a bracket too, but not with one of these.
OPENS_AS_JSON = re.compile(r'\s*(\{|\[\s*[][{"]|"\{)')
NOT_SPACE = re.compile(r"[^\s\ufeff]")
OBJECT_IN_LINE = re.compile(r'\[?\{\s*("|$)')
PROMPT_FIELD = re.compile(r'"(messages|contents|input|prompt)"\s*:')
# The OpenAI and Anthropic SDKs for Python log each request as a dictionary, in Python's own spelling.
SDK_LINE, SDK_BODY = "Request options: {", "'json_data': "
SDK_URL = re.compile(r"'url': '([^']*)'")
DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class Document:
    # The file's name, and the line if the file holds more than this.
    place: str
    value: object


def read_documents(path: str) -> Iterator[Document]:
    name = name_of(path)
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise CannotRun(f"cannot read {name} ({error.strerror})") from None
    content = text_of(data, name)
    if not content.strip():
        raise CannotRun(f"{name} is empty, which is not valid JSON; it should hold a request")
    try:
        yield from (_json_values if OPENS_AS_JSON.match(content) else _log_values)(content, name)
    except RecursionError:
        raise CannotRun(f"{name} is nested too deeply to be a request") from None


def name_of(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def text_of(data: bytes, place: str) -> str:
    try:
        if len(data) <= MAX_FILE_BYTES and data.startswith((GZIP_MAGIC, XZ_MAGIC)):
            unpack = gzip.open if data.startswith(GZIP_MAGIC) else lzma.open
            data = unpack(BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error, lzma.LZMAError):
        raise CannotRun(f"{place} is compressed, but damaged or cut short") from None
    if len(data) > MAX_FILE_BYTES:
        raise CannotRun(f"{place} holds more than {MAX_FILE_BYTES >> 20} MB, the most that is read; give a part of it")
    try:
        return data.decode(json.detect_encoding(data), "surrogatepass")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CannotRun(f"{place}, line {line}: not UTF-8 text; save it as UTF-8") from None


def _json_values(content: str, name: str) -> Iterator[Document]:
    """A value may take one line or many, so this reads JSON lines and the output of `jq` alike."""
    line, counted_to, following = 1, 0, NOT_SPACE.search(content)
    while following:
        start, is_first = following.start(), not counted_to and line == 1
        line += content.count("\n", counted_to, start)
        value, end = _decode_at(content, start, name, line)
        following = NOT_SPACE.search(content, end)
        yield Document(name if is_first and not following else f"{name}, line {line}", value)
        line, counted_to = line + content.count("\n", start, end), end


def _log_values(content: str, name: str) -> Iterator[Document]:
    """Lines with no request in them are passed over. One with a broken request is an error."""
    start, number, found_any = 0, 1, False
    while start < len(content):
        end = _end_of_line(content, start)
        line, place, value = content[start:end], f"{name}, line {number}", None
        if SDK_LINE in line:
            value = _sdk_request(line, place)
        elif (opening := OBJECT_IN_LINE.search(line)) and (not opening[1] or PROMPT_FIELD.search(line)):
            value, end = _decode_at(content, start + opening.start(), name, number)
            end = _end_of_line(content, end)
        if value is not None:
            found_any = True
            yield Document(place, value)
        start, number = end, number + content.count("\n", start, end)
    if not found_any:
        raise CannotRun(f"{name} is not valid JSON, nor a log with a request's JSON in its lines")


def _end_of_line(content: str, start: int) -> int:
    return content.find("\n", start) + 1 or len(content)


def _decode_at(content: str, start: int, name: str, line: int) -> tuple[object, int]:
    try:
        return DECODER.raw_decode(content, start)
    except json.JSONDecodeError as error:
        # A line that was cut short is only found to be so on the next one.
        begun = f", in the value that begins on line {line}" if error.lineno != line else ""
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}{begun}"
        raise CannotRun(f"{name}, line {error.lineno}: not valid JSON ({cause})") from None
    except ValueError:
        raise CannotRun(f"{name}, line {line}: a number has too many digits") from None


def _sdk_request(line: str, place: str) -> object:
    """Only the end of the line is a literal. Before the body, it names Python objects."""
    head, has_body, rest = line.partition(SDK_BODY)
    if not has_body:
        return None
    try:
        # A literal can say more than JSON, so it is taken as it would have been sent.
        options = json.loads(json.dumps(ast.literal_eval("{" + SDK_BODY + rest.strip())))
    except (ValueError, SyntaxError, TypeError, MemoryError):
        raise CannotRun(f"{place}: the logged request is cut short, or holds more than plain values") from None
    url = SDK_URL.search(head)
    return {"url": url and url[1], **options}
