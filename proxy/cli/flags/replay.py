"""The flags of `tokenpulse replay`."""

from argparse import ArgumentParser
from pathlib import Path

from proxy.cli.flags.quoted import DEFAULT_KEY_VARIABLE
from proxy.model import DEFAULT_FIRST_TOKEN_TARGET_SECONDS

DEFAULT_DURATION_SECONDS = 60.0
DEFAULT_CALLS = 2000
DEFAULT_TIMEOUT_SECONDS = 120.0


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a trace, a log, a history, a proxy's URL or an Azure-style CSV")
    add("--to", required=True, metavar="BASE_URL", help="an OpenAI-compatible server, with or without /v1")
    add("--model", required=True, help="the model to ask for")
    add("--speed", metavar="1,2,4", help="multiples of the trace's own rate (default: search for the limit)")
    add("--no-search", action="store_true", help="play the speeds of --speed, and no others")
    target = DEFAULT_FIRST_TOKEN_TARGET_SECONDS
    add("--target", type=float, default=target, metavar="SECONDS", help=f"for p95 first token (default: {target:g})")
    add(
        "--duration",
        type=float,
        metavar="SECONDS",
        help=f"the longest that one speed is played (default: {DEFAULT_DURATION_SECONDS:g}, more for a long target)",
    )
    add("--calls", type=int, default=DEFAULT_CALLS, metavar="N", help="the most calls a speed (default: %(default)s)")
    add("--max-prompt", type=int, metavar="TOKENS", help="cut longer prompts to this, to fit the server's context")
    add(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT_SECONDS,
        metavar="SECONDS",
        help="give up a call that is silent for this long (default: %(default)g)",
    )
    add("--key-env", default=DEFAULT_KEY_VARIABLE, metavar="NAME", help="the key's variable (default: %(default)s)")
    add("--ca-file", type=Path, metavar="FILE", help="more certificates to trust, as PEM")
    add("--yes", action="store_true", help="spend the tokens without asking, at a server beyond loopback")
    add("--json", action="store_true", help="print the result as JSON")
