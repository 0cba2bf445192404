"""The calls that a command's filters choose."""

from argparse import Namespace

from proxy.cli.flags.filters import FILTERS
from proxy.diagnose.selection import Selection
from proxy.errors import CannotRun
from proxy.report.text import moment


def selection_of(options: Namespace) -> Selection:
    selection = Selection(**{name: getattr(options, name) for name in (*FILTERS, "since", "until")})
    if selection.since is not None and selection.until is not None and selection.since >= selection.until:
        raise CannotRun(f"--since ({moment(selection.since)}) must be before --until ({moment(selection.until)})")
    return selection
