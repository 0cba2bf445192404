"""The only changes that the relay makes to a message, but for those of `usage/`.

Headers are valid and their names are in lower case, as the parsers on both sides give them.
"""

from proxy.framing import EVENT_STREAM_TYPE, JSON_LINES_TYPES, SSE_TYPE
from proxy.model import Headers

HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding "
    b"upgrade".split()
)
STREAM_TYPES = tuple(media_type.encode() for media_type in (SSE_TYPE, EVENT_STREAM_TYPE, *JSON_LINES_TYPES))
UPGRADE = [(b"connection", b"Upgrade"), (b"upgrade", b"websocket")]
ID_HEADER = b"x-tokenpulse-id"
OUR_PREFIX = b"x-tokenpulse-"
# What `Connection` usually says, neither of which names a header that is not hop-by-hop already.
USUAL_CONNECTION = (b"keep-alive", b"Keep-Alive")
ABOUT_BUFFERING = (b"cache-control", b"x-accel-buffering")


def to_upstream(headers: Headers, host: bytes) -> Headers:
    kept, framing, named = [(b"host", host)], [], []
    for header in headers:
        name = header[0]
        if name not in HOP_BY_HOP:
            if name != b"host" and not name.startswith(OUR_PREFIX):
                kept.append(header)
        elif name == b"transfer-encoding":
            framing.append(header)
        elif name == b"connection" and header[1] not in USUAL_CONNECTION:
            named.append(header[1])
    if named:
        kept[1:] = _without_named(kept[1:], named)
    return kept + framing


def to_client(headers: Headers, call_id: str, stream: bool = False) -> Headers:
    """`stream` is for one that its media type does not give away."""
    kept, named = [], []
    for header in headers:
        name = header[0]
        if name not in HOP_BY_HOP:
            if name != ID_HEADER:
                kept.append(header)
            if name == b"content-type" and header[1].lower().startswith(STREAM_TYPES):
                stream = True
        elif name == b"connection" and header[1] not in USUAL_CONNECTION:
            named.append(header[1])
    if named:
        kept = _without_named(kept, named)
    if stream:
        kept = _against_buffering(kept)
    kept.append((ID_HEADER, call_id.encode()))
    return kept


def _without_named(headers: Headers, connection_values: list[bytes]) -> Headers:
    named = {token.strip() for token in b",".join(connection_values).lower().split(b",")}
    # Without its length, a body would be read as the next request.
    named.discard(b"content-length")
    return [header for header in headers if header[0] not in named]


def _against_buffering(headers: Headers) -> Headers:
    kept, directives = [], []
    for header in headers:
        if header[0] not in ABOUT_BUFFERING:
            kept.append(header)
        elif header[0] == b"cache-control" and header[1]:
            directives.append(header[1])
    if b"no-transform" not in b",".join(directives).lower():
        directives.append(b"no-transform")
    return [*kept, (b"cache-control", b", ".join(directives)), (b"x-accel-buffering", b"no")]
