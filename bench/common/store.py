"""A real Valkey server on loopback, which can be killed and started again, empty."""

import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from bench.common.processes import CouldNotRun
from bench.common.sockets import free_port
from bench.common.waiting import wait_until

PASSWORD = "store-password"


class Valkey:
    def __init__(self, folder: Path) -> None:
        if not (program := shutil.which("valkey-server")):
            raise CouldNotRun("valkey-server is not on PATH")
        self._program, self._folder, self.port = program, folder, free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}"
        self.start()

    def start(self) -> None:
        command = [self._program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        command += ["--requirepass", PASSWORD, "--logfile", "valkey.log"]
        self.process = subprocess.Popen(command, cwd=self._folder, stdin=subprocess.DEVNULL, start_new_session=True)
        try:
            wait_until(self._accepts, "valkey-server did not start")
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _accepts(self) -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1):
            return True
        return False
