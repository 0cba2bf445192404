"""The ways in which the proxy is deployed for a run. Every one is held to the same checks."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Variant:
    name: str
    tls_listener: bool = False
    # HTTP/2 is agreed in the TLS handshake, and only TLS is sent through CONNECT, so both of those need this.
    tls_upstream: bool = False
    http2: bool = False
    egress: bool = False
    workers: int = 1
    add_usage: bool = False
    # The first proxy is never killed, so that its memory can be followed. A second one is.
    proxies: int = 1
    replicas: int = 0
    store: bool = False
    # Each proxy has a SQLite file of its own, and all share one PostgreSQL.
    history: Literal["memory", "sqlite", "postgres"] = "memory"


VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("plain"),
        Variant("tls", tls_listener=True, tls_upstream=True),
        Variant("http2", tls_upstream=True, http2=True),
        Variant("egress", tls_upstream=True, egress=True),
        Variant("workers", workers=2, proxies=2),
        Variant("add_usage", add_usage=True, workers=2),
        Variant("everything", tls_listener=True, tls_upstream=True, http2=True, egress=True, workers=2),
        Variant("replicas", replicas=3),
        Variant("store", proxies=2, replicas=3, store=True),
        Variant("sqlite", proxies=2, history="sqlite"),
        Variant("postgres", proxies=2, history="postgres"),
        Variant(
            "together",
            tls_listener=True,
            tls_upstream=True,
            workers=2,
            proxies=2,
            replicas=3,
            store=True,
            history="postgres",
        ),
    )
}
