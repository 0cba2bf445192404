"""Turns the entries of saved files into prompts, as the proxy would have laid them out."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from proxy.cache.explaining.dry_run import SavedPrompt
from proxy.cli.explain.files import name_of, read_documents
from proxy.cli.explain.wrappers import MAX_ENTRIES, Saved, unwrap
from proxy.dialects import other, recognise, recognise_bodies
from proxy.dialects.base import Dialect
from proxy.dialects.fields import Json, name
from proxy.dialects.layouts.surroundings import add_surroundings
from proxy.dialects.prompt import MAX_SEGMENTS
from proxy.errors import CannotRun
from proxy.model import run_steps
from proxy.observe.request import MAX_REQUEST_BYTES

# These take a prompt, but neither read nor write a cache.
ONLY_COUNTS = re.compile(r"count[-_]?tokens|input_tokens|tokenize", re.IGNORECASE)
# Tool schemas seldom reach twenty levels. Values are compared and shown by recursion, which a thousand would break.
MAX_BODY_DEPTH = 200


@dataclass(slots=True)
class Reading:
    prompts: list[SavedPrompt] = field(default_factory=list)
    # The places of the entries that are no request to a model.
    skipped: list[str] = field(default_factory=list)


def read_prompts(paths: list[str], chosen: Dialect | None) -> Reading:
    reading = Reading()
    requests = [request for path in paths for request in _requests_in(path, reading.skipped)]
    by_shape = _dialects_by_shape(requests)
    for saved, body in requests:
        dialect = chosen or _dialect_of_path(saved, body) or by_shape[saved.model]
        reading.prompts.append(_lay_out(dialect, saved, body))
    return reading


def _requests_in(path: str, skipped: list[str]) -> list[tuple[Saved, Json]]:
    requests: list[tuple[Saved, Json]] = []
    entries = 0
    for document in read_documents(path):
        for saved in unwrap(document.value, Saved(document.place)):
            entries += 1
            if entries > MAX_ENTRIES:
                raise CannotRun(f"{name_of(path)} has more than {MAX_ENTRIES:,} entries; give a part of it")
            if saved.body is not None and _calls_a_model(saved, saved.body):
                requests.append((saved, saved.body))
            else:
                skipped.append(saved.place)
    if not requests:
        example = '{"model": ..., "messages": [...]}'
        raise CannotRun(f"{name_of(path)} is not a request body like {example}, and has no prompt inside it")
    return requests


def _calls_a_model(saved: Saved, body: Json) -> bool:
    if saved.method != "POST" or ONLY_COUNTS.search(saved.path) or "embed" in saved.model:
        return False
    if not saved.path or _dialect_of_path(saved, body):
        return True
    # A gateway may have paths of its own, where only the body can tell.
    is_conversation = isinstance(body.get("messages") or body.get("contents"), list)
    return is_conversation and bool(saved.model) and recognise("POST", saved.path, body)[0] is other.DIALECT


def _dialect_of_path(saved: Saved, body: Json) -> Dialect | None:
    dialect, _ = recognise("POST", saved.path, body)
    return dialect if saved.path and dialect.lay_out else None


def _dialects_by_shape(requests: list[tuple[Saved, Json]]) -> dict[str, Dialect]:
    """By model. A conversation's first request may be too plain to tell, so a model's requests are told together."""
    bodies = defaultdict(list)
    for saved, body in requests:
        bodies[saved.model].append(body)
    return {model: recognise_bodies(*of_model) for model, of_model in bodies.items()}


def _lay_out(dialect: Dialect, saved: Saved, body: Json) -> SavedPrompt:
    assert dialect.lay_out is not None
    parameters = recognise("POST", saved.path, body)[1] if _dialect_of_path(saved, body) else None
    parameters = parameters or dialect.read_parameters("", body)
    parameters = replace(parameters, model=parameters.model or name(saved.model))
    if _is_too_deep(body):
        raise CannotRun(f"{saved.place} is nested too deeply to be a request: more than {MAX_BODY_DEPTH} levels")
    prompt = run_steps(dialect.lay_out(body, parameters))
    if prompt.too_large:
        raise CannotRun(f"{saved.place} has more than {MAX_SEGMENTS:,} blocks, the most that is compared")
    if sum(len(segment.text) for segment in prompt.segments) > MAX_REQUEST_BYTES:
        raise CannotRun(f"{saved.place} is larger than {MAX_REQUEST_BYTES >> 20} MB, the most that is compared")
    add_surroundings(prompt, dialect.name, saved.host, saved.headers)
    if not prompt.segments and not prompt.hidden_by:
        raise CannotRun(f"{saved.place} holds no prompt of the {dialect.name} API; give its URL, or set --dialect")
    return SavedPrompt(saved.place, saved.route, prompt)


def _is_too_deep(body: Json) -> bool:
    level: list[Json | list[object]] = [body]
    for _ in range(MAX_BODY_DEPTH):
        members = (member for each in level for member in (each.values() if isinstance(each, dict) else each))
        if not (level := [member for member in members if isinstance(member, dict | list)]):
            return False
    return True
