"""Reasoning that a server leaves in the answer's text, between tags such as `<think>` and `</think>`.

Only a tag that opens the answer counts: further on, it is something that the answer talks about. A tag may be split
over any number of events. No text is kept, apart from what may be the start of a tag.
"""

import re
from enum import Enum, auto

CLOSING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_OPENINGS = re.compile("|".join(map(re.escape, CLOSING_TAGS)))
_STARTS_OF_OPENINGS = frozenset(opening[:end] for opening in CLOSING_TAGS for end in range(len(opening)))
# Once the answer has begun, only a piece that holds this needs a look.
TAG_ENDING = "think>"


class _Place(Enum):
    START = auto()
    INSIDE = auto()
    # Past the closing tag, where white space still precedes the answer.
    CLOSED = auto()
    ANSWER = auto()


class ThinkTags:
    def __init__(self) -> None:
        # Whether every piece must be given to `is_reasoning`.
        self.watching = True
        # Whether the text has turned out to begin with reasoning.
        self.found = False
        self._place = _Place.START
        self._held = ""
        self._closing_tag = ""
        self._mentioned = False

    @property
    def in_reasoning(self) -> bool:
        return self._place in (_Place.INSIDE, _Place.CLOSED)

    def is_reasoning(self, piece: str) -> bool:
        """Whether none of this piece is the answer. What may yet become an opening tag passes as the answer."""
        if self._place is _Place.ANSWER:
            self._look_for_lone_closing_tag(piece)
        else:
            if self._place is _Place.START:
                piece = self._past_opening_tag(piece)
            if self._place is _Place.INSIDE:
                piece = self._past_closing_tag(piece)
            if self._place is _Place.CLOSED and piece.strip():
                self._place = _Place.ANSWER
        self.watching = self._place is not _Place.ANSWER
        return self.in_reasoning

    def _past_opening_tag(self, piece: str) -> str:
        start, self._held = (self._held + piece).lstrip(), ""
        if opening := _OPENINGS.match(start):
            self.found, self._place, self._closing_tag = True, _Place.INSIDE, CLOSING_TAGS[opening[0]]
            return start[opening.end() :]
        if start in _STARTS_OF_OPENINGS:
            self._held = start
        else:
            self._place, self._mentioned = _Place.ANSWER, TAG_ENDING in start
        return ""

    def _past_closing_tag(self, piece: str) -> str:
        before, tag, after = (self._held + piece).partition(self._closing_tag)
        if tag:
            self._place, self._held = _Place.CLOSED, ""
        else:
            end = before[-len(self._closing_tag) :]
            _, bracket, rest = end.rpartition(self._closing_tag[0])
            self._held = bracket + rest if bracket else ""
        return after

    def _look_for_lone_closing_tag(self, piece: str) -> None:
        """Some chat templates put `<think>` in the prompt, so the model writes only the token that closes it."""
        if piece.strip() == CLOSING_TAGS["<think>"] and not (self.found or self._mentioned):
            self.found, self._place = True, _Place.CLOSED
        self._mentioned = True
