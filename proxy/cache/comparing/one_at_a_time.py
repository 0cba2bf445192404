"""Runs pieces of work that yield strictly one after another, although their callers take turns."""

from collections import deque
from typing import Any, Generic

from proxy.model import Steps, T


class _Work(Generic[T]):
    def __init__(self, steps: Steps[T]) -> None:
        self.steps = steps
        self.result: T
        self.error: Exception | None = None
        self.done = False

    def step(self) -> None:
        try:
            next(self.steps)
        except StopIteration as end:
            self.result, self.done = end.value, True
        except Exception as error:
            self.error, self.done = error, True


class OneAtATime:
    """Nobody waits idle: a caller whose work is not first in the queue spends its turns on the work that is."""

    def __init__(self) -> None:
        self._queue: deque[_Work[Any]] = deque()

    def run(self, steps: Steps[T]) -> Steps[T]:
        work, queue = _Work(steps), self._queue
        queue.append(work)
        while not work.done:
            queue[0].step()
            if queue[0].done:
                queue.popleft()
            if not work.done:
                yield
        if work.error:
            raise work.error
        return work.result
