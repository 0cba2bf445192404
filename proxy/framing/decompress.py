"""Incremental decompression of a side copy, in pieces small enough that a bomb costs neither memory nor a pause."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIECE_BYTES = 16 * 1024
MAX_DECOMPRESSED_BYTES = 128 * 1024 * 1024
# HTTP allows zstd an 8 MB window (RFC 9659); a frame may ask for far more.
ZSTD_WINDOW_LOG = 23
# No real server stacks more, and each one multiplies what a bomb can do.
MAX_CODINGS = 2
# How zlib is told what surrounds the compressed bytes.
_GZIP, _ZLIB, _BARE = 16 + zlib.MAX_WBITS, zlib.MAX_WBITS, -zlib.MAX_WBITS

Stage = Callable[[bytes], Iterator[bytes]]


class Unreadable(Exception):
    """The body cannot be decoded any further."""


class _Zlib:
    def __init__(self, gzip: bool) -> None:
        self._gzip = gzip
        self._inflater: zlib._Decompress | None = None

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._inflater is None or self._inflater.eof:
                self._inflater = zlib.decompressobj(self._container(data[0]))
            inflater = self._inflater
            yield (piece := inflater.decompress(data, PIECE_BYTES))
            while len(piece) == PIECE_BYTES and not inflater.eof:
                yield (piece := inflater.decompress(inflater.unconsumed_tail, PIECE_BYTES))
            data = inflater.unused_data

    def _container(self, first_byte: int) -> int:
        if self._gzip:
            return _GZIP
        # Servers send "deflate" both bare and with zlib's header, whose low four bits name the method.
        return _ZLIB if first_byte & 0x0F == zlib.DEFLATED else _BARE


class _Brotli:
    def __init__(self) -> None:
        self._decoder = brotli.Decompressor()

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while (piece := self._decoder.process(data, output_buffer_limit=PIECE_BYTES)) or not self._drained():
            yield piece
            data = b""

    def _drained(self) -> bool:
        return bool(self._decoder.is_finished() or self._decoder.can_accept_more_data())


class _Zstd:
    def __init__(self) -> None:
        self._decoder: zstd.ZstdDecompressor | None = None

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._decoder is None or self._decoder.eof:
                window = {int(zstd.DecompressionParameter.window_log_max): ZSTD_WINDOW_LOG}
                self._decoder = zstd.ZstdDecompressor(options=window)
            decoder = self._decoder
            yield decoder.decompress(data, PIECE_BYTES)
            while not decoder.eof and not decoder.needs_input:
                yield decoder.decompress(b"", PIECE_BYTES)
            data = decoder.unused_data


_STAGES: dict[str, Callable[[], Stage]] = {
    "gzip": lambda: _Zlib(gzip=True),
    "x-gzip": lambda: _Zlib(gzip=True),
    "deflate": lambda: _Zlib(gzip=False),
    "br": _Brotli,
    "zstd": _Zstd,
}


def codings(content_encoding: str) -> list[str]:
    names = (name.strip() for name in content_encoding.lower().split(","))
    return [name for name in names if name not in ("", "identity")]


def slices(data: bytes) -> Iterator[bytes]:
    for start in range(0, len(data), PIECE_BYTES):
        yield data[start : start + PIECE_BYTES]


class Decoder:
    """Undoes one `Content-Encoding`, which may be empty or name several codings."""

    def __init__(self, content_encoding: str, limit: int = MAX_DECOMPRESSED_BYTES) -> None:
        names = codings(content_encoding)
        if len(names) > MAX_CODINGS or not all(name in _STAGES for name in names):
            raise Unreadable("an unknown Content-Encoding")
        self._stages = [_STAGES[name]() for name in reversed(names)]
        self._room = limit

    @property
    def changes_nothing(self) -> bool:
        return not self._stages

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        if not self._stages and len(chunk) <= PIECE_BYTES:
            return (chunk,)
        pieces = slices(chunk)
        for stage in self._stages:
            pieces = self._through(stage, pieces)
        return pieces

    def _through(self, stage: Stage, pieces: Iterator[bytes]) -> Iterator[bytes]:
        try:
            for compressed in pieces:
                for piece in stage(compressed):
                    self._room -= len(piece)
                    if self._room < 0:
                        raise Unreadable("a body past the decompression limit")
                    yield piece
        except (zlib.error, brotli.error, zstd.ZstdError) as error:
            raise Unreadable("a corrupt compressed body") from error
