"""Run the proxy."""

import asyncio
import logging
import signal
from argparse import Namespace
from ipaddress import ip_address

from proxy.cli.configuration import route_table, settings_from
from proxy.errors import CannotRun, printable
from proxy.runtime.listening import listen, origin
from proxy.runtime.process import listen_for, run_forever
from proxy.runtime.service import OneProcess, Service
from proxy.runtime.workers.supervisor import Supervisor
from proxy.settings.schema import RouteOptions, Settings

RELOADED = {"routes", "upstream", "upstreams", *RouteOptions.model_fields}

log = logging.getLogger("tokenpulse")


def run(options: Namespace) -> int:
    settings = settings_from(options)
    listener = listen(settings.host, settings.port)
    exposed = not ip_address(listener.getsockname()[0]).is_loopback
    if exposed and settings.token is None and settings.admin_port is None:
        log.warning(
            "listening beyond loopback: anyone who reaches this port can read the metrics, the history and the page; "
            "set admin_token or admin_port"
        )
    run_forever(_serve((Supervisor if settings.workers > 1 else OneProcess)(settings, listener), options))
    return 0


async def _serve(service: Service, options: Namespace) -> None:
    signals = listen_for(signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    async with service.running():
        print(_introduction(service), flush=True)
        while await signals.get() == signal.SIGHUP:
            await _reload(service, options)
        grace = service.settings.shutdown_grace_seconds
        if in_flight := sum(live.in_flight for live in service.live().values()):
            log.info("stopping: %d calls have up to %g s to finish; Ctrl+C ends them now", in_flight, grace)
        waits = [asyncio.create_task(service.drain()), asyncio.create_task(_interrupted(signals))]
        await asyncio.wait(waits, timeout=grace, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()


async def _interrupted(signals: asyncio.Queue[int]) -> None:
    # Not SIGTERM: a launcher and its parent may each pass the same one on.
    while await signals.get() != signal.SIGINT:
        pass


async def _reload(service: Service, options: Namespace) -> None:
    if service.records.log:
        service.records.log.reopen()
    old = service.settings
    try:
        new = settings_from(options)
        await service.reload(old.model_copy(update={name: getattr(new, name) for name in RELOADED}))
    except CannotRun as error:
        log.error("not reloaded, so the old routes stay: %s", printable(str(error)))
        return
    log.info("reloaded the routes: %s", ", ".join(route.name for route in service.routes.all))
    if ignored := [name for name in Settings.model_fields if getattr(new, name) != getattr(service.settings, name)]:
        log.warning("a change of %s takes a restart", ", ".join(ignored))


def _introduction(service: Service) -> str:
    settings = service.settings
    secure = settings.tls_cert_file is not None
    address = admin = origin(settings.host, service.port, secure)
    if service.admin_listener:
        admin = origin(settings.admin_host or settings.host, service.admin_listener.getsockname()[1], secure)
    lines = f"tokenpulse is listening on {address}", route_table(service.routes, address)
    history = service.records.history
    kept = () if history.in_memory else (f"History:  {printable(history.name)}",)
    return "\n".join((*lines, f"The page: {admin}/_tokenpulse/", f"Metrics:  {admin}/metrics", *kept))
