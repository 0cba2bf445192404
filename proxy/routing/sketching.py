"""From a request's bytes to its sketch."""

from bisect import bisect_left
from hashlib import sha512
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import unquote

from proxy.cache.kinds import ANSWERS, PREAMBLE
from proxy.dialects import completions, ollama
from proxy.dialects.fields import Json, dump
from proxy.dialects.layouts.surroundings import remove_attribution
from proxy.dialects.parsing import ONE_STEP_BYTES
from proxy.dialects.prompt import MAX_SEGMENTS, Kind, Segment, value_at
from proxy.model import Headers, Steps
from proxy.observe.request import Request, TakeRoom, header_map, read_request
from proxy.routing.marking import Marker
from proxy.routing.sketch import Sketch
from proxy.routing.skimming import skim
from proxy.routing.state import hash_of_state, state_named

# Prompts that differ in one of these share no cache: salts, adapters, and the context size that reloads Ollama's model.
# A field that splits it only for some models, such as `tool_choice`, is left out. A wrong split would move a
# conversation away from its cache, where a missed one only overrates a replica.
SPLITTING_FIELDS = (
    "cache_salt",
    "extra_key",
    "prompt_cache_isolation_key",
    "lora",
    "lora_path",
    "parameters.adapter_id",
    "options.num_ctx",
)
# Of such a field, only this much is hashed.
MAX_FIELD_CHARACTERS = 4096
# This much of a first question tells conversations apart, and still joins the questions about one long document.
OPENING_TOKENS = 1000

# The servers' own APIs, which take a prompt with no chat template: llama.cpp's, SGLang's and TGI's.
BARE_PROMPT_PATHS = ("/completion", "/generate", "/generate_stream")
BARE_PROMPT_FIELDS = ("prompt", "text", "input_ids", "inputs")


class _Outline(NamedTuple):
    """These fields of a `Sketch`."""

    turns: int = 0
    opening: int = 0
    instructions: int = 0


def sketch_of(
    method: str, path: bytes, headers: Headers, body: bytes, key: bytes, take_room: TakeRoom | None = None
) -> Steps[Sketch | None]:
    """None if the request has neither a prompt that can be read nor state that it names.

    A request with no body may name state in its path. Marks and states are equal only under the same `key`.
    """
    raw_path = path.partition(b"?")[0].decode("latin-1")
    request = yield from read_request(
        method, raw_path, header_map(headers), [body] if body else None, take_room=take_room
    )
    plain_path = unquote(raw_path).rstrip("/")
    state_id = state_named(plain_path, request.body)
    marker = Marker(sha512(b"prompt" + key).digest())
    try:
        outline = yield from _mark_prompt(marker, request, plain_path, state_id)
    except (TypeError, OverflowError, RecursionError):
        # The prompt is a list of something other than token ids, or nests too deeply to be spelt.
        return None
    if len(body) > ONE_STEP_BYTES:
        # Freeing tens of thousands of values is a step's work, and the caller's choice follows in the last step.
        yield
        request.body.clear()
        yield
    if not marker.marks and not state_id:
        return None
    return Sketch(
        marks=tuple(marker.marks),
        tokens=tuple(marker.tokens),
        turns=outline.turns,
        opening=outline.opening,
        instructions=outline.instructions,
        state=hash_of_state(state_id, key),
        streamed=bool(request.parameters.stream) or plain_path.endswith("/generate_stream"),
        max_output_tokens=request.parameters.max_output_tokens,
    )


def _mark_prompt(marker: Marker, request: Request, path: str, state_id: str | None) -> Steps[_Outline]:
    body, dialect = request.body, request.dialect
    marker.add_aside(request.parameters.model or "")
    for field in SPLITTING_FIELDS:
        if value := value_at(body, field):
            marker.add_aside(f"{field} {dump(value, sort_keys=True)[:MAX_FIELD_CHARACTERS]}")
    if dialect is completions.DIALECT or (dialect.lay_out is None and path.endswith(BARE_PROMPT_PATHS)):
        yield from _mark_bare_prompts(marker, body)
        return _Outline()
    if dialect.lay_out is None or not body:
        return _Outline()

    segments = yield from _segments_of(request)
    preamble = list(takewhile(lambda segment: segment.kind in PREAMBLE, segments))
    yield from marker.add_segments(preamble)
    instructions = len(marker.marks)
    # The history that the server holds, or has handed back as token ids, comes between the instructions and the input.
    context = body.get("context") if dialect is ollama.DIALECT else None
    if state_id:
        marker.add_aside(state_id)
    elif context:
        yield from marker.add_token_ids(context if isinstance(context, list) else [context])
    history = segments[len(preamble) :]
    if state_id or context:
        yield from marker.add_segments(history)
        return _Outline(turns=_count_answers(history) + 1, instructions=instructions)
    question = list(takewhile(lambda segment: segment.kind not in ANSWERS, history))
    opening = yield from _mark_first_question(marker, question)
    yield from marker.add_segments(history[len(question) :])
    return _Outline(_count_answers(history), opening, instructions)


def _mark_first_question(marker: Marker, question: list[Segment]) -> Steps[int]:
    tokens_before = marker.tokens[-1] if marker.tokens else 0
    yield from marker.add_segments(question)
    return min(len(marker.marks), bisect_left(marker.tokens, tokens_before + OPENING_TOKENS) + 1)


def _segments_of(request: Request) -> Steps[list[Segment]]:
    prompt = yield from skim(request)
    # This block differs from call to call. A server that leaves it in has no cache worth finding.
    remove_attribution(prompt)
    while prompt.uncached_field and prompt.segments and prompt.is_uncached(prompt.segments[-1]):
        prompt.segments.pop()
    return prompt.segments


def _count_answers(segments: list[Segment]) -> int:
    """An answer is a run of the model's segments, so each begins where one follows anything else."""
    is_answer = bytes([False, *(segment.kind in ANSWERS for segment in segments)])
    return is_answer.count(bytes([False, True]))


def _mark_bare_prompts(marker: Marker, body: Json) -> Steps[None]:
    """Text or token ids, or a batch of either. A batch is marked as one prompt, so that all of its work counts."""
    given: Any = next((body[field] for field in BARE_PROMPT_FIELDS if body.get(field)), "")
    is_batch = isinstance(given, list) and isinstance(given[0], str | list)
    for prompt in given[:MAX_SEGMENTS] if is_batch else [given]:
        if prompt and isinstance(prompt, str):
            yield from marker.add_segments([Segment("prompt", Kind.USER, prompt)])
        elif isinstance(prompt, list):
            yield from marker.add_token_ids(prompt)
        if is_batch:
            yield
