"""Conversion between Arrow and numpy. Arrow's own `to_numpy` and `array` import pandas, which is slow."""

import numpy as np
import pyarrow as pa


def to_mask(flags: pa.ChunkedArray) -> np.ndarray:
    """Convert booleans that have no nulls."""
    return to_numpy(flags.cast(pa.uint8())).astype(bool)


def to_numpy(numbers: pa.ChunkedArray) -> np.ndarray:
    """Convert numbers that have no nulls."""
    return np.from_dlpack(numbers.combine_chunks()) if len(numbers) else np.empty(0)


def to_arrow(values: np.ndarray) -> pa.Array:
    """Convert booleans, integers or floats."""
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])
