"""Parquet files and data frames. Their typed columns become text, so that one set of rules reads every format."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from cutline.importers.files import Source, scratch_file
from cutline.importers.grid import Grid, check_width, stage
from cutline.schema.engine import Connection, path_literal
from cutline.schema.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def load_parquet(connection: Connection, scratch: Path, source: Source) -> Grid:
    read = f"read_parquet({path_literal(source.path)}, hive_partitioning = false)"
    try:
        described = connection.execute(f"DESCRIBE SELECT * FROM {read}").fetchall()
        check_width(len(described), source.name)
        cells = [f"{_as_text(f'#{index + 1}', kind)} AS c{index}" for index, (_, kind, *_) in enumerate(described)]
        filled = f"coalesce({', '.join(f'c{index}' for index in range(len(cells)))}) IS NOT NULL"
        relation = stage(connection, scratch, f"SELECT * FROM (SELECT {', '.join(cells)} FROM {read}) WHERE {filled}")
    except duckdb.Error as error:
        if isinstance(error, duckdb.OutOfMemoryException) or "write" in str(error):
            raise
        reason = str(error).splitlines()[0].replace(str(source.path), source.name)
        raise InputError(
            f"The Parquet file is damaged ({reason}).", remedy="Write it again.", file=source.name
        ) from None
    columns = {name: f"c{index}" for index, (name, *_) in enumerate(described) if not name.startswith("__index_level")}
    return Grid(connection, source.name, relation, columns)


def _as_text(column: str, kind: str) -> str:
    if kind.startswith(("STRUCT", "MAP")) or kind.endswith("]"):
        return f"to_json({column})::VARCHAR"
    if kind in ("DOUBLE", "FLOAT"):
        # Whole numbers with a gap among them are stored as floats, and the label 3.0 is the label 3.
        return f"CASE WHEN NOT isnan({column}) THEN regexp_replace({column}::VARCHAR, '\\.0$', '') END"
    return f"{column}::VARCHAR"


def write_frame(frame: "pd.DataFrame", scratch: Path, *, name: str) -> Path:
    """A frame as a Parquet file. A named index becomes columns; columns of mixed objects become text or JSON."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame, not {type(frame).__name__}.", remedy="Convert it.", file=name)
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


def _object_text(value: object) -> str:
    if isinstance(value, str):
        return value
    text = json.dumps(value, ensure_ascii=False, default=lambda item: getattr(item, "tolist", item.__str__)())
    return str(json.loads(text)) if text.startswith('"') else text.removesuffix(".0")
