"""The models that a pipeline starts with when none are named."""

import numpy as np

from cutline.rules.cost import spend
from cutline.rules.scale import Scale, scored
from cutline.schema.errors import SelectionError
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

#: A model is a fair first stage if it costs at most this share of the last.
CHEAP = 0.5


def cheap_and_expensive(workspace: Workspace, sample: Sample, scale: Scale) -> tuple[str, str | None]:
    """The best of the cheap models, then the most expensive one (the most accurate, while prices are missing).

    The best screen ranks positives best. The best first model of a cascade is the most accurate.
    """
    prices = tuple(workspace.settings.price(model) for model in sample.models)

    def choose() -> tuple[str, str | None]:
        cost, accuracy, merit = {}, {}, {}
        reach = {model: len(sample.track[sample.answers(model).usable].present()) for model in sample.models}
        widest = min(sorted(reach.values())[-2:])  # a model that answered few of the pooled tracks would drop the rest
        for model, price in zip(sample.models, prices, strict=True):
            answers = sample.answers(model)
            if reach[model] < max(widest, 1) or (answers.raw and not scale.on_score):
                continue
            cost[model] = float(spend(answers, price, answers.usable).cost.mean())
            accuracy[model] = float(answers.correct[answers.usable].mean())
            if (answers.usable & ~answers.hard).any():
                merit[model] = _auroc(sample, model) if scale.on_score else accuracy[model]
        if len(cost) < 2:
            return next(iter(cost), sample.models[0]), None
        priced = not np.isnan(list(cost.values())).any()
        expensive = max(cost, key=lambda m: (list(merit) != [m], cost[m] if priced else m not in merit, accuracy[m]))
        others = [model for model in cost if model != expensive]
        return max(others, key=lambda m: (m in merit, cost[m] <= CHEAP * cost[expensive], merit.get(m, 0))), expensive

    return sample.cached(("cheap and expensive", scale, prices), choose)


def default_cascade(workspace: Workspace, sample: Sample) -> tuple[str, str]:
    first, last = cheap_and_expensive(workspace, sample, Scale("confidence"))
    if last is None:
        raise SelectionError("A cascade needs two models.", remedy="Import or score another model's answers.")
    return first, last


def best_ranker(sample: Sample) -> str:
    """The model that puts positives above negatives most often."""
    return max(sample.models, key=lambda model: _auroc(sample, model))


def _auroc(sample: Sample, model: str) -> float:
    try:
        return scored(sample, model, Scale("score")).sweep.auroc or 0.0
    except SelectionError:
        return 0.0
