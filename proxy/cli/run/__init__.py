"""Run a command behind a temporary proxy, then report. Exits as the command did, or 1 on a fault in --fail-on."""

import asyncio
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from tempfile import SpooledTemporaryFile

from proxy.cli import COULD_NOT_RUN
from proxy.cli.run.command import CannotStart, Command, hold_closed_streams
from proxy.cli.run.differences import Differences
from proxy.cli.run.elsewhere import mentions, read_env_file
from proxy.cli.run.ending import Ending
from proxy.cli.run.held_log import holding_log, name_our_lines
from proxy.cli.run.outlet import STANDARD_OUTPUT, Outlet, open_report
from proxy.cli.run.redirection import plan_redirection
from proxy.cli.run.settings import settings_for
from proxy.cli.run.spool import MAX_BYTES_IN_MEMORY, Spool
from proxy.cli.run.trust import trusting_as_the_command
from proxy.errors import CannotRun, printable
from proxy.pipeline.recorder import Output
from proxy.runtime.process import run_forever, until
from proxy.runtime.temporary import TemporaryProxy

# For the calls of processes that the command left behind, as a launcher does that Ctrl+C ends before its child.
LEFT_BEHIND_SECONDS = 30

log = logging.getLogger("tokenpulse")


def run(options: Namespace) -> int:
    arguments = options.program[1:] if options.program[:1] == ["--"] else options.program
    if not arguments or not arguments[0]:
        raise CannotRun("give the command to run, as in: tokenpulse run -- python app.py")
    hold_closed_streams()
    name_our_lines()
    for file in options.env_file:
        os.environ.update(read_env_file(file) | os.environ)
    redirection = plan_redirection(os.environ, mentions(arguments, os.environ), options.relay, options.leave)
    log_file = options.log and options.log.expanduser()
    settings = settings_for(redirection.redirects, options.config, log_file, options.add_usage)
    report_name = options.report or (STANDARD_OUTPUT if options.json else None)
    report_outlet = open_report(report_name, log_file) if report_name else None

    with SpooledTemporaryFile(MAX_BYTES_IN_MEMORY) as records:
        spool, differences = Spool(records), Differences() if options.explain else None
        outputs: dict[str, Output] = {"report": spool.add} | ({"explain": differences.add} if differences else {})
        command = Command(arguments)
        with trusting_as_the_command():
            proxy = TemporaryProxy(settings, outputs, differences.hold if differences else None)
        try:
            with holding_log():
                status = run_forever(_behind(proxy, command, redirection.environment(os.environ, proxy.ports)))
        except CannotStart as error:
            Outlet(sys.stderr).write(f"tokenpulse: {printable(str(error))}")
            return error.status
        ending = Ending.of(status, spool, frozenset(options.fail_on), options.target)

    command.release_signals()
    ending.write_report(report_outlet, options.json)
    ending.write_the_rest(redirection, differences)
    return ending.status or (COULD_NOT_RUN if report_outlet and report_outlet.failed else 0)


async def _behind(proxy: TemporaryProxy, command: Command, environment: Mapping[str, str]) -> int:
    async with proxy.running():
        command.start(environment)
        status = await asyncio.to_thread(command.wait)
        with suppress(TimeoutError):
            async with asyncio.timeout(LEFT_BEHIND_SECONDS):
                await until(lambda: not proxy.calls_in_flight or command.is_interrupted())
        if in_flight := proxy.calls_in_flight:
            log.warning("the command has ended, so the calls still in flight were cut off: %d", in_flight)
    return status
