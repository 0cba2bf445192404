"""The calls that a later one may continue, in bounded memory."""

from collections import OrderedDict
from dataclasses import dataclass

from proxy.cache.lineage.prompt_kinds import Setup

# A turn takes about a kilobyte. Each sort has its own bound, so that a flood of single calls pushes out no conversation
# that is under way, and a busy agent's old turns push out nobody's latest.
MAX_OPENINGS = 3000
MAX_LATEST_TURNS = 3000
MAX_PASSED_TURNS = 1000
# Of the calls that end alike, as when many users open with one question, only the latest are candidates.
MAX_TURNS_A_MARK = 32


@dataclass(slots=True, eq=False)
class Turn:
    """A call that has ended. Replicas tell each other of these, so see `pipeline/sharing/encoding.py` on a change."""

    call_id: str
    run: str
    prompt_kind: str
    setup: Setup
    started_at: float  # Unix time
    failed: bool
    # The marks under which it is found.
    marks: tuple[int, ...]
    # The marks of the last answer in its prompt, and of the text that it was answered with.
    answer_before: int | None
    answer_text: int | None
    # The id of the call that it continues.
    continues: str | None
    # Once a later call has continued it: the mark of its answer, as that call repeated it.
    continued_with: int | None = None


class Turns:
    def __init__(self) -> None:
        self._by_mark: dict[int, tuple[Turn, ...]] = {}
        self._openings: OrderedDict[str, Turn] = OrderedDict()
        self._latest: OrderedDict[str, Turn] = OrderedDict()
        self._passed: OrderedDict[str, Turn] = OrderedDict()

    def __len__(self) -> int:
        return len(self._openings) + len(self._latest) + len(self._passed)

    def marked(self, mark: int | None) -> tuple[Turn, ...]:
        """In the order in which they ended."""
        return () if mark is None else self._by_mark.get(mark, ())

    def add(self, turn: Turn) -> None:
        for mark in turn.marks:
            self._by_mark[mark] = (*self._by_mark.get(mark, ()), turn)[-MAX_TURNS_A_MARK:]
        if turn.continues is None:
            self._keep(turn, self._openings, MAX_OPENINGS)
            return
        if passed := self._openings.pop(turn.continues, None) or self._latest.pop(turn.continues, None):
            passed.continued_with = passed.continued_with or turn.answer_before
            self._keep(passed, self._passed, MAX_PASSED_TURNS)
        self._keep(turn, self._latest, MAX_LATEST_TURNS)

    def is_continued(self, turn: Turn) -> bool:
        return turn.call_id in self._passed

    def _keep(self, turn: Turn, among: OrderedDict[str, Turn], most: int) -> None:
        if replaced := among.pop(turn.call_id, None):
            self._forget(replaced)
        among[turn.call_id] = turn
        if len(among) > most:
            self._forget(among.popitem(last=False)[1])

    def _forget(self, turn: Turn) -> None:
        for mark in turn.marks:
            holders = self._by_mark.get(mark, ())
            if turn not in holders:
                continue
            if others := tuple([other for other in holders if other is not turn]):
                self._by_mark[mark] = others
            else:
                del self._by_mark[mark]
