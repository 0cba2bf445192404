"""A quicker way to the segments of Chat Completions and Anthropic Messages, whose prompts can have thousands.

A dialect's layout also finds each segment's place, its breakpoint and the settings, and a sketch needs none of them.
So the usual shapes of message are read directly here, and any other goes through the layout. Either way, the kinds and
texts are those that the layout gives, except that a batch of tools is one segment.
"""

from collections.abc import Callable, Iterator
from typing import Any

from proxy.dialects import anthropic, openai_chat
from proxy.dialects.fields import Json, dump, mappings
from proxy.dialects.layouts.anthropic import add_message as add_anthropic_message
from proxy.dialects.layouts.openai_chat import PLAIN_FIELDS
from proxy.dialects.layouts.openai_chat import add_message as add_chat_message
from proxy.dialects.prompt import MAX_SEGMENTS, ROLES, Kind, Prompt, Segment
from proxy.dialects.reuse.history import AddItem
from proxy.model import Steps
from proxy.observe.request import Request

# Messages and tools are taken this many at a time, and a batch that is all plain is taken at once.
BATCH = 32
# A message with more blocks or calls than this goes through the layout, which pauses within it.
MOST_BLOCKS = 16
# From here the layout decides whether a prompt is too large. A block is one segment, and a call is two.
NEAR_THE_LIMIT = MAX_SEGMENTS - BATCH * 3 * MOST_BLOCKS
# Either of these is skimmed in under half a millisecond.
PLAIN_BATCHES_A_STEP = 16
TOOL_CHARACTERS_A_STEP = 128_000
# However little a batch of tools holds, it counts for this much.
LEAST_BATCH_CHARACTERS = 10_000

# The layout leaves these out of a tool, or the whole tool out of the prompt.
TOOL_MARKERS = frozenset({"cache_control", "prompt_cache_breakpoint", "defer_loading"})
CHAT_FIELDS = PLAIN_FIELDS | {"tool_calls", "refusal", "annotations"}
TEXT_FIELDS = frozenset({"type", "text", "citations"})
RESULT_FIELDS = frozenset({"type", "tool_use_id", "content", "is_error"})
USE_FIELDS = frozenset({"type", "id", "name", "input"})
# Instructions go through the layout, which notes where they end.
HISTORY_ROLES = {"user": Kind.USER} | {role: kind for role, kind in ROLES.items() if kind is not Kind.SYSTEM}
# The layout takes text that opens so for reasoning.
INLINE_THINKING = "<think>"
NOWHERE = ""

_Skimmer = Callable[[list[Segment], Kind, Json], None]


class _Unusual(Exception):
    """The message is left to the layout."""


def skim(request: Request) -> Steps[Prompt]:
    """Only the kinds and texts of its segments are sure to be set, and the places of its instructions."""
    body, dialect, prompt = request.body, request.dialect, Prompt()
    if dialect is openai_chat.DIALECT:
        yield from _add_tools(prompt, body.get("tools"))
        yield from _add_tools(prompt, body.get("functions"))
        yield from _add_messages(prompt, body.get("messages"), _skim_chat, add_chat_message)
    elif dialect is anthropic.DIALECT:
        yield from _add_tools(prompt, body.get("tools"))
        yield from prompt.add_content("system", Kind.SYSTEM, body.get("system"))
        yield from _add_messages(prompt, body.get("messages"), _skim_content, add_anthropic_message)
    else:
        assert dialect.lay_out is not None
        return (yield from dialect.lay_out(body, request.parameters))
    return prompt


def _batches(prompt: Prompt, items: object) -> Iterator[list[Any]]:
    """For as long as the prompt is within its limits. A walk gives up on a list that is too long before it begins."""
    if isinstance(items, list) and next(prompt.walk(items), None):
        for start in range(0, len(items), BATCH):
            if not prompt.too_large:
                yield items[start : start + BATCH]


