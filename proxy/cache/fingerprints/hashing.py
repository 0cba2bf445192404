"""Keyed summaries of text. Without the key, none can be tested against a guess."""

import string
from functools import lru_cache
from hashlib import blake2b, shake_128
from zlib import adler32

HASH_BYTES = 8
SECRET_BYTES = 32
# Values and JSON are compared only with a few of their like, so half a hash is enough.
SHORT_HASH_MASK = 2**32 - 1
# Started at zero, the low half of Adler-32 is the plain sum of the bytes modulo this, and far faster than `sum`.
SUM_MODULUS = 65521
# Drawing a scope's scores is most of the cost of a Hasher, so those of this many are kept. Each takes half a kilobyte.
RECENT_SCOPES = 256
_LOW_HALF = 0xFFFF


def utf8(text: str) -> bytes:
    """JSON can spell half a surrogate pair, which strict UTF-8 would refuse."""
    return text.encode("utf-8", "surrogatepass")


def sum_of_scores(data: bytes, scores: bytes) -> int:
    """The sum of `scores[byte]` over the data, modulo SUM_MODULUS."""
    return adler32(data.translate(scores), 0) & _LOW_HALF


class Hasher:
    """For one scope: the same text under another route or credential has other hashes."""

    def __init__(self, key: bytes, scope: bytes) -> None:
        self.secret = secret = blake2b(scope, key=key, digest_size=SECRET_BYTES).digest()
        self.scope = int.from_bytes(blake2b(secret, digest_size=HASH_BYTES).digest())
        self.letter_scores = _letter_scores(secret)
        self._keyed = blake2b(key=secret, digest_size=HASH_BYTES)

    def begin(self, data: bytes = b"") -> blake2b:
        """A keyed hash that has taken in `data`, and to which more can be added."""
        state = self._keyed.copy()
        state.update(data)
        return state

    def hash(self, data: bytes) -> int:
        return int.from_bytes(self.begin(data).digest())

    def short_hash(self, data: bytes) -> int:
        return self.hash(data) & SHORT_HASH_MASK

    def letter_sum(self, data: bytes) -> int:
        """A sum over letters and punctuation, modulo SUM_MODULUS: blind to order, digits and spaces.

        Sums add up, so any stretch of chunks can be compared with any stretch of text.
        """
        return sum_of_scores(data, self.letter_scores)


@lru_cache(RECENT_SCOPES)
def _letter_scores(secret: bytes) -> bytes:
    """A secret score for each of the 256 bytes. Digits and white space score zero, and nothing else does."""
    scores = bytearray(shake_128(secret).digest(256).replace(b"\0", b"\1"))
    for byte in (string.digits + string.whitespace).encode():
        scores[byte] = 0
    return bytes(scores)
