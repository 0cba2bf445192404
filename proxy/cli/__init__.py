"""The `tokenpulse` command. Exit 0: fine. 1: found what it looks for. 2: could not run."""

import argparse
import re
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from typing import Any

from proxy.errors import CannotRun, printable

# Each command is the module of its name, which has `run(options)`. Its namesake in `flags` has its flags.
COMMANDS = {
    "serve": "Run the proxy.",
    "demo": "Run the proxy with a simulated provider and traffic. Needs no key or network.",
    "run": "Run a command behind a temporary proxy, then report. With --fail-on, exits 1 on such a fault.",
    "report": "Say where the time goes and what to change first. With --baseline, exits 1 on a regression.",
    "view": "Open the page on a saved log or history.",
    "trace": "Write the calls as a text-free trace in Mooncake's format, on standard output.",
    "check": "Validate the settings, and print each route's base_url.",
    "probe": "Find the hop that buffers a stream on its way to the client. Exits 1 if one does.",
    "explain": "Show what saved requests do to a prompt cache. Exits 1 if they pay again for reusable text.",
    "replay": "Play a trace at a server, and find the load up to which it holds the target. Exits 1 if none does.",
}
COULD_NOT_RUN = 2
# What a shell reports for a program ended by Ctrl+C.
INTERRUPTED = 130
# One slip in a name of four letters passes, and two names that only share a few letters do not.
MIN_FLAG_LIKENESS = 0.75


class _CommandParser(argparse.ArgumentParser):
    """Imports its flags only once its command is chosen, and refuses a stray argument with that command's usage."""

    def __init__(self, module: str, **options: Any) -> None:
        super().__init__(**options)
        self._module = module

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        import_module(self._module).add_arguments(self)
        known, stray = super().parse_known_args(*arguments, **options)
        if stray:
            self.error(printable(f"unrecognized arguments: {' '.join(stray)}{self._suggestion(stray)}"))
        return known, stray

    def _suggestion(self, stray: list[str]) -> str:
        names = re.findall(r"--([a-z][a-z-]*)", self.format_help())
        typed = (argument.lstrip("-").partition("=")[0] for argument in stray if argument.startswith("-"))
        close = (match for name in typed for match in get_close_matches(name, names, 1, MIN_FLAG_LIKENESS))
        return next((f"; did you mean --{name}?" for name in close), "")


class _ShowVersion(argparse.Action):
    """Looks the version up only when it is asked for, since that takes as long as all the rest of `--help`."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"tokenpulse {version('tokenpulse')}")
        parser.exit()


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tokenpulse", description="A reverse proxy that shows why LLM calls are slow."
    )
    parser.add_argument(
        "--version",
        action=_ShowVersion,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show program's version number and exit",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", parser_class=_CommandParser)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, module=f"{__name__}.flags.{name}", help=summary, description=summary)
    options = parser.parse_args(arguments)
    try:
        # Only now, so that help waits for no library, and no command for another's.
        import proxy.lean_httpx  # noqa: F401
        from proxy.runtime.process import configure_logging

        command = import_module(f"{__name__}.{options.command}")
        configure_logging()
        status: int = command.run(options)
    except CannotRun as error:
        print(f"tokenpulse: {printable(str(error))}", file=sys.stderr)
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        return INTERRUPTED
    return status
