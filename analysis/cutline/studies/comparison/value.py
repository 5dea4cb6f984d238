"""Sets each model's quality against its cost and time, beside trivial baselines."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from cutline.rules.cost import MILLION, finite_or_none, spend
from cutline.rules.measure import Units, mean_of, quantiles_of, share_of
from cutline.schema.arrays import Bools
from cutline.schema.results import Notice, Rate
from cutline.schema.wording import listed
from cutline.stats.frontier import frontier
from cutline.stats.parallel import in_parallel
from cutline.store.sample import Sample
from cutline.store.settings import Settings
from cutline.studies.comparison.predictions import classes

#: What quality can be set against.
AXES = ("cost_per_million", "latency_p50_ms", "latency_p95_ms")
FLAG_EVERYTHING, COMMONEST = "flag everything", "always the commonest answer"


@dataclass(frozen=True)
class Offer:
    """A model, or a baseline that is free and instant. None is unknown."""

    name: str
    baseline: bool
    quality: Rate
    cost_per_million: float | None
    latency_p50_ms: float | None
    latency_p95_ms: float | None
    #: The axes on which no other offer, baselines included, is both no more expensive and no worse.
    frontier: tuple[str, ...]


def baselines(sample: Sample, shared: Bools) -> dict[str, Bools]:
    """Which cases each trivial rule gets right. The commonest answer is taken track by track."""
    kinds, right = classes(sample), np.zeros(sample.n, dtype=bool)
    for code, part in enumerate(sample.scope.parts):
        rows = shared & (sample.track.codes == code)
        if part.positive is not None:
            right |= max(
                rows & kinds.positive, rows & kinds.negative, key=lambda side: share_of(sample, side, rows).value or 0
            )
        elif rows.any():
            right |= rows & _commonest_option(sample, rows)
    return {COMMONEST: right} | ({FLAG_EVERYTHING: kinds.positive} if kinds.either[shared].all() else {})


def _commonest_option(sample: Sample, rows: Bools) -> Bools:
    option = sample.gold.names[int(np.bincount(sample.gold.codes[rows], sample.weights[rows].values).argmax())]
    query = "SELECT row, unnest(gold_alt) AS other FROM sample WHERE gold_alt IS NOT NULL"
    accepted = sample.cached("gold_alt", lambda: sample.read(query))
    right = sample.gold.equals(option)
    right[accepted["row"].to_numpy()[accepted["other"].to_numpy() == option]] = True
    return right


def offers(
    sample: Sample,
    settings: Settings,
    hits: Mapping[str, Bools],
    trivial: Mapping[str, Bools],
    *,
    judged: Bools,
    shared: Bools,
) -> tuple[tuple[Offer, ...], tuple[Notice, ...]]:
    """Quality is the share of `judged` cases that are `hits`. Cost and time are those of the `shared` cases."""

    def price(model: str) -> tuple[tuple[float | None, ...], list[Notice]]:
        paid = spend(sample.answers(model), settings.price(model), shared, cases.weights.values)
        notices = [Notice("partly_priced", own.message) for own in paid.notices if paid.price.known or paid.priced]
        return (
            finite_or_none(MILLION * mean_of(cases, paid.cost)),
            *map(finite_or_none, quantiles_of(cases, paid.ms, (0.5, 0.95))),
        ), notices

    cases, key = Units(weights=sample.weights[shared]), np.packbits(shared).tobytes()
    priced = in_parallel(lambda m: sample.cached(("offer", m, settings.price(m), key), partial(price, m)), list(hits))
    prices, warnings = [figures for figures, _ in priced], [notice for _, own in priced for notice in own]
    prices += [(0.0, 0.0, 0.0)] * len(trivial)
    entries = [*hits.items(), *trivial.items()]
    qualities = [share_of(sample, right, judged) for _, right in entries]
    heights, table = np.array([quality.value for quality in qualities], dtype=float), np.array(prices, dtype=float)
    best = {axis: frontier(table[:, column], heights) for column, axis in enumerate(AXES)}
    found = tuple(
        Offer(
            name,
            i >= len(hits),
            qualities[i],
            prices[i][0],
            prices[i][1],
            prices[i][2],
            tuple(a for a in AXES if best[a][i]),
        )
        for i, (name, _) in enumerate(entries)
    )
    return found, (*warnings, *_under_the_baseline(found))


def _under_the_baseline(found: tuple[Offer, ...]) -> tuple[Notice, ...]:
    bar = max((offer for offer in found if offer.baseline), key=lambda offer: offer.quality.value or 0)
    weak = [
        offer.name for offer in found if not offer.baseline and (offer.quality.value or 0) <= (bar.quality.value or 0)
    ]
    if not weak or bar.quality.count == bar.quality.total:
        return ()
    message = f'{listed(weak)} {"does" if len(weak) == 1 else "do"} no better here than the rule "{bar.name}".'
    return (Notice("no_better_than_trivial", message),)
