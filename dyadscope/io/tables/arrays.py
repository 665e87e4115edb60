"""Conversion between Arrow and numpy. Arrow's own `to_numpy` and `array` import pandas, which is slow."""

import numpy as np
import pyarrow as pa


def to_mask(flags: pa.ChunkedArray) -> np.ndarray:
    """Convert booleans that have no nulls."""
    return to_numpy(flags.cast(pa.uint8())).astype(bool)


def to_numpy(numbers: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Convert numbers that have no nulls."""
    if not len(numbers):
        return np.empty(0)
    return np.from_dlpack(numbers.combine_chunks() if isinstance(numbers, pa.ChunkedArray) else numbers)


def to_arrow(values: np.ndarray) -> pa.Array:
    """Convert booleans, integers or floats."""
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])
