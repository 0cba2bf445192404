"""The flags of `tokenpulse trace`."""

from argparse import ArgumentParser, ArgumentTypeError

from proxy.cli.flags.filters import add_filters
from proxy.cli.flags.quoted import BLOCK_TOKENS

# From vLLM's own block to well past any server's. Smaller blocks would make lines too long to be read again.
BLOCK_TOKENS_RANGE = range(16, 65536 + 1)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a log, trace or CSV (.gz too), - for stdin, a history's file or URL, or a running proxy's URL",
    )
    add_filters(parser)
    parser.add_argument(
        "--block-tokens",
        type=_block_tokens,
        default=BLOCK_TOKENS,
        metavar="N",
        help=f"the tokens that each of the hash_ids stands for (default {BLOCK_TOKENS})",
    )


def _block_tokens(text: str) -> int:
    if text.isdecimal() and int(text) in BLOCK_TOKENS_RANGE:
        return int(text)
    raise ArgumentTypeError(f"give a number from {BLOCK_TOKENS_RANGE[0]} to {BLOCK_TOKENS_RANGE[-1]}")
