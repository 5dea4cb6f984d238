"""What each track and model holds, and what did not join."""

import shlex
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from cutline.importers.checks.gold import StrayGold, spelling_notices, stray_gold
from cutline.importers.grid import quoted
from cutline.importers.importing import counted
from cutline.importers.options import ImportOptions
from cutline.rules.saved.status import Status, headline, statuses
from cutline.schema.display import Shown
from cutline.schema.engine import Connection, literals
from cutline.schema.results import DETAIL, Notice
from cutline.schema.wording import plural
from cutline.store.ledger import Import
from cutline.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

Gap = Literal["without_case", "without_gold", "unanswered", "failures"]

#: `{logged}` picks the answers that came in a table, whose rows are cases. A response waits for its own.
_CASES = """SELECT track, id FROM cases WHERE declared UNION ALL SELECT track, id FROM answers WHERE {logged}
            UNION ALL SELECT track, id FROM questions UNION ALL SELECT track, id FROM labels"""
_GAPS: dict[Gap, str] = {
    "without_case": f"SELECT track, id, question, model, variant FROM answers ANTI JOIN ({_CASES}) USING (track, id)",
    "without_gold": f"SELECT DISTINCT track, id FROM ({_CASES}) ANTI JOIN labels USING (track, id)",
    "failures": "SELECT track, id, question, model, variant, error FROM failures",
}
_MODELS = """
    SELECT track, model, variant, count(*) FILTER (error IS NULL), count(error), count(DISTINCT version), min(version)
    FROM answers GROUP BY 1, 2, 3 ORDER BY 1, 2, variant <> 'base', 3"""
#: The tracks in which every table, label set and model holds the very same ids, as told by a sum of their hashes.
_WHOLE = """
    SELECT track, min(n) FROM (
        SELECT track, 'cases' AS source, count(*) AS n, sum(hash(id)) AS ids FROM cases WHERE declared GROUP BY track
        UNION ALL SELECT track, 'questions', count(*), sum(hash(id)) FROM questions GROUP BY track, question
        UNION ALL SELECT track, 'labels', count(*), sum(hash(id)) FROM labels GROUP BY track, question, label_set
        UNION ALL SELECT track, 'answers', count(*), sum(hash(id)) FROM answers GROUP BY track, question, model, variant
    ) GROUP BY track HAVING count(DISTINCT (n, ids)) = 1 AND bool_or(source = 'labels')"""
#: For each model that a labelled case was meant for, the cases that it has neither answered nor failed on.
_UNANSWERED = """
    SELECT DISTINCT track, id, question, model
    FROM labels
    JOIN (SELECT DISTINCT track, question, model FROM answers WHERE variant = 'base') USING (track, question)
    ANTI JOIN (FROM answers WHERE variant = 'base') USING (track, id, question, model)
    ANTI JOIN (FROM failures WHERE variant = 'base' AND question IS NULL) USING (track, id, model)
    WHERE coalesce(list_contains(assigned, model), true)"""
_GAPS["unanswered"] = _UNANSWERED
_LABELLED = """
    SELECT track, id, bool_or(labelled) AS labelled FROM (
        SELECT track, id, false AS labelled FROM cases WHERE declared
        UNION ALL SELECT track, id, false FROM answers WHERE {logged}
        UNION ALL SELECT track, id, false FROM questions UNION ALL SELECT track, id, true FROM labels)
    GROUP BY ALL"""


@dataclass(frozen=True)
class TrackInventory:
    track: str
    cases: int
    without_gold: int
    questions: tuple[str, ...]
    label_sets: tuple[str, ...]
    models: tuple[str, ...]
    steps: int
    counted: int = 0  # requests


@dataclass(frozen=True)
class ModelInventory:
    track: str
    model: str
    variant: str
    answers: int
    failures: int
    without_case: int
    served: str | None  # the served version, or how many there are
    unanswered: int = 0  # labelled cases


@dataclass(frozen=True)
class PastImport:
    number: int
    at: str
    name: str
    added: str
    superseded: str
    undone: bool
    commands: tuple[str, ...] = field(metadata=DETAIL)
    warnings: tuple[Notice, ...] = field(metadata=DETAIL)


