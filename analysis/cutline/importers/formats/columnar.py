"""Parquet files and data frames. Their typed columns become text, so that one set of rules reads every format."""

import json
from pathlib import Path
from typing import Any

import duckdb

from cutline.importers.cells import Packing
from cutline.importers.files import Source, scratch_file
from cutline.importers.grid import Grid, Wanted, check_width, stage
from cutline.schema.engine import Connection, identifier, path_literal
from cutline.schema.errors import InputError


def load_parquet(
    connection: Connection, scratch: Path, source: Source, wanted: Wanted, *, keep_empty_rows: bool = False
) -> Grid:
    read = f"read_parquet({path_literal(source.path)}, hive_partitioning = false)"
    try:
        described = connection.execute(f"DESCRIBE SELECT * FROM {read}").fetchall()
        check_width(len(described), source.name)
        packing = Packing(len(described), wanted.places(name for name, *_ in described))
        cells = packing.select([as_text(identifier(name), kind) for name, kind, *_ in described])
        select = f"FROM (SELECT {cells} FROM {read}) WHERE {keep_empty_rows or packing.filled}"
        relation = stage(connection, scratch, select, width=len(described))
    except duckdb.Error as error:
        if isinstance(error, duckdb.OutOfMemoryException) or "Could not write" in str(error):
            raise
        reason = str(error).splitlines()[0].replace(str(source.path), source.name)
        raise InputError(
            f"The Parquet file is damaged ({reason}).", remedy="Write it again.", file=source.name
        ) from None
    named = zip(described, packing.cells, strict=True)
    columns = {name: cell for (name, *_), cell in named if not name.startswith("__index_level")}
    return Grid(connection, source.name, relation, columns)


def as_text(column: str, kind: str) -> str:
    if kind.startswith(("STRUCT", "MAP")) or kind.endswith("]"):
        return f"to_json({column})::VARCHAR"
    if kind in ("DOUBLE", "FLOAT"):
        # Whole numbers with a gap among them are stored as floats, and the label 3.0 is the label 3.
        return f"nullif(regexp_replace({column}::VARCHAR, '\\.0$|^-?nan$', ''), '')"
    return f"{column}::VARCHAR"


def write_frame(frame: object, scratch: Path, *, name: str) -> Path:
    """A frame as a Parquet file. A named index becomes columns; columns of mixed objects become text or JSON."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        return _write_other_frame(frame, scratch_file(scratch, ".parquet"), name)
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(level=levels)
    titles = [".".join(map(str, title)).strip(".") if isinstance(title, tuple) else str(title) for title in frame]
    if len(set(titles)) < len(titles) or not titles:
        raise InputError("The frame needs columns with distinct names.", remedy="Rename them.", file=name)
    frame = frame.set_axis(titles, axis="columns").reset_index(drop=True)
    mixed = [title for title in titles if frame[title].dtype == object]
    path = scratch_file(scratch, ".parquet")
    texts = {title: frame[title].map(_object_text, na_action="ignore").astype("string") for title in mixed}
    pd.DataFrame({title: texts.get(title, frame[title]) for title in titles}).to_parquet(path, index=False)
    return path


def _write_other_frame(frame: Any, path: Path, name: str) -> Path:
    """Polars, Arrow, DuckDB and their kind."""
    import narwhals

    try:
        wrapped = narwhals.from_native(frame)
    except TypeError:
        remedy = "Give a pandas, Polars or Arrow table."
        raise InputError(f"Expected a data frame, not {type(frame).__name__}.", remedy=remedy, file=name) from None
    wrapped.lazy().collect().write_parquet(path)
    return path


def _object_text(value: object) -> str:
    if isinstance(value, str):
        return value
    text = json.dumps(value, ensure_ascii=False, default=lambda item: getattr(item, "tolist", item.__str__)())
    return str(json.loads(text)) if text.startswith('"') else text.removesuffix(".0")
