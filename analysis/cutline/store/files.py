"""Writes that are whole or absent, whatever interrupts them, and the versioned JSON files built on them."""

import glob
import json
import os
import shutil
import sys
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from cutline.schema.errors import DamagedError, WorkspaceError
from cutline.schema.options import Action
from cutline.store.cache import CACHE
from cutline.store.upgrades import upgraded

T = TypeVar("T")

#: The version of the workspace's layout. A release that changes the layout raises it and upgrades older ones on read.
FORMAT = 2
#: A draft this old belongs to no running writer.
ABANDONED_SECONDS = 60
#: Emptied by every write, so it has a name that no folder of the user's has.
SCRATCH = ".cutline-scratch"
#: By name, not as `*`, since a workspace may share its folder with the user's own files.
_IGNORED = """\
# A Cutline workspace holds the cases' text. To commit it all the same, empty this file.
/workspace.json*
/workspace.lock
/settings.json*
/settings.lock
/written.json
/written.lock
/.*.draft
/parts/
/queues/
/cache/
/jobs/
/.cutline-scratch/
/demo/
/demo.lock
"""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock that the system releases if the process dies, and report a failed write plainly."""
    from filelock import FileLock  # slow to import, and most commands only read

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path):
            yield
    except OSError as error:
        raise unwritable(path.parent, error.strerror or str(error)) from error


def make_folder(root: Path) -> None:
    """Call before a write. The workspace keeps itself out of Git; a new one adds to a `.gitignore` that is there."""
    ignore = root / ".gitignore"
    try:
        if not ignore.exists():
            root.mkdir(parents=True, exist_ok=True)
            write_whole(ignore, f"{_IGNORED}/.gitignore\n")
            return
        is_new = not any((root / name).exists() for name in ("workspace.json", "settings.json"))
        if is_new and _IGNORED.encode() not in ignore.read_bytes().replace(b"\r", b""):
            with ignore.open("a", encoding="utf-8") as file:
                file.write(f"\n{_IGNORED}")
    except OSError as error:
        raise unwritable(root, error.strerror or str(error)) from error


def unwritable(root: Path, cause: str) -> WorkspaceError:
    return WorkspaceError(
        f"Cannot write to the workspace {root}: {cause}.",
        remedy="Nothing was changed. Check the free space and the folder's permissions, then try again.",
    )


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to disk."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_whole(path: Path, text: str, *, exclusive: bool = False) -> None:
    """Also removes the drafts that killed writers left: all of them if a lock makes this writer `exclusive`."""
    for abandoned in path.parent.glob(f".{glob.escape(path.name)}.*.draft"):
        with suppress(FileNotFoundError):
            if exclusive or time.time() - abandoned.stat().st_mtime > ABANDONED_SECONDS:
                abandoned.unlink()
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        draft.write_text(text, encoding="utf-8")
        sync(draft)
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses for as long as a reader has the file open."""
    if sys.platform == "win32":
        from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

        busy = retry_if_exception_type(PermissionError)
        Retrying(retry=busy, stop=stop_after_delay(5), wait=wait_fixed(0.02), reraise=True)(draft.replace, path)
    else:
        draft.replace(path)


def write_document(path: Path, content: dict[str, Any]) -> None:
    write_whole(path, _dumped(content))


def read_document(path: Path) -> dict[str, Any]:
    """The file's content without its format number; empty if it does not exist yet."""
    raw = _read(path)
    return {} if raw is None else _parsed(path, raw, dict)


@dataclass(frozen=True)
class BackedUp(Generic[T]):
    """A document with a last good copy beside it. `parse` builds its value, and raises if it is malformed."""

    path: Path
    parse: Callable[[dict[str, Any]], T]

    @property
    def backup(self) -> Path:
        return self.path.with_name(f"{self.path.name}.backup")

    def read(self) -> T | None:
        """None if there is no file. The value is shared between readers: never change it."""
        raw = _read(self.path)
        if raw is None:
            return None
        return CACHE.get((self.parse, raw), lambda: _parsed(self.path, raw, self.parse, remedy=self.remedy))

    def write(self, content: dict[str, Any]) -> None:
        """Call with the document's lock held."""
        text = _dumped(content)
        write_whole(self.path, text, exclusive=True)
        with suppress(OSError):  # the change is made, and the copy before it is still a good one
            write_whole(self.backup, text, exclusive=True)

    @property
    def remedy(self) -> str:
        if self.backup.exists():
            return f"Restore its last good copy with {Action.RECOVER}."
        return "Restore it from a backup of your own, or choose another workspace."

    def restore(self) -> bool:
        """Put the last good copy in place of a missing or damaged file, which is kept as `.damaged`."""
        with suppress(DamagedError):
            if self.read() is not None:
                return False
        if (raw := _read(self.backup)) is None:
            return False
        _parsed(self.backup, raw, self.parse)
        if self.path.exists():
            shutil.copyfile(self.path, self.path.with_name(f"{self.path.name}.damaged"))
        write_whole(self.path, raw.decode(), exclusive=True)
        return True


def _dumped(content: dict[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **content}, indent=None if "imports" in content else 1, allow_nan=False) + "\n"


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise WorkspaceError(f"Cannot read it: {error.strerror}.", file=str(path)) from error


def _parsed(path: Path, raw: bytes, parse: Callable[[dict[str, Any]], T], *, remedy: str = "") -> T:
    try:
        document = json.loads(raw)
        if (version := int(document.pop("format"))) > FORMAT:
            problem = f"This workspace has format {version}, which is newer than this Cutline reads ({FORMAT})."
            raise WorkspaceError(problem, remedy="Upgrade Cutline to open it.", file=str(path))
        return parse(upgraded(path.name, document, version))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        advice = remedy or "Restore it from a backup of your own."
        raise DamagedError("This is damaged, or is not Cutline's.", remedy=advice, file=str(path)) from error


def checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc


def is_intact(path: str, crc: int) -> bool:
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib would take most of the time, for thousands of parts)
        return _checksum(path, status.st_size, status.st_mtime_ns) == crc
    except OSError:
        return False


@lru_cache(maxsize=65_536)
def _checksum(path: str, size: int, modified: int) -> int:
    return checksum(Path(path))
