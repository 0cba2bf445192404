"""Finds request bodies in whatever they were saved in, with the URL and the headers that stand beside them."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from proxy.cli.explain.files import text_of
from proxy.dialects import recognise
from proxy.dialects.fields import Json, mapping, text
from proxy.dialects.layouts.surroundings import setting_headers
from proxy.errors import CannotRun

# Keys are compared in lower case, and without their separators: `request_body` is `requestBody`.
SEPARATORS = re.compile(r"[-_.]")
# The keys under which a request may lie, from the outermost to the innermost. The first that holds one is taken.
HOLDERS = (
    *("log", "entries", "calls", "requests", "interactions", "records", "items", "logs", "results"),
    *("proxyserverrequest", "httprequest", "http", "request", "req", "rawrequest", "kwargs", "params", "payload"),
    *("requestbody", "body", "postdata", "json", "jsondata", "data", "modelinput", "inputbodyjson"),
    *("bodybase64", "base64", "string"),
)
URL_KEYS = ("url", "uri", "requesturl", "path", "endpoint")
HEADER_KEYS = ("headers", "requestheaders", "extraheaders")
# Requests on different routes never share a cache.
ROUTE_KEYS = ("route", "scenario")
PROMPT_FIELDS = ("messages", "contents", "input", "instructions", "prompt", "message", "inputText", "system", "tools")
# Each is compared in a few milliseconds, and all are held until the end.
MAX_ENTRIES = 50_000
# A HAR file, the deepest wrapping in use, takes seven levels.
MAX_DEPTH = 12
# A path's end names the API and the model. It is searched again for each entry under it, so no more is kept.
MAX_PATH_CHARACTERS = 1024
# How an object, and a gzip stream, begin in base64.
BASE64 = re.compile(r"(ey|ew|H4sI)[\w+/=\s-]{14,}")


@dataclass(frozen=True, slots=True)
class Saved:
    """One entry of a file. It keeps no credential: neither a header that holds one, nor a URL's query."""

    place: str
    # None if the entry holds no request.
    body: Json | None = None
    method: str = "POST"
    host: str = ""
    path: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    route: str = ""
    # For a body that does not name its model, as on Bedrock.
    model: str = ""


def unwrap(value: object, saved: Saved, depth: int = 0) -> Iterator[Saved]:
    """Each entry of `value`. `saved` is what the wrappers around it have said."""
    if depth > MAX_DEPTH:
        yield saved
    elif isinstance(value, str):
        yield from unwrap(_parsed(value, saved), saved, depth + 1)
    elif isinstance(value, dict):
        yield from _unwrap_object(value, saved, depth)
    elif isinstance(value, list) and value and all("role" in mapping(item) for item in value):
        yield replace(saved, body={"messages": value})
    elif isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from unwrap(item, replace(saved, place=f"{saved.place}, entry {number}"), depth + 1)
    else:
        yield saved


def _unwrap_object(value: Json, saved: Saved, depth: int) -> Iterator[Saved]:
    fields = {SEPARATORS.sub("", key).lower(): member for key, member in value.items()}
    saved = _with_surroundings(saved, fields)
    for held in _held_in(fields):
        entries = list(islice(unwrap(held, saved, depth + 1), MAX_ENTRIES + 1))
        if len(entries) > MAX_ENTRIES or any(entry.body is not None for entry in entries):
            # An SDK logs these fields beside the one body that it adds them to.
            extra = mapping(fields.get("extrajson")) if len(entries) == 1 else {}
            yield from (replace(entry, body=entry.body and entry.body | extra) for entry in entries)
            return
    yield replace(saved, body=value | mapping(value.get("extra_body"))) if _is_body(value, saved) else saved


def _held_in(fields: Json) -> list[object]:
    held = [fields[key] for key in HOLDERS if fields.get(key)]
    # These two are fields of a body as well, in other shapes.
    if isinstance(fields.get("input"), dict):
        held.append(fields["input"])
    if "mimetype" in fields:
        held.append(fields.get("text"))
    return held


def _is_body(value: Json, saved: Saved) -> bool:
    present = [name for name in PROMPT_FIELDS if value.get(name)]
    # Cohere's first API has a `message`, but so has every line of a structured log.
    if present == ["message"]:
        is_cohere = "cohere" in saved.path or not value.keys().isdisjoint(("preamble", "chat_history"))
        return isinstance(value["message"], str) and (is_cohere or saved.model.startswith("command"))
    return bool(present)


def _parsed(spelt: str, saved: Saved) -> object:
    """A body that was saved as a string. None if it is something else, such as a form."""
    try:
        if BASE64.fullmatch(spelt):
            spelt = text_of(base64.urlsafe_b64decode(spelt + "=="), saved.place)
        return json.loads(spelt) if spelt.lstrip().startswith(("{", "[", '"')) else None
    except (ValueError, RecursionError, CannotRun):
        meant_as_request = recognise(saved.method, saved.path, {})[0].lay_out if saved.path else spelt.startswith("{")
        if meant_as_request:
            raise CannotRun(f"{saved.place}: the request's body is not valid JSON; was it cut short?") from None
        return None


def _with_surroundings(saved: Saved, fields: Json) -> Saved:
    try:
        url = urlsplit(_first_text(fields, URL_KEYS))
        headers = {name: value for key in HEADER_KEYS for name, value in _header_pairs(fields.get(key))}
        host = url.hostname or urlsplit("//" + (text(fields.get("host")) or headers.get("host", ""))).hostname
    except ValueError:
        raise CannotRun(f"{saved.place}: its URL is not valid") from None
    method = text(fields.get("method")).upper()
    return replace(
        saved,
        # SDKs' logs also call the function that was used a method.
        method=method if method in ("GET", "PUT", "PATCH", "DELETE", "OPTIONS", "HEAD", "POST") else saved.method,
        host=host or saved.host,
        path=url.path[-MAX_PATH_CHARACTERS:] or saved.path,
        headers=saved.headers | setting_headers(headers),
        route=_first_text(fields, ROUTE_KEYS) or saved.route,
        model=_first_text(fields, ("modelid", "model")) or saved.model,
    )


def _first_text(fields: Json, keys: tuple[str, ...]) -> str:
    return next((value for key in keys if (value := text(fields.get(key)))), "")


def _header_pairs(headers: object) -> Iterator[tuple[str, str]]:
    """From an object, a list of pairs, or a HAR file's list of names and values. Repeats are joined with commas."""
    pairs: list[Any] = list(headers.items()) if isinstance(headers, dict) else []
    if isinstance(headers, list):
        pairs = [(item.get("name"), item.get("value")) if isinstance(item, dict) else item for item in headers]
    values: dict[str, list[str]] = {}
    for pair in pairs:
        match pair:
            case (str(name), value):
                values.setdefault(name.lower(), []).extend(map(text, value if isinstance(value, list) else [value]))
    return ((name, ", ".join(given)) for name, given in values.items())
