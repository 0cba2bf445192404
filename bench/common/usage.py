"""CPU time and resident memory of a process and its descendants."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

# A tree is at rest once each process has used little CPU for longer than tokenpulse's history waits between batches.
_REST_SECONDS = 0.3
_RESTING_CPU_SHARE = 0.03
LONGEST_WAIT_FOR_REST_SECONDS = 30


class ProcessTree:
    """The tree as it is now. Listing it is slow, so do that outside the measured window."""

    def __init__(self, pid: int | None) -> None:
        self._processes: list[psutil.Process] = []
        if pid is not None:
            with suppress(psutil.NoSuchProcess):
                root = psutil.Process(pid)
                self._processes = [root, *root.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(self.cpu_seconds_by_process().values())

    def cpu_seconds_by_process(self) -> dict[int, float]:
        """A child that has ended counts towards its parent."""
        seconds = {}
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                own = _precise_cpu_seconds(process.pid) or times.user + times.system
                seconds[process.pid] = own + times.children_user + times.children_system
        return seconds

    def await_rest(self) -> float | None:
        """Returns for how long it stayed busy, to within a period of rest, or None if it never came to rest."""
        start = time.monotonic()
        if not self._processes:
            return 0
        while (busy_for := time.monotonic() - start) < LONGEST_WAIT_FOR_REST_SECONDS:
            before = self.cpu_seconds_by_process()
            time.sleep(_REST_SECONDS)
            used = [seconds - before[pid] for pid, seconds in self.cpu_seconds_by_process().items()]
            if max(used, default=0) < _RESTING_CPU_SHARE * _REST_SECONDS:
                return busy_for
        return None

    def running_module(self, module: str) -> set[int]:
        """The processes that were started as `python -m MODULE`."""
        found = set()
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                if module in process.cmdline():
                    found.add(process.pid)
        return found

    def busy_seconds(self) -> dict[int, float]:
        """By process, for how long its main thread has run or waited for a CPU. Empty where Linux does not say."""
        busy = {}
        for process in self._processes:
            with suppress(OSError):
                ran, waited, _ = Path(f"/proc/{process.pid}/schedstat").read_text().split()
                busy[process.pid] = (int(ran) + int(waited)) / 1e9
        return busy

    def resident_bytes(self) -> int:
        total = 0
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total


def _precise_cpu_seconds(pid: int) -> float | None:
    """User plus system time of all threads, in nanoseconds rather than the 10 ms ticks of /proc."""
    if sys.platform == "linux":
        with suppress(OSError):
            # The id that clock_getcpuclockid(3) returns; Python does not wrap it.
            return time.clock_gettime((~pid << 3) | 2)
    return None
