"""The flags that choose calls, for the commands that read records."""

from argparse import ArgumentParser, ArgumentTypeError
from time import time

# The options that choose calls by a field of the same name.
FILTERS = ("route", "model", "tag", "release", "session", "upstream")


def add_filters(parser: ArgumentParser) -> None:
    parser.add_argument("--since", type=_time, metavar="T", help="only calls from 7d, 90m, a date or an RFC 3339 time")
    parser.add_argument("--until", type=_time, metavar="T", help="only calls before this time")
    for field in FILTERS:
        parser.add_argument(f"--{field}", metavar="NAME", help=f"only the calls of this {field}")


def _time(text: str) -> float:
    from proxy.diagnose.selection import parse_time

    try:
        # No call is older than the epoch, and a time far before it has no date.
        return max(0.0, parse_time(text, time()))
    except ValueError as error:
        raise ArgumentTypeError(f"{text!r} {error}") from None
