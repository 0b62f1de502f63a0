"""Compressing a file body, whole or against an earlier version, and getting it back. No I/O.

Versions of a file are numbered from its last whole one. Most are compressed against the one just before, every 4th
against the one 4 back, every 16th against the one 16 back, and so on. A chain therefore grows with the logarithm of
the number of versions, and a large file never has to be stored whole a second time.
"""

import hashlib
import sys
import threading
from collections.abc import Sequence
from typing import NamedTuple

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LONGEST_CHAIN = 64  # Enough for 4 ** 21 versions of one file.

_STRIDE = 4
_LEVEL = 1
_SMALLEST_BASE_BYTES = 8  # Zstandard refuses a shorter prefix.
_WINDOW_LOGS = (10, 27)  # The least that Zstandard allows, and the most that it decodes without being asked.

_thread = threading.local()


class DamagedBodyError(Exception):
    """Stored bytes do not give the body that they are named for."""


class Packed(NamedTuple):
    """A compressed body. `base` is the hash of the body that it was compressed against, if any."""

    sha256: bytes
    size: int
    base: bytes | None
    number: int
    data: bytes


def pack(
    sha256: bytes, body: bytes, previous: Sequence[Packed] = (), known: dict[Packed, bytes] | None = None
) -> Packed:
    """Compress a body. `previous` is the chain of the file's last version, and `known` is as for `unpack`."""
    if not previous:
        return _whole(sha256, body)
    number = previous[0].number + 1
    chain = [link for link in previous if link.number <= _base_number(number)]
    if not chain or chain[0].size < _SMALLEST_BASE_BYTES:
        return _whole(sha256, body)
    delta = Packed(sha256, len(body), chain[0].sha256, number, _compress_against(unpack(chain, known), body))
    if len(delta.data) < len(body) // 16:
        return delta
    # After a rewrite, a delta would save little and make every later version slower to read.
    whole = _whole(sha256, body)
    return delta if len(delta.data) < len(whole.data) * 3 // 4 else whole


def unpack(chain: Sequence[Packed], known: dict[Packed, bytes] | None = None) -> bytes:
    """The body of a chain's first link, checked against its hash.

    `known` holds the bodies of links that need no unpacking, and gains those of the others.
    """
    if chain[-1].base is not None:
        raise DamagedBodyError("a version that it was compressed against is missing")
    body = None
    for link in reversed(chain):
        body = known[link] if known and link in known else _decompress(link, body)
        if known is not None:
            known[link] = body
    if body is None or hashlib.sha256(body).digest() != chain[0].sha256:
        raise DamagedBodyError("it does not match its hash")
    return body


def _decompress(link: Packed, base: bytes | None) -> bytes:
    try:
        prefix = None if base is None else zstd.ZstdDict(base, is_raw=True).as_prefix
        return zstd.ZstdDecompressor(prefix).decompress(link.data, max(link.size, 0))
    except (zstd.ZstdError, ValueError, TypeError) as error:
        raise DamagedBodyError(str(error)) from error


def _base_number(number: int) -> int:
    step = 1
    while number % (step * _STRIDE) == 0:
        step *= _STRIDE
    return number - step


def _whole(sha256: bytes, body: bytes) -> Packed:
    # Setting up a compressor costs half as much as compressing a small file, so each thread keeps one.
    if not hasattr(_thread, "compressor"):
        _thread.compressor = zstd.ZstdCompressor(_LEVEL)
    return Packed(sha256, len(body), None, 0, _thread.compressor.compress(body, zstd.ZstdCompressor.FLUSH_FRAME))


def _compress_against(base: bytes, body: bytes) -> bytes:
    least, most = _WINDOW_LOGS
    options: dict[int, int] = {
        zstd.CompressionParameter.compression_level: _LEVEL,
        # Without these two, only the last 100 KB or so of the base would be searched.
        zstd.CompressionParameter.window_log: min(max((len(base) + len(body)).bit_length(), least), most),
        zstd.CompressionParameter.enable_long_distance_matching: True,
    }
    return zstd.compress(body, options=options, zstd_dict=zstd.ZstdDict(base, is_raw=True).as_prefix)
