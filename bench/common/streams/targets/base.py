"""What a trial needs from a target."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path

from bench.common.apis import APIS, Api
from bench.common.processes import Launch
from bench.common.streams.client import Tally


@dataclass(frozen=True)
class Site:
    """Where a target runs for one trial."""

    directory: Path
    port: int
    upstream_port: int
    streams: int
    upstream_scheme: str = "http"
    # Who signed the certificate of an upstream that speaks TLS.
    authority: Path | None = None
    # The variables that the target needs to reach the upstream.
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def upstream_url(self) -> str:
        return f"{self.upstream_scheme}://127.0.0.1:{self.upstream_port}"


class Target:
    """As it stands, the direct path: nothing between the load and the upstream."""

    name = "direct"
    workers = 1
    metrics_path: str | None = None
    apis: tuple[Api, ...] = tuple(APIS.values())
    clients_ask_for_usage = True
    # The target whose CPU this one's is a multiple of.
    yardstick = "nginx"

    def missing(self) -> str | None:
        """Why it cannot be run on this machine."""
        return None

    def unfit_for(self, api: Api) -> str | None:
        """Why it cannot be sent this API's calls here."""
        return self.missing() or (None if api in self.apis else f"not set up for {api.name} calls")

    def version(self) -> str | None:
        return None

    def reaching(self, site: Site, cpus: set[int] | None) -> AbstractContextManager[Site]:
        """Runs, on these CPUs, whatever stands between it and the upstream, and yields the site as it then is."""
        return nullcontext(site)

    def prepare(self, site: Site) -> Launch | None:
        """Writes its configuration, and says how to start it."""
        return None

    def await_readiness(self, site: Site, pid: int) -> None:
        """Returns once it has finished starting, if that is later than when it listens."""

    def audit(self, site: Site, tally: Tally) -> list[str]:
        """Any sign that it skipped its work. Called after the load, while it still runs."""
        return []

    def audit_analysis(self, site: Site, tally: Tally) -> list[str]:
        """Any sign that it saved CPU by cutting its analysis short. Called after `audit`."""
        return []


def installed_version(package: str, program: str | Path) -> str:
    """Read from the program's own environment, since `--version` may import a whole package, which takes seconds."""
    libraries = [str(path) for path in Path(program).resolve().parent.parent.glob("lib/python*/site-packages")]
    return next((found.version for found in distributions(name=package, path=libraries)), "(version unknown)")
