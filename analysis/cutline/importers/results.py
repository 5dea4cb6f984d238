"""What an import reports, and its summary in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cutline.importers.columns.counts import COUNT_COLUMNS
from cutline.importers.grid import quoted
from cutline.schema.display import Shown
from cutline.schema.results import Notice
from cutline.schema.wording import plural

_NOUNS = {"labels": "gold label", "answers": "answer", "counts": "count", "steps": "agent step", "cases": "case"}


@dataclass(frozen=True)
class ImportedFile:
    name: str
    digest: str  # of its bytes, stem and options
    content: str  # of its bytes alone
    options: dict[str, Any]
    kind: str
    records: int
    roles: dict[str, list[str]]
    tracks: tuple[str, ...]
    models: tuple[str, ...]
    numbered: bool
    rows: dict[str, int]
    failures: int
    standing: int = 0  # the failures that leave an earlier answer in place
    tool: str | None = None  # whose results it was recognised as
    superseded: dict[str, int] = field(default_factory=dict)
    sequences: tuple[int, int] = (0, 0)  # of its first rows and its last
    guessed_id: str | None = None
    repeats: str | None = None  # why its rows look like repeats of one case
    questions: tuple[str, ...] = ()  # those that it answers by name
    float32: tuple[str, ...] = ()  # for each of its models, how its 32-bit floats are spelt; empty if it has none
    corrections: bool = False  # its gold was corrected only where a model disagreed
    classes: tuple[str, ...] = ()  # the names given to options that its model numbers from 0
    layout: str = ""  # the same for files with the same columns
    titles: tuple[str, ...] = ()  # those columns' names, folded
    day_first: bool | None = None  # in its dates, where that had to be settled
    raters: tuple[str, ...] = ()  # who gave its gold, where a column says
    inherited: tuple[str, ...] | None = None  # the options taken from the file that it continues, if it does
    id_prefix: str = ""  # stands before its ids, which were taken
    offset: int = 0  # is added to its row numbers
    growing: bool = False  # it came from a source, and only its new rows were stored
    objects: tuple[str, ...] = ()  # digests of the objects in a bucket that it was copied from
    requests: int = 0  # that its counts add up to

    @property
    def mapping(self) -> str:
        """The roles that were given to a column of another name."""
        own = {role: columns for role, columns in self.roles.items() if f" ({self.tool})" not in columns[0]}
        named = {
            role: columns
            for role, columns in own.items()
            if columns not in ([role], ["gold (stated)"], [COUNT_COLUMNS.get(role)]) and self.kind == "table"
        }
        return " ".join(f"{role}={short_list(columns).replace(', ', ',')}" for role, columns in named.items())


@dataclass(frozen=True)
class ImportResult(Shown):
    """`number` is what `undo` takes; it is None when nothing changed."""

    number: int | None
    files: tuple[ImportedFile, ...]
    unchanged: tuple[str, ...]
    rows: dict[str, int]
    superseded: dict[str, int]
    summary: str
    warnings: tuple[Notice, ...]

    @property
    def tracks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(track for file in self.files for track in file.tracks))


def short_list(names: Sequence[str]) -> str:
    """The first three distinct names, and how many follow."""
    names = list(dict.fromkeys(names))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def counted(rows: dict[str, int]) -> str:
    """`3 gold labels and 1 answer`. Cases are mentioned only when there is nothing else."""
    shown = {table: rows[table] for table in _NOUNS if rows.get(table) and table != "cases"}
    shown = shown or {"cases": rows.get("cases") or rows.get("questions", 0)}
    return " and ".join(plural(count, _NOUNS[table]) for table, count in shown.items())


def summary_of(files: Sequence[ImportedFile], superseded: dict[str, int], unchanged: Sequence[str]) -> str:
    rows = {table: sum(file.rows.get(table, 0) for file in files) for table in (*_NOUNS, "questions")}
    tracks = list(dict.fromkeys(track for file in files for track in file.tracks))
    models = list(dict.fromkeys(model for file in files for model in file.models))
    summary = f"Imported {counted(rows)}" + (f" by {quoted(models, 4)}" if models else "")
    summary += f" into the track {tracks[0]!r}." if len(tracks) == 1 else f" into {len(tracks)} tracks."
    if requests := sum(file.requests for file in files):
        summary += f" The counts add up to {requests:,} requests."
    if failures := sum(file.failures - file.standing for file in files):
        summary += f" {failures:,} failed or {'is' if failures == 1 else 'are'} empty, and will count as unscored."
    if standing := sum(file.standing for file in files):
        summary += (
            f" For {standing:,} that failed or {'is' if standing == 1 else 'are'} empty, the earlier answer stands."
        )
    if replaced := {table: count for table, count in superseded.items() if table in ("labels", "answers", "steps")}:
        summary += f" They supersede {counted(replaced)}."
    if unchanged:
        summary += f" Skipped {len(unchanged):,} file(s) imported before."
    return summary
