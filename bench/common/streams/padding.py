"""Providers pad each event to a random length, so that its size does not give its text away."""

import itertools
import string
from random import Random

# A prime, so that the cycle falls in step with no stream's length.
_PADDINGS = 4099
_LONGEST = 15


def paddings(alphabet: str = string.ascii_letters + string.digits) -> "itertools.cycle[bytes]":
    """Drawn beforehand, since the upstream shares its CPU with the load."""
    random = Random(0)
    return itertools.cycle(
        ["".join(random.choices(alphabet, k=random.randint(0, _LONGEST))).encode() for _ in range(_PADDINGS)]
    )
