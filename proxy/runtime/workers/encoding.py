"""The two messages that every call sends. Each is dozens of small objects, which pickle would be slow at."""

from array import array
from operator import attrgetter

import msgspec

from proxy.cache.comparing.index_keys import IndexKeys
from proxy.cache.digesting import Digest, Facts
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.dialects.prompt import Segment
from proxy.observe.call import Observation


class _FlatDigest(msgspec.Struct, array_like=True):
    facts: Facts
    scope: int
    settings: dict[str, int]
    possible_settings: dict[str, int]
    breakpoints: dict[int, int]
    columns: list[bytes]
    prefix_sums: bytes
    anchors: list[int]
    # Each segment's field of the request, one a line. One string is encoded faster than many.
    fields: str


_encode = msgspec.msgpack.Encoder().encode
_decode_flat = msgspec.msgpack.Decoder(_FlatDigest).decode
encode_observation = _encode
decode_observation = msgspec.msgpack.Decoder(Observation).decode


def encode_digest(digest: Digest, segments: list[Segment]) -> bytes:
    facts, fingerprint, keys = digest
    tables = fingerprint.settings, fingerprint.possible_settings, fingerprint.breakpoints
    columns = list(map(bytes, fingerprint.columns()))
    sums, fields = bytes(keys.prefix_sums), "\n".join(map(attrgetter("where"), segments))
    return _encode(_FlatDigest(facts, fingerprint.scope, *tables, columns, sums, keys.anchors, fields))


def decode_digest(data: bytes) -> tuple[Digest, list[str]]:
    """With each segment's field."""
    flat = _decode_flat(data)
    fingerprint = Fingerprint(
        flat.scope, flat.settings, breakpoints=flat.breakpoints, possible_settings=flat.possible_settings
    )
    fingerprint.fill_columns(flat.columns)
    keys = IndexKeys(fingerprint, array("Q", flat.prefix_sums), flat.anchors)
    return Digest(flat.facts, fingerprint, keys), flat.fields.split("\n")
