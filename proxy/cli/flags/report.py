"""The flags of `tokenpulse report`."""

from argparse import ArgumentParser, ArgumentTypeError
from math import inf
from typing import NamedTuple

from proxy.cli.flags.filters import add_filters
from proxy.cli.flags.quoted import BY_FIELDS


class Sides(NamedTuple):
    field: str
    before: str
    after: str


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a log or JSON array (.gz too), - for stdin, a history's file or URL, or a running proxy's URL",
    )
    comparisons = parser.add_mutually_exclusive_group()
    comparisons.add_argument("--baseline", metavar="SOURCE", help="earlier calls to compare with")
    comparisons.add_argument(
        "--compare", type=_sides, metavar="FIELD=A,B", help="compare B's calls with A's, as in release=v41,v42"
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--target",
        type=target_seconds,
        metavar="SECONDS",
        help="the first-token target (default: each call's own, or 1)",
    )
    add_filters(parser)
    parser.add_argument("--by", choices=BY_FIELDS, metavar="FIELD", help=f"also group by: {', '.join(BY_FIELDS)}")
    parser.add_argument("--run", metavar="ID", help="show the steps of this run, session or trace")


def _sides(text: str) -> Sides:
    from proxy.diagnose.selection import EXACT_FIELDS

    field, _, listed = text.partition("=")
    values = [value.strip() for value in listed.split(",")]
    if field.strip() not in EXACT_FIELDS:
        raise ArgumentTypeError(f"write it like release=v41,v42, with one of {', '.join(EXACT_FIELDS)}")
    match values:
        case [before, after] if before and after and before != after:
            return Sides(field.strip(), before, after)
    raise ArgumentTypeError("give two different values, the earlier first, as in release=v41,v42")


def target_seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) < inf:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError("give a number of seconds above zero, such as 0.5")
