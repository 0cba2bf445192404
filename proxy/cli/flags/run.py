"""The flags of `tokenpulse run`."""

from argparse import REMAINDER, ArgumentParser
from pathlib import Path

from proxy.cli.flags.quoted import FINDING_KINDS
from proxy.cli.flags.report import target_seconds


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [--fail-on KIND,...] [options] -- COMMAND..."
    parser.add_argument("program", nargs=REMAINDER, metavar="COMMAND", help="the program, and its own arguments")
    parser.add_argument(
        "--fail-on",
        type=_kinds,
        action="extend",
        default=[],
        metavar="KIND,...",
        help=f"exit 1 if any call has such a fault: {', '.join(FINDING_KINDS)}, or one cause of a cache miss",
    )
    parser.add_argument(
        "--explain", action="store_true", help="show the text that differs; prompts are held in memory for it"
    )
    parser.add_argument("--add-usage", action="store_true", help="ask OpenAI Chat streams for their token counts")
    parser.add_argument("--target", type=target_seconds, metavar="SECONDS", help="the first-token target (default 1)")
    parser.add_argument("--config", type=Path, metavar="FILE", help="take prices, targets and cache rules from here")

    outputs = parser.add_argument_group("outputs")
    outputs.add_argument(
        "--report", metavar="FILE", help="write the report here, not to standard error; - is standard output"
    )
    outputs.add_argument("--json", action="store_true", help="give the report as JSON, by default on standard output")
    outputs.add_argument("--log", type=Path, metavar="FILE", help="append one Call record a line to this file")

    variables = parser.add_argument_group("variables")
    variables.add_argument(
        "--env-file", type=Path, action="append", default=[], metavar="FILE", help="first add this file's variables"
    )
    variables.add_argument(
        "--relay", action="append", default=[], metavar="VARIABLE", help="also relay the base URL in this variable"
    )
    variables.add_argument("--leave", action="append", default=[], metavar="VARIABLE", help="do not set this variable")


def _kinds(listed: str) -> list[str]:
    from proxy.cli.run.faults import read_kinds

    return read_kinds(listed)
