"""Finds the call that a prompt continues, and so its run."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from proxy.cache.lineage.marks import Exchange, Marks, mark_of_id, mark_of_text
from proxy.cache.lineage.prompt_kinds import PromptKinds, Setup
from proxy.cache.lineage.turns import Turn, Turns
from proxy.dialects.base import CacheClues
from proxy.model import COMPLETED, Call

# Calls that nothing tells apart are continued in the order in which they came, if they are this recent. An older one
# has more likely been left.
IN_ORDER_SECONDS = 60


class Traits(Struct, frozen=True):
    """What is held of a prompt's lineage from its arrival until its call ends."""

    marks: Marks
    setup: Setup
    started_at: float  # Unix time


class Conversations:
    def __init__(self) -> None:
        self.turns = Turns()
        self._kinds = PromptKinds()

    def place(self, call: Call, traits: Traits, clues: CacheClues) -> tuple[Turn, str | None]:
        """What is remembered of the call, and the id of the call that it continues within its run.

        This waits for the call's end, since only by then is the turn before it sure to have been remembered.
        """
        marks, ending = traits.marks, traits.marks.ending
        before = self._named_by(marks) or self._retried_by(call, traits) or self._answered_in(call, traits)
        answer_before = ending.answer_before if ending else None
        answer_text = mark_of_text(marks.key, clues.text_checksum)
        found_by = [marks.conversation, mark_of_id(marks.key, clues.answer_id), answer_text]
        if ending:
            found_by += [ending.history, *ending.pieces]
        if answer_before and answer_before.is_telling:
            found_by.append(answer_before.mark)
        turn = Turn(
            call.id,
            run=call.run or (before.run if before else call.id),
            prompt_kind=self._kinds.name_of(traits.setup, call.id),
            setup=traits.setup,
            started_at=traits.started_at,
            failed=call.outcome not in COMPLETED and not call.timeline,
            marks=tuple(filter(None, found_by)),
            answer_before=answer_before.mark if answer_before else None,
            answer_text=answer_text,
            continues=before.call_id if before else None,
        )
        self.turns.add(turn)
        # A conversation may pass through several traces or sessions, each of which is a run.
        return turn, before.call_id if before and before.run == turn.run else None

    def learn(self, turn: Turn) -> None:
        """Take in another replica's call."""
        self._kinds.name_of(turn.setup, turn.prompt_kind)
        self.turns.add(turn)

    def _named_by(self, marks: Marks) -> Turn | None:
        named = self.turns.marked(marks.previous_answer) or self.turns.marked(marks.conversation)
        return named[-1] if named else None

    def _retried_by(self, call: Call, traits: Traits) -> Turn | None:
        """Anyone may send the same opening, so that is a retry only if the client says so."""
        ending = traits.marks.ending
        for turn in reversed(self.turns.marked(ending.history if ending else None)):
            is_ours = (call.attempt or 1) > 1 or turn.continues is not None
            awaits_retry = turn.failed and not self.turns.is_continued(turn) and turn.started_at <= traits.started_at
            if is_ours and awaits_retry and turn.setup.but_for_values == traits.setup.but_for_values:
                return turn
        return None

    def _answered_in(self, call: Call, traits: Traits) -> Turn | None:
        for exchange in traits.marks.exchanges:
            for candidates in self._candidates(exchange, traits):
                if possible := [turn for turn in candidates if self._may_have_written(turn, exchange, traits)]:
                    turn = max(possible, key=lambda turn: self._likelihood(turn, exchange, call, traits))
                    turn.continued_with = exchange.answer.mark
                    return turn
        return None

    def _candidates(self, exchange: Exchange, traits: Traits) -> Iterator[Sequence[Turn]]:
        """The calls that may have asked this question, by each kind of evidence from the strongest down."""
        question, marked = exchange.question, self.turns.marked
        before = question.answer_before
        yield marked(question.history)

        # The history was trimmed, edited or rearranged. The answer before the question is still there, or none is.
        held = {earlier.answer.mark for earlier in traits.marks.exchanges} | {before.mark if before else None}
        asked = [turn for piece in question.pieces for turn in marked(piece)]
        yield [turn for turn in asked if turn.answer_before in held]
        if before is None:
            yield asked

        # The question was rewritten, so only an answer is left to go by. One that several calls have is a template's.
        for answer, mark in ((exchange.answer, exchange.answer_text), (before, before.mark if before else None)):
            if answer and answer.is_telling and len(holders := marked(mark)) == 1:
                yield [turn for turn in holders if turn.answer_before == (before.mark if before else None)]

    def _may_have_written(self, turn: Turn, exchange: Exchange, traits: Traits) -> bool:
        """A call has one answer, so a second call continues it only as a branch from that same answer."""
        if turn.failed or turn.started_at > traits.started_at:
            return False
        if not self.turns.is_continued(turn):
            return True
        is_no_chance = exchange.answer.is_telling or turn.continues is not None
        return is_no_chance and turn.continued_with == exchange.answer.mark

    def _likelihood(self, turn: Turn, exchange: Exchange, call: Call, traits: Traits) -> tuple[float, ...]:
        is_recent = traits.started_at - turn.started_at <= IN_ORDER_SECONDS
        return (
            turn.run == call.run,
            turn.answer_text is not None and turn.answer_text == exchange.answer_text,
            not self.turns.is_continued(turn),
            turn.setup.exact == traits.setup.exact,
            turn.setup.but_for_values == traits.setup.but_for_values,
            is_recent,
            -turn.started_at if is_recent else turn.started_at,
        )
