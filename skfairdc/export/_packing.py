"""A masked weight in about a bit per entry, with no need of any random generator."""

import math
import zlib
from typing import Any

import numpy as np


def pack(weight: np.ndarray, mask: np.ndarray) -> dict[str, Any]:
    """The mask, the kept weights' signs, and their sizes: only one, if all are the same."""
    sizes = np.abs(weight[mask])
    return {
        "shape": weight.shape,
        "mask": _to_bytes(mask),
        "negative": _to_bytes(np.signbit(weight[mask])),
        "sizes": sizes[:1].copy() if (sizes == sizes[0]).all() else sizes,
    }


def unpack(packed: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The weight and the mask."""
    mask = _from_bytes(packed["mask"], math.prod(packed["shape"])).reshape(packed["shape"])
    negative, sizes = _from_bytes(packed["negative"], int(mask.sum())), packed["sizes"]
    weight = np.zeros(mask.shape, sizes.dtype)
    weight[mask] = np.where(negative, -sizes, sizes)
    return weight, mask


def _to_bytes(bits: np.ndarray) -> bytes:
    return zlib.compress(np.packbits(bits).tobytes())


def _from_bytes(data: bytes, count: int) -> np.ndarray:
    return np.unpackbits(np.frombuffer(zlib.decompress(data), np.uint8), count=count).view(bool)
