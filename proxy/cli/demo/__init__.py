"""Run the proxy with a simulated provider and traffic. Needs no key or network."""

import asyncio
import signal
import socket
from argparse import Namespace
from contextlib import suppress
from functools import partial
from time import time

from proxy.cli.demo.past import simulated_day
from proxy.cli.demo.prices import PRICES
from proxy.history.database import Unavailable
from proxy.runtime.listening import close_connections, listen, origin, serving
from proxy.runtime.process import listen_for, run_forever
from proxy.runtime.service import OneProcess
from proxy.settings.load import load_settings
from proxy.settings.schema import RouteSettings, Settings
from proxy.settings.targets import targets_of
from proxy.simulator.scenes import SCENES
from proxy.simulator.server import SimulatorApp
from proxy.simulator.stage import Stage
from proxy.simulator.traffic import drive

LOOPBACK = "127.0.0.1"
# Gives the dashboards a target to draw. Even a stalled call of the demo meets it.
DURATION_TARGET_SECONDS = 15
# Room in memory for the simulated day, and for an hour or so of live calls before its first ones leave.
HISTORY_CALLS = 20_000


def run(options: Namespace) -> int:
    flags = {name: getattr(options, name) for name in ("host", "port", "log") if getattr(options, name) is not None}
    own = load_settings(flags=flags)
    listener, provider_listener = listen(own.host, own.port), listen(LOOPBACK, 0)
    provider = origin(LOOPBACK, provider_listener.getsockname()[1])
    stages = [Stage(scene, provider) for scene in SCENES]
    # Only a flag names the log or the history, so that simulated calls never land in a real one.
    settings = Settings(
        host=own.host,
        log=options.log,
        history=options.history,
        history_calls=HISTORY_CALLS,
        routes={stage.scene.route: _route_to(stage) for stage in stages},
        duration_target_seconds=DURATION_TARGET_SECONDS,
        prices=PRICES,
        admin_token=own.admin_token,
        allowed_hosts=own.allowed_hosts,
    )
    run_forever(_demonstrate(OneProcess(settings, listener, simulated=True), stages, provider_listener))
    return 0


def _route_to(stage: Stage) -> RouteSettings:
    urls = [stage.url_of(name) for name in stage.providers]
    if len(urls) == 1:
        return RouteSettings(upstream=urls[0], egress_proxy="none")
    return RouteSettings(upstreams=urls, routing=stage.scene.routing, egress_proxy="none")


async def _demonstrate(service: OneProcess, stages: list[Stage], provider_listener: socket.socket) -> None:
    signals = listen_for(signal.SIGINT, signal.SIGTERM)
    address = origin(service.settings.host, service.port)
    await _add_the_past(service, stages)
    simulator = SimulatorApp({name: provider for stage in stages for name, provider in stage.providers.items()})
    async with serving(simulator, provider_listener) as provider:
        async with service.running():
            print(_introduction(address), flush=True)
            traffic = asyncio.create_task(drive(address, stages))
            await signals.get()
            traffic.cancel()
            await asyncio.wait([traffic])
        # An answer ends once it sees that the proxy has gone. One that was cancelled sooner would print a traceback.
        await close_connections(provider)


async def _add_the_past(service: OneProcess, stages: list[Stage]) -> None:
    """Only to the history, and only to a new one. The metrics and the log hold what was really relayed."""
    records = service.records
    history, targets = records.history, partial(targets_of, service.settings)
    # The history itself says when it is in trouble, and the demo runs without it.
    with suppress(Unavailable):
        if await history.is_new():
            await history.add_all(simulated_day(stages, records.diagnoser, targets, time(), records.pricer))


def _introduction(address: str) -> str:
    width = max(len(scene.route) for scene in SCENES)
    return "\n".join(
        [
            f"tokenpulse demo is listening on {address}",
            "The provider, the traffic and the past day are simulated: no model is called, and no figure is real.",
            "",
            *(f"  {scene.route:{width}}  {scene.description}" for scene in SCENES),
            "",
            f"Open the page: {address}/_tokenpulse/",
            f"The report:    tokenpulse report {address}",
            f"Metrics:       {address}/metrics",
            f"Try an SDK:    base_url = {address}/{SCENES[0].route}/v1, with any key",
            "Ctrl+C stops it.",
        ]
    )