@dataclass(frozen=True)
class Inventory(Shown):
    summary: str
    tracks: tuple[TrackInventory, ...]
    models: tuple[ModelInventory, ...]
    stray_gold: tuple[StrayGold, ...]
    imports: tuple[PastImport, ...]
    warnings: tuple[Notice, ...]
    rules: tuple[Status, ...] = ()

    def count(self, gap: Gap) -> int:
        return sum(getattr(row, gap) for row in (self.tracks if gap == "without_gold" else self.models))


def inventory(workspace: Workspace, *, rules: bool = True) -> Inventory:
    """With `rules`, also the status of each saved rule."""
    catalog = workspace.catalog()
    with workspace.connect() as connection:
        sizes, models = _count(connection, catalog.tracks, _logged(workspace))
        steps = dict(connection.execute("SELECT track, count(*) FROM steps GROUP BY 1").fetchall())
        requests = dict(connection.execute("SELECT track, sum(count) FROM counts GROUP BY 1").fetchall())
        spellings = spelling_notices(connection, catalog, catalog.tracks)
    strays = stray_gold(workspace, catalog.tracks)
    tracks = tuple(
        TrackInventory(
            name,
            *sizes.get(name, (0, 0)),
            questions=tuple(
                f"{question.name} ({question.type.replace('noul', 'yes/no')})" for question in track.questions.values()
            ),
            label_sets=tuple(
                dict.fromkeys(label_set for question in track.questions.values() for label_set in question.label_sets)
            ),
            models=tuple(dict.fromkeys((*track.models, *track.step_models))),
            steps=steps.get(name, 0),
            counted=requests.get(name, 0),
        )
        for name, track in sorted(catalog.tracks.items())
    )
    warnings = (*workspace.damage(), *_gap_notices(tracks, models, strays), *spellings)
    summary, found = _summary(tracks, models, strays), statuses(workspace) if rules else ()
    if found:
        summary += f" Its policy has {headline(found)}."
        warnings += tuple(notice for status in found for notice in status.warnings)
    return Inventory(summary, tracks, models, strays, history(workspace), warnings, found)


def _logged(workspace: Workspace) -> str:
    files = (file for record in workspace.imports() for file in record.files if file["kind"] == "table")
    spans = (range(first, last + 1) for file in files for first, last in [file.get("sequences", (0, 0))])
    return f"sequence IN ({', '.join(str(number) for span in (range(1), *spans) for number in span)})"


def _count(
    connection: Connection, tracks: Collection[str], logged: str
) -> tuple[dict[str, tuple[int, int]], tuple[ModelInventory, ...]]:
    """By track, its cases and those without gold; and each model's answers. Whole tracks need no join."""
    whole = dict(connection.execute(_WHOLE).fetchall())

    def gaps(rows: str, columns: str) -> list[Any]:
        query = f"SELECT {columns} FROM ({rows.format(logged=logged)}) WHERE track IN ({literals(others)}) GROUP BY ALL"
        return connection.execute(query).fetchall() if others else []

    others = [track for track in tracks if track not in whole]
    sizes = {track: (cases, bare) for track, cases, bare in gaps(_LABELLED, "track, count(*), count_if(NOT labelled)")}
    alone = {tuple(key): n for *key, n in gaps(_GAPS["without_case"], "track, model, variant, count(*)")}
    silent = {tuple(key): n for *key, n in gaps(_UNANSWERED, "track, model, 'base', count(DISTINCT id)")}
    models = tuple(
        ModelInventory(
            *key,
            usable,
            failed,
            alone.get(key, 0),
            served=f"{versions} versions" if versions > 1 else version,
            unanswered=silent.get(key, 0),
        )
        for track, model, variant, usable, failed, versions, version in connection.execute(_MODELS).fetchall()
        for key in [(track, model, variant)]
    )
    return sizes | {track: (cases, 0) for track, cases in whole.items()}, models


