"""Which model is better wherever its threshold falls: at the track's saved goal, and by how it ranks the cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cutline.rules.goals import Goal
from cutline.rules.metrics import FLAG_RATE, RECALL
from cutline.rules.saved.saving import saved_in_slot
from cutline.schema.arrays import Bools
from cutline.schema.results import percent
from cutline.stats.auroc import FEWEST, difference_p_value, independent, mean_auroc
from cutline.stats.holdout import Counts
from cutline.stats.paired import ALPHA
from cutline.stats.sweep import Sweep
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.studies.comparison.pairs import p_text
from cutline.studies.comparison.predictions import Predictions, classes


@dataclass(frozen=True)
class Ranking:
    """The two models with the highest AUROC. Over pooled tracks it is the mean of the tracks' own."""

    summary: str
    first: str
    second: str
    first_auroc: float
    second_auroc: float
    #: Corrected for every pair of models, by Bonferroni.
    p_value: float
    better: str | None


def ranking(sample: Sample, decided: Sequence[Predictions], shared: Bools) -> Ranking | None:
    """None unless every shared case has a class, and every model a score."""
    kinds, weights = classes(sample), sample.weights.of(sample.n)
    if not kinds.either[shared].all() or any(model.answers.hard[shared].all() for model in decided):
        return None
    tracks = (shared & sample.track.equals(track) for track in sample.tracks)
    strata = [rows for rows in tracks if all(weights @ (rows & side) for side in (kinds.positive, kinds.negative))]
    if not strata:
        return None
    aurocs = {model.model: mean_auroc(model.values, kinds.positive, weights, strata) for model in decided}
    first, second, *rest = sorted(aurocs, key=lambda model: -aurocs[model][0])
    pairs = len(aurocs) * (len(aurocs) - 1) / 2
    p_value = min(1.0, pairs * difference_p_value(aurocs[first], aurocs[second], sample.groups))
    tested = np.logical_or.reduce(strata)
    enough = min(independent(tested & side, sample.groups) for side in (kinds.positive, kinds.negative)) >= FEWEST
    better = first if enough and p_value < ALPHA else None
    figures = f"AUROC {aurocs[first][0]:.3f} against {aurocs[second][0]:.3f}{f', {p_text(p_value)}' * bool(enough)}."
    summary = f"{first} and {second} rank the cases with no clear difference: {figures}"
    if better:
        summary = f"{first} ranks the cases better than {'the runner-up, ' * bool(rest)}{second}: {figures}"
    return Ranking(summary, first, second, aurocs[first][0], aurocs[second][0], p_value, better)


def at_saved_goal(
    workspace: Workspace, sample: Sample, decided: Sequence[Predictions], shared: Bools
) -> tuple[str, str] | None:
    """The best model when each is plainly tuned for the saved rule's goal on the shared cases, and that in words."""
    rule = saved_in_slot(workspace, ("flag", sample.tracks, sample.selection.question))
    goal = Goal.of(rule) if rule and rule.positive == sample.selection.positive else None
    if (
        goal is None
        or sample.outcome is None
        or goal.form not in ("miss", "false_alarm", "floors", "f1", "costs", "limits")
    ):
        return None
    tables = {}
    for model in decided:
        sweep = Sweep.of(shared, model.values, sample.outcome, None, sample.weights)
        if (stop := goal.uncertified.stop(sweep)) is not None:
            tables[model.model] = Counts.at(sweep.weighted, stop)
    ordered = sorted(tables, key=lambda model: -goal.merit(tables[model], float(FLAG_RATE.of(tables[model]))))
    if not ordered:
        return None
    first, *others = (
        f"{model} flags {percent(float(FLAG_RATE.of(tables[model])))} of these cases and catches "
        f"{percent(float(RECALL.of(tables[model])))} of positives"
        for model in ordered[:2]
    )
    return ordered[0], f"Tuned for the saved goal, {goal}, {first}; {others[0] if others else 'no other meets it'}."
