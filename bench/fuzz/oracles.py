"""What several targets check. An oracle's message names the rule alone, so that finds of one kind are kept once."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from itertools import pairwise
from random import Random
from tempfile import NamedTemporaryFile
from zlib import crc32

from msgspec import Struct, structs


class Broken(Exception):
    """A rule that the product must keep for every input."""


def require(holds: object, rule: str) -> None:
    if not holds:
        raise Broken(rule)


def random_for(data: bytes) -> Random:
    """Choices that follow from the input, so that a find repeats."""
    return Random(crc32(data))


def cut(data: bytes, random: Random) -> list[bytes]:
    """Some cuts fall anywhere, and a run of them falls between neighbouring bytes."""
    start = random.randint(0, len(data))
    places = {*range(start, min(start + 12, len(data))), *(random.randint(0, len(data)) for _ in range(6))}
    return [data[begin:end] for begin, end in pairwise(sorted({0, len(data), *places}))]


def require_sound_figures(value: object, name: str = "") -> None:
    if is_dataclass(value):
        require_sound_figures({field.name: getattr(value, field.name) for field in fields(value)})
    elif isinstance(value, Struct):
        require_sound_figures(structs.asdict(value))
    elif isinstance(value, dict):
        for key, member in value.items():
            require_sound_figures(member, key)
    elif isinstance(value, list | tuple):
        for item in value:
            require_sound_figures(item, name)
    elif isinstance(value, int | float):
        require(0 <= value < math.inf, f"{name} is finite and not negative")


@contextmanager
def saved(content: bytes) -> Iterator[str]:
    """The path of a file that holds it."""
    with NamedTemporaryFile(prefix="fuzz-") as file:
        file.write(content)
        file.flush()
        yield file.name
