"""Prose for prompts and answers. It is cut from one made-up book, which costs far less than writing it afresh."""

from functools import cache
from random import Random
from string import ascii_lowercase

_WORDS = 2000
_PARAGRAPHS = 1000


@cache
def _book() -> str:
    random = Random(0)
    words = ["".join(random.choices(ascii_lowercase, k=random.randint(2, 9))) for _ in range(_WORDS)]

    def sentence() -> str:
        return " ".join(random.choices(words, k=random.randint(6, 18))).capitalize() + "."

    return "\n\n".join(" ".join(sentence() for _ in range(random.randint(2, 7))) for _ in range(_PARAGRAPHS))


def prose(random: Random, size: int) -> str:
    """About `size` characters, of which the first are its own, so that text delivered to the wrong call shows."""
    book = _book()
    copies, rest = divmod(size, len(book))
    start = random.randrange(len(book) - rest)
    return f"{random.getrandbits(40):x} {book * copies}{book[start : start + rest]}"
