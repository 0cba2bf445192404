"""A long log's findings, from a second process.

The first process reads the log and counts each call. The second puts the calls' evidence in order and watches it.
That is the lighter half, so whenever the second is about to run out of work, it is sent the lines and makes their
evidence itself. It ends when its input does, and so outlives nobody.

A short log's findings are made in the first process, and so are any log's where no process can be started.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import repeat
from typing import IO, cast

from proxy.diagnose.figures import Figures, figures_of
from proxy.diagnose.findings.evidence import Evidence, decode_evidence, encode_evidence, evidence_of
from proxy.diagnose.findings.finding import Json
from proxy.diagnose.record import Record, read_record
from proxy.diagnose.watching import OutOfOrder, Watching, start_watching
from proxy.errors import CannotRun
from proxy.model import run_steps

# The findings of fewer calls take less time than a process takes to start.
MIN_CALLS = 8000
# With this many batches waiting, either process may pause for a tenth of a second without holding up the other.
FEW_BATCHES = 8
MOST_BATCHES = 32

# Encoded evidence, or the lines of records and their starts.
_Batch = bytes | tuple[Sequence[bytes], Sequence[float]]


def has_a_second_core() -> bool:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (cores or 1) > 1


class WatchApart:
    """Add every call, and then `finish`. Either may raise OutOfOrder. Whatever happens, `close`."""

    def __init__(self, target_seconds: float | None, in_order: bool) -> None:
        self._target_seconds, self._in_order = target_seconds, in_order
        self._first_calls: list[Evidence] = []
        # Once it is known who watches the calls, one of these is set.
        self._helper: _Helper | None = None
        self._here: Watching | None = None

    def add(
        self, lines: Sequence[bytes], records: Sequence[Record], starts: Sequence[float], figures: Sequence[Figures]
    ) -> None:
        if self._helper and self._helper.is_short_of_work:
            self._helper.send((lines, starts))
            return
        calls = list(map(evidence_of, records, starts, figures, repeat(self._target_seconds)))
        if self._helper:
            self._helper.send(encode_evidence(calls))
        elif self._here:
            self._here.add(calls)
        else:
            self._first_calls += calls
            if len(self._first_calls) >= MIN_CALLS:
                self._start_helper()

    def finish(self) -> list[Json]:
        if self._helper:
            return self._helper.finish()
        return run_steps((self._here or self._watch_here()).findings(None, ()))

    def close(self) -> None:
        if self._helper:
            self._helper.close()

    def _start_helper(self) -> None:
        try:
            self._helper = _Helper()
        except OSError:
            self._here = self._watch_here()
        else:
            self._helper.send((self._target_seconds, self._in_order, gc.get_threshold()))
            self._helper.send(encode_evidence(self._first_calls))
        self._first_calls = []

    def _watch_here(self) -> Watching:
        watching = start_watching(self._target_seconds, self._in_order)
        watching.add(self._first_calls)
        return watching


class _Helper:
    """The second process, as the first sees it. It is sent the options, each batch and None, and answers once."""

    def __init__(self) -> None:
        # The answer has a pipe of its own, since whatever Python loads as it starts may print.
        ours, theirs = os.pipe()
        try:
            self._process = subprocess.Popen(
                # It imports from where this process does, and not from the current folder.
                [sys.executable, "-P", "-m", __name__, str(theirs)],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs],
                # Ctrl+C is for the first process to answer.
                process_group=0,
            )
        except OSError:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        self._input, self._output = cast(IO[bytes], self._process.stdin), os.fdopen(ours, "rb")
        # A pipe holds less than one batch, so a thread does the waiting.
        self._writer = ThreadPoolExecutor(max_workers=1)
        self._waiting: deque[Future[None]] = deque()

    @property
    def is_short_of_work(self) -> bool:
        return len(self._waiting) < FEW_BATCHES

    def send(self, message: object) -> None:
        self._waiting.append(self._writer.submit(self._write, message))
        self._wait_for_writes(most_left=MOST_BATCHES)

    def finish(self) -> list[Json]:
        self.send(None)
        self._wait_for_writes(most_left=0)
        return self._answer()

    def close(self) -> None:
        self._process.kill()
        self._writer.shutdown(cancel_futures=True)
        with suppress(BrokenPipeError):
            self._input.close()
        self._output.close()
        self._process.wait()

    def _wait_for_writes(self, most_left: int) -> None:
        waiting = self._waiting
        while waiting and (waiting[0].done() or len(waiting) > most_left):
            try:
                waiting.popleft().result()
            except BrokenPipeError:
                # It has stopped reading, and its answer raises the reason.
                self._answer()

    def _write(self, message: object) -> None:
        self._input.write(pickle.dumps(message))
        self._input.flush()

    def _answer(self) -> list[Json]:
        try:
            answer: list[Json] | OutOfOrder = pickle.load(self._output)
        except (EOFError, pickle.UnpicklingError):
            raise CannotRun("the process that was looking for findings ended early") from None
        if isinstance(answer, OutOfOrder):
            raise answer
        return answer


def _evidence_in(batch: _Batch, target_seconds: float | None) -> list[Evidence]:
    if isinstance(batch, bytes):
        return decode_evidence(batch)
    lines, starts = batch
    # The first process sends only lines that it could read.
    records = cast(list[Record], list(map(read_record, lines)))
    return list(map(evidence_of, records, starts, list(map(figures_of, records)), repeat(target_seconds)))


def _watch(messages: IO[bytes]) -> list[Json] | OutOfOrder:
    target_seconds, in_order, collection_thresholds = pickle.load(messages)
    gc.set_threshold(*collection_thresholds)
    watching = start_watching(target_seconds, in_order)
    try:
        while (batch := pickle.load(messages)) is not None:
            watching.add(_evidence_in(batch, target_seconds))
    except OutOfOrder as error:
        return error
    return run_steps(watching.findings(None, ()))


if __name__ == "__main__":
    # Each of these means that the first process has gone.
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError), open(int(sys.argv[1]), "wb") as answers:
        pickle.dump(_watch(sys.stdin.buffer), answers)