def _add_tools(prompt: Prompt, tools: object) -> Steps[None]:
    """Prompts seldom part between two tools, so a batch is spelt in one call, and spends one mark on its end."""
    characters = 0
    for batch in _batches(prompt, tools):
        if all(isinstance(tool, dict) and TOOL_MARKERS.isdisjoint(tool) for tool in batch):
            spelt = dump(batch)[1:-1]
        else:
            laid_out = Prompt()
            yield from laid_out.add_tools(NOWHERE, batch)
            spelt = ",".join(segment.text for segment in laid_out.segments)
        prompt.add_text(NOWHERE, Kind.TOOL, spelt)
        characters += max(len(spelt), LEAST_BATCH_CHARACTERS)
        if characters >= TOOL_CHARACTERS_A_STEP:
            characters = 0
            yield


def _add_messages(prompt: Prompt, messages: object, skim_one: _Skimmer, lay_out_one: AddItem) -> Steps[None]:
    segments = prompt.segments
    for number, batch in enumerate(_batches(prompt, messages), start=1):
        has_room = len(segments) < NEAR_THE_LIMIT
        if has_room and (plain := _if_all_plain(batch)):
            segments += plain
            if number % PLAIN_BATCHES_A_STEP == 0:
                yield
            continue
        for message in mappings(batch):
            if not (has_room and _try_skimming(segments, message, skim_one)):
                yield from lay_out_one(prompt, NOWHERE, message)
                yield from prompt.pause()
                has_room = len(segments) < NEAR_THE_LIMIT and not prompt.too_large
        if len(batch) == BATCH:
            yield


def _if_all_plain(messages: list[Any]) -> list[Segment] | None:
    """A plain message is a role and a text, and nothing else."""
    try:
        plain = [
            Segment(NOWHERE, HISTORY_ROLES[message["role"]], text)
            for message in messages
            if len(message) == 2 and (text := message["content"]) and not text.startswith(INLINE_THINKING)
        ]
    except (KeyError, TypeError, AttributeError):
        return None
    return plain if len(plain) == len(messages) else None


def _try_skimming(segments: list[Segment], message: Json, skim_one: _Skimmer) -> bool:
    before = len(segments)
    try:
        skim_one(segments, HISTORY_ROLES[message["role"]], message)
    except (_Unusual, KeyError, TypeError):
        del segments[before:]
        return False
    return True


def _skim_chat(segments: list[Segment], kind: Kind, message: Json) -> None:
    if not CHAT_FIELDS.issuperset(message):
        raise _Unusual
    _skim_content(segments, kind, message)
    if calls := message.get("tool_calls"):
        for call in _few(calls):
            function = call["function"]
            _add_text(segments, kind, function["name"] + " " + call["id"])
            _add_text(segments, kind, function["arguments"])


def _skim_content(segments: list[Segment], kind: Kind, message: Json) -> None:
    content = message.get("content")
    if isinstance(content, str):
        _add_text(segments, kind, content)
    elif content is not None:
        for block in _few(content):
            _skim_block(segments, kind, block)


def _skim_block(segments: list[Segment], kind: Kind, block: Json) -> None:
    block_type = block["type"]
    if TEXT_FIELDS.issuperset(block):
        _add_text(segments, kind, block["text"])
    elif block_type == "tool_result" and RESULT_FIELDS.issuperset(block):
        _add_text(segments, Kind.RESULT, block["content"])
    elif block_type == "tool_use" and block.keys() == USE_FIELDS and None not in block.values():
        _add_text(segments, kind, dump(dict(sorted(block.items()))))
    else:
        raise _Unusual


def _add_text(segments: list[Segment], kind: Kind, text: object) -> None:
    if not isinstance(text, str) or text.startswith(INLINE_THINKING):
        raise _Unusual
    if text:
        segments.append(Segment(NOWHERE, kind, text))


def _few(items: object) -> list[Any]:
    if not isinstance(items, list) or len(items) > MOST_BLOCKS:
        raise _Unusual
    return items
