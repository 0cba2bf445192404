"""A request's body as it arrives: held to its limits, shown to the tap, and kept no longer than it takes to send."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic

from proxy.pipeline.tap import Tap
from proxy.relay import failures
from proxy.relay.client.link import ClientLink
from proxy.relay.deadline import Deadline
from proxy.relay.failures import Failure
from proxy.relay.held_body import BodyRoom, HeldBody
from proxy.relay.watchdog import Watchdog
from proxy.settings.schema import RouteSettings

# An upload earns a second of waiting with each so many bytes, so that a trickle runs out and a slow line does not.
BYTES_A_SECOND = 4096
# Up to this size, a body that is all here goes out in one write with its head, and lives until the answer begins.
# A larger one is worth the task that it takes to send it by itself, and is let go at once.
MAX_ONE_WRITE_BYTES = 16 * 1024


class Upload:
    def __init__(self, link: ClientLink, tap: Tap, limits: RouteSettings, deadline: Deadline) -> None:
        self._link = link
        self._tap = tap
        self._limits = limits
        self._deadline = deadline
        self._size = 0
        self._patience = limits.upload_timeout_seconds
        self._complete = False
        self._waiting = False
        self._taken_at = 0.0
        self._held: HeldBody | None = None
        # Some of the body has gone to an upstream and was not kept.
        self._spent = False
        # An HTTP/2 server may turn a stream away after it has been sent, and a held body can then go elsewhere.
        self._keeps_what_is_sent = limits.http2
        # What the request's head says, or zero.
        self.declared_bytes = 0

    @property
    def has_body(self) -> bool:
        link = self._link
        return not link.upgrading and (link.uploaded is None or self._size + link.waiting_bytes > 0)

    @property
    def can_resend(self) -> bool:
        """Whether what `for_upstream` gave can be sent again from its start."""
        return not self._spent

    def past_limit(self) -> Failure | None:
        size = max(self.declared_bytes, self._size + self._link.waiting_bytes)
        limit = self._limits.max_request_megabytes
        return failures.too_large(limit) if size > limit * 2**20 and not self._link.upgrading else None

    async def hold(self, limit_bytes: int, room: BodyRoom) -> list[bytes] | None:
        """Waits for the whole body, or returns None once it outgrows the limit or the room. It is sent either way.

        Asked again, it goes on from what it holds.
        """
        held = self._held = self._held or HeldBody(room)
        if max(self.declared_bytes, held.size) > min(limit_bytes, held.size + room.free_bytes):
            return None
        while not self._complete:
            await self._wait_within_limits()
            if self._link.waiting_bytes > min(limit_bytes - held.size, room.free_bytes):
                return None
            held.add(self.take())
        return list(held.chunks)

    def splice(self, start: int, end: int, text: bytes) -> None:
        """Changes the whole body that `hold` gave. The tap has seen it as it came."""
        assert self._held is not None
        self._held.splice(start, end, text)

    def let_go(self) -> None:
        """The call is over, so nothing that is held will be sent."""
        if self._held:
            self._held.drop()

    def settle(self) -> None:
        """An upstream has answered, so what it has been sent will not be needed again."""
        self._keeps_what_is_sent = False
        if self._held:
            self._held.drop_sent()

    def for_upstream(self) -> "bytes | Upload":
        link = self._link
        if link.upgrading:
            return b""
        if (held := self._held) and held.size:
            if not self._complete or held.size > MAX_ONE_WRITE_BYTES:
                return self
            body = b"".join(held.chunks)
            held.drop()
            return body
        return self.take() if link.uploaded is not None and link.waiting_bytes <= MAX_ONE_WRITE_BYTES else self

    def last_active_at(self) -> float:
        """Up to this time, the upstream may have been waiting for the body."""
        return monotonic() if self._waiting else self._taken_at

    def take(self) -> bytes:
        """What has arrived and was not yet taken."""
        if self._complete:
            return b""
        chunk = self._link.take_body()
        self._complete, self._taken_at = self._link.uploaded is not None, monotonic()
        self._size += len(chunk)
        self._patience = min(self._limits.upload_timeout_seconds, self._patience + len(chunk) / BYTES_A_SECOND)
        self._tap.request_chunk(chunk, self._complete)
        return chunk

    async def skip_rest(self, seconds: float) -> None:
        """Show the tap as much as arrives within that time, and send it nowhere."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self._complete and not self._link.failure and not self.past_limit():
                    await self._link.wait_for_body()
                    self.take()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if held := self._held:
            for chunk in held.from_start():
                if not self._keeps_what_is_sent:
                    self._spent = True
                    held.drop_sent()
                yield chunk
        while not self._complete:
            await self._wait_within_limits()
            self._spent = True
            yield self.take()

    async def _wait_within_limits(self) -> None:
        await self._wait_for_more()
        if failure := self._link.failure or self.past_limit():
            # Going on would pass a partial body off as whole. The call is cancelled instead.
            self._deadline.expire(failure)
            await asyncio.Future()

    async def _wait_for_more(self) -> None:
        link = self._link
        if link.upgrading or link.uploaded is not None:
            await link.wait_for_body()
            return
        watchdog, self._waiting = Watchdog(self._patience, self._too_slow), True
        try:
            await link.wait_for_body()
        finally:
            watchdog.stop()
            self._waiting = False
            self._patience -= watchdog.silent_seconds()

    def _too_slow(self) -> None:
        self._deadline.expire(failures.slow_upload(self._limits.upload_timeout_seconds))
