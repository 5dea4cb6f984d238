"""NumPy's `.npy` and `.npz`. The first axis is the rows. Nothing is ever unpickled."""

import zipfile
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cutline.importers.files import Source, scratch_file
from cutline.importers.formats.columnar import load_parquet
from cutline.importers.grid import Grid, Wanted, check_width, quoted
from cutline.schema.engine import Connection
from cutline.schema.errors import InputError


def load_arrays(connection: Connection, scratch: Path, source: Source, wanted: Wanted) -> Grid:
    """An `.npy` file's columns are named 0, 1, ...; an `.npz` file's by array, as `NAME` or `NAME.0`, `NAME.1`, ..."""
    arrays = _arrays(source)
    lengths = Counter(len(array) for array in arrays.values() if array.ndim in (1, 2))
    if not lengths:
        problem = f"The shape is {quoted(array.shape for array in arrays.values())}."
        raise InputError(problem, remedy="Save an array of one or two dimensions, a row a case.", file=source.name)
    rows = max(lengths, key=lambda length: (lengths[length], length))
    kept = {name: array for name, array in arrays.items() if array.ndim in (1, 2) and len(array) == rows}
    check_width(sum(array.shape[-1] if array.ndim == 2 else 1 for array in kept.values()), source.name)
    path = scratch_file(scratch, ".parquet")
    try:
        columns = {title: column for name, array in kept.items() for title, column in _columns(name, array).items()}
        pq.write_table(pa.table({title: _as_arrow(column) for title, column in columns.items()}), path)
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(
            f"Cannot read the values ({error}).", remedy="Save numbers or text.", file=source.name
        ) from None
    grid = load_parquet(connection, scratch, replace(source, path=path), wanted, keep_empty_rows=True)
    if others := [name for name in arrays if name not in kept]:
        grid.note("other_arrays", f"left out {quoted(others)}, which do not have its {rows:,} rows.")
    return grid


def _arrays(source: Source) -> dict[str, NDArray[Any]]:
    try:
        loaded = np.load(source.path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            return {name: np.asarray(loaded[name]) for name in loaded.files}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        remedy = "Save it again with numbers or text only: arrays of Python objects are never loaded."
        raise InputError(f"Cannot read the array ({error}).", remedy=remedy, file=source.name) from None


def _columns(name: str, array: NDArray[Any]) -> dict[str, NDArray[Any]]:
    prefix = f"{name}." if name else ""
    if array.dtype.names:
        return {prefix + field: array[field] for field in array.dtype.names}
    if array.ndim == 1 or array.shape[1] == 1:
        return {name or "0": array.reshape(len(array))}
    return {f"{prefix}{index}": array[:, index] for index in range(array.shape[1])}


def _as_arrow(column: NDArray[Any]) -> "pa.Array[Any]":
    if column.dtype.kind == "S" or column.dtype == np.float16:
        column = column.astype(str)
    return pa.array(np.ascontiguousarray(column, dtype=column.dtype.newbyteorder("=")))
