"""A real PostgreSQL server on loopback, which can be stopped, killed, frozen and started again."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import psutil
import psycopg

from bench.common.processes import CouldNotRun
from bench.common.sockets import free_port
from bench.common.waiting import has_ended, wait_until

PASSWORD = "open-sesame"
# The server refuses to run as root.
_AS_USER: dict[str, Any] = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def programs_folder() -> Path | None:
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).parent if found else None


class Postgres:
    def __init__(self, folder: Path) -> None:
        if not (programs := programs_folder()):
            raise CouldNotRun("PostgreSQL is not installed")
        self._programs, self._folder, self.port = programs, folder, free_port()
        self._numbers = count()
        (folder / "password").write_text(PASSWORD)
        if _AS_USER:
            shutil.chown(folder, _AS_USER["user"])
        options = ["-D", "data", "-U", "pulse", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"]
        subprocess.run([programs / "initdb", *options], cwd=folder, check=True, capture_output=True, **_AS_USER)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://pulse:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        name = f"history{next(self._numbers)}"
        run_sql(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self) -> None:
        command = [self._programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self._process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL, **_AS_USER)
        wait_until(self._answers, "PostgreSQL did not start")

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def kill(self) -> None:
        """All its processes at once, as when its container is killed."""
        with self.frozen() as processes:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self._process.wait()
        wait_until(lambda: all(map(has_ended, processes)), "PostgreSQL did not end")

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self) -> Iterator[list[psutil.Process]]:
        main = psutil.Process(self._process.pid)
        main.suspend()
        children = main.children()
        try:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
            yield [*children, main]
        finally:
            for process in (*children, main):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def _answers(self) -> bool:
        with suppress(psycopg.OperationalError):
            return bool(run_sql(self.url(), "SELECT 1"))
        return False


def run_sql(url: str, sql: str) -> list[tuple[Any, ...]] | None:
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    # In a folder of its own, since the server's user may not enter the caller's.
    with tempfile.TemporaryDirectory(prefix="tokenpulse-postgres-") as folder:
        server = Postgres(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()
