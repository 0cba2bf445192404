"""The flags of `tokenpulse serve`."""

from argparse import ArgumentParser
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings and routes")
    parser.add_argument("--upstream", metavar="URL", help="relay every path here, as the route 'default'")
    parser.add_argument("--route", action="append", default=[], metavar="NAME=URL", help="relay /NAME/... to URL/...")
    parser.add_argument("--host", help="the address to listen on (default 127.0.0.1)")
    parser.add_argument("--port", metavar="N", help="the port to listen on (default 8484; 0 picks a free one)")
    parser.add_argument("--workers", metavar="N", help="how many processes relay (default 1)")
    parser.add_argument("--admin-port", metavar="N", help="serve metrics, history and the page on this port only")
    parser.add_argument("--log", metavar="FILE", help="append one Call record a line to this file")
    parser.add_argument(
        "--history", metavar="FILE-OR-URL", help="keep calls in this SQLite file, or in postgresql://..."
    )
