"""The calls of a trace file, in the file's order, until they are sorted."""

from array import array
from collections.abc import Callable

from proxy.errors import CannotRun
from proxy.replay.trace.calls import NO_CALL, Trace
from proxy.replay.trace.limits import START_DECIMALS


class BadLine(Exception):
    """Its message gives the cause, and follows the file's name and the line's number."""

    def __init__(self, number: int, cause: str) -> None:
        super().__init__(cause)
        self.number = number


class Rows:
    def __init__(self, name: str) -> None:
        self._name = name
        self._starts, self._input_tokens, self._output_tokens = array("d"), array("i"), array("i")

    def add(self, start_seconds: float, input_tokens: int, output_tokens: int) -> None:
        self._starts.append(start_seconds)
        self._input_tokens.append(input_tokens)
        self._output_tokens.append(output_tokens)

    def trace(self, sharing: Callable[[int, int], tuple[int, int]] = lambda row, number: (NO_CALL, 0)) -> Trace:
        """`sharing` is given each row with its number in the trace. It gives the call followed, and the tokens."""
        with_prompt = (row for row, tokens in enumerate(self._input_tokens) if tokens)
        order = sorted(with_prompt, key=self._starts.__getitem__)
        if not order:
            raise CannotRun(f"{self._name} holds no call with a prompt")
        trace, first_start = Trace(), self._starts[order[0]]
        for number, row in enumerate(order):
            sizes = self._input_tokens[row], max(1, self._output_tokens[row])
            trace.add(round(self._starts[row] - first_start, START_DECIMALS), *sizes, *sharing(row, number))
        if without_prompt := len(self._starts) - len(order):
            trace.notes.append(f"Calls left out as they have no input tokens: {without_prompt:,}")
        if without_answer := sum(not self._output_tokens[row] for row in order):
            trace.notes.append(f"Calls with no output tokens, which are given one: {without_answer:,}")
        return trace
