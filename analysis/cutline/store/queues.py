"""Labelling queues: one SQLite file each, with its frozen cases and every answer given.

Their labels are a biased sample by design, so they are kept apart from the `labels` table that the studies read.
"""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cutline.schema.errors import WorkspaceError
from cutline.store.cache import CACHE
from cutline.store.files import sync
from cutline.store.settings import Settings

_TABLES = """
    CREATE TABLE plan (document TEXT NOT NULL);
    CREATE TABLE cases (position INTEGER PRIMARY KEY, id TEXT NOT NULL, value REAL NOT NULL, answer TEXT,
                        fallback_answer TEXT, question TEXT, text TEXT);
    CREATE TABLE answers (number INTEGER PRIMARY KEY AUTOINCREMENT, position INTEGER NOT NULL, gold TEXT,
                          source TEXT NOT NULL, labeller TEXT NOT NULL, at REAL NOT NULL);
    CREATE TABLE leases (position INTEGER PRIMARY KEY, labeller TEXT NOT NULL, until REAL NOT NULL);
"""
#: The section of the settings that holds, by queue, what renames and removals have changed in its plan.
SECTION = "queues"
#: Where an answer came from. Only a correction replaces an earlier label.
KNOWN, GIVEN, CORRECTION = "known", "given", "correction"


class FrozenCase(NamedTuple):
    position: int
    id: str
    value: float
    answer: str | None
    fallback_answer: str | None
    question: str | None
    text: str | None


class Answer(NamedTuple):
    number: int
    position: int
    gold: str | None  # None: skipped
    source: str
    labeller: str


class QueueFile:
    def __init__(self, root: Path, number: int) -> None:
        self.number, self.path = number, root / "queues" / f"{number}.sqlite"

    @classmethod
    def create(
        cls, root: Path, settings: Settings, plan: dict[str, Any], cases: Iterable[FrozenCase], known: dict[int, str]
    ) -> "QueueFile":
        """Call with `queues_lock` held."""
        file = cls(root, max(queue_numbers(root), default=0) + 1)
        if settings.get(SECTION, str(file.number)):  # left by a queue whose file was deleted
            settings.put(SECTION, str(file.number), None)
        draft = file.path.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        with _transaction(draft, "rwc") as connection:
            connection.executescript(_TABLES)
            connection.execute("INSERT INTO plan VALUES (?)", [json.dumps(plan)])
            connection.executemany("INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?, ?)", cases)
            _append(connection, ((position, gold, KNOWN) for position, gold in known.items()), "")
        draft.replace(file.path)
        sync(file.path.parent)
        return file

    def plan(self) -> dict[str, Any]:
        """As it was when the queue started."""
        return dict(json.loads(self._rows("SELECT document FROM plan")[0][0]))

    def current_plan(self, settings: Settings) -> dict[str, Any]:
        """With today's names, and with `removed` true if its track has been removed."""
        return {"removed": False} | self.plan() | dict(settings.get(SECTION, str(self.number)) or {})

    def cases(self) -> list[FrozenCase]:
        """Without their text."""
        query = "SELECT position, id, value, answer, fallback_answer, NULL, NULL FROM cases ORDER BY position"
        key = ("queue cases", self.path, self._rows("SELECT document FROM plan")[0], self.path.stat().st_ino)
        return CACHE.get(key, lambda: list(map(FrozenCase._make, self._rows(query))))

    def texts(self, positions: Sequence[int]) -> list[tuple[str | None, str | None]]:
        """Each case's question and text."""
        query = "SELECT question, text FROM json_each(?) JOIN cases ON position = json_each.value ORDER BY key"
        return self._rows(query, json.dumps(positions))

    def answers(self) -> list[Answer]:
        rows = self._rows("SELECT number, position, gold, source, labeller FROM answers ORDER BY number")
        return list(map(Answer._make, rows))

    def append(self, answers: Iterable[tuple[int, str | None, str]], labeller: str) -> None:
        """Each answer's position, gold and source. All are stored, or none."""
        with _transaction(self.path) as connection:
            _append(connection, answers, labeller)

    def delete(self, number: int) -> None:
        with _transaction(self.path) as connection:
            connection.execute("DELETE FROM answers WHERE number = ?", [number])

    def leased_to_others(self, labeller: str) -> list[int]:
        rows = self._rows("SELECT position FROM leases WHERE labeller != ? AND until > ?", labeller, time.time())
        return [position for (position,) in rows]

    def holder(self, position: int, *, for_at_least: float) -> str | None:
        """Who has this case, if they may keep it for so many seconds more."""
        rows = self._rows(
            "SELECT labeller FROM leases WHERE position = ? AND until > ?", position, time.time() + for_at_least
        )
        return str(rows[0][0]) if rows else None

    def lease(self, positions: Iterable[int], labeller: str, seconds: float) -> None:
        """In place of the labeller's earlier cases."""
        with _transaction(self.path) as connection:
            connection.execute("DELETE FROM leases WHERE labeller = ?", [labeller])
            rows = ((position, labeller, time.time() + seconds) for position in positions)
            connection.executemany("INSERT OR REPLACE INTO leases VALUES (?, ?, ?)", rows)

    def release(self, positions: Iterable[int]) -> None:
        with _transaction(self.path) as connection:
            connection.executemany("DELETE FROM leases WHERE position = ?", ((position,) for position in positions))

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        with _transaction(self.path) as connection:
            return connection.execute(query, parameters).fetchall()


