"""The flags of `tokenpulse view`."""

from argparse import ArgumentParser

# Beside the proxy's default, so that both can run at once.
DEFAULT_PORT = 8485
# Not the proxy's `host`, which may be a public address.
DEFAULT_HOST = "127.0.0.1"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a log, - for standard input, or a history's file or URL")
    parser.add_argument("--host", default=DEFAULT_HOST, help=f"the address to listen on (default {DEFAULT_HOST})")
    parser.add_argument(
        "--port",
        metavar="N",
        default=str(DEFAULT_PORT),
        help=f"the port to listen on (default {DEFAULT_PORT}; 0 picks a free one)",
    )
