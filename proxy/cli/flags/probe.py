"""The flags of `tokenpulse probe`."""

from argparse import ArgumentParser
from pathlib import Path

from proxy.cli.flags.quoted import PROBED_DIALECTS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("urls", nargs="+", metavar="URL", help="the proxy's address through each hop, nearest first")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--dialect", choices=PROBED_DIALECTS, help="the pulse's API (default: openai-chat)")
    what.add_argument("--request", metavar="FILE", help="post this JSON body (- for stdin) to each URL as given")
    parser.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help="may be repeated")
    parser.add_argument("--ca-file", type=Path, metavar="FILE", help="more certificates to trust, as PEM")
    parser.add_argument("--timeout", type=float, default=60.0, metavar="SECONDS", help="for each URL (default: 60)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
