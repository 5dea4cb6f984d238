"""64-bit hashes, and a Bloom filter of them: it finds every member, and by chance a few others."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cutline.schema.arrays import Bools

_BITS_A_KEY, _PROBES = 8, 5
_FIRST_BYTES = np.array([256**count - 1 for count in range(9)], dtype=np.uint64)


def bloom_filter(keys: NDArray[np.uint64]) -> bytes:
    bits = np.zeros(_BITS_A_KEY * max(len(keys), 256), dtype=bool)
    bits[_places(keys, len(bits))] = True
    return np.packbits(bits).tobytes()


def may_hold(packed: bytes, keys: NDArray[np.uint64]) -> tuple[Bools, float]:
    """Which keys the filter finds, and the chance that it finds one that is no member."""
    bits = np.unpackbits(np.frombuffer(packed, dtype=np.uint8)).view(np.bool_)
    return np.asarray(bits[_places(keys, len(bits))].all(axis=0)), float(bits.mean() ** _PROBES)


def mixed(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's last step: each bit of the result depends on every bit of the key."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def text_hashes(texts: pa.ChunkedArray) -> NDArray[np.uint64]:
    """The same on every machine and in every release, which DuckDB's quick hash is not."""
    return np.concatenate([np.zeros(0, np.uint64), *(_hashed(chunk) for chunk in texts.chunks if len(chunk))])


def _hashed(texts: pa.Array) -> NDArray[np.uint64]:
    """Eight bytes at a time, over the texts that are not yet at their end."""
    _, offsets, data = (texts := texts.cast(pa.large_string())).buffers()
    starts = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    words = np.ndarray(data.size + 1, "<u8", data.to_pybytes() + bytes(8), strides=(1,))
    at, left = starts[:-1], np.diff(starts)
    hashes, rows = left.astype(np.uint64), np.arange(len(texts))
    while len(rows):
        hashes[rows] = mixed(hashes[rows] ^ mixed(words[at] & _FIRST_BYTES[np.minimum(left, 8)]))
        longer = left > 8
        rows, at, left = rows[longer], at[longer] + 8, left[longer] - 8
    return hashes


def _places(keys: NDArray[np.uint64], size: int) -> NDArray[np.uint64]:
    return mixed(keys + np.arange(1, _PROBES + 1, dtype=np.uint64)[:, None]) % np.uint64(size)
