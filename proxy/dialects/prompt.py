"""A request laid out as segments, in the order in which its provider caches them.

`where` is made of the API's own field names and indexes, never of a caller's keys.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice
from typing import Any

from msgspec import Struct

from proxy.dialects.fields import Json, dump, mapping, text
from proxy.model import Steps

# For `yield from`. Work that is done at once gives (), since making a generator costs as much as adding a segment.
Pauses = Iterable[None]

TTL_SECONDS = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43200, "24h": 86400}
# A breakpoint that names no lifetime.
DEFAULT_TTL = -1
# A context of a million tokens, in blocks of fifty.
MAX_SEGMENTS = 20_000
# An item takes from one to five microseconds to lay out, so a step stays near a millisecond.
ITEMS_PER_STEP = 250
# Spelling this much JSON takes about as long as laying out one item.
JSON_CHARACTERS_PER_ITEM = 100
# A message holds a tool result, which holds a search result, which holds text. Anything deeper is compared as JSON.
MAX_BLOCK_DEPTH = 3
# A real image or file block has about five values.
MAX_MEDIA_VALUES = 64

MEDIA_TYPES = frozenset(
    {
        "image",
        "image_url",
        "input_image",
        "input_audio",
        "audio",
        "file",
        "input_file",
        "video_url",
        "document",
        "video",
        "computer_screenshot",
    }
)
# Where a hosted tool's result, or a summary of the conversation, holds text that only the provider can read.
ENCRYPTED_FIELDS = ("encrypted_content", "encrypted_stdout")
TOOL_TYPES = ("tool_use", "tool_result")
# Every field that `_add_rare` looks for in a block of those types.
RARE_FIELDS = frozenset({"source", "thinking", *ENCRYPTED_FIELDS})
# Markers move from call to call in healthy traffic, so they are no part of what a segment says.
MARKERS = frozenset({"cache_control", "prompt_cache_breakpoint"})
OUTSIDE_AN_ENVELOPE = MARKERS | {"status"}
# By the last part of a setting's name, the values that mean the same as leaving it out.
DEFAULT_SETTINGS: dict[str, tuple[object, ...]] = {
    "tool_choice": ("auto", {"type": "auto"}, {"type": "auto", "disable_parallel_tool_use": False}),
    "toolChoice": ({"auto": {}},),
    "parallel_tool_calls": (True,),
    "service_tier": ("auto",),
    "speed": ("standard",),
    "context": ("auto",),
    "format": ({"type": "text"},),
    "response_format": ({"type": "text"},),
    "cache_prompt": (True,),
}


class Kind(IntEnum):
    """What a segment is. The numbers are how fingerprints store it, so they stay fixed, but they are no ranking."""

    TOOL = 0
    SYSTEM = 1
    USER = 2
    RESULT = 3
    ASSISTANT = 4
    REASONING = 5


# Python 3.11 is slow to look up an enum's member, and these are needed for nearly every segment.
_USER, _RESULT, _ASSISTANT = Kind.USER, Kind.RESULT, Kind.ASSISTANT

ROLES = {
    "system": Kind.SYSTEM,
    "developer": Kind.SYSTEM,
    "assistant": Kind.ASSISTANT,
    "model": Kind.ASSISTANT,
    "tool": Kind.RESULT,
    "function": Kind.RESULT,
}


def role_of(message: Json) -> Kind:
    role = message.get("role")
    return ROLES.get(role, _USER) if isinstance(role, str) else _USER


class Segment(Struct, gc=False):
    """A prompt has thousands, and a Struct is made several times faster than a dataclass. None is part of a cycle."""

    where: str
    kind: Kind
    text: str
    # The JSON that `text` spells, whose key order reaches the model.
    structure: Any = None
    # An image, a file or encrypted reasoning: compared whole, and its length says little of its tokens.
    opaque: bool = False
    breakpoint_ttl: int = 0
    # Opaque, but standing for text, so that its length is a guide to its tokens.
    encrypted: bool = False

    @property
    def characters(self) -> int:
        """Unlike the text, this is known of a recalled segment without parsing it (`reuse/segments.py`)."""
        return len(self.text)


@dataclass(slots=True)
class Prompt:
    segments: list[Segment] = field(default_factory=list)
    # Whatever else is part of the cache's identity, by the name that the API gives it.
    settings: dict[str, Any] = field(default_factory=dict)
    # Settings that split the cache on some upstreams only, such as `user`. Only a miss can show that one does here.
    possible_settings: dict[str, Any] = field(default_factory=dict)
    # The dialect's name and the upstream's host, to which advice is fitted.
    api: str = ""
    host: str = ""
    # The request offers tools that the provider runs itself, which add to the input count.
    offers_hosted_tools: bool = False
    # The field whose text this model reads after every breakpoint, and so never caches. It is laid out last.
    uncached_field: str | None = None
    # Whether a run of tool calls, or of their results, is one block of a breakpoint's look-back.
    tool_runs_are_one_block: bool = True
    # Whether the request has earlier reasoning kept after the user speaks again. None leaves it to the model.
    keeps_reasoning: bool | None = None
    # The field that refers to a part of the prompt which the provider holds.
    hidden_by: str | None = None
    # The provider's ids of the answer that this prompt goes on from, and of the conversation that it keeps.
    previous_answer_id: str | None = None
    conversation_id: str | None = None
    # Nothing is cached unless the request marks it.
    needs_breakpoints: bool = False
    lifetime_seconds: int | None = None
    # It has more than MAX_SEGMENTS segments, or a list of more items than that, and so is left with no segments.
    too_large: bool = False
    # Items laid out since the last pause.
    _work: int = field(default=0, init=False, repr=False, compare=False)
    # The tools and instructions with which the prompt opens are at least this many segments.
    _preamble: int = field(default=0, init=False, repr=False, compare=False)
    # Something in it would have changed segments that came before these.
    _reaches_back: bool = field(default=False, init=False, repr=False, compare=False)

    def walk(self, items: object, of_type: type = object) -> Iterator[tuple[int, Any]]:
        """A list's items of that type, with their places, for as long as the prompt is within its limits."""
        if not isinstance(items, list):
            return
        if len(items) > MAX_SEGMENTS:
            self._give_up()
        for index, item in enumerate(items):
            if self.too_large:
                return
            self._work += 1
            if isinstance(item, of_type):
                yield index, item

    def objects(self, items: object) -> Iterator[tuple[int, Json]]:
        return self.walk(items, dict)

    def pause(self) -> Pauses:
        """For `yield from`, in every loop over a caller's list: ends the step once it has done its share."""
        if self._work < ITEMS_PER_STEP:
            return ()
        self._work = 0
        return (None,)

    def add_text(self, where: str, kind: Kind, value: object) -> None:
        if value and isinstance(value, str):
            inline_thinking = kind is _ASSISTANT and value.startswith("<think>")
            self._add(Segment(where, Kind.REASONING if inline_thinking else kind, value))

    def add_json(self, where: str, kind: Kind, value: object) -> None:
        spelt = dump(value)
        self._work += len(spelt) // JSON_CHARACTERS_PER_ITEM
        self._add(Segment(where, kind, spelt, value))

    def add_opaque(self, where: str, kind: Kind, value: object) -> None:
        values = _first_values(value)
        self._work += len(values)
        # The longest string is the data or its address, whatever the API calls it.
        self._add(Segment(where, kind, max(map(text, values), key=len), opaque=True))

    def add_encrypted(self, where: str, kind: Kind, block: Json) -> None:
        self._add(Segment(where, kind, encrypted_text(block), opaque=True, encrypted=True))

    def drop_history(self) -> None:
        """For a compaction: the provider reads its summary in place of the conversation before it."""
        self._reaches_back = True
        while self._preamble < len(self.segments) and self.segments[self._preamble].kind in (Kind.TOOL, Kind.SYSTEM):
            self._preamble += 1
        del self.segments[self._preamble :]

    def add_call(self, where: str, kind: Kind, function: object, call_id: object) -> None:
        """The head of a tool call, without its arguments."""
        self.add_text(where, kind, f"{_scalar(function)} {_scalar(call_id)}")

    def add_images(self, where: str, kind: Kind, images: object) -> Steps[None]:
        for index, image in self.walk(images):
            self.add_opaque(f"{where}[{index}]", kind, image)
            yield from self.pause()

    def add_tools(self, where: str, tools: object) -> Steps[None]:
        for index, tool in self.walk(tools):
            if isinstance(tool, dict) and not tool.get("defer_loading"):
                self.add_json(f"{where}[{index}]", Kind.TOOL, _without_markers(tool))
                self.mark(tool)
            yield from self.pause()

    def add_content(self, where: str, kind: Kind, content: object, depth: int = 0) -> Pauses:
        """A string, or the typed blocks of OpenAI and Anthropic. A string equals one text block."""
        if isinstance(content, list):
            return self._add_blocks(where, kind, content, depth)
        if isinstance(content, dict):
            return self._add_block(where, kind, content, depth)
        self.add_text(where, kind, content)
        return ()

    def _add_blocks(self, where: str, kind: Kind, blocks: list[object], depth: int) -> Steps[None]:
        for index, block in self.walk(blocks):
            if isinstance(block, dict):
                yield from self._add_block(f"{where}[{index}]", kind, block, depth)
            else:
                self.add_text(f"{where}[{index}]", kind, block)
            yield from self.pause()

    def _add_block(self, where: str, kind: Kind, block: Json, depth: int) -> Pauses:
        block_type = block.get("type")
        if isinstance(written := block.get("text"), str):
            self.add_text(f"{where}.text", kind, written)
        # Most of an agent's blocks are plain tool calls and results, which are spared the search for rarer things.
        elif not (block_type in TOOL_TYPES and RARE_FIELDS.isdisjoint(block)) and self._add_rare(where, kind, block):
            pass
        elif "content" in block and "stdout" not in block and depth < MAX_BLOCK_DEPTH:
            inner = _RESULT if block_type == "tool_result" else kind
            if pauses := self.add_content(f"{where}.content", inner, block["content"], depth + 1):
                return self._mark_after(pauses, block)
        else:
            self.add_json(where, kind, envelope(block))
        self.mark(block)
        return ()

    def _mark_after(self, pauses: Pauses, block: Json) -> Steps[None]:
        yield from pauses
        self.mark(block)

    def _add_rare(self, where: str, kind: Kind, block: Json) -> bool:
        """Adds a document, media, reasoning, a summary or encrypted text. False if the block is none of those."""
        block_type, source = text(block.get("type")), mapping(block.get("source"))
        if source.get("type") == "text":
            self.add_text(f"{where}.source.data", kind, source.get("data"))
        elif block_type in MEDIA_TYPES:
            self.add_opaque(where, kind, block)
        elif text(block.get("thinking")):
            self.add_text(f"{where}.thinking", Kind.REASONING, block["thinking"])
        elif "thinking" in block_type:
            self.add_opaque(where, Kind.REASONING, block)
        elif block_type == "compaction":
            self._add_compaction(where, kind, block)
        elif encrypted_text(block):
            self.add_encrypted(where, kind, block)
        else:
            return False
        return True

    def _add_compaction(self, where: str, kind: Kind, block: Json) -> None:
        # One that failed has no content, and changes nothing.
        if summary := text(block.get("content")):
            self.drop_history()
            self.add_text(f"{where}.content", kind, summary)

    def _add(self, segment: Segment) -> None:
        if len(self.segments) == MAX_SEGMENTS:
            self._give_up()
        if not self.too_large:
            self.segments.append(segment)

    def add_segments(self, segments: list[Segment]) -> None:
        if len(self.segments) + len(segments) > MAX_SEGMENTS:
            self._give_up()
        if not self.too_large:
            self.segments += segments

    def is_only_segments(self) -> bool:
        """Whether laying out the same items in any other prompt would add these segments, and do nothing else."""
        return not self._reaches_back and self == Prompt(self.segments)

    def _give_up(self) -> None:
        # Part of a prompt would be compared as if it were all of it.
        self.too_large = True
        self.segments.clear()

    def is_uncached(self, segment: Segment) -> bool:
        return segment.where.partition("[")[0] == self.uncached_field

    def mark(self, holder: Json) -> None:
        """A breakpoint on `holder` falls at the end of what has been laid out so far."""
        marker = holder.get("cache_control") or holder.get("prompt_cache_breakpoint") or holder.get("cachePoint")
        if marker and self.segments:
            self.segments[-1].breakpoint_ttl = TTL_SECONDS.get(text(mapping(marker).get("ttl")), DEFAULT_TTL)
        elif marker:
            self._reaches_back = True

    def take_settings(self, body: Json, *names: str) -> None:
        """A name may be a dotted path."""
        self.settings |= _settings_in(body, names)

    def take_possible_settings(self, body: Json, *names: str) -> None:
        self.possible_settings |= _settings_in(body, names)


