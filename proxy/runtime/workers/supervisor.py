"""Starts the workers, replaces one that dies, and keeps what they all report."""

import asyncio
import logging
import socket
import sys
from collections import Counter
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from proxy.errors import CannotRun, type_and_place
from proxy.export.metrics import Live
from proxy.model import Hanging
from proxy.pipeline.in_flight import InFlight, Question, joined
from proxy.pipeline.taps import longest_silent
from proxy.relay.replicas.fleets import Fleets
from proxy.routing.states import ReplicaState
from proxy.runtime.listening import share
from proxy.runtime.process import until
from proxy.runtime.routing_together import routing_together
from proxy.runtime.service import Service
from proxy.runtime.workers.admin import reply
from proxy.runtime.workers.channel import Channel
from proxy.runtime.workers.inbox import Inbox
from proxy.runtime.workers.ledger import Ledger, new_ledger_file
from proxy.runtime.workers.questions import Questions
from proxy.runtime.workers.routing import Switchboard, with_worst_health
from proxy.settings.schema import Settings

# A worker that cannot start must not be tried in a tight loop.
RESTART_PAUSE_SECONDS = 1
# Time enough for a worker to abort its calls and hand over their records.
STOP_SECONDS = 5
# Time enough to read the last messages of one that had to be killed.
KILLED_SECONDS = 2

log = logging.getLogger("tokenpulse")


@dataclass(eq=False)
class _Worker:
    process: asyncio.subprocess.Process
    channel: Channel
    inbox: Inbox
    questions: Questions
    live: dict[str, Live] = field(default_factory=dict)
    hanging: list[Hanging] = field(default_factory=list)
    replicas: dict[str, list[ReplicaState]] = field(default_factory=dict)
    ready: bool = False
    drained: bool = False
    # It takes no more connections, though it may still be finishing some.
    off_duty: asyncio.Event = field(default_factory=asyncio.Event)


