"""The one deadline of a call. It has no fixed time: whatever must end the call brings it forward to now."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from proxy.relay.failures import Failure


class Deadline:
    """It is `asyncio.timeout` without the time, which takes several times as long to enter and to leave."""

    __slots__ = ("_cancelled", "_failure", "_task")

    def __init__(self) -> None:
        self._task: asyncio.Task[Any] | None = None
        self._failure: Failure | None = None
        self._cancelled = False

    def expire(self, failure: Failure) -> None:
        """Cancel the phase under way. The first cause is the one that counts."""
        if self._task and self._failure is None:
            self._failure = failure
            self._task.get_loop().call_soon(self._cancel)

    async def run(self, phases: Coroutine[Any, Any, None]) -> Failure | None:
        """Returns what cut the phases short. An expiry in the same turn as their clean end is too late to matter."""
        self._task = task = asyncio.current_task()
        assert task is not None
        try:
            await phases
        except asyncio.CancelledError:
            # Somebody else has cancelled the call, or has too.
            if not self._cancelled or task.cancelling() > 1:
                raise
            return self._failure
        except Exception:
            # After an expiry, any other error is only its consequence.
            if self._failure is None:
                raise
            return self._failure
        finally:
            self._task = None
            if self._cancelled:
                task.uncancel()
        return None

    def _cancel(self) -> None:
        if self._task:
            self._cancelled = self._task.cancel()
