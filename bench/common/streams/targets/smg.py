"""smg: a router in Rust that, like tokenpulse, reads each prompt. It keeps no record of a call."""

import shutil

from bench.common.apis import OPENAI
from bench.common.processes import Launch
from bench.common.rivals import await_servers, rival_launch
from bench.common.streams.targets.base import Site, Target, installed_version


class Smg(Target):
    name = "smg"
    # Started in this way, it answers /v1/messages with a 404.
    apis = (OPENAI,)

    def __init__(self) -> None:
        self._program = shutil.which(self.name) or ""

    def missing(self) -> str | None:
        return None if self._program else "smg is not on PATH"

    def version(self) -> str:
        return installed_version(self.name, self._program)

    def prepare(self, site: Site) -> Launch:
        return rival_launch(self.name, self._program, [site.upstream_url], site.port)

    def await_readiness(self, site: Site, pid: int) -> None:
        await_servers(self.name, site.port, servers=1)
