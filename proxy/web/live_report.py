"""The report on the history, made off the event loop and shared, so that open pages cost the streams little."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from time import monotonic, time
from typing import Any

import orjson

from proxy.diagnose.selection import Selection
from proxy.errors import type_and_place
from proxy.history.database import Database, Unavailable
from proxy.history.following import Checkpoint, Follower
from proxy.history.giving_way import giving_way
from proxy.history.history import Queryable
from proxy.history.reporting import FOLLOWED_FILTERS, analysis_of, run_of
from proxy.model import Hanging
from proxy.web.shared_answers import SharedAnswers

# What summaries cannot serve is read from at most this many calls: about a second, and some megabytes.
MOST_CALLS = 10_000
# Often enough that the history in memory still holds the calls that the Watch has not seen.
FOLLOW_SECONDS = 1.0
# An answer waits for the findings to catch up with this many calls, which takes about half a second.
MOST_AWAITED_CALLS = 5000
# A restart or a command reads the calls since the last checkpoint: at most this many, or this long's worth.
CHECKPOINT_CALLS = 2000
CHECKPOINT_SECONDS = 60

log = logging.getLogger("tokenpulse")


class LiveReport:
    def __init__(
        self,
        history: Queryable,
        hanging: Callable[[], Sequence[Hanging]] = tuple,
        now: Callable[[], float | None] = time,
    ) -> None:
        self._history = history
        self.hanging = hanging
        self._now = now
        self.follower = Follower(MOST_AWAITED_CALLS)
        self._reports = SharedAnswers()
        self._saved_sequence = 0
        self._saved_at = monotonic()

    async def report(self, selection: Selection) -> bytes:
        """As JSON. Raises Unavailable."""
        hanging = [call for call in self.hanging() if _could_select(selection, call)]
        return await self._reports.to(
            selection, lambda: self._history.query(lambda db: self._make(db, selection, hanging))
        )

    async def run(self, run_id: str) -> dict[str, Any] | None:
        return await self._history.query(lambda db: run_of(db, run_id, MOST_CALLS))

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        """Keeps the findings up with the calls, whether or not anyone asks. Enter it while the history runs."""
        self._history.offer_calls_to(self.follower)
        task = asyncio.create_task(self._follow())
        try:
            yield
        finally:
            task.cancel()

    def _make(self, db: Database, selection: Selection, hanging: list[Hanging]) -> bytes:
        analysis = analysis_of(db, selection, follower=self.follower, most_calls=MOST_CALLS)
        return orjson.dumps(giving_way(analysis.report(self._now(), hanging)))

    async def _follow(self) -> None:
        while True:
            try:
                # The writer reports a store that is in trouble.
                with suppress(Unavailable):
                    if self._has_work() and (checkpoint := await self._history.query(self._catch_up)):
                        self._save(checkpoint)
            except Exception as error:
                log.error("following the history failed with %s", type_and_place(error))
            await asyncio.sleep(FOLLOW_SECONDS)

    def _has_work(self) -> bool:
        """Seldom, since the history's writer keeps the findings up with this proxy's own calls."""
        return not self.follower.is_at(self._history.last_sequence) or self._checkpoint_is_due()

    def _checkpoint_is_due(self) -> bool:
        unsaved = abs(self.follower.sequence - self._saved_sequence)
        is_old = monotonic() - self._saved_at >= CHECKPOINT_SECONDS
        return not self._history.in_memory and (unsaved >= CHECKPOINT_CALLS or (unsaved > 0 and is_old))

    def _catch_up(self, db: Database) -> Checkpoint | None:
        """Gives a checkpoint when one is due."""
        giving_way(self.follower.catch_up(db))
        return self.follower.checkpoint() if self._checkpoint_is_due() else None

    def _save(self, checkpoint: Checkpoint) -> None:
        self._history.save(checkpoint)
        self._saved_sequence, self._saved_at = checkpoint.sequence, monotonic()


def _could_select(selection: Selection, call: Hanging) -> bool:
    """Only a hanging call's route, model and start are known, so any other filter leaves it out."""
    if not selection.filters <= FOLLOWED_FILTERS or (
        selection.until is not None and call.started_at >= selection.until
    ):
        return False
    return selection.route in (None, call.route) and selection.model in (None, call.model)