def standing_labels(answers: Iterable[Answer]) -> dict[int, str | None]:
    """By position: the first label given, unless it was corrected; None where the case was only skipped."""
    labels: dict[int, str | None] = {}
    for answer in answers:
        if labels.get(answer.position) is None or answer.source == CORRECTION:
            labels[answer.position] = answer.gold
    return labels


def disputed(answers: Sequence[Answer]) -> dict[int, list[Answer]]:
    """By position: the label that stands, then the later ones that differ from it. A correction settles a case."""
    given: dict[int, list[Answer]] = {}
    for answer in (answer for answer in answers if answer.gold is not None):
        if answer.position not in given or answer.source == CORRECTION:
            given[answer.position] = [answer]
        elif answer.gold != given[answer.position][0].gold:
            given[answer.position].append(answer)
    return {position: own for position, own in given.items() if len(own) > 1}


def corrections(answers: Sequence[Answer]) -> int:
    """How many cases have another label than their first."""
    first = {answer.position: answer.gold for answer in reversed(answers) if answer.gold is not None}
    standing = standing_labels(answers)
    return sum(standing[position] != gold for position, gold in first.items())


def labels_digest(answers: Sequence[Answer], until: int) -> str:
    """Of today's labels for the cases that had one by the answer numbered `until`."""
    then = {answer.position for answer in answers if answer.number <= until and answer.gold is not None}
    now = standing_labels(answers)
    return hashlib.sha256(json.dumps([(position, now[position]) for position in sorted(then)]).encode()).hexdigest()


def queue_numbers(root: Path) -> list[int]:
    return sorted(int(path.stem) for path in root.glob("queues/*.sqlite") if path.stem.isdecimal())


def queues_revision(root: Path, *, but: int | None = None) -> tuple[int, ...]:
    """Changes whenever a queue does."""
    return tuple(QueueFile(root, number).path.stat().st_mtime_ns for number in queue_numbers(root) if number != but)


def queues_lock(root: Path) -> Path:
    return root / "queues" / "queues.lock"


def _append(connection: sqlite3.Connection, answers: Iterable[tuple[int, str | None, str]], labeller: str) -> None:
    rows = ((*answer, labeller, time.time()) for answer in answers)
    connection.executemany("INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?)", rows)


@contextmanager
def _transaction(path: Path, mode: str = "rw") -> Iterator[sqlite3.Connection]:
    """Readers open it for writing too, to roll back a killed writer's journal. A read-only file still opens."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, timeout=30)) as connection, connection:
            yield connection
    except sqlite3.Error as error:
        raise WorkspaceError(f"Cannot use this labelling queue: {error}.", file=str(path)) from error
