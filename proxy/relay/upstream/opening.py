"""Opens a route's connections under one deadline, and knows at each step who is keeping it waiting."""

import asyncio
import ssl
from collections.abc import Sequence
from dataclasses import dataclass

import httpx

from proxy.relay.failures import Failure
from proxy.relay.upstream.answer import Connection
from proxy.relay.upstream.dial import Address, dial
from proxy.relay.upstream.egress import EgressProxy, egress_proxy
from proxy.relay.upstream.failures import EGRESS_PROXY, TUNNEL_TOO_SLOW, UPSTREAM, Party
from proxy.relay.upstream.http1 import Forwarding, Http1Connection
from proxy.relay.upstream.http2 import Http2Connection
from proxy.relay.upstream.interface import UpstreamError
from proxy.relay.upstream.tls import read_trust
from proxy.relay.upstream.tunnels import connect_tunnel, socks_tunnel
from proxy.relay.upstream.wire import Wire
from proxy.relay.watchdog import Watchdog
from proxy.settings.schema import RouteOptions

# The protocols' names in a TLS handshake (ALPN).
HTTP1, HTTP2 = "http/1.1", "h2"


@dataclass(slots=True)
class _Attempt:
    """How far an opening has come."""

    if_too_slow: Failure
    wire: Wire | None = None


class Opener:
    def __init__(self, url: httpx.URL, settings: RouteOptions, address: str | None) -> None:
        """With an IP `address`, that is dialled, and the certificate must still be for the URL's host."""
        dialled = url.copy_with(host=address) if address else url
        egress = egress_proxy(url, settings.egress_proxy)
        self._address = Address.of(dialled)
        self._named = Address.of(url)
        self._origin = b"%b://%b" % (url.raw_scheme, dialled.netloc)
        self._secure = url.scheme == "https"
        self._egress = EgressProxy.parse(egress) if egress else None
        self._protocols = (HTTP2, HTTP1) if settings.http2 else (HTTP1,)
        self._timeout_seconds = settings.connect_timeout_seconds
        needs_trust = self._secure or (self._egress and self._egress.scheme == "https")
        self._trust = read_trust(settings.ca_file) if needs_trust else None

    async def open(self, for_upgrade: bool) -> Connection:
        """Raises UpstreamError. If it raises or is cancelled, it has closed what it opened."""
        attempt = _Attempt((EGRESS_PROXY if self._egress else UPSTREAM).too_slow())
        try:
            async with asyncio.timeout(None) as timeout:
                # Unlike a fixed time, it does not blame the peer for a pause of ours.
                watchdog = Watchdog(self._timeout_seconds, lambda: timeout.reschedule(0))
                try:
                    return await self._open(attempt, for_upgrade)
                finally:
                    watchdog.stop()
        except BaseException as error:
            if attempt.wire:
                attempt.wire.abort()
            if isinstance(error, TimeoutError):
                raise UpstreamError(attempt.if_too_slow) from None
            raise

    async def _open(self, attempt: _Attempt, for_upgrade: bool) -> Connection:
        egress = self._egress
        if egress is None:
            wire = attempt.wire = await Wire.over(await dial(self._address, UPSTREAM))
        elif egress.speaks_socks:
            sock = await dial(egress.address, EGRESS_PROXY)
            attempt.if_too_slow = TUNNEL_TOO_SLOW
            await socks_tunnel(sock, egress, self._address)
            wire = attempt.wire = await Wire.over(sock)
        else:
            wire = attempt.wire = await Wire.over(await dial(egress.address, EGRESS_PROXY))
            if egress.scheme == "https":
                await self._start_tls(wire, egress.address, EGRESS_PROXY, [HTTP1])
            # Most egress proxies allow tunnels only to port 443, but few can forward a WebSocket without one.
            if not self._secure and not for_upgrade:
                return Http1Connection(wire, Forwarding(self._origin, egress.authorization))
            attempt.if_too_slow = TUNNEL_TOO_SLOW
            await connect_tunnel(wire, egress, self._address)

        if self._secure:
            attempt.if_too_slow = UPSTREAM.too_slow()
            chosen = await self._start_tls(wire, self._named, UPSTREAM, [HTTP1] if for_upgrade else self._protocols)
            if chosen == HTTP2:
                return Http2Connection(wire)
        return Http1Connection(wire)

    async def _start_tls(self, wire: Wire, peer: Address, party: Party, protocols: Sequence[str]) -> str | None:
        assert self._trust is not None
        tunnelled = party is UPSTREAM and self._egress is not None
        try:
            return await wire.start_tls(self._trust, peer.host, protocols, tunnelled)
        except ssl.SSLCertVerificationError as error:
            raise UpstreamError(party.bad_certificate(error.verify_message)) from None
        except (OSError, ValueError):
            raise UpstreamError(party.failed_handshake()) from None
