"""One process that relays: the relay, its pipeline and its heartbeat, as a plain ASGI application."""

import asyncio
from collections.abc import Callable

from starlette.types import ASGIApp, Receive, Scope, Send

from proxy.pipeline.recorder import Recording
from proxy.pipeline.scheduler import GATHER_SECONDS
from proxy.pipeline.taps import Pipeline
from proxy.relay.handler import Relay
from proxy.runtime.freed_memory import FreedMemory
from proxy.runtime.heartbeat import Heartbeat
from proxy.runtime.process import until
from proxy.settings.schema import Settings
from proxy.web.own_paths import OwnPaths, is_own_path


def _gather_seconds(settings: Settings) -> float:
    """None where a conversation's next call may reach another process, which must have heard of this one by then."""
    return GATHER_SECONDS if settings.workers == 1 and settings.cache.store_url is None else 0.0


class RelayingProcess:
    def __init__(
        self,
        settings: Settings,
        recorder: Recording,
        admin: ASGIApp,
        note_lag: Callable[[float], None],
        pipeline_type: type[Pipeline] = Pipeline,
    ) -> None:
        self.settings = settings
        self.pipeline = pipeline_type(recorder, settings.buckets.gap_seconds, _gather_seconds(settings))
        self.relay = Relay(settings, self.pipeline)
        self.own = OwnPaths(admin if settings.admin_port is None else None, settings)
        self._note_lag = note_lag
        self._freed_memory = FreedMemory()
        self._heartbeat = Heartbeat(self.pipeline.held, self._on_beat)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.own if is_own_path(scope["path"]) else self.relay)(scope, receive, send)

    def start(self) -> None:
        self._heartbeat.start()
        self.relay.fleets.configure(self.settings)

    async def drain(self) -> None:
        """Fail readiness, refuse calls once load balancers have had time to notice, and wait for those in flight."""
        self.own.ready = False
        await asyncio.sleep(self.settings.shutdown_delay_seconds)
        self.relay.stopping = True
        await until(lambda: not self.relay.in_flight)

    async def stop(self) -> None:
        await self.pipeline.scheduler.drain()
        self._heartbeat.stop()
        self.relay.routes.close()
        self.relay.fleets.close()

    def _on_beat(self, now: float, lag: float) -> None:
        self._note_lag(lag)
        self.pipeline.beat(now)
        self._freed_memory.return_if_due(now, busy=bool(self.relay.in_flight) or not self.pipeline.scheduler.idle)
