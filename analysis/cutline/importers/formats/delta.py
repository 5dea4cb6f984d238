"""The live files of a Delta table. Those of deleted and rewritten rows stay on disk, so only its log can tell."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from cutline.schema.errors import InputError

LOG = "_delta_log"
_REMEDY = "Export the table's rows to Parquet, and import that."


def live_files(table: Path) -> dict[Path, dict[str, str | None]]:
    """Each with its partition values."""
    live: dict[str, dict[str, Any]] = {}
    try:
        for action in _actions(table / LOG):
            if added := action.get("add"):
                live[added["path"]] = added
            if removed := action.get("remove"):
                live.pop(removed["path"], None)
            if dict((action.get("metaData") or {}).get("configuration") or {}).get("delta.columnMapping.mode") in (
                "name",
                "id",
            ):
                raise InputError("This Delta table maps its columns to other names.", remedy=_REMEDY, file=str(table))
            if action.get("sidecar"):
                raise ValueError("its checkpoint is kept in side files")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read the Delta table's log ({error}).", remedy=_REMEDY, file=str(table)) from None
    if any(added.get("deletionVector") for added in live.values()):
        raise InputError("This Delta table marks deleted rows inside its files.", remedy=_REMEDY, file=str(table))
    files = {table / unquote(path): dict(live[path].get("partitionValues") or {}) for path in sorted(live)}
    if not all(file.resolve().is_relative_to(table.resolve()) and file.is_file() for file in files):
        raise InputError("Some files of this Delta table are not in its folder.", remedy=_REMEDY, file=str(table))
    return files


def _actions(log: Path) -> list[dict[str, Any]]:
    """From the last checkpoint on. Within a commit, removals come first."""
    import pyarrow.parquet as pq

    checkpoints = sorted(log.glob("*.checkpoint*.parquet"))
    start = _version(checkpoints[-1]) if checkpoints else -1
    actions = [row for file in checkpoints if _version(file) == start for row in pq.read_table(file).to_pylist()]
    actions.sort(key=lambda action: bool(action.get("add")))
    commits = [file for file in sorted(log.glob("*.json")) if file.stem.isdigit() and _version(file) > start]
    if list(map(_version, commits)) != list(range(start + 1, start + 1 + len(commits))):
        raise ValueError("a commit is missing")
    for commit in commits:
        lines = commit.read_text(encoding="utf-8").splitlines()
        actions += sorted(map(json.loads, filter(str.strip, lines)), key=lambda action: "add" in action)
    return actions


def _version(file: Path) -> int:
    return int(file.name.partition(".")[0])
