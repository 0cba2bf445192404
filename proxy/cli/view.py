"""Open the page on a saved log or history."""

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from proxy.errors import CannotRun, printable
from proxy.history.database import is_history
from proxy.history.saved import SavedHistory
from proxy.report.importing import import_log
from proxy.report.reading import Reading
from proxy.report.sources import is_url, shown
from proxy.runtime.listening import listen, origin
from proxy.runtime.process import listen_for, run_forever
from proxy.runtime.viewer import Viewer
from proxy.settings.load import load_settings

STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


def run(options: Namespace) -> int:
    if is_url(options.source):
        raise CannotRun(f"{shown(options.source)} is no saved log or history; a proxy has its page at /_tokenpulse/")
    settings = load_settings(flags={"host": options.host, "port": options.port})
    # First, so that a busy port is noticed before a long read.
    listener = listen(settings.host, settings.port)
    for number in STOP_SIGNALS:
        # An exit unwinds, and so removes the temporary history, which the signal's default would leave.
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    name = printable(os.path.basename(shown(options.source)))
    with _as_history(options.source) as place, closing(SavedHistory(place)) as history:
        run_forever(_show(Viewer(history, name, settings, listener), name, settings.host))
    return 0


@contextmanager
def _as_history(source: str) -> Iterator[str]:
    if source != "-" and is_history(source):
        yield source
        return
    with TemporaryDirectory(prefix="tokenpulse-view-") as folder:
        path = Path(folder, "history.db")
        _tell_what_was_left_out(import_log(source, path))
        yield str(path)


def _tell_what_was_left_out(reading: Reading) -> None:
    if reading.skipped:
        fault = f" (the first: {printable(reading.first_fault)})" if reading.first_fault else ""
        print(f"Lines skipped as damaged or blank: {reading.skipped:,}{fault}", file=sys.stderr)
    if reading.newer_format:
        print(f"Records skipped as of a newer format: {reading.newer_format:,}; upgrade tokenpulse", file=sys.stderr)


async def _show(viewer: Viewer, name: str, host: str) -> None:
    async with viewer.running():
        signals = listen_for(signal.SIGINT, *STOP_SIGNALS)
        print(f"Showing {name}\nOpen the page: {origin(host, viewer.port)}/_tokenpulse/\nCtrl+C stops it.", flush=True)
        await signals.get()
