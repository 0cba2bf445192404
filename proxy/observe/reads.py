"""An answer's reads, and the same as decompressed pieces that each take a short step."""

from collections.abc import Iterator

from proxy.framing.decompress import Decoder
from proxy.framing.dense import MAX_FRAME_ENDS, short_pieces

# Arrival, seconds blocked on the client so far, bytes.
Read = tuple[float, float, bytes]


def decoded_pieces(reads: list[Read], decoder: Decoder) -> Iterator[Read]:
    """Each piece has the times of its read. Iterating may raise Unreadable."""
    if decoder.changes_nothing and not [chunk for _, _, chunk in reads if len(chunk) > MAX_FRAME_ENDS]:
        return iter(reads)
    return (
        (at, waited, piece)
        for at, waited, chunk in reads
        for decoded in decoder.feed(chunk)
        for piece in short_pieces(decoded)
    )
