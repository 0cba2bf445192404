"""Typed views of JSON that anyone may have written. A value of the wrong type reads as absent."""

from typing import Any

import orjson

from proxy.dialects.parsing import ONE_STEP_BYTES, parse, parse_small
from proxy.dialects.unusual_json import dump_unusual
from proxy.model import run_steps

Json = dict[str, Any]

# Past any real context window, and small enough that sums stay exact in a float.
MAX_COUNT = 10**12
# Eleven days. No phase of a call lasts that long, so a larger figure is a timestamp or in another unit.
MAX_SECONDS = 10**6
# Room for a Bedrock ARN, the longest way to name a model.
MAX_NAME_CHARACTERS = 200
# A level of reasoning effort is one word.
MAX_EFFORT_CHARACTERS = 32
# An event is read in one step, so only the start of each list in it is. OpenAI allows this many choices.
MAX_LISTED = 128


def load(payload: bytes) -> Any:
    """`parse` with no pauses, and so within its limits. Raises ValueError for what is not JSON."""
    return parse_small(payload) if len(payload) <= ONE_STEP_BYTES else run_steps(parse(payload)).value


def dump(value: object, *, sort_keys: bool = False) -> str:
    """Compact JSON of whatever `load` returned."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort_keys else 0).decode()
    except orjson.JSONEncodeError:
        return dump_unusual(value, sort_keys)


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def leading(value: object) -> list[Json]:
    """The objects among the first MAX_LISTED items of a list."""
    return mappings(value[:MAX_LISTED]) if isinstance(value, list) else []


def count(*candidates: object) -> int | None:
    """The first candidate that is a whole, non-negative number."""
    for value in candidates:
        if (type(value) is int or type(value) is float) and 0 <= value <= MAX_COUNT and not value % 1:
            return int(value)
    return None


def seconds(value: object, unit: float = 1.0) -> float | None:
    if (type(value) is int or type(value) is float) and 0 <= value <= MAX_SECONDS / unit:
        return round(value * unit, 6)
    return None


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def name(value: object, limit: int = MAX_NAME_CHARACTERS) -> str | None:
    """A caller's short string, made fit to store: bounded, and encodable as UTF-8."""
    if not isinstance(value, str):
        return None
    # Nearly every name is ASCII, which is always encodable and need not be copied to find out.
    return (value[:limit] if value.isascii() else value[:limit].encode(errors="replace").decode()) or None


def effort(value: object) -> str | None:
    return name(value, MAX_EFFORT_CHARACTERS)
