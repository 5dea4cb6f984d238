"""Finds the gold labels that deserve a second look."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from cutline.importers.importing import DOUBT_COLUMN
from cutline.rules.saved.reopening import sample_at
from cutline.rules.scale import CONFIDENT
from cutline.schema.arrays import Bools, Ints
from cutline.schema.display import Shown
from cutline.schema.errors import InputError
from cutline.schema.results import DETAIL, Notice
from cutline.schema.selection import Selection
from cutline.schema.wording import listed
from cutline.store.answers import Answers
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.comparison.predictions import chosen_models

if TYPE_CHECKING:
    import pandas as pd

VOIDS_CERTIFICATES = Notice(
    "selective_relabelling",
    "Correcting labels only where a model disagreed overstates the models, since errors that they share with the "
    "labels stay in. It voids any certificate on these cases: certify on a random sample that was labelled without "
    "seeing the answers.",
)

# Cases that show a model the same text, instructions and options, and have no accepted answer in common.
_TWINS = """
    WITH asked AS (
        SELECT row, gold, list_append(coalesce(s.gold_alt, []), gold) AS accepted,
               md5_number(to_json([s.track, state, instructions, list_sort(options)::VARCHAR])::VARCHAR) AS text
        FROM sample s JOIN cases c USING (track, id) LEFT JOIN questions q USING (track, id, question)
        WHERE trim(state) <> ''),
    mixed AS (SELECT text, count(*) AS cases FROM asked GROUP BY 1 HAVING min(gold) <> max(gold)),
    votes AS (
        SELECT text, answer, count(DISTINCT row) AS votes
        FROM (SELECT text, row, unnest(accepted) AS answer FROM asked SEMI JOIN mixed USING (text)) GROUP BY 1, 2)
    SELECT row, min(row) OVER (PARTITION BY text) AS first FROM asked
    WHERE text IN (SELECT text FROM votes JOIN mixed USING (text) GROUP BY 1 HAVING max(votes) < max(cases))
    ORDER BY first, row"""


@dataclass(frozen=True, kw_only=True)
class LabelIssues(Shown):
    summary: str
    labels: str | None
    n: int
    doubtful: int
    confidently_wrong: int
    #: The cases that share their text with a case of another label, and how many such texts there are.
    conflicting: int
    conflicting_texts: int
    warnings: tuple[Notice, ...]
    sample: Sample = field(metadata=DETAIL, repr=False, compare=False)
    answers: tuple[Answers, ...] = field(metadata=DETAIL, repr=False, compare=False)
    #: The doubtful cases: those of one text together, then the most confident errors.
    rows: Ints = field(metadata=DETAIL, repr=False, compare=False)
    wrong: Bools = field(metadata=DETAIL, repr=False, compare=False)

    def cases(self, *, most: int | None = None) -> "pd.DataFrame":
        """The list to correct and import again. An import ignores the columns with a dot in their name."""
        rows = self.rows[:most]
        frame = self.sample.cases(rows).rename(columns={"text": "id.text"})
        questions = np.array([part.question for part in self.sample.scope.parts], dtype=object)
        frame.insert(2, "question", questions[self.sample.track.codes[rows]])
        twin, wrong = np.arange(len(rows)) < self.conflicting, self.wrong[rows]
        reasons = ("same text, another label", "every model disagrees")
        frame.insert(4, DOUBT_COLUMN, np.select([twin & wrong, twin], ["; ".join(reasons), reasons[0]], reasons[1]))
        for given in self.answers:
            frame[f"gold.{given.model} says"] = given.prediction[rows].texts()
            frame[f"gold.{given.model} confidence"] = given.confidence[rows]
        others = self.sample.read("SELECT row, gold_alt FROM sample ORDER BY row")["gold_alt"].take(pa.array(rows))
        if others.null_count < len(others):
            frame.insert(
                4, "gold_alt", [json.dumps(alt, ensure_ascii=False) if alt else None for alt in others.to_pylist()]
            )
        sets = np.array([part.labels for part in self.sample.scope.parts], dtype=object)
        frame["label_set"] = sets[self.sample.track.codes[rows]]
        return frame if frame["id.text"].notna().any() else frame.drop(columns="id.text")


def doubtful_labels(
    workspace: Workspace, selection: Selection, *, models: Sequence[str] = (), min_confidence: float = CONFIDENT
) -> LabelIssues:
    """Cases that every model (default: all) confidently gets wrong, and identical texts with different labels."""
    if not 0 <= min_confidence <= 1:
        raise InputError(f"{min_confidence} is not a confidence.", remedy="Give a number from 0 to 1, such as 0.9.")
    sample = sample_at(workspace, selection, "default")
    answers = tuple(
        sample.answers(model) for model in (chosen_models(sample, models) if models or sample.models else ())
    )
    raw, answers = [given.model for given in answers if given.raw], tuple(given for given in answers if not given.raw)
    wrong, surest = _confidently_wrong(sample, answers, min_confidence)
    twins = sample.cached("twins", lambda: sample.read(_TWINS))
    conflicting, texts = twins["row"].to_numpy().astype(np.int64), len(twins["first"].unique())
    rows = np.concatenate([conflicting, surest[~np.isin(surest, conflicting)]])
    warnings = [*sample.warnings, *([VOIDS_CERTIFICATES] if wrong.any() else ())]
    if hard := [given.model for given in answers if given.usable.any() and given.hard[given.usable].all()]:
        warnings.append(Notice("hard_labels", f"{listed(hard)} gave hard labels only, which count as confident."))
    if raw:
        warnings.append(Notice("raw_scores", f"Left out: {listed(raw)}, whose raw scores state no confidence."))
    has_text = sample.cached("has text", lambda: _has_text(sample))
    return LabelIssues(
        summary=_summary(
            sample, answers, len(rows), len(surest), min_confidence, (len(conflicting), texts) if has_text else None
        ),
        labels=sample.selection.labels,
        n=sample.n,
        doubtful=len(rows),
        confidently_wrong=len(surest),
        conflicting=len(conflicting),
        conflicting_texts=texts,
        warnings=tuple(warnings),
        sample=sample,
        answers=answers,
        rows=rows,
        wrong=wrong,
    )


def spreadsheet_notices(cases: "pd.DataFrame") -> tuple[Notice, ...]:
    """A warning if the keys or labels in `LabelIssues.cases` might not come back from a spreadsheet as they went in."""
    fragile = r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20].*|0\d+|\d{12,}|\d+\.\d*0|\d+[eE]\d+"
    pattern = re.compile(fragile, re.DOTALL)
    if not any(
        pattern.fullmatch(text)
        for name in ("track", "id", "question", "label_set", "gold")
        for text in cases[name].unique()
    ):
        return ()
    message = (
        "Some ids or labels look like formulas or numbers, which a spreadsheet or its CSV would alter so that they "
        "no longer match. Correct this list as JSON Lines (.jsonl) instead."
    )
    return (Notice("fragile_keys", message),)


def _has_text(sample: Sample) -> bool:
    return bool(
        sample.read("SELECT 1 FROM sample JOIN cases USING (track, id) WHERE trim(state) <> '' LIMIT 1").num_rows
    )


def _confidently_wrong(sample: Sample, answers: Sequence[Answers], min_confidence: float) -> tuple[Bools, Ints]:
    """Every model that answered is wrong and sure; where there are several models, at least two answered."""
    votes, least = np.zeros(sample.n, dtype=np.int64), np.ones(sample.n)
    wrong = np.ones(sample.n, dtype=bool)
    for given in answers:
        votes += given.usable
        wrong &= ~(given.usable & given.correct)
        least = np.where(given.usable, np.fmin(least, given.confidence), least)
    wrong &= (least >= min_confidence) & (votes >= (2 if len(answers) > 1 else 1))
    rows = np.flatnonzero(wrong)
    return wrong, rows[np.argsort(-least[rows], kind="stable")]


def _summary(
    sample: Sample,
    answers: Sequence[Answers],
    doubtful: int,
    wrong: int,
    confidence: float,
    twins: tuple[int, int] | None,
) -> str:
    who = answers[0].model if len(answers) == 1 else "every model"
    how_many = f"{wrong:,} {'is' if wrong == 1 else 'are'}" if wrong else "none is"
    parts = [f"{how_many} contradicted by {who} at a confidence of {confidence:g} or more"] if answers else []
    if twins is None:
        parts.append("the cases have no text to check for duplicates")
    elif twins[0]:
        parts.append(f"{twins[0]:,} share their text with a case that has another label")
    else:
        parts.append("no identical texts have different labels")
    start = f"{doubtful:,} of {sample.n:,} labels {'deserves' if doubtful == 1 else 'deserve'} a second look"
    return f"{start if doubtful else f'None of {sample.n:,} labels looks doubtful'}: {', and '.join(parts)}."