def gap_rows(workspace: Workspace, gap: Gap, *, most: int = 5000) -> "pd.DataFrame":
    """The first rows that did not join, to look up in their files."""
    return workspace.sql(f"FROM ({_GAPS[gap].format(logged=_logged(workspace))}) ORDER BY ALL LIMIT {most}")


def history(workspace: Workspace) -> tuple[PastImport, ...]:
    """Every import, rename and removal, newest first."""
    return tuple(map(_past, reversed(workspace.imports())))


def _past(record: Import) -> PastImport:
    commands = [["cutline", "import", f["name"], *ImportOptions.of(**f["options"]).flags()] for f in record.files]
    if change := record.change:
        names = [change["what"], change["old"], *filter(None, [change["new"]])]
        within = ["--track", change["track"]] if change["track"] else []
        commands = [["cutline", "rename" if change["new"] else "remove", *names, *within]]
    replaced = {table: count for table, count in record.superseded.items() if table not in ("cases", "questions")}
    return PastImport(
        record.number,
        record.at,
        record.name,
        "" if record.change or record.changes_rules else counted(record.rows),
        counted(replaced) if replaced else "",
        record.undone,
        tuple(map(shlex.join, commands)),
        tuple(Notice(**notice) for notice in record.details.get("warnings", ())),
    )


def _gap_notices(
    tracks: tuple[TrackInventory, ...], models: tuple[ModelInventory, ...], strays: tuple[StrayGold, ...]
) -> list[Notice]:
    notices = []
    if alone := [row for row in models if row.without_case]:
        message = (
            f"{sum(row.without_case for row in alone):,} answers in {quoted(dict.fromkeys(r.track for r in alone), 4)} "
            "have no case. Import their gold labels, with the same ids."
        )
        notices.append(Notice("answers_without_case", message))
    if bare := [row for row in tracks if row.without_gold]:
        message = (
            f"{sum(row.without_gold for row in bare):,} cases in {quoted((row.track for row in bare), 4)} "
            "have no gold label, so they count only as traffic."
        )
        notices.append(Notice("cases_without_gold", message))
    if silent := [row for row in models if row.unanswered]:
        each = [f"{row.model} lacks {row.unanswered:,} in {row.track!r}" for row in silent]
        more = f" and {len(each) - 4:,} more" if len(each) > 4 else ""
        message = f"Labelled cases with no answer count in none of a model's figures: {', '.join(each[:4])}{more}."
        notices.append(Notice("unanswered", message))
    return notices + [stray.notice for stray in strays]


def _summary(
    tracks: tuple[TrackInventory, ...], models: tuple[ModelInventory, ...], strays: tuple[StrayGold, ...]
) -> str:
    if not tracks:
        return "The workspace is empty. Import a table with a score and a gold column, or System One files."
    sizes = {
        "track": len(tracks),
        "model": len({model for track in tracks for model in track.models}),
        "case": sum(track.cases for track in tracks),
        "answer": sum(row.answers for row in models),
        "counted request": sum(track.counted for track in tracks),
        "agent step": sum(track.steps for track in tracks),
    }
    *most, last = (f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in sizes.items() if count)
    summary = f"The workspace holds {', '.join(most)}{' and ' * bool(most)}{last}."
    if failures := sum(row.failures for row in models):
        summary += f" {failures:,} more failed and {'is' if failures == 1 else 'are'} unscored."
    logs = [track.track for track in tracks if not track.label_sets and not track.steps]  # nothing to join them to
    joined = not strays and not any(row.without_case for row in models if row.track not in logs)
    unlabelled = any(row.without_gold for row in tracks)  # they are traffic
    silent: Counter[str] = Counter()
    for row in models:
        silent[row.model] += row.unanswered
    if lacking := (+silent).most_common():
        others = f", and {plural(len(lacking) - 1, 'other model')} for some" if lacking[1:] else ""
        summary += f" {lacking[0][0]} has no answer for {plural(lacking[0][1], 'labelled case')}{others}."
    return summary + (
        " Some rows did not join." if not joined else "" if lacking or logs or unlabelled else " Everything joined."
    )
