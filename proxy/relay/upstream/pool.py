"""Idle connections to one upstream. There is no cap: a call never waits for another call's connection.

A POST cannot be sent again, so a connection that the server is about to close must never be picked.
"""

import asyncio
import re
from dataclasses import dataclass
from time import monotonic
from typing import Generic, Protocol, TypeVar

from proxy.model import Headers

# llama.cpp offers keep-alive, then closes just after a stream. Resting the connection lets that close arrive.
REST_SECONDS = 0.1
# The resting connections are looked over no more often than this.
SHORTEST_LOOK_SECONDS = 0.01
# Connections that must outlast their rest before this upstream's are reused at once.
PROOFS_NEEDED = 3
KEEP_ALIVE_TIMEOUT = re.compile(rb"timeout=([0-9]{1,6})")
# The server's clock started before ours, and our next request takes time to reach it.
USABLE_SHARE_OF_KEEP_ALIVE = 0.8


class Poolable(Protocol):
    def alive(self) -> bool: ...
    def close(self) -> None: ...


C = TypeVar("C", bound=Poolable)


@dataclass(slots=True)
class _IdleTimes:
    ready_at: float
    expires_at: float
    rested_at: float
    streamed: bool
    # For its expiry, once it has rested.
    timer: asyncio.TimerHandle | None = None


class Pool(Generic[C]):
    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._idle: dict[C, _IdleTimes] = {}
        # Those yet to be looked at after their rest, oldest first. Most are taken before, so all share one timer.
        self._resting: dict[C, _IdleTimes] = {}
        self._rest_timer: asyncio.TimerHandle | None = None
        self._proofs = 0
        self._closes_early = False
        self._closed = False

    def take(self) -> C | None:
        """The most recently used connection that is fit, so that spare ones expire."""
        now = monotonic()
        while fit := self._latest_rested(now):
            if now < self._remove(fit).expires_at and fit.alive():
                return fit
            fit.close()
        return None

    def put(self, connection: C, last_answer: Headers) -> None:
        if self._closed:
            connection.close()
            return
        headers, lifetime = dict(last_answer), self._idle_seconds
        if b"keep-alive" in headers and (offered := KEEP_ALIVE_TIMEOUT.search(headers[b"keep-alive"])):
            lifetime = min(lifetime, int(offered[1]) * USABLE_SHARE_OF_KEEP_ALIVE)
        streamed = b"content-length" not in headers
        rests = self._closes_early or (streamed and self._proofs < PROOFS_NEEDED)
        now = monotonic()
        rested_at = now + REST_SECONDS
        idle = _IdleTimes(rested_at if rests else now, now + lifetime, rested_at, streamed)
        self._idle[connection] = self._resting[connection] = idle
        if self._rest_timer is None:
            self._rest_timer = asyncio.get_running_loop().call_later(REST_SECONDS, self._look_at_rested)

    def close(self) -> None:
        self._closed = True
        self.drop_idle()

    def drop_idle(self) -> None:
        for connection in list(self._idle):
            self._drop(connection)

    def _latest_rested(self, now: float) -> C | None:
        for connection, idle in reversed(self._idle.items()):
            if idle.ready_at <= now:
                return connection
        return None

    def _look_at_rested(self) -> None:
        self._rest_timer, now = None, monotonic()
        for connection, idle in list(self._resting.items()):
            if idle.rested_at > now:
                wait = max(idle.rested_at - now, SHORTEST_LOOK_SECONDS)
                self._rest_timer = asyncio.get_running_loop().call_later(wait, self._look_at_rested)
                return
            self._after_rest(connection, self._resting.pop(connection))

    def _after_rest(self, connection: C, idle: _IdleTimes) -> None:
        if not connection.alive():
            self._closes_early = True
            self._drop(connection)
            return
        self._proofs += idle.streamed
        idle.timer = asyncio.get_running_loop().call_later(idle.expires_at - monotonic(), self._drop, connection)

    def _drop(self, connection: C) -> None:
        self._remove(connection)
        connection.close()

    def _remove(self, connection: C) -> _IdleTimes:
        self._resting.pop(connection, None)
        idle = self._idle.pop(connection)
        if idle.timer:
            idle.timer.cancel()
        return idle
