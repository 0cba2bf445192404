"""Reads a trace in Mooncake's format, and finds the shared prefixes in its block ids."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from proxy.replay.trace.calls import NO_CALL, Trace
from proxy.replay.trace.mooncake import BLOCK_TOKENS, Line
from proxy.replay.trace.rows import BadLine, Rows
from proxy.report.sources import OVERLONG_LINE

# Other people's traces do not state their block size. Mooncake's own is tried first.
LIKELY_BLOCK_TOKENS = (BLOCK_TOKENS, 256, 128, 64, 32, 16, 8, 4, 2, 1, 1024, 2048, 4096)
# Not strict, so that 12.0 and "12" are counts too, as data frames and spreadsheets write them.
_decode = msgspec.json.Decoder(Line, strict=False).decode


def is_traced_call(line: bytes) -> bool:
    return line.lstrip().startswith(b"{") and (b'"input_length"' in line or b'"hash_ids"' in line)


def read_hashed(name: str, lines: Iterable[bytes]) -> Trace:
    """Raises BadLine."""
    rows, prompts, sizes = Rows(name), list[_Prompt](), _BlockSizes()
    for number, text in enumerate(lines, 1):
        if text.strip():
            try:
                line = _line_of(text)
                sizes.narrow(line)
            except ValueError as error:
                raise BadLine(number, str(error)) from None
            rows.add(line.start_seconds, line.input_length, line.output_length)
            prompts.append(_Prompt(_narrowed(line.hash_ids or []), line.shared_tokens, line.last_shared_block))
    tree = _PrefixTree(sizes.best)
    trace = rows.trace(lambda row, number: tree.add(number, prompts[row]))
    if not any(prompt.ids for prompt in prompts):
        trace.notes.append("The trace has no hash_ids, so no prompts share a prefix")
    elif sizes.stated is None and sizes.best != BLOCK_TOKENS:
        trace.notes.append(f"Going by the lengths, each of the hash_ids stands for {sizes.best} tokens")
    return trace


def _line_of(text: bytes) -> Line:
    if text == OVERLONG_LINE:
        raise ValueError("it is too long to be a call")
    try:
        return _decode(text)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("`$.", "`")) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = "lines end with a bare carriage return" if b"}\r{" in text else f"it is not one JSON object ({error})"
        raise ValueError(cause) from None


def _narrowed(ids: list[int]) -> "array[int]":
    """Ids are only ever compared, so one that is wider than 64 bits is replaced by a hash.

    That is of its digits, since Python's hash of a number is only a remainder.
    """
    try:
        return array("q", ids)
    except OverflowError:
        return array("q", [each if -(2**63) <= each < 2**63 else hash(hex(each)) for each in ids])


class _Prompt(NamedTuple):
    ids: "array[int]"
    shared_tokens: int | None
    last_shared_block: int | None


class _BlockSizes:
    """The block sizes that fit every line so far."""

    def __init__(self) -> None:
        self.stated: int | None = None
        self._possible = list(LIKELY_BLOCK_TOKENS)
        # Those by which the ids also cover each prompt, but for a short last block. A trace may hash only prefixes.
        self._covering = list(LIKELY_BLOCK_TOKENS)
        self._has_lines = False

    @property
    def best(self) -> int:
        return (self._covering or self._possible)[0]

    def narrow(self, line: Line) -> None:
        if self._has_lines and line.block_size != self.stated:
            raise ValueError("its block_size differs from that of the lines before it")
        if line.block_size and not self._has_lines:
            self.stated, self._possible, self._covering = line.block_size, [line.block_size], []
        self._has_lines = True
        blocks, tokens = len(line.hash_ids or ()), line.input_length
        if blocks and tokens:
            size_so_far = self.best
            self._covering = [size for size in self._covering if (blocks - 1) * size < tokens < (blocks + 1) * size]
            default = self.stated or BLOCK_TOKENS
            self._possible = [default] if default in self._possible and (blocks - 1) * default < tokens else []
            if not (self._covering or self._possible):
                raise ValueError(f"{blocks:,} hash_ids do not fit {tokens:,} input tokens in blocks of {size_so_far}")


class _PrefixTree:
    """Each prompt branches off an earlier one at one place, so the tree has one entry a call."""

    def __init__(self, block_tokens: int) -> None:
        self._block_tokens = block_tokens
        self._ids: list[array[int]] = []
        # By the call that is left, the place and the id there: the call that first went that way.
        self._branches: dict[tuple[int, int, int], int] = {}

    def add(self, number: int, prompt: _Prompt) -> tuple[int, int]:
        """The earlier call that shares the most with it, and the tokens that they share."""
        ids = prompt.ids
        follows, blocks = self._longest(ids)
        sharing = follows, blocks * self._block_tokens
        if prompt.shared_tokens and prompt.last_shared_block is not None and prompt.shared_tokens > sharing[1]:
            earlier_ids = ids[: prompt.shared_tokens // self._block_tokens]
            earlier_ids += _narrowed([prompt.last_shared_block])
            earlier, matched = self._longest(earlier_ids)
            # The earlier call is gone if the trace was cut.
            if matched * self._block_tokens >= prompt.shared_tokens:
                sharing = earlier, prompt.shared_tokens
        if blocks < len(ids):
            self._branches[follows, blocks, ids[blocks]] = number
        self._ids.append(ids)
        return sharing

    def _longest(self, ids: "array[int]") -> tuple[int, int]:
        number, place = NO_CALL, 0
        while place < len(ids) and (branch := self._branches.get((number, place, ids[place]))) is not None:
            number, theirs = branch, self._ids[branch]
            end = min(len(ids), len(theirs))
            while place < end and ids[place] == theirs[place]:
                place += 1
        return number, place
