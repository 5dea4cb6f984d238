"""Gold that does not fit its question: it matches no option, or only looks as if it does."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from cutline.importers.grid import quoted
from cutline.schema.engine import Connection, literal
from cutline.schema.results import Notice
from cutline.schema.selection import Selection
from cutline.schema.tables import NO, YES
from cutline.store import queries
from cutline.store.catalog import Catalog
from cutline.store.scope import resolve
from cutline.store.workspace import Workspace

#: Spellings are compared for this many of the commonest pairs of gold and prediction.
MOST_PAIRS = 100_000


@dataclass(frozen=True)
class StrayGold:
    """Gold that is none of its question's options. Its cases are left out of every figure."""

    track: str
    question: str
    label_set: str
    cases: int
    values: tuple[str, ...]

    @property
    def notice(self) -> Notice:
        what = f"In {self.track!r}, {self.cases:,} gold labels of {self.question!r}"
        return Notice("gold_not_an_option", f"{what} match no option and are left out: {quoted(self.values)}.")


def stray_gold(workspace: Workspace, tracks: Collection[str], *, yes_no: bool = True) -> tuple[StrayGold, ...]:
    """Found by the query that the studies use, so that both leave out the same cases."""
    catalog, found = workspace.catalog(), []
    asked = [
        (track, question.name, label_set)
        for track in sorted(catalog.tracks.keys() & set(tracks))
        for question in catalog.tracks[track].questions.values()
        for label_set in question.label_sets
        if yes_no or question.type != "noul"
    ]
    if not asked:
        return ()
    with workspace.connect(tracks) as connection:
        unusual = f"SELECT DISTINCT track FROM labels WHERE gold NOT IN ('{YES}', '{NO}')"
        doubtful = {track for (track,) in connection.execute(unusual).fetchall()}
        for track, question, label_set in asked:
            if track not in doubtful and catalog.tracks[track].questions[question].type == "noul":
                continue
            scope = resolve(Selection(track, question=question, labels=label_set), catalog, workspace.settings)
            cases = queries.selected(scope, labelled=True)
            query = f"SELECT stray, count(*) FROM ({cases}) WHERE stray IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1"
            if counts := dict(connection.execute(query).fetchall()):
                found.append(StrayGold(track, question, label_set, sum(counts.values()), tuple(counts)[:8]))
    return tuple(found)


def spelling_notices(connection: Connection, catalog: Catalog, tracks: Collection[str]) -> list[Notice]:
    """Where no file states a choice's options, gold in another spelling would pass for a model's mistake."""
    asked = " OR ".join(
        f"(track = {literal(track)} AND question = {literal(question.name)})"
        for track in catalog.tracks.keys() & set(tracks)
        for question in catalog.tracks[track].questions.values()
        if question.type == "choice" and question.models and question.label_sets
    )
    if not asked:
        return []
    pairs = connection.execute(f"""
        WITH answered AS (FROM scored WHERE {asked}),
             offered AS (SELECT track, choice AS gold FROM answered UNION SELECT track, unnest(options) FROM answered)
        SELECT track, gold, coalesce(choice, options[list_position(probabilities, list_max(probabilities))]),
               coalesce(list_contains(options, gold), false), is_offered IS NOT NULL, count(*)
        FROM (FROM labels WHERE {asked})
        ANTI JOIN (FROM questions WHERE options IS NOT NULL) USING (track, id, question)
        JOIN answered USING (track, id, question)
        LEFT JOIN (SELECT *, true AS is_offered FROM offered) USING (track, gold)
        GROUP BY ALL ORDER BY 6 DESC, 1, 2, 3 LIMIT {MOST_PAIRS}""").fetchall()
    by_track = defaultdict(list)
    for track, *pair in pairs:
        by_track[track].append(_Pair(*pair))
    return [notice for track in sorted(by_track) for notice in _compare_spellings(track, by_track[track])]


class _Pair(NamedTuple):
    gold: str
    prediction: str | None
    listed: bool  # the gold is among this answer's options
    offered: bool  # ... or among any answer's
    answers: int


def _loosely(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().strip().removesuffix(".0").rstrip(".")


def _compare_spellings(track: str, pairs: list[_Pair]) -> list[Notice]:
    wrong = (pair for pair in pairs if pair.gold != pair.prediction and not pair.listed)
    if alike := [pair for pair in wrong if _loosely(pair.gold) == _loosely(pair.prediction or "")]:
        message = (
            f"In {track!r}, {sum(pair.answers for pair in alike):,} answer(s) count as wrong only for their spelling, "
            f"such as {alike[0].prediction!r} for the gold {alike[0].gold!r}. If those are one label, spell them alike."
        )
        return [Notice("similar_labels", message)]
    unseen = [pair for pair in pairs if not pair.offered]
    if sum(pair.answers for pair in unseen) > sum(pair.answers for pair in pairs) / 2:
        message = (
            f"In {track!r}, most gold is a label that no model ever offers, such as "
            f"{quoted(dict.fromkeys(pair.gold for pair in unseen), 5)}. It counts as errors; check that gold and "
            "answers use the same labels."
        )
        return [Notice("gold_never_answered", message)]
    return []
