"""Between Arrow and numpy. Arrow's own conversions import pandas, which doubles start-up."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def to_numpy(array: pa.Array | pa.ChunkedArray, dtype: type) -> np.ndarray:
    """The values of an array of numbers. Those under a null are arbitrary."""
    chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
    parts: list[np.ndarray] = [
        np.frombuffer(chunk.buffers()[1], dtype, chunk.offset + len(chunk))[chunk.offset :]
        for chunk in chunks
        if len(chunk)
    ]
    return np.concatenate([np.empty(0, dtype), *parts])


def to_mask(flags: pa.ChunkedArray) -> np.ndarray:
    """Where a boolean array is true, and not null."""
    return to_numpy(pc.cast(pc.and_kleene(flags, flags.is_valid()), pa.uint8()), np.uint8).view(bool)


def is_filled(cells: pa.ChunkedArray) -> np.ndarray:
    return to_mask(cells.is_valid()) if cells.null_count else np.ones(len(cells), dtype=bool)


def to_arrow(values: np.ndarray) -> pa.Array:
    """Booleans, integers or floats. NaN becomes null."""
    if values.dtype == bool:
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, _bits(values)])
    buffers = [_bits(~np.isnan(values)), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
