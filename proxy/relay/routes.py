"""Which upstream a path belongs to. Only the configuration names hosts and base paths."""

import re
from urllib.parse import unquote_to_bytes

from proxy.model import Headers
from proxy.relay.destination import Destination
from proxy.relay.usage.acceptance import Acceptance
from proxy.settings.addresses import port_of, url_of
from proxy.settings.schema import DEFAULT_ROUTE, RouteSettings, Settings

VERSION = re.compile(r"v\d+[a-z0-9]*")


class Route:
    def __init__(self, name: str, settings: RouteSettings, prefix: str) -> None:
        self.name = name
        self.settings = settings
        self.prefix = prefix
        urls = [url_of(entry) for entry in settings.entries]
        # Replicas serve one API, so the first stands for all in hints and in telling the dialect.
        self.url = urls[0]
        # httpx works these out anew each time that it is asked.
        self.host, self.port, self.netloc = self.url.host, port_of(self.url), self.url.netloc
        self.base_path = self.url.raw_path.rstrip(b"/")
        last = self.base_path.rpartition(b"/")[2]
        self._version = last if VERSION.fullmatch(last.decode()) else None
        self._has_base_path = any(url.raw_path.rstrip(b"/") for url in urls)
        # Replicas come and go, so their set makes its own destinations. Making these too reports bad proxy variables
        # or certificates now, and keeps the certificates loaded.
        self._configured = [Destination(url, settings) for url in urls]
        self.destination = self._configured[0] if settings.upstream else None
        self.usage_acceptance = Acceptance(self.host) if settings.add_usage else None

    def signature_hint(self, headers: Headers) -> str | None:
        sent = dict(headers)
        if sent.get(b"authorization", b"").startswith(b"AWS4-") and sent.get(b"host") != self.netloc:
            return (
                "a SigV4 request was signed for the proxy's address, so the upstream will reject it; "
                "sign for the real host, as docs/providers.md shows"
            )
        return None

    def escapes(self, rest: bytes) -> bool:
        """Whether any server's reading of dot segments could leave the base path."""
        if not self._has_base_path or not (b".." in rest or b"%" in rest):
            return False
        decoded = unquote_to_bytes(rest)
        twice = unquote_to_bytes(decoded)
        readings = (
            [unquote_to_bytes(segment) for segment in rest.split(b"/")],
            decoded.split(b"/"),
            re.split(rb"[/\\]", decoded),
            re.split(rb"[/\\]", twice),
        )
        return any(_climbs_out(segments) for segments in readings)

    def path_hint(self, rest: bytes, status: int | None) -> str | None:
        """For the usual slips: the version on both sides, or on neither."""
        if self._version and rest[1:].partition(b"/")[0] == self._version:
            last = self._version.decode()
            return (
                f"/{last} is in both the upstream and the client's base_url, so calls go to /{last}/{last}/...; "
                "remove it from one of them"
            )
        if status == 404 and not self.base_path and rest in (b"/chat/completions", b"/responses", b"/embeddings"):
            return f"the upstream has no {rest.decode()}; the client's base_url probably needs /v1 at its end"
        return None


def _climbs_out(segments: list[bytes]) -> bool:
    depth = 0
    for segment in segments:
        name = segment.partition(b";")[0]
        depth += -1 if name == b".." else name not in (b"", b".")
        if depth < 0:
            return True
    return False


class Routes:
    def __init__(self, settings: Settings) -> None:
        self.all = [
            Route(name, route, prefix="" if settings.relays_every_path and name == DEFAULT_ROUTE else f"/{name}")
            for name, route in settings.all_routes().items()
        ]
        self._by_prefix = {route.prefix.encode(): route for route in self.all}

    def match(self, raw_path: bytes) -> tuple[Route, bytes] | None:
        """The route, and the rest of the path exactly as it was sent."""
        if not raw_path.startswith(b"/"):
            return None
        prefix = b"/" + raw_path[1:].partition(b"/")[0]
        if route := self._by_prefix.get(prefix):
            return route, raw_path[len(prefix) :]
        if route := self._by_prefix.get(b""):
            return route, raw_path
        return None

    def close(self) -> None:
        for route in self.all:
            if route.destination:
                route.destination.upstream.close()
