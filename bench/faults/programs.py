"""The proxies and the replicas as processes, which a run may kill and start again. Most methods block."""

import os
import signal
import threading
import urllib.request
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from bench.common.metrics_page import values
from bench.common.processes import CouldNotRun, Launch, running
from bench.common.waiting import has_ended, wait_until

# Longer than a busy supervisor takes to answer.
_SCRAPE_SECONDS = 30
_COUNTERS = ("records_lost", "log_lines_lost", "history_records_lost", "worker_restarts")
_WORKER_MODULE = "proxy.runtime.workers"


class Program:
    process: psutil.Process

    def __init__(self, name: str, launch: Launch, port: int, folder: Path) -> None:
        self.name, self.port, self._launch, self._folder = name, port, launch, folder
        self.outputs: list[Path] = []
        self._life = ExitStack()
        # A run that is interrupted may stop the program while a thread is still starting it.
        self._starting = threading.Lock()

    def start(self) -> None:
        with self._starting:
            self.outputs.append(self._folder / f"{self.name} (life {len(self.outputs) + 1}).txt")
            pid = self._life.enter_context(running(self._launch, self.port, self.outputs[-1], None))
            self.process = psutil.Process(pid)

    def stop(self) -> None:
        """Raises CouldNotRun if it had ended by itself."""
        with self._starting:
            self._life.close()

    def kill(self) -> None:
        """With its workers, as when its container is killed."""
        processes = [self.process, *self.process.children()]
        # It leads its own group.
        os.killpg(self.process.pid, signal.SIGKILL)
        self._see_out(processes)

    def _see_out(self, processes: list[psutil.Process]) -> None:
        wait_until(lambda: all(map(has_ended, processes)), f"a process of {self.name} lived on")
        with suppress(CouldNotRun):
            self.stop()


class Proxy(Program):
    def workers(self) -> list[psutil.Process]:
        """The oldest first."""
        workers = []
        for child in self.process.children():
            with suppress(psutil.NoSuchProcess):
                if _WORKER_MODULE in child.cmdline():
                    workers.append((child.create_time(), child.pid, child))
        return [child for _, _, child in sorted(workers)]

    def kill_supervisor(self) -> None:
        """Returns when the workers have finished their calls and left, as they must."""
        processes = [self.process, *self.workers()]
        self.process.kill()
        self._see_out(processes)

    def gauge(self, name: str) -> list[float]:
        return values(self._scrape(name), f"tokenpulse_{name}")

    def counters(self) -> Counter[str]:
        """What it has counted as lost or replaced in this life."""
        page = self._scrape(*_COUNTERS)
        return Counter({name: round(sum(values(page, f"tokenpulse_{name}_total"))) for name in _COUNTERS})

    def _scrape(self, *names: str) -> str:
        """Only the lines of these metrics, since parsing the whole page would hold up the clients."""
        tls = self._launch.tls
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
        url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/metrics"
        try:
            with opener.open(url, timeout=_SCRAPE_SECONDS) as answer:
                lines = answer.read().decode().splitlines(keepends=True)
        except OSError as error:
            raise CouldNotRun(f"{self.name} did not serve its metrics: {error}") from None
        starts = tuple(f"tokenpulse_{name}" for name in names)
        return "".join(line for line in lines if line.startswith(starts))
