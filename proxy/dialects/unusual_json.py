"""Writes the JSON that orjson will not: half an emoji, a number past 64 bits, or more than 254 levels."""

import json
from collections.abc import Iterator


def dump_unusual(value: object, sort_keys: bool) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)
    except RecursionError:
        # A parser takes more levels than Python's stack has room for.
        return "".join(_pieces(value, sort_keys))


def _pieces(value: object, sort_keys: bool) -> Iterator[str]:
    """The same text, with a list in place of the stack. Each entry is an open container's members and its bracket."""
    unfinished: list[tuple[Iterator[tuple[str, object]], str]] = [(iter([("", value)]), "")]
    while unfinished:
        if (following := next(unfinished[-1][0], None)) is None:
            yield unfinished.pop()[1]
            continue
        lead, member = following
        if isinstance(member, dict | list):
            opening, closing = ("{", "}") if isinstance(member, dict) else ("[", "]")
            unfinished.append((_members(member, sort_keys), closing))
            yield lead + opening
        else:
            yield lead + json.dumps(member, ensure_ascii=False)


def _members(container: dict[str, object] | list[object], sort_keys: bool) -> Iterator[tuple[str, object]]:
    """Each with the comma and the key that stand before it."""
    if isinstance(container, list):
        yield from (("," if place else "", item) for place, item in enumerate(container))
    else:
        for place, key in enumerate(sorted(container) if sort_keys else container):
            yield ("," if place else "") + json.dumps(key, ensure_ascii=False) + ":", container[key]
