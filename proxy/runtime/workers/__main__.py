"""A worker. Its arguments are the descriptors of its listening socket, its two channels and its ledger."""

import asyncio
import signal
import socket
import sys
from contextlib import suppress
from functools import partial

from starlette.types import Receive, Scope, Send

import proxy.lean_httpx  # noqa: F401
from proxy.relay.client.server import Server
from proxy.runtime.listening import close_connections, serving
from proxy.runtime.process import configure_logging, run_forever, until
from proxy.runtime.relaying import RelayingProcess
from proxy.runtime.workers.admin import RemoteAdmin
from proxy.runtime.workers.channel import Channel
from proxy.runtime.workers.ledger import Ledger
from proxy.runtime.workers.remote import RemoteRecorder
from proxy.runtime.workers.routing import Line
from proxy.settings.schema import Settings

# The gauges, and each worker's knowledge of the others' load, are this stale at most.
REPORT_SECONDS = 0.1
# How long a worker that is ending stays for questions about its last prompts. The supervisor gives it five in all.
LAST_QUESTIONS_SECONDS = 2


class Worker:
    def __init__(self, channel: Channel, routing: Channel, ledger: Ledger, settings: Settings, key: bytes) -> None:
        self._channel = channel
        self._recorder = RemoteRecorder(channel, ledger, key)
        self._admin = RemoteAdmin(channel)
        self._relaying = RelayingProcess(settings, self._recorder, self._ask, self._recorder.note_lag)
        self._line = Line(routing, self._relaying.relay.fleets)
        self._leave = asyncio.Event()
        self._stop = asyncio.Event()
        self._orphaned = False

    async def run(self, listener: socket.socket) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._leave.set)
        self._relaying.start()
        following = asyncio.create_task(self._line.follow())
        await self._line.joined()
        async with serving(self._relaying, listener, self._relaying.settings) as server:
            self._channel.send("ready")
            tasks = [asyncio.create_task(job) for job in (self._obey(), self._report(), self._retire(server))]
            await self._stop.wait()
        await self._relaying.stop()
        with suppress(TimeoutError):
            await asyncio.wait_for(until(self._has_no_more_questions), LAST_QUESTIONS_SECONDS)
        self._report_state()
        for task in (*tasks, following):
            task.cancel()
        await asyncio.wait(tasks)
        await self._channel.close_when_read()

    async def _obey(self) -> None:
        draining = None
        while message := await self._channel.receive():
            match message:
                case ("question", *question):
                    self._relaying.pipeline.scheduler.add_first(self._recorder.prompts.reply(*question))
                case ("key", key):
                    self._recorder.digester.key = key
                case ("reply", number, messages):
                    self._admin.replied(number, messages)
                case ("elsewhere", in_flight):
                    self._relaying.relay.elsewhere = in_flight
                case ("in_flight", number, question):
                    self._relaying.pipeline.in_flight(question, partial(self._channel.send, "in_flight", number))
                case ("reload", settings):
                    await self._relaying.relay.reload(settings)
                case ("drain",):
                    draining = draining or asyncio.create_task(self._drain())
                case ("leave",):
                    self._leave.set()
                case ("stop",):
                    self._stop.set()
        # The supervisor has died. Its streams need not.
        self._orphaned = True
        self._admin.abandon()
        self._leave.set()

    def _has_no_more_questions(self) -> bool:
        self._recorder.prompts.drop_compared()
        return self._orphaned or not self._recorder.prompts

    async def _drain(self) -> None:
        await self._relaying.drain()
        self._channel.send("drained")

    async def _retire(self, server: Server) -> None:
        await self._leave.wait()
        self._channel.send("leaving")
        with suppress(TimeoutError):
            await asyncio.wait_for(close_connections(server), self._relaying.settings.shutdown_grace_seconds)
        self._stop.set()

    async def _report(self) -> None:
        while True:
            self._report_state()
            await asyncio.sleep(REPORT_SECONDS)

    def _report_state(self) -> None:
        relay = self._relaying.relay
        self._recorder.report(relay.live(), self._relaying.pipeline.hanging(), relay.fleets.standings())

    async def _ask(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._report_state()
        await self._admin(scope, receive, send)


async def main(listener: int, channel_end: int, routing_end: int, ledger: int) -> None:
    channel = await Channel.over(socket.socket(fileno=channel_end))
    routing = await Channel.over(socket.socket(fileno=routing_end))
    if first := await channel.receive():
        await Worker(channel, routing, Ledger(ledger), *first[1:]).run(socket.socket(fileno=listener))


if __name__ == "__main__":
    # A terminal sends these to the whole group, and they are the supervisor's to act on.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    configure_logging()
    run_forever(main(*map(int, sys.argv[1:])))