class Supervisor(Service):
    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        super().__init__(settings, listener)
        # Held here too, so that connections wait for a dead worker's successor instead of being reset.
        self._listeners = share(listener, settings.workers)
        self._workers: set[_Worker] = set()
        self._fleets = Fleets()
        self._switchboard = Switchboard(self._fleets)
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping = False
        self._failed_to_start = False
        self.records.diagnoser.on_new_key = partial(self._tell_all, "key")

    def live(self) -> dict[str, Live]:
        total = {route.name: Live(0, 0) for route in self.routes.all}
        for route, live in (item for worker in self._workers for item in worker.live.items()):
            before = total.get(route, Live(0, 0))
            total[route] = Live(before.in_flight + live.in_flight, before.stalled + live.stalled)
        return total

    def hanging(self) -> list[Hanging]:
        return longest_silent(call for worker in self._workers for call in worker.hanging)

    async def in_flight(self, question: Question) -> InFlight:
        answers = await asyncio.gather(*(worker.questions.ask(question) for worker in self._workers if worker.ready))
        return joined(answers, question.limit)

    def replicas(self) -> dict[str, list[ReplicaState]]:
        return {
            route: with_worst_health(own, (seen for worker in self._workers for seen in worker.replicas.get(route, ())))
            for route, own in self._fleets.standings().items()
        }

    async def reload(self, settings: Settings) -> None:
        await super().reload(settings)
        self._fleets.configure(settings)
        self._tell_all("reload", settings)

    async def drain(self) -> None:
        await super().drain()
        self._stopping = True
        self._tell_all("drain")
        await until(lambda: all(worker.drained for worker in self._workers))
        await self._dismiss("leave")

    @asynccontextmanager
    async def _relaying(self) -> AsyncIterator[None]:
        self._fleets.configure(self.settings)
        with closing(self._fleets):
            async with routing_together(self.records.sharing, self._fleets, self._switchboard.hear), self._staffed():
                yield

    @asynccontextmanager
    async def _staffed(self) -> AsyncIterator[None]:
        for listener in self._listeners:
            self._start(self._keep_staffed(listener))
        try:
            await until(lambda: self._failed_to_start or self._all_ready())
            if self._failed_to_start:
                raise CannotRun("a worker could not start; its own message is above")
            yield
        finally:
            self._stopping = True
            with suppress(TimeoutError):
                await asyncio.wait_for(self._dismiss("stop"), STOP_SECONDS)
            await self._kill_the_rest()

    async def _kill_the_rest(self) -> None:
        """Their records that were waiting for a reply are written as they go, so the outputs must stay open."""
        for worker in self._workers:
            with suppress(ProcessLookupError):
                worker.process.kill()
        with suppress(TimeoutError):
            await asyncio.wait_for(until(lambda: not self._workers), KILLED_SECONDS)

    def _all_ready(self) -> bool:
        return sum(worker.ready for worker in self._workers) >= len(self._listeners)

    async def _dismiss(self, order: str) -> None:
        for listener in self._listeners:
            listener.close()
        self._tell_all(order)
        await until(lambda: not self._workers)

    def _tell_all(self, *message: object) -> None:
        for worker in self._workers:
            worker.channel.send(*message)

    def _start(self, job: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _keep_staffed(self, listener: socket.socket) -> None:
        while not self._stopping:
            try:
                worker = await self._spawn(listener)
                await worker.off_duty.wait()
                if worker.ready:
                    continue
            except OSError as error:
                log.error("cannot start a worker (%s)", error.strerror)
            except Exception as error:
                log.error("starting a worker failed with %s", type_and_place(error))
            self._failed_to_start = True
            await asyncio.sleep(RESTART_PAUSE_SECONDS)

    async def _spawn(self, listener: socket.socket) -> _Worker:
        ours, theirs = socket.socketpair()
        our_routing, their_routing = socket.socketpair()
        with theirs, their_routing, open(new_ledger_file(), "rb") as ledger_file:
            ledger = Ledger(ledger_file.fileno())
            descriptors = listener.fileno(), theirs.fileno(), their_routing.fileno(), ledger_file.fileno()
            # -P: a folder named `proxy` in the working directory must not be imported in our place.
            command = sys.executable, "-P", "-m", "proxy.runtime.workers", *map(str, descriptors)
            process = await asyncio.create_subprocess_exec(*command, pass_fds=descriptors)
        self._start(self._switchboard.attend(await Channel.over(our_routing)))
        channel, records = await Channel.over(ours), self.records
        inbox = Inbox(records.diagnoser, records.recorder, records.metrics, channel, ledger)
        worker = _Worker(process, channel, inbox, Questions(channel))
        worker.channel.send("start", self.settings, records.diagnoser.key)
        if self._stopping:
            worker.channel.send("stop")
        self._workers.add(worker)
        self._start(self._attend(worker))
        return worker

    async def _attend(self, worker: _Worker) -> None:
        while message := await worker.channel.receive():
            try:
                await self._act_on(worker, message)
            except Exception as error:
                log.error(
                    "handling a worker's %s failed with %s; calls are not affected", message[0], type_and_place(error)
                )
        lost = worker.inbox.close()
        if not worker.off_duty.is_set() and not self._stopping:
            log.error("worker %d died, and %d calls have no record; starting another", worker.process.pid, lost)
            self.records.metrics.worker_restarts.add(())
        elif lost:
            # At the stop nobody will scrape the counter again.
            log.warning("worker %d ended, and %d calls have no record", worker.process.pid, lost)
        worker.live, worker.hanging, worker.replicas = {}, [], {}
        worker.off_duty.set()
        await worker.channel.close()
        await worker.process.wait()
        self._workers.discard(worker)

    async def _act_on(self, worker: _Worker, message: tuple[Any, ...]) -> None:
        match message:
            case ("arrive" | "finding" | "answer" | "add" | "forget", *_):
                await worker.inbox.take(message)
            case ("hint", route, hint):
                self.records.recorder.hint(route, hint)
            case ("state", live, hanging, replicas, lags, lost):
                worker.live, worker.hanging, worker.replicas = live, hanging, replicas
                worker.inbox.count_lost(lost)
                for lag in lags:
                    self.records.metrics.note_lag(lag)
                worker.channel.send("elsewhere", self._in_flight_besides(worker))
            case ("ask", number, scope):
                self._start(reply(self.admin, worker.channel, number, scope))
            case ("in_flight", number, answer):
                worker.questions.answered(number, answer)
            case ("ready",):
                worker.ready = True
            case ("drained",):
                worker.drained = True
            case ("leaving",):
                worker.off_duty.set()

    def _in_flight_besides(self, asker: _Worker) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for worker in self._workers - {asker}:
            counts.update({route: live.in_flight for route, live in worker.live.items()})
        return dict(counts)
