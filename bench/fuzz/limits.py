"""Finds inputs that take time or memory out of proportion. Time is CPU time, so a busy machine finds the same."""

import resource
import signal
from collections.abc import Callable
from random import Random
from time import process_time

from bench.fuzz.oracles import require

MAX_INPUT_BYTES = 32 * 1024
# An ordinary input takes milliseconds.
MAX_SECONDS = 10
MAX_GROWTH_KILOBYTES = 128 * 1024
# An input is also stretched to two lengths, of which the second is four times the first.
STRETCHED_BYTES = (16 * 1024, 64 * 1024)
# Four would be linear, and sixteen quadratic.
MAX_SLOWDOWN = 10
# Below this, a ratio is mostly noise.
NOTICEABLE_SECONDS = 0.3


class TookTooLong(BaseException):
    """Not an Exception, so that the product's own handlers let it pass."""


def _interrupt(*_: object) -> None:
    raise TookTooLong


def within_limits(check: Callable[[bytes], None], data: bytes, seconds: float = MAX_SECONDS) -> float:
    """Checks the input, and gives the seconds that this took."""
    began, peak = process_time(), _peak_kilobytes()
    signal.signal(signal.SIGVTALRM, _interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        check(data)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    require(_peak_kilobytes() - peak <= MAX_GROWTH_KILOBYTES, "memory is in proportion to the input")
    return process_time() - began


def stretched(data: bytes, random: Random) -> list[bytes]:
    """With a few of its bytes, or one of its lines, repeated up to each of STRETCHED_BYTES."""
    start = random.randint(0, len(data))
    part = data[start : start + random.choice((1, 1, 2, 3, 8))] or b" "
    if random.random() < 0.25:
        start = data.rfind(b"\n", 0, start) + 1
        part = data[start:].partition(b"\n")[0] + b"\n"
    return [data[:start] + part * (size // len(part)) + data[start:] for size in STRETCHED_BYTES]


def check_growth(check: Callable[[bytes], None], shorter: bytes, longer: bytes) -> None:
    def grows_in_proportion() -> bool:
        seconds = within_limits(check, longer)
        return seconds < NOTICEABLE_SECONDS or seconds < MAX_SLOWDOWN * within_limits(check, shorter)

    # A collection of garbage may fall into one measurement.
    if not (grows_in_proportion() or grows_in_proportion()):
        # It is interrupted midway, so that the find's traceback shows the slow place.
        within_limits(check, longer, NOTICEABLE_SECONDS / 2)


def check_find(check: Callable[[bytes], None], data: bytes) -> None:
    """Outside the fuzzer, whose tracing slows the product, even a stretched input must take no noticeable time."""
    # The first check also pays for what is loaded on first use.
    within_limits(check, data)
    within_limits(check, data, NOTICEABLE_SECONDS)


def _peak_kilobytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
