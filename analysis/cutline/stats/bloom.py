"""A Bloom filter of 64-bit hashes: it finds every member, and by chance a few others."""

import numpy as np
from numpy.typing import NDArray

from cutline.schema.arrays import Bools

_BITS_A_KEY, _PROBES = 8, 5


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


def _places(keys: NDArray[np.uint64], size: int) -> NDArray[np.uint64]:
    return mixed(keys + np.arange(1, _PROBES + 1, dtype=np.uint64)[:, None]) % np.uint64(size)
