"""Arrays within a JSON record."""

import base64
from typing import Any

import numpy as np


def packed(record: dict[str, Any]) -> dict[str, Any]:
    """The record with each array as its shape and its float32 bytes."""
    return {
        key: {"shape": list(one.shape), "float32": base64.b64encode(one.astype("<f4").tobytes()).decode()}
        if isinstance(one, np.ndarray)
        else one
        for key, one in record.items()
    }


def unpacked(record: dict[str, Any]) -> dict[str, Any]:
    return {
        key: np.frombuffer(base64.b64decode(one["float32"]), "<f4").reshape(one["shape"])
        if isinstance(one, dict) and "float32" in one
        else one
        for key, one in record.items()
    }
