"""Gives one name to the prompts that have the same tools, and the same instructions but for dates, numbers and ids."""

import re
import string
from array import array
from itertools import compress
from operator import not_
from typing import NamedTuple

from cachetools import LRUCache

from proxy.cache.comparing.stretches import preamble_end
from proxy.cache.fingerprints.calendar_words import AFTER_A_TIME, BESIDE_A_DATE, WEEKDAYS
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.cache.fingerprints.hashing import Hasher, utf8
from proxy.dialects.prompt import Kind, Prompt
from proxy.model import Steps

# An application has dozens of kinds. Instructions that hold each caller's own text make many more, which pass through.
MAX_KINDS = 2000
# Instructions are told apart by this many words, so that a document in them costs about a millisecond.
MAX_WORDS = 4000
MAX_CHARACTERS = 64_000
CHARACTERS_PER_STEP = 4000
# Instructions with more values than this, and more values than words, are data. The values are then what they say.
MAX_VOLATILE_VALUES = 32

# A word with a digit in it is a value. It matches outside the group, so `findall` gives an empty string for it.
_WORD = re.compile(r"([A-Za-z_-]++(?![0-9])|[^\x00-\x7f]+)|[A-Za-z0-9_-]+")
_VALUE = ""
_LEFT_OUT = WEEKDAYS | BESIDE_A_DATE | AFTER_A_TIME | {_VALUE, "-"}
_IN_A_WORD = (string.ascii_letters + string.digits + "_-").encode()
_SPACE_BETWEEN_WORDS = bytes(byte if byte in _IN_A_WORD else ord(" ") for byte in range(256))
_DIGITS_AS_ZEROS = bytes.maketrans(string.digits.encode(), b"0" * len(string.digits))


class Setup(NamedTuple):
    """Keyed hashes of a prompt's tools and instructions."""

    exact: int
    but_for_values: int


class Setups:
    def __init__(self) -> None:
        # Most prompts repeat their instructions exactly, and need not be read word by word.
        self._without_values: LRUCache[int, int] = LRUCache(MAX_KINDS)
        # Nor need those that differ only in their digits, as under a clock. None stands for mostly values.
        self._by_pattern: LRUCache[int, int | None] = LRUCache(MAX_KINDS)

    def setup_of(self, prompt: Prompt, fingerprinted: FingerprintedPrompt) -> Steps[Setup]:
        fingerprint, hasher = fingerprinted.fingerprint, fingerprinted.hasher
        leading = range(fingerprint.segment_of(preamble_end(fingerprint)))
        instructions = [segment for segment in leading if fingerprint.kinds[segment] == Kind.SYSTEM]
        if prompt.uncached_field:
            instructions += [index for index, segment in enumerate(prompt.segments) if prompt.is_uncached(segment)]
        # In any order, and with their keys in any order.
        tool_hashes = [fingerprint.json_hashes[at] for at in leading if fingerprint.kinds[at] == Kind.TOOL]
        tools = array("I", sorted(tool_hashes)).tobytes()
        exact = hasher.hash(tools + b"".join(map(fingerprint.hashes_of, instructions)))
        if (but_for_values := self._without_values.get(exact)) is None:
            text = "\n".join([prompt.segments[segment].text[:MAX_CHARACTERS] for segment in instructions])
            of_words = yield from self._hash_of_words(tools, text[:MAX_CHARACTERS], hasher)
            but_for_values = self._without_values[exact] = exact if of_words is None else of_words
        return Setup(exact, but_for_values)

    def _hash_of_words(self, tools: bytes, text: str, hasher: Hasher) -> Steps[int | None]:
        pattern = hash((hasher.scope, tools, utf8(text).translate(_DIGITS_AS_ZEROS)))
        if pattern not in self._by_pattern:
            words = yield from _words_without_values(text)
            self._by_pattern[pattern] = None if words is None else hasher.hash(tools + utf8(" ".join(words)))
        return self._by_pattern[pattern]


class PromptKinds:
    def __init__(self) -> None:
        self._names: LRUCache[int, str] = LRUCache(MAX_KINDS)

    def name_of(self, setup: Setup, call_id: str) -> str:
        """The id of the first call that asked."""
        return self._names.setdefault(setup.but_for_values, call_id)


def _words_without_values(text: str) -> Steps[list[str] | None]:
    """None if the text is mostly values."""
    kept: list[str] = []
    values = start = 0
    while len(kept) < MAX_WORDS and start < len(text):
        end = _end_of_word(text, start + CHARACTERS_PER_STEP)
        piece = text[start:end]
        words, count = _read_ascii(piece) if piece.isascii() else _read_any_script(piece)
        kept += words
        values += count
        start = end
        yield
    return None if values > max(MAX_VOLATILE_VALUES, len(kept)) else kept[:MAX_WORDS]


def _read_any_script(text: str) -> tuple[list[str], int]:
    """The words that are kept, and the number of values."""
    words = _WORD.findall(text)
    return [word for word in words if word.lower() not in _LEFT_OUT], words.count(_VALUE)


def _read_ascii(text: str) -> tuple[list[str], int]:
    """The same, several times faster: the text is split at the speed of C, and searched only where it has digits."""
    spaced = text.encode().translate(_SPACE_BETWEEN_WORDS) + b" "
    digits_as_zeros, parts, start = spaced.translate(_DIGITS_AS_ZEROS), [], 0
    while (digit := digits_as_zeros.find(b"0", start)) >= 0:
        parts.append(spaced[start : spaced.rfind(b" ", 0, digit) + 1])
        start = spaced.find(b" ", digit)
    rest = b"".join([*parts, spaced[start:]]).decode()
    is_left_out = map(_LEFT_OUT.__contains__, rest.lower().split())
    return list(compress(rest.split(), map(not_, is_left_out))), len(parts)


def _end_of_word(text: str, at: int) -> int:
    """The place itself, if no word is there."""
    rest = _WORD.match(text, at)
    return rest.end() if rest else at
