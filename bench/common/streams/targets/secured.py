"""A target before an upstream that is reached as real ones are: over TLS, HTTP/2 or an egress proxy.

nginx gives the upstream its TLS. It and the egress proxy run on the load's CPUs, so the CPU figure is the target's
alone, while the delays include theirs.
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace

from bench.common.certificates import SERVER_NAME, Certificates
from bench.common.egress import EgressProxy
from bench.common.processes import Launch, running
from bench.common.sockets import deaf_port, free_port
from bench.common.streams.targets.base import Site
from bench.common.streams.targets.nginx import Nginx
from bench.common.streams.targets.tokenpulse import Tokenpulse

# A call over any other protocol is refused, so that a silent fallback cannot pass for the one being measured.
_TLS_DIRECTIVES = """
        access_log off;
        ssl_protocols TLSv1.3;
        ssl_certificate {certificates.certificate};
        ssl_certificate_key {certificates.key};
        if ($request ~ "^POST .* HTTP/(?!{version})") {{ return 505; }}
"""
_TLS_CLIENT_DIRECTIVES = """
        proxy_ssl_protocols TLSv1.3;
        proxy_ssl_verify on;
        proxy_ssl_trusted_certificate {authority};
        proxy_ssl_name {name};
"""


@contextmanager
def _behind_tls(site: Site, cpus: set[int] | None, http2: bool = False) -> Iterator[Site]:
    certificates = Certificates.issue(site.directory)
    front = replace(site, directory=site.directory / "front", port=free_port())
    front.directory.mkdir()
    directives = _TLS_DIRECTIVES.format(certificates=certificates, version=2 if http2 else 1)
    launch = Nginx().launch(front, "ssl http2" if http2 else "ssl", directives)
    with running(replace(launch, tls=certificates.for_a_client()), front.port, site.directory / "front.out", cpus):
        yield replace(site, upstream_scheme="https", upstream_port=front.port, authority=certificates.authority)


class SecuredNginx(Nginx):
    name = "nginx-tls"

    def reaching(self, site: Site, cpus: set[int] | None) -> AbstractContextManager[Site]:
        return _behind_tls(site, cpus)

    def prepare(self, site: Site) -> Launch:
        return self.launch(site, directives=_TLS_CLIENT_DIRECTIVES.format(authority=site.authority, name=SERVER_NAME))


class SecuredTokenpulse(Tokenpulse):
    yardstick = SecuredNginx.name

    def __init__(self, name: str, workers: int, http2: bool = False, egress: bool = False) -> None:
        super().__init__(name, workers)
        self._http2, self._egress = http2, egress

    def missing(self) -> str | None:
        return Nginx().missing()

    @contextmanager
    def reaching(self, site: Site, cpus: set[int] | None) -> Iterator[Site]:
        with ExitStack() as stack:
            site = stack.enter_context(_behind_tls(site, cpus, self._http2))
            port = site.upstream_port
            environment = {"TOKENPULSE_CA_FILE": str(site.authority), "TOKENPULSE_HTTP2": str(self._http2)}
            if self._egress:
                egress_port, port = free_port(), stack.enter_context(deaf_port())
                ports = map(str, (egress_port, port, site.upstream_port))
                egress = Launch([sys.executable, "-m", EgressProxy.__module__, *ports], ready_status=403)
                stack.enter_context(running(egress, egress_port, site.directory / "egress.out", cpus))
                environment["TOKENPULSE_EGRESS_PROXY"] = f"http://127.0.0.1:{egress_port}"
            yield replace(site, upstream_port=port, environment=environment)
