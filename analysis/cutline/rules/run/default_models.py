"""The models that a pipeline starts with when none are named."""

import math

import numpy as np

from cutline.rules.cost import priced
from cutline.rules.scale import Scale, scored
from cutline.schema.errors import SelectionError
from cutline.stats.parallel import in_parallel
from cutline.store.answers import Answers
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

#: A model is a fair first stage if it costs at most this share of the last.
CHEAP = 0.5


def cheap_and_expensive(workspace: Workspace, sample: Sample, scale: Scale) -> tuple[str, str | None]:
    """The best of the cheap models, then the most expensive one (the most accurate, while prices are missing).

    The best screen ranks positives best. The best first model of a cascade is the most accurate.
    """
    prices = tuple(workspace.settings.price(model) for model in sample.models)

    def judge(model: str) -> tuple[float, float, float | None]:
        """Its mean cost, its accuracy on all cases and, unless its labels are hard, its merit as a first stage."""
        answers = sample.answers(model)
        cost = mean_cost(workspace, sample, model)
        accuracy = float(np.average(answers.correct & answers.usable, weights=sample.weights.values))
        if not (answers.usable & ~answers.hard).any():
            return cost, accuracy, None
        return cost, accuracy, _auroc(sample, model) if scale.on_score else accuracy

    def choose() -> tuple[str, str | None]:
        answers = in_parallel(sample.answers, sample.models)
        reach = [_tracks_answered(sample, own) for own in answers]
        widest = max(min(sorted(reach)[-2:]), 1)  # a model that answered few of the pooled tracks would drop the rest
        fit = [
            own.model for own, n in zip(answers, reach, strict=True) if n >= widest and (scale.on_score or not own.raw)
        ]
        judged = dict(zip(fit, in_parallel(judge, fit), strict=True))
        cost, accuracy = ({model: found[at] or 0.0 for model, found in judged.items()} for at in (0, 1))
        merit = {model: found[2] for model, found in judged.items() if found[2] is not None}
        if len(cost) < 2:
            return next(iter(cost), sample.models[0]), None
        known = not np.isnan(list(cost.values())).any()
        expensive = max(cost, key=lambda m: (list(merit) != [m], cost[m] if known else m not in merit, accuracy[m]))
        others = [model for model in cost if model != expensive]
        return max(others, key=lambda m: (m in merit, cost[m] <= CHEAP * cost[expensive], merit.get(m, 0))), expensive

    return sample.cached(("cheap and expensive", scale, prices), choose)


def mean_cost(workspace: Workspace, sample: Sample, model: str) -> float:
    """Of the labelled cases that it answered; NaN if that is unknown."""
    answers, price = sample.answers(model), workspace.settings.price(model)
    if not answers.usable.any():
        return math.nan
    return sample.cached(("mean cost", model, price), lambda: float(priced(answers, price, answers.usable)[0].mean()))


def _tracks_answered(sample: Sample, answers: Answers) -> int:
    return len(sample.track[answers.usable].present()) if len(sample.tracks) > 1 else int(answers.usable.any())


def default_cascade(workspace: Workspace, sample: Sample) -> tuple[str, str]:
    first, last = cheap_and_expensive(workspace, sample, Scale("confidence"))
    if last is None:
        raise SelectionError("A cascade needs two models.", remedy="Import or score another model's answers.")
    return first, last


def best_ranker(sample: Sample) -> str:
    """The model that puts positives above negatives most often."""
    return max(sample.models, key=lambda model: _auroc(sample, model))


def _auroc(sample: Sample, model: str) -> float:
    """Over all the cases, so that models are judged alike: a pair with a missing score counts as a tie."""
    try:
        scores = scored(sample, model, Scale("score"))
        return 0.5 + ((scores.sweep.auroc or 0.0) - 0.5) * float(scores.usable.mean()) ** 2
    except SelectionError:
        return 0.0
