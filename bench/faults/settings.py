"""The proxy's settings for the run."""

import json
from collections.abc import Mapping
from typing import Any

from bench.common.certificates import Certificates
from bench.faults.variants import Variant

# Short, yet long enough that a healthy call on a busy machine does not reach it.
TIMEOUT_SECONDS = 2.5
# A stalled upload also leaves the upstream silent, so its own timeout has to come first.
UPLOAD_TIMEOUT_SECONDS = 2.0
IDLE_SECONDS = 1.0

# Each route has connections of its own. Most faults share theirs with the healthy calls.
MAIN = "main"
# A POST is never sent twice, so connections that close when idle are kept apart from the healthy calls'.
STALE = "stale"
RACING = "racing"
# A fault of a whole HTTP/2 connection rightly ends every call on it, so this route carries one call at a time.
ALONE = "alone"
# The route whose upstreams are the replicas.
FLEET = "fleet"


def proxy_settings(upstream: str) -> dict[str, Any]:
    return {
        "connect_timeout_seconds": TIMEOUT_SECONDS,
        "read_timeout_seconds": TIMEOUT_SECONDS,
        "upload_timeout_seconds": UPLOAD_TIMEOUT_SECONDS,
        "idle_timeout_seconds": IDLE_SECONDS,
        "egress_proxy": "none",
        "routes": {route: {"upstream": upstream} for route in (MAIN, STALE, RACING, ALONE)},
    }


def variant_settings(variant: Variant, certificates: Certificates) -> dict[str, Any]:
    settings: dict[str, Any] = {"workers": variant.workers, "http2": variant.http2, "add_usage": variant.add_usage}
    if variant.tls_upstream:
        settings["ca_file"] = str(certificates.authority)
    if variant.tls_listener:
        settings |= {"tls_cert_file": str(certificates.certificate), "tls_key_file": str(certificates.key)}
    return settings


def egress_settings(upstream: str, working: str, faulty: Mapping[str, str]) -> dict[str, Any]:
    """Each faulty egress proxy serves one route, named after its fault."""
    settings = proxy_settings(upstream)
    settings["egress_proxy"] = working
    settings["routes"] |= {fault: {"upstream": upstream, "egress_proxy": url} for fault, url in faulty.items()}
    return settings


def as_toml(table: dict[str, Any], prefix: str = "") -> str:
    return "".join(
        as_toml(value, f"{prefix}{key}.") if isinstance(value, dict) else f"{prefix}{key} = {json.dumps(value)}\n"
        for key, value in table.items()
    )
