"""The flags of `tokenpulse demo`."""

from argparse import ArgumentParser


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", help="the address to listen on (default 127.0.0.1)")
    parser.add_argument("--port", metavar="N", help="the port to listen on (default 8484; 0 picks a free one)")
    parser.add_argument("--log", metavar="FILE", help="append one Call record a line to this file")
    parser.add_argument(
        "--history", metavar="FILE-OR-URL", help="keep calls in this SQLite file, or in postgresql://..."
    )
