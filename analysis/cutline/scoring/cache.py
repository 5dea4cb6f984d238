"""Replies already paid for, in SQLite. A committed reply survives `kill -9`; damage is an error, never a miss."""

import hashlib
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock

from cutline.schema.errors import WorkspaceError
from cutline.scoring.messages import Reply
from cutline.store.files import make_folder

_TABLE = "CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply TEXT NOT NULL, checksum INTEGER NOT NULL)"
_KEYS_PER_QUERY = 500


def cache_key(identity: str, request_text: str, *, draw: str = "") -> bytes:
    """`draw` names a repeat, which is asked afresh once and then has an entry of its own."""
    return hashlib.sha256(f"{identity}\n{draw}\n{request_text}".encode()).digest()


class Cache:
    """Safe to share between threads, and to open from several processes."""

    def __init__(self, workspace_root: Path) -> None:
        self.path = workspace_root / "cache" / "replies.sqlite"
        self._lock = threading.Lock()
        make_folder(workspace_root)
        with self._guarded():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
            with FileLock(self.path.with_suffix(".lock")):  # SQLite does not wait its turn to change the journal mode
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.execute(_TABLE)
            self._db.execute("PRAGMA synchronous = NORMAL")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def find(self, keys: Sequence[bytes]) -> dict[bytes, Reply]:
        found = {}
        with self._guarded():
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                query = f"SELECT key, reply, checksum FROM replies WHERE key IN ({', '.join('?' * len(some))})"
                for key, text, checksum in self._db.execute(query, some).fetchall():
                    if not isinstance(text, str) or checksum != _checksum(key, text):
                        raise sqlite3.DatabaseError("a reply does not match its checksum")
                    found[key] = Reply.loads(text)
        return found

    def keep(self, replies: Iterable[tuple[bytes, Reply]], *, replace: bool = False) -> None:
        """Failures are left out, so that the next run asks again."""
        texts = [(key, reply.dumps()) for key, reply in replies if reply.error is None]
        with self._guarded(), self._db:
            rows = [(key, text, _checksum(key, text)) for key, text in texts]
            self._db.executemany(f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO replies VALUES (?, ?, ?)", rows)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            raise WorkspaceError(
                f"The cache of replies cannot be used: {error}.",
                remedy="If it is damaged, restore it, or delete its folder and pay for those requests again.",
                file=str(self.path),
            ) from error


def _checksum(key: bytes, text: str) -> int:
    return zlib.crc32(key + text.encode())
