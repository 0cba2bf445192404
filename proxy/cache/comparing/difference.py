"""Names the difference at the fork of two prompts. The most specific cause that fits is the one given."""

import re

from proxy.cache.comparing.behind_history import find_text_behind_history
from proxy.cache.comparing.flattened import find_flattened_history
from proxy.cache.comparing.moves import Move, Moved
from proxy.cache.comparing.neighbours import Neighbours
from proxy.cache.comparing.new_prompt import NewPrompt
from proxy.cache.comparing.opening_context import opens_with_changing_context
from proxy.cache.comparing.pair import Pair
from proxy.cache.comparing.reordering import reordered_json, reordered_text
from proxy.cache.comparing.stranding import stranded_chunks
from proxy.cache.comparing.stretches import acknowledgements_from
from proxy.cache.comparing.system_context import behind_context, holds_changing_context
from proxy.cache.comparing.volatile import changed_value
from proxy.cache.fingerprints.values import Value, ValueKind
from proxy.cache.kinds import PREAMBLE
from proxy.dialects.prompt import Kind
from proxy.model import Cause, Steps, immutable

_INDEX = re.compile(r"\[\d+]")


@immutable
class Difference:
    cause: Cause
    where: str
    offset: int
    # The kind of text at that place in the new prompt.
    role: Kind
    # Equal for the same kind of difference at the same place on every call. It holds none of the caller's text.
    signature: str
    # If not, the offset is where a chunk begins, and the difference lies somewhere in that chunk.
    offset_is_exact: bool = False
    value_kind: ValueKind | None = None
    # What moved and behind what, if the cause is `text_moved`.
    move: Move | None = None


def difference_at(
    prompt: NewPrompt, fork: int, cause: Cause, value: Value | None = None, move: Move | None = None
) -> Difference:
    where, offset = prompt.place_of(fork)
    kind = Kind(prompt.fingerprint.kinds[prompt.fingerprint.segment_of(fork)])
    # A place in the preamble stays where it is, but one in the history has another index on each call.
    place = f"{where}@{offset}" if kind in PREAMBLE else _INDEX.sub("[]", where)
    signature = f"{cause} {kind.name} {place}"
    if value:
        return Difference(cause, where, value.start, kind, signature, True, value.kind)
    return Difference(cause, where, offset, kind, signature, move=move)


def name_difference(prompt: NewPrompt, pair: Pair, neighbours: Neighbours | None = None) -> Steps[Difference]:
    """Both prompts must go on past their fork."""
    neighbours = neighbours or Neighbours(pair.new, [], pair.fork)
    if moved := (yield from find_displaced_text(prompt, pair, neighbours)):
        return difference_at(prompt, pair.fork, Cause.TEXT_MOVED, move=moved.move)
    return (yield from name_difference_in_place(prompt, pair, neighbours))


def find_displaced_text(prompt: NewPrompt, pair: Pair, neighbours: Neighbours) -> Steps[Moved | None]:
    """Text that went to another message. It may have another role there, and so no hash in common with the old."""
    pair.moved = (yield from find_text_behind_history(prompt, pair, neighbours)) or (
        yield from find_flattened_history(prompt, pair)
    )
    return pair.moved


def name_difference_in_place(prompt: NewPrompt, pair: Pair, neighbours: Neighbours) -> Steps[Difference]:
    if cause := reordered_json(pair):
        return difference_at(prompt, pair.fork, cause)
    same_kind = pair.new.kind_at(pair.fork) is pair.old.kind_at(pair.fork)
    if same_kind and not _chunks_changed_places(pair) and (value := (yield from changed_value(prompt, pair))):
        return difference_at(prompt, pair.fork, Cause.VOLATILE_VALUE, value)
    yield
    cause = yield from _name_edit(prompt, pair)
    pair.moved = yield from _behind_changing_text(pair, cause, neighbours)
    if pair.moved:
        return difference_at(prompt, pair.fork, Cause.TEXT_MOVED, move=pair.moved.move)
    return difference_at(prompt, pair.fork, cause)


def _behind_changing_text(pair: Pair, edit: Cause, neighbours: Neighbours) -> Steps[Moved | None]:
    """The edited text may be meant to change. Then the fault is in where it stands."""
    if edit in (Cause.SYSTEM_CHANGED, Cause.BLOCKS_REORDERED) and (yield from holds_changing_context(pair, neighbours)):
        stranded = yield from stranded_chunks(pair, edit, neighbours)
        return (yield from behind_context(pair, stranded, neighbours))
    if edit is Cause.HISTORY_EDITED and _forks_outside_history(pair):
        move = Move.DOCUMENT_BEHIND_CHANGE
    elif edit in (Cause.HISTORY_EDITED, Cause.SYSTEM_CHANGED) and (
        yield from opens_with_changing_context(pair, neighbours)
    ):
        move = Move.HISTORY_BEHIND_OPENING
    else:
        return None
    return Moved(move, list((yield from stranded_chunks(pair, edit, neighbours))))


def _forks_outside_history(pair: Pair) -> bool:
    """The fork is in the user's text, and no more follows it than a template would hold: the same few short answers."""
    if not (pair.new.kind_at(pair.fork) is pair.old.kind_at(pair.fork) is Kind.USER):
        return False
    ours, theirs = (acknowledgements_from(prompt, pair.fork) for prompt in (pair.new, pair.old))
    return ours is not None and ours == theirs


def _chunks_changed_places(pair: Pair) -> bool:
    """Each prompt's chunk at the fork stands later in the other."""
    return pair.rejoin.new == pair.fork and pair.old.hashes[pair.fork] in pair.new.hashes[pair.fork :]


def _name_edit(prompt: NewPrompt, pair: Pair) -> Steps[Cause]:
    new, fork = pair.new, pair.fork
    new_kind, old_kind = new.kind_at(fork), pair.old.kind_at(fork)
    if Kind.TOOL in (new_kind, old_kind):
        return Cause.TOOLS_CHANGED
    if old_kind is Kind.REASONING and new_kind is not Kind.REASONING:
        return Cause.REASONING_DROPPED
    if new_kind is old_kind and (cause := (yield from reordered_text(prompt, pair))):
        return cause
    only_inserted = pair.rejoin.old == fork
    if old_kind is Kind.SYSTEM or (new_kind is Kind.SYSTEM and only_inserted):
        return Cause.SYSTEM_CHANGED
    if carried := (yield from pair.carried_turns()):
        only_removed = pair.rejoin.new == fork and pair.rejoin.old > fork
        # A history is not trimmed to begin with a tool's result, so there the result itself was edited.
        trimmed = only_removed and carried.start == fork and new_kind is not Kind.RESULT
        return Cause.HISTORY_TRIMMED if trimmed else Cause.HISTORY_EDITED
    # Where there is no system text, the first message does its work.
    is_first_message = all(kind == Kind.TOOL for kind in new.kinds[: new.segment_of(fork)])
    return Cause.SYSTEM_CHANGED if is_first_message else Cause.HISTORY_EDITED
