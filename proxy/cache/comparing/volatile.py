"""Whether two prompts first differ in nothing but a date, a time, a number or an id.

The old text is gone, so the proof is by letter sums: take the values out of both sides, and what remains must have the
same sum. In "Today is Monday." and "Today is Tuesday.", what remains of both is "Today is ."
"""

from proxy.cache.comparing.new_prompt import NewPrompt
from proxy.cache.comparing.pair import Pair
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.cache.fingerprints.hashing import SUM_MODULUS, utf8
from proxy.cache.fingerprints.values import Value, ValueKind, find_values
from proxy.model import Steps

# A value can move a cut or two after it. Of a longer stretch that differs, only this much is examined.
MAX_EXAMINED_CHUNKS = 4
# A date may change its length by this much when its words do.
MAX_DRIFT_CHARACTERS = 24
# The kinds that change on every call come first.
LIKELIEST_FIRST: tuple[ValueKind, ...] = ("timestamp", "UUID", "id", "date", "number")
# These are seldom constant, and keep their length when they change.
FIXED_WIDTH_KINDS = ("UUID", "id", "timestamp")


def changed_value(prompt: NewPrompt, pair: Pair) -> Steps[Value | None]:
    """The value at fault, placed within its segment of the new prompt."""
    fork = pair.fork
    new_end = min(pair.rejoin.new, fork + MAX_EXAMINED_CHUNKS, pair.new.rest_of_segment(fork).stop)
    old_end = min(pair.rejoin.old, fork + MAX_EXAMINED_CHUNKS, pair.old.rest_of_segment(fork).stop)
    if min(new_end, old_end) <= fork:
        return None
    return (yield from prompt.ask(_value_at_fault, pair.old, fork, new_end, old_end))


def _value_at_fault(
    prompt: FingerprintedPrompt, old: Fingerprint, fork: int, new_end: int, old_end: int
) -> Steps[Value | None]:
    yield
    if prompt.place_of(fork).segment.opaque:
        return None
    edit = _Edit(prompt, old, fork, new_end, old_end)
    changed = edit.values_new_at_fork()
    if not changed:
        return None
    old_values_known = fork in old.searched_chunks
    # If no value began there before, the text ahead of it already differs, or it is new altogether.
    if old_values_known and not edit.replaces_a_value(changed[0]):
        return None
    if edit.only_reorders_values():
        return None
    if edit.same_letters_without_values():
        return changed[0] if old_values_known else min(changed, key=lambda value: LIKELIEST_FIRST.index(value.kind))
    # Where the old values are not known, an id's letters cannot be taken out. Its length must do.
    if edit.same_length() and any(chunk not in old.searched_chunks for chunk in range(fork, old_end)):
        return next((value for value in changed if value.kind in FIXED_WIDTH_KINDS), None)
    return None


class _Edit:
    """The chunks that differ from the fork on, and their values. Positions count characters in the new segment."""

    def __init__(self, prompt: FingerprintedPrompt, old: Fingerprint, fork: int, new_end: int, old_end: int) -> None:
        new = prompt.fingerprint
        segment, self._start = prompt.place_of(fork)
        self._text, self._hasher, self._old = segment.text, prompt.hasher, old
        # The old prompt's positions count from its start. The two agree up to the fork, so this converts them.
        self._origin = new.characters_before[fork] - self._start
        self._first_chunk_end = self._start + new.characters(fork, fork + 1)
        self._new_length, self._old_length = new.characters(fork, new_end), old.characters(fork, old_end)
        self._old_letter_sum = old.letter_sum(fork, old_end)
        self._old_values = old.values_in(fork, old_end)
        # This also keeps them in the fingerprint, for the next prompt that forks here.
        self._new_values = sorted(
            {value for chunk in range(fork, new_end) for value in prompt.search_for_values(chunk)}
        )
        if self._old_length > self._new_length + MAX_DRIFT_CHARACTERS:
            # The new text was cut sooner than the old, so read on as far as the old chunks went.
            end = self._start + self._old_length + MAX_DRIFT_CHARACTERS
            self._new_values = find_values(self._text, self._start, end)
        self._hashes = {value: self._hasher.short_hash(self._spelling(value)) for value in self._new_values}

    def values_new_at_fork(self) -> list[Value]:
        """The values of the first chunk that are not known to have stood in the same place before."""
        known = {(value.start - self._origin, value.short_hash) for value in self._old_values}
        at_fork = (value for value in self._new_values if value.start < self._first_chunk_end + MAX_DRIFT_CHARACTERS)
        return [value for value in at_fork if (value.start, self._hashes[value]) not in known]

    def replaces_a_value(self, value: Value) -> bool:
        return any(old.start - self._origin == value.start for old in self._old_values)

    def only_reorders_values(self) -> bool:
        new_hashes = [self._hashes[value] for value in self._new_values if value.start < self._start + self._old_length]
        return sorted(new_hashes) == sorted(value.short_hash for value in self._old_values)

    def same_length(self) -> bool:
        return self._new_length == self._old_length

    def same_letters_without_values(self) -> bool:
        old_values = self._old_values
        # A value can be taken out of the new side only where it could be taken out of the old.
        new_values = self._new_values_where_old_was_searched()
        old_remainder = self._old_letter_sum - sum(value.letter_sum for value in old_values)
        growth = sum(value.end - value.start for value in new_values[: len(old_values)])
        growth -= sum(value.end - value.start for value in old_values)
        # The old side ends with its chunks. Try each length at which the new side may have reached the same point.
        for length in {self._new_length, self._old_length, self._old_length + growth}:
            end = self._start + length
            in_values = sum(self._hasher.letter_sum(self._spelling(value)) for value in new_values if value.start < end)
            new_remainder = self._hasher.letter_sum(utf8(self._text[self._start : end])) - in_values
            if (new_remainder - old_remainder) % SUM_MODULUS == 0:
                return True
        return False

    def _new_values_where_old_was_searched(self) -> list[Value]:
        before, origin = self._old.characters_before, self._origin
        searched = [(before[chunk] - origin, before[chunk + 1] - origin) for chunk in self._old.searched_chunks]
        return [
            value for value in self._new_values if any(value.end > low and value.start < high for low, high in searched)
        ]

    def _spelling(self, value: Value) -> bytes:
        return utf8(self._text[value.start : value.end])
