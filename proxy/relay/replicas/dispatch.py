"""One call on a route with replicas: its sketch, the choice, and its moves until a replica takes it."""

import asyncio
from contextlib import suppress
from time import monotonic

from proxy.framing.joining import joined
from proxy.model import Outcome, Steps, UpstreamReason
from proxy.observe.record import Transfer
from proxy.observe.request import NoRoom, TakeRoom, header_map, worth_copying
from proxy.pipeline.request_copy import RequestHead
from proxy.pipeline.scheduler import paced
from proxy.pipeline.tap import Tap
from proxy.relay import failures
from proxy.relay.destination import Destination
from proxy.relay.failures import Failure
from proxy.relay.replicas.attempt import Attempt
from proxy.relay.replicas.fleets import Fleets
from proxy.relay.upload import Upload
from proxy.relay.upstream.interface import UpstreamError
from proxy.routing.sketch import Sketch
from proxy.routing.sketching import sketch_of

# A large fleet that drops packets would otherwise hold a call for one connect timeout a replica.
MOVING_CONNECT_TIMEOUTS = 3
# News of a stored answer takes a few milliseconds, even from another worker. State that stays unknown costs this wait,
# and a call that goes to the wrong replica fails.
STATE_PATIENCE_SECONDS = 0.25
STATE_LOOK_SECONDS = 0.002


class Dispatch:
    def __init__(self, fleets: Fleets, route: str, tap: Tap, transfer: Transfer) -> None:
        self._fleets = fleets
        self._replicas = fleets.by_route[route]
        self._settings = self._replicas.settings
        self._tap = tap
        self._transfer = transfer
        self._sketch: Sketch | None = None
        # Why a call that is routed by its prefix has no sketch.
        self._without_sketch: UpstreamReason | None = None
        self._attempt: Attempt | None = None
        # The replicas that could not be reached, and why.
        self._tried: dict[str, Failure] = {}
        self._first_sent_at = 0.0
        # The time lost on them, which is part of connecting and none of the last replica's doing.
        self.moving_seconds = 0.0

    async def choose(self, head: RequestHead, upload: Upload) -> Destination:
        """Raises UpstreamError if the route has no replica."""
        settings, members = self._settings, self._replicas.members
        if settings.routing == "prefix" and settings.has_choice:
            await self._read(head, upload)
        if not members.current:
            await members.looked_up()
        if self._sketch and self._sketch.state is not None:
            await self._wait_for_news_of(self._sketch.state)
        self._first_sent_at = monotonic()
        return self._next()

    def move(self, failure: Failure, can_resend: bool) -> Destination:
        """The chosen replica cannot have begun the call. Raises UpstreamError if no other can have it."""
        attempt, self._attempt = self._attempt, None
        assert attempt is not None
        attempt.not_begun(failure)
        self._tried[attempt.replica] = failure
        if not can_resend or not self._settings.has_choice or failure.outcome is Outcome.REFUSED:
            raise UpstreamError(failure)
        self.moving_seconds = monotonic() - self._first_sent_at
        if self.moving_seconds >= MOVING_CONNECT_TIMEOUTS * self._settings.connect_timeout_seconds:
            raise self._none_left()
        return self._next()

    def let_go(self, failure: Failure | None) -> None:
        """The call needs its replica no more."""
        if self._attempt:
            self._attempt.let_go(self._transfer.status, failure)

    def _next(self) -> Destination:
        choice = self._replicas.choose(self._sketch, self._tried)
        if choice is None:
            raise self._none_left()
        destination = self._replicas.destination_of(choice.replica)
        self._transfer.upstream = choice.replica
        if self._settings.has_choice:
            self._transfer.upstream_reason = "moved" if self._tried else self._without_sketch or choice.reason
        attempt_id = f"{self._tap.id}.{len(self._tried)}" if self._tried else self._tap.id
        self._attempt = Attempt(self._replicas, attempt_id, choice.replica, self._sketch, self._fleets.key)
        self._tap.follower = self._attempt
        return destination

    def _none_left(self) -> UpstreamError:
        # No replica had the call, so none is charged with it.
        self._transfer.upstream = self._transfer.upstream_reason = None
        untried = self._replicas.members.current.keys() - self._tried.keys()
        return UpstreamError(failures.no_replica(list(self._tried.values()), len(untried)))

    async def _wait_for_news_of(self, state: int) -> None:
        """A client can name an answer before the observer of that answer, here or in another process, has read it."""
        give_up_at = monotonic() + STATE_PATIENCE_SECONDS
        while self._replicas.may_yet_learn_of(state) and monotonic() < give_up_at:
            await asyncio.sleep(STATE_LOOK_SECONDS)

    async def _read(self, head: RequestHead, upload: Upload) -> None:
        """A call without a body is sketched too, since its path may name state."""
        settings, has_body = self._settings, upload.has_body
        chunks: list[bytes] | None = None if has_body else []
        if has_body and worth_copying(head.method, header_map(head.headers)):
            limit = int(settings.routing_body_megabytes * 2**20)
            chunks = await upload.hold(limit, self._fleets.body_room)
        if chunks is not None:
            try:
                with suppress(NoRoom), self._fleets.body_room.lent() as take_room:
                    self._sketch = await paced(_sketch(head, chunks, self._fleets.key, take_room))
            except Exception as error:
                self._replicas.note_fault(error)
        if self._sketch is None:
            self._without_sketch = "unread" if has_body else "least_loaded"


def _sketch(head: RequestHead, chunks: list[bytes], key: bytes, take_room: TakeRoom) -> Steps[Sketch | None]:
    body = yield from joined(chunks)
    return (yield from sketch_of(head.method, head.path, head.headers, body, key, take_room))
