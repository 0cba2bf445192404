"""How much of a history is kept. Each limit prunes one small batch at a time, so that new calls never wait long."""

from dataclasses import dataclass
from typing import ClassVar

from proxy.history import storing
from proxy.history.calls import totals
from proxy.history.engine import Database

# Pruning starts below the limit, to leave room for the next batch and for summaries that grow.
FULL_SHARE = 0.85
# Summaries are pruned to this share of the limit, or in memory to this size, which holds months of a few routes.
SUMMARIES_SHARE = 0.25
SUMMARY_BYTES_IN_MEMORY = 8 * 2**20
# Summaries are pruned only now and then. However large they grow meanwhile, calls keep this share of the limit.
MIN_CALLS_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class Newest:
    """For the history in memory."""

    calls: int
    # It holds exactly that many, so every batch prunes.
    calls_between_prunes: ClassVar[int] = 1

    @property
    def summary_bytes(self) -> int:
        return SUMMARY_BYTES_IN_MEMORY

    def prune(self, db: Database, now: float) -> bool:
        """Whether there may be more to do."""
        excess = totals(db).calls - self.calls
        return excess > 0 and 0 < storing.remove_oldest(db, excess) < excess


@dataclass(frozen=True, slots=True)
class AgeAndSize:
    days: float
    megabytes: int
    # Asking for the size costs as much as storing a small batch, and FULL_SHARE leaves room for these.
    calls_between_prunes: ClassVar[int] = storing.CALLS_A_BATCH // 2

    @property
    def summary_bytes(self) -> int:
        return int(self.megabytes * 2**20 * SUMMARIES_SHARE)

    def prune(self, db: Database, now: float) -> bool:
        """Whether there may be more to do."""
        if storing.remove_before(db, now - self.days * 86400) == storing.CALLS_A_BATCH:
            return True
        limit, held = self.megabytes * 2**20, totals(db)
        excess = min(db.used_bytes(held.call_bytes) - limit * FULL_SHARE, held.call_bytes - limit * MIN_CALLS_SHARE)
        if excess > 0:
            return storing.remove_oldest(db, int(excess * held.calls / held.call_bytes) + 1) > 0
        db.fit_within(limit)
        return False


Retention = Newest | AgeAndSize
