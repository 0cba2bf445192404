"""Changes that keep JSON well formed, wherever in an input it stands: alone, in a log's line, an event or a string."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from random import Random

NUMBERS = (
    *("0", "1", "-1", "-0.0", "0.5", "1.0", "15", "16", "511", "512", "513", "1e-9", "5e-324", "1e308", "1e999"),
    *("2000001", "9999999", "10000001", "2147483648", "1000000000000", "9999999999999", "9223372036854775808"),
    *("18446744073709551616", "-9223372036854775809", "9" * 400, "9" * 5000, "NaN", "Infinity", "-Infinity"),
)
# As they are spelt inside a JSON string.
TEXTS = (
    *(r"\ud83d", r"\udc00", r"\ud83d\ude00", r"\u0000", r"\u001b[2J", r"\u2028", r"\ufeff", r"\r\n", r"\"", r"\\"),
    *("é", "漢字", "İß", "²", "٣", " ", "%", "%ff", "{}", "[", "//[", "<think>", "</think>", "x" * 300, "9" * 5000),
    *("2026-03-01T10:41:07Z", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "Monday 31 February"),
    "123e4567-e89b-12d3-a456-426614174000",
)
OTHER_VALUES = ("null", "true", "false", '""', "[]", "{}", "[[]]", "[{}]", "[null]", '[""]', '{"":{}}', '"1"')
# An SDK's log spells a request as Python does, which can say more than JSON.
PYTHON_VALUES = ("None", "True", 'b"x"', "{1}", "(1,)", '{1:2,"a":3}', "{(1,):2}", "1j", "...", "0x" + "f" * 4000)
# Around the limits of our parser, of orjson's writer, of Python's stack and of orjson's reader.
DEPTHS = (1, 1, 1, 2, 33, 101, 260, 500, 900, 960, 1020, 1100)
REPEATS = (2, 2, 3, 30, 130)
# Code that looks for one word looks for its alternatives and its companions within about this many.
NEARBY_WORDS = 10

_STRING = r'"(?:[^"\\]|\\.)*+"'
_VALUE_START = re.compile(rf'(?:(?P<key>{_STRING})\s*:|[\[,]|^)\s*(?=["\[{{\dtfn-])', re.MULTILINE)
_NUMBER = re.compile(r"\d+")
_QUOTED_WORD = re.compile(r'"[\w./:$<>-]{2,40}"', re.ASCII)
_DECODER = json.JSONDecoder(strict=False)


def words_in(files: Iterable[Path]) -> list[str]:
    """The short quoted strings of source code, in order. Among them are the keys and values that it looks for."""
    return [word for file in files for word in _QUOTED_WORD.findall(file.read_text(encoding="utf-8"))]


class Mutator:
    def __init__(self, words: list[str], random: Random) -> None:
        self._words, self._random = words, random
        self._places = defaultdict(list)
        for place, word in enumerate(words):
            self._places[word].append(place)

    def mutate(self, data: bytes) -> bytes:
        text = data.decode(errors="surrogateescape")
        change = self._random.choices((self._change_json, self._change_number, self._change_lines), (8, 1, 1))[0]
        return change(text).encode(errors="surrogateescape")

    def _change_number(self, text: str) -> str:
        found = _NUMBER.search(text, self._random.randint(0, len(text)))
        return text[: found.start()] + self._random.choice(NUMBERS) + text[found.end() :] if found else text

    def _change_lines(self, text: str) -> str:
        """Repeats, moves or drops a line."""
        lines = text.split("\n")
        line = lines.pop(self._random.randrange(len(lines)))
        for _ in range(self._random.randint(0, 3)):
            lines.insert(self._random.randint(0, len(lines)), line)
        return "\n".join(lines)

    def _change_json(self, text: str) -> str:
        starts = list(_VALUE_START.finditer(text))
        if not starts:
            return self._change_number(text)
        chosen, other = self._random.choices(starts, k=2)
        value, key = _value_at(text, chosen.end()), chosen["key"]
        start, end = chosen.start("key") if key else chosen.end(), chosen.end() + len(value)
        before, member, after = text[:start], text[start:end], text[end:]
        new_value = self._value_for(value, _value_at(text, other.end()) or "null")
        new_key = self._random.choice(
            (other["key"] or self._word(), self._word(key), self._word(value), self._string())
        )
        match self._random.choice(("drop", "repeat", "rename", "add", "add", "replace", "replace", "replace")):
            case "drop":
                return before + after[1:] if after.startswith(",") else before.rstrip(", ") + after
            case "repeat":
                return before + ",".join([member] * self._random.choice(REPEATS)) + after
            case "rename" if key:
                return f"{before}{new_key}:{value}{after}"
            case "add" if key:
                return f"{before}{member},{new_key}:{new_value}{after}"
        return text[: chosen.end()] + new_value + after

    def _value_for(self, value: str, other_value: str) -> str:
        choice = self._random.choice
        match choice(("alike", "alike", "alike", "number", "text", "word", "other type", "copy", "object", "nest")):
            case "alike" if value in self._places:
                return self._word(value)
            case "alike" if value.startswith('"'):
                return self._edit_string(value)
            case "alike" | "number":
                return choice(NUMBERS)
            case "text":
                return self._string()
            case "word":
                return self._word()
            case "copy":
                return other_value
            case "object":
                return f'{{"type":{self._word()},{self._word()}:{choice((value, other_value))}}}'
            case "nest":
                depth, (opening, closing) = choice(DEPTHS), choice((("[", "]"), (f"{{{self._word()}:", "}")))
                return opening * depth + value + closing * depth
        return choice(choice((OTHER_VALUES, OTHER_VALUES, PYTHON_VALUES)))

    def _edit_string(self, spelt: str) -> str:
        text = _DECODER.decode(spelt)
        if text.startswith(("{", "[")):
            return json.dumps(self._change_json(text))
        start = self._random.choice((0, len(text), self._random.randint(0, len(text))))
        end = self._random.choice((start, start + 1, len(text)))
        return json.dumps(text[:start])[:-1] + self._random.choice(TEXTS) + json.dumps(text[end:])[1:]

    def _word(self, near: str | None = None) -> str:
        if near not in self._places:
            return self._random.choice(self._words)
        place = self._random.choice(self._places[near])
        return self._random.choice(self._words[max(0, place - NEARBY_WORDS) : place + NEARBY_WORDS])

    def _string(self) -> str:
        return f'"{self._random.choice(TEXTS)}"'


def _value_at(text: str, start: int) -> str:
    """Empty if no JSON value begins there."""
    try:
        return text[start : _DECODER.raw_decode(text, start)[1]]
    except (ValueError, RecursionError):
        return ""
