"""Digests of a model's own files, which stand for the model in its version and its cache keys."""

import hashlib
import json
import re
from functools import lru_cache
from pathlib import Path

from cutline.importers.files import file_digest

#: What a training run leaves beside the model.
_LEFT_BY_TRAINING = re.compile(r"(checkpoint-\d+|runs|logs|wandb)/")


def folder_stamp(source: str) -> str | None:
    """Of the files' names and contents, so that copies agree; None for a name on the hub."""
    if (files := _files(source)) is None:
        return None
    own = [(name, file_stamp(path)) for name, path in files if not _LEFT_BY_TRAINING.match(name)]
    return short_digest(own)


def file_stamp(path: Path) -> str:
    """A file is read once in a process, and again when it has changed."""
    facts = path.stat()
    return _contents(path, (facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns))


def short_digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]


@lru_cache(maxsize=4096)
def _contents(path: Path, state: tuple[int, ...]) -> str:
    return file_digest(path)


def _files(source: str) -> list[tuple[str, Path]] | None:
    folder = Path(source)
    if not folder.is_absolute() or not folder.is_dir():
        return None
    paths = (path for pattern in ("*", "*/*", "*/*/*") for path in folder.glob(pattern) if path.is_file())
    return sorted((name, path) for path in paths if not (name := path.relative_to(folder).as_posix()).startswith("."))
