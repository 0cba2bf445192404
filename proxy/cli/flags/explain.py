"""The flags of `tokenpulse explain`."""

from argparse import ArgumentParser

from proxy.cli.flags.quoted import EXPLAINED_DIALECTS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="requests in the order of their sending: bodies, JSON lines, a HAR file or a log; - is standard input",
    )
    parser.add_argument(
        "--dialect", choices=EXPLAINED_DIALECTS, help="the API; by default, told from the URLs or the bodies"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
