"""The data files under a folder. Hive partitions, a Delta table and Spark's parts each count as one file."""

from collections.abc import Callable
from functools import cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from cutline.importers.formats import delta
from cutline.schema.errors import InputError

DATA_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods"),
    *(".eval", ".npy", ".npz"),
)
#: Read when they are named, but not picked up from a folder, where they are more often some tool's cache.
DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3")
PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
_ENDINGS = tuple(kind + packed for kind in DATA_SUFFIXES for packed in ("", *PACKED_SUFFIXES))
#: A table with one of these says itself which files hold its rows.
_LOGS = (delta.LOG, ".hoodie", "metadata/*.metadata.json")
_NO_VALUE = ("", "NULL", "__HIVE_DEFAULT_PARTITION__")


def data_files(path: Path) -> list[Path]:
    """The file itself, or the data files and partitioned folders under a folder, in name order."""
    if not path.is_dir():
        if not path.exists():
            raise InputError("There is no such file or folder.", remedy="Check the path.", file=str(path))
        return [path]
    if not (found := _under(path)):
        raise InputError(
            "The folder holds no data files.", remedy=f"Cutline reads {', '.join(DATA_SUFFIXES)}.", file=str(path)
        )
    if _is_partition(path.name):
        return [path]
    is_table, holds_parts = cache(_is_table), cache(_holds_parts)
    return list(dict.fromkeys(_dataset_of(path, file, is_table, holds_parts) or file for file in found))


def partitions(folder: Path) -> dict[Path, dict[str, str | None]]:
    """The files of a partitioned folder, each with the columns that its path gives it."""
    above = reversed(list(takewhile(_is_partition, reversed(folder.parts))))
    start, found = Path(*above), {}
    root = folder.resolve().parents[len(start.parts) - 1] if start.parts else folder
    if (root / delta.LOG).is_dir():
        live = delta.live_files(root).items()
        inside = ((file.resolve(), keys) for file, keys in live if file.resolve().is_relative_to(folder.resolve()))
        return {folder / file.relative_to(folder.resolve()): keys for file, keys in inside}
    if (root / ".hoodie").is_dir() or any(root.glob("metadata/*.metadata.json")):
        problem = "This is an Iceberg or Hudi table, whose folder also holds rows that were deleted."
        raise InputError(problem, remedy="Export the table's rows to Parquet, and import that.", file=str(folder))
    is_table, holds_parts = _is_table(folder), cache(_holds_parts)
    for file in _under(folder):
        names = (start / file.relative_to(folder)).parts[:-1]
        if (_is_partition(names[0]) or (is_table and holds_parts(folder / names[0]))) if names else is_table:
            pairs = (map(unquote, name.split("=", 1)) for name in names if _is_partition(name))
            found[file] = {key: None if value in _NO_VALUE else value for key, value in pairs}
    return found


def dataset_name(folder: Path) -> str:
    """`logs/date=2026-03-02` is part of `logs`."""
    return next((name for name in reversed(folder.resolve().parts) if not _is_partition(name)), folder.name)


def _under(folder: Path) -> list[Path]:
    """Without hidden files, lock files, and folders such as Spark's `_temporary`, which hold no data."""
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.name.lower().endswith(_ENDINGS)
        and file.is_file()
        and not file.name.startswith((".", "~$", "_committed", "_started"))
        and not any(part[0] in "._" and not _is_partition(part) for part in file.relative_to(folder).parts[:-1])
    ]


def _is_partition(name: str) -> bool:
    return name.find("=") > 0


def _is_table(folder: Path) -> bool:
    return _has_any(folder, (*_LOGS, "_SUCCESS", "part-00000*"))


def _has_any(folder: Path, patterns: tuple[str, ...]) -> bool:
    return any(next(folder.glob(pattern), None) for pattern in patterns)


def _holds_parts(subfolder: Path) -> bool:
    """Whether a table's plain subfolder is part of it. Otherwise its files are read by themselves."""
    return _has_any(subfolder.parent, _LOGS) or _has_any(subfolder, ("**/part-*",))


def _dataset_of(
    folder: Path, file: Path, is_table: Callable[[Path], bool], holds_parts: Callable[[Path], bool]
) -> Path | None:
    """The outermost folder above a file that is one table, if there is any."""
    for name in file.relative_to(folder).parts:
        if folder / name == file:
            return folder if is_table(folder) else None
        if _is_partition(name) or (is_table(folder) and holds_parts(folder / name)):
            return folder
        folder /= name
    return None
