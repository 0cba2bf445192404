"""Recent prompts, in bounded space. Long ones share what they have in common; `forgetting.py` says which goes first."""

from proxy.cache.comparing.forgetting import ForgettingOrder, Kept
from proxy.cache.comparing.index import LargeIndex, SmallIndex
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.comparing.succession import likely_predecessors, rewrites, supersedes
from proxy.cache.fingerprints.packing import PageStore

# Enough of a scope's prompts to show a habit, and few enough to go through them all.
LATEST_PER_SCOPE = 8
# For whole copies of the long fingerprints that are being compared.
UNPACKED_SHARE_OF_BUDGET = 1 / 8
# Measured: a prompt's entries here and in the order of forgetting, and a scope's list of its latest prompts.
BOOKKEEPING_BYTES = 380
SCOPE_BYTES = 180


class Memory:
    def __init__(self, budget_bytes: int, started_at: float) -> None:
        # A provider has a prompt only once it has begun to answer, so calls wait in an index of their own until then.
        self.waiting = SmallIndex()
        self.answered = LargeIndex()
        # Prompts that arrived before this time may have been sent without our knowing.
        self.complete_since = started_at
        self.budget = budget_bytes
        self._kept: dict[SeenPrompt, Kept] = {}
        self._own_bytes = 0
        self._pages = PageStore(UNPACKED_SHARE_OF_BUDGET * budget_bytes)
        self._order = ForgettingOrder(budget_bytes)
        self._latest_by_scope: dict[int, list[SeenPrompt]] = {}

    def __len__(self) -> int:
        return len(self._kept)

    @property
    def size(self) -> int:
        """In bytes, of the answered prompts."""
        scopes = SCOPE_BYTES * len(self._latest_by_scope)
        return self._own_bytes + self._pages.size_bytes() + self.answered.size_bytes() + scopes

    def latest(self, scope: int) -> list[SeenPrompt]:
        """The scope's last few answered prompts, oldest first."""
        return list(self._latest_by_scope.get(scope, ()))

    def incomplete_until(self, at: float) -> None:
        self.complete_since = max(self.complete_since, at)

    def keep(self, seen: SeenPrompt) -> None:
        """The provider has begun to answer this prompt."""
        scope, unshared_bytes = seen.fingerprint.scope, seen.size_bytes()
        seen.share_pages(self._pages)
        kept = self._kept[seen] = Kept(seen, scope, seen.own_bytes() + BOOKKEEPING_BYTES, unshared_bytes)
        self._own_bytes += kept.own_bytes
        self._order.add(kept)
        self._demote_predecessors(kept)
        self.waiting.remove(seen)
        self.answered.add(seen)
        latest = self._latest_by_scope.setdefault(scope, [])
        latest.append(seen)
        del latest[:-LATEST_PER_SCOPE]
        while self._kept and self.size + self._pages.reserved_bytes() > self.budget:
            self._forget(self._order.pop(now=seen.arrived_at))

    def _demote_predecessors(self, kept: Kept) -> None:
        new = kept.seen.fingerprint
        for seen in likely_predecessors(kept.seen, self.answered):
            predecessor = self._kept[seen]
            if seen.superseded:
                continue
            old = seen.fingerprint
            fork = new.common_prefix(old)
            if supersedes(new, old, fork):
                self._order.note_superseded(predecessor, by=kept)
            elif rewrites(new, old, fork):
                self._order.note_rewritten(predecessor)

    def _forget(self, kept: Kept) -> None:
        seen = kept.seen
        del self._kept[seen]
        self._own_bytes -= kept.own_bytes
        self.answered.remove(seen)
        seen.release_pages(self._pages)
        if not seen.superseded:
            self.incomplete_until(seen.arrived_at)
        if seen in (latest := self._latest_by_scope.get(kept.scope, [])):
            latest.remove(seen)
            if not latest:
                del self._latest_by_scope[kept.scope]
