"""Events that differ only in their text, which need not be parsed one by one.

The bytes around one event's text are kept as a pattern. A later read with the same bytes around another text gives up
that text alone, and the texts are then read as one event. So `{"content":"Hel"}` and `{"content":"lo"}` are read as
`{"content":"Hello"}`, which leaves a reader with the same counts.
"""

import re
from contextlib import suppress
from typing import Self

import orjson

# Where the APIs put a piece of text, of reasoning or of a tool's arguments.
_TEXT = re.compile(
    rb'("(?:content|text|delta|response|thinking|reasoning|reasoning_content|arguments|partial_json)": ?)'
    rb'("(?:[^"\\]++|\\.)++")'
)
Noise = tuple[re.Pattern[bytes], bytes]
# What else changes from event to event and is never read, each with what stands in for it: OpenAI's padding and
# numbering, Ollama's clock, and Anthropic's padding.
_NOISES = (
    (re.compile(rb'"obfuscation":"\w*"'), b'"obfuscation":""'),
    (re.compile(rb'"sequence_number":(?:0|[1-9]\d{0,9})(?=[,}])'), b'"sequence_number":0'),
    (re.compile(rb'"created_at":"[\w:.+-]*"'), b'"created_at":""'),
    (re.compile(rb'"} *}\n'), b'"}}\n'),
)


class Lookalikes:
    def __init__(self, before: bytes, after: bytes, noises: list[Noise]) -> None:
        # Of the reads that were taken, for whoever takes one to add to.
        self.texts: list[str] = []
        self._before, self._after = before, after
        self._noises = noises
        # Searching for noise is the dearest step, so the bytes that lead up to the first are only compared.
        noise_starts = [found.start() for noise, _ in noises if (found := noise.search(before))]
        self._lead = before[: min(noise_starts, default=len(before))]
        # With the text's own quotes, so that nothing can stand beside it.
        self._rest_begins, self._rest_ends = before.removeprefix(self._lead) + b'"', b'"' + after
        self._quoted = slice(len(self._rest_begins) - 1, -len(after))

    @classmethod
    def of(cls, read: bytes, characters: int) -> Self | None:
        """`read` is one whole event, with this much output. None unless one piece of text is all of that output."""
        noises = [(noise, stand_in) for noise, stand_in in _NOISES if noise.search(read)]
        for noise, stand_in in noises:
            read = noise.sub(stand_in, read)
        match _TEXT.split(read):
            # Where the text is there twice, the reader may take the other.
            case [before, key, text, after] if read.count(text) == 1:
                with suppress(orjson.JSONDecodeError):
                    return cls(before + key, after, noises) if len(orjson.loads(text)) == characters else None
        return None

    def text_of(self, read: bytes) -> str | None:
        """None unless the read is a lookalike. Text that may end a tag such as `</think>` must be read by itself."""
        if not read.startswith(self._lead):
            return None
        rest = read[len(self._lead) :]
        for noise, stand_in in self._noises:
            rest = noise.sub(stand_in, rest)
        if not (rest.startswith(self._rest_begins) and rest.endswith(self._rest_ends)):
            return None
        try:
            text: str = orjson.loads(rest[self._quoted])
        except orjson.JSONDecodeError:
            return None
        return text if text and ">" not in text else None

    def take_as_one_read(self) -> bytes:
        texts, self.texts = self.texts, []
        return self._before + orjson.dumps("".join(texts)) + self._after