def value_at(body: Json, dotted_path: str) -> Any:
    value: Any = body
    for step in dotted_path.split("."):
        if not isinstance(value, dict):
            return None
        value = value.get(step)
    return value


def _settings_in(body: Json, names: tuple[str, ...]) -> Json:
    """Those that are not at their defaults. The provider parses a setting's own keys, so they are put in order."""
    found = {}
    for name in names:
        value = value_at(body, name) if "." in name else body.get(name)
        if isinstance(value, dict):
            value = envelope(value) or None
        if value is not None and value not in DEFAULT_SETTINGS.get(name.rpartition(".")[2], ()):
            found[name] = value
    return found


def encrypted_text(block: Json) -> str:
    for name in ENCRYPTED_FIELDS:
        if block.get(name):
            return text(block[name])
    return ""


def envelope(item: Json) -> Json:
    """The provider parses these keys itself, so their order, and fields left null, change nothing."""
    return {key: item[key] for key in sorted(item) if item[key] is not None and key not in OUTSIDE_AN_ENVELOPE}


def _without_markers(item: Json) -> Json:
    return item if MARKERS.isdisjoint(item) else {key: value for key, value in item.items() if key not in MARKERS}


def _first_values(block: object) -> list[object]:
    """A media block and the values in it, outermost first. Its `type` is left out, as that is never the data."""
    values = [block]
    for value in values:
        if isinstance(value, dict):
            inner = (member for key, member in value.items() if key != "type")
            values += islice(inner, MAX_MEDIA_VALUES - len(values))
    return values


def _scalar(value: object) -> object:
    """A list or an object where a name belongs could take long to spell."""
    return None if isinstance(value, list | dict) else value
