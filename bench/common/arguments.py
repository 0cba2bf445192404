"""Types of command-line argument that several scenarios take."""

import argparse
import math
from collections.abc import Callable, Collection


def positive(parse: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := parse(text)) < math.inf:
            raise argparse.ArgumentTypeError("must be a finite number above zero")
        return value

    return number


def names_from(known: Collection[str], kind: str) -> Callable[[str], list[str]]:
    """Names separated by commas. One that is given twice counts once."""

    def names(text: str) -> list[str]:
        chosen = [name.strip() for name in text.split(",")]
        for name in chosen:
            if name not in known:
                raise argparse.ArgumentTypeError(f"no {kind} {name!r}; choose from {', '.join(known)}")
        return list(dict.fromkeys(chosen))

    return names
