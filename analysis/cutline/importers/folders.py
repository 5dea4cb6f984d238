"""The data files under a folder. A folder of hive partitions, such as `logs/date=2026-03-02/`, counts as one file."""

from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from cutline.schema.errors import InputError

DATA_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods"),
    *(".eval", ".npy", ".npz"),
)
#: Read when they are named, but not picked up from a folder, where they are more often some tool's cache.
DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3")
PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
_ENDINGS = tuple(kind + packed for kind in DATA_SUFFIXES for packed in ("", *PACKED_SUFFIXES))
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
    return list(dict.fromkeys(_partitioned_folder(path, file) or file for file in found))


def partitions(folder: Path) -> dict[Path, dict[str, str | None]]:
    """The files of a partitioned folder, each with the columns that its path gives it."""
    above = reversed(list(takewhile(_is_partition, reversed(folder.parts))))
    start, found = Path(*above), {}
    for file in _under(folder):
        names = (start / file.relative_to(folder)).parts[:-1]
        if names and _is_partition(names[0]):
            pairs = (map(unquote, name.split("=", 1)) for name in names if _is_partition(name))
            found[file] = {key: None if value in _NO_VALUE else value for key, value in pairs}
    return found


def dataset_name(folder: Path) -> str:
    """`logs/date=2026-03-02` is part of `logs`."""
    return next((name for name in reversed(folder.resolve().parts) if not _is_partition(name)), folder.name)


def _under(folder: Path) -> list[Path]:
    """Without hidden files and lock files."""
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.name.lower().endswith(_ENDINGS)
        and file.is_file()
        and not any(part.startswith((".", "~$", "__MACOSX", "_delta_log")) for part in file.relative_to(folder).parts)
    ]


def _is_partition(name: str) -> bool:
    return name.find("=") > 0


def _partitioned_folder(folder: Path, file: Path) -> Path | None:
    names = file.relative_to(folder).parts[:-1]
    plain = list(takewhile(lambda name: not _is_partition(name), names))
    return folder.joinpath(*plain) if len(plain) < len(names) else None
