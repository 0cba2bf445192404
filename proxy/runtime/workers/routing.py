"""Routing across workers. Each has its own copy of the fleets, so no call waits for another process.

A worker tells its events to the supervisor's switchboard, which passes them to the other workers and to the store.
They have a channel of their own, since on the other one they would wait behind comparisons.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic

from proxy.relay.replicas.fleets import Fleets
from proxy.routing.events import Event, Sent
from proxy.routing.hearsay import Hearsay
from proxy.routing.states import ReplicaState
from proxy.runtime.workers.channel import Channel

# A process that is this far behind is told of no new calls. It is some thousands of ordinary ones.
MAX_UNSENT_FOR_NEW_CALLS = 4 * 2**20
# Calls that it was told of must still end, or they would count as load. This has room for 100,000 more events.
MAX_UNSENT = 24 * 2**20
# Connections wait while a new worker fetches what was learnt. Past this, it serves them without.
JOINING_SECONDS = 3

WORST_FIRST = ("down", "easing_in", "up")


class Switchboard:
    """The supervisor's side. Its own fleets hear everything, for the workers that start later and for `/metrics`."""

    def __init__(self, fleets: Fleets) -> None:
        self._fleets = fleets
        self._joined: set[Channel] = set()

    async def attend(self, channel: Channel) -> None:
        """Returns when that worker has gone."""
        hearsay = Hearsay(partial(self._from_worker, channel))
        if await channel.receive():
            channel.send("learnt", self._fleets.learnt())
            self._joined.add(channel)
            await _listen(channel, hearsay)
            self._joined.remove(channel)
        await channel.close()

    def hear(self, route: str, event: Event, source: Channel | None = None) -> None:
        """Tell every worker but its source."""
        for channel in self._joined - {source}:
            tell(channel, route, event)
        self._fleets.hear(route, event)

    def _from_worker(self, source: Channel, route: str, event: Event) -> None:
        self._fleets.on_event(route, event)
        self.hear(route, event, source)


class Line:
    """A worker's side."""

    def __init__(self, channel: Channel, fleets: Fleets) -> None:
        self._channel = channel
        self._fleets = fleets
        self._joined = asyncio.Event()

    async def follow(self) -> None:
        """Returns when the supervisor has gone."""
        # What was learnt of a replica is kept only once it is known to be a member.
        await self._fleets.looked_up()
        self._channel.send("join")
        if learnt := await self._channel.receive():
            self._fleets.adopt(learnt[1])
            self._fleets.on_event = partial(tell, self._channel)
        self._joined.set()
        await _listen(self._channel, Hearsay(self._fleets.hear))

    async def joined(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._joined.wait(), JOINING_SECONDS)


def with_worst_health(own: list[ReplicaState], workers: Iterable[ReplicaState]) -> list[ReplicaState]:
    """Each process judges health by itself, and only a worker sees calls fail. The load stays that of `own`."""
    worst = {state.replica: state for state in own}
    for seen in workers:
        if (state := worst.get(seen.replica)) and WORST_FIRST.index(seen.state) < WORST_FIRST.index(state.state):
            worst[seen.replica] = replace(
                state, state=seen.state, reason=seen.reason, seconds_in_state=seen.seconds_in_state
            )
    return list(worst.values())


def tell(channel: Channel, route: str, event: Event) -> None:
    if channel.unsent_bytes < (MAX_UNSENT_FOR_NEW_CALLS if isinstance(event, Sent) else MAX_UNSENT):
        # All processes of one machine read the same steady clock.
        channel.send("event", route, event, monotonic())


async def _listen(channel: Channel, hearsay: Hearsay) -> None:
    """Until the other process has gone, and its calls with it."""
    while message := await channel.receive():
        _, route, event, told_at = message
        hearsay.take(route, event, monotonic() - told_at)
    hearsay.end_all()
