"""How a selection's labelled cases stand to its traffic: whether they are random, and the weights that they get."""

from dataclasses import dataclass, replace

import numpy as np

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice, percent
from cutline.stats.certify import one_per_group
from cutline.stats.repeated import Repeated, Sorted, in_order, spread_over
from cutline.stats.sampling import LEVEL, prevalence, randomness, ranks_within, strata_cuts, stratum_sizes
from cutline.stats.weights import UNWEIGHTED, ClassWeights, StratumWeights, Weights
from cutline.store.labelled import Labelled, Traffic
from cutline.store.provenance import corrected_labels, repeat_notices

#: What a user can declare of a track's labels.
RANDOM, BY_CLASS, BY_SCORE = DRAWN = ("random", "by-class", "by-score")
#: What Cutline finds for itself.
WEIGHTED, NOT_RANDOM = "weighted", "not-random"

_INSTEAD = f"To certify, let Cutline draw the cases with {Action.LABEL}."
_UNFIT = Weights(unfit="the labels are not a random sample")
_OBSTACLES = {
    NOT_RANDOM: f"The labelled cases are not a random part of the traffic. {_INSTEAD}",
    BY_SCORE: f"Labels drawn by score give estimates, not certificates. {_INSTEAD}",
    WEIGHTED: f"Weighted cases give estimates, not certificates. {_INSTEAD}",
    BY_CLASS: f"Labels drawn by class certify only misses, or false alarms of a single other class. {_INSTEAD}",
}


@dataclass(frozen=True, eq=False)
class Sampling:
    drawn: str = RANDOM
    #: The unlabelled answers that randomness was tested against.
    tested_on: int = 0
    weights: Weights = UNWEIGHTED
    notices: tuple[Notice, ...] = ()
    #: Drawn by class: whether the negatives, too, are one class.
    two_classes: bool = True
    #: The labels that were corrected only because models disagreed with them.
    corrected: int = 0
    #: Why rows look like repeats of one case that no group ties together; empty if they do not.
    repeats: str = ""

    def require_rates(self) -> None:
        """For a study that has nothing to say without rates."""
        if self.weights.unfit:
            raise SelectionError(self.notices[0].message)

    def obstacle(self, *, within: bool | None) -> str:
        """Why a rate cannot be certified, if so. `within` is the class that it is out of; None for a mix of both."""
        if self.corrected:
            return f"{_corrected(self.corrected)} Certify on cases that were labelled without seeing the answers."
        if self.repeats:
            return self.repeats
        sound = self.drawn == RANDOM or (self.drawn == BY_CLASS and within is not None and (within or self.two_classes))
        return "" if sound else _OBSTACLES[self.drawn]

    @property
    def assumption(self) -> str:
        """What a certificate says of its labels."""
        if self.drawn == BY_CLASS:
            return "It assumes that the labels were drawn at random within each class."
        if self.tested_on:
            return f"It assumes random labels, which a test against {self.tested_on:,} unlabelled cases did not refute."
        return "It assumes that the labelled cases are a random sample of the traffic."


def not_random(evidence: str) -> Sampling:
    message = (
        f"The labelled cases are not a random part of the traffic: {evidence}. They cannot say how right a rule "
        f"is, so nothing is tuned on them. If they were drawn by score or by class, set the track's "
        f"{Option('sampling')}. {_INSTEAD}"
    )
    return Sampling(NOT_RANDOM, weights=_UNFIT, notices=(Notice("labels_not_random", message),))


def not_from_counts(evidence: str) -> SelectionError:
    problem = f"The cases to draw from are not a random part of the counted traffic: {evidence}."
    return SelectionError(problem, remedy="Import a random sample of the log, and draw from that alone.")


def bias_evidence(
    values: Floats,
    labelled: Bools,
    groups: Ints | None,
    counts: Floats | None = None,
    *,
    tests: int = 1,
    batches: Ints | None = None,
    sign: int = 1,
) -> str:
    """How the labelled cases' values differ from those of all, in words; empty if they pass for a random part.

    With `counts`, each value is that of so many requests. Otherwise each of some `batches` may have had another share
    of its cases labelled.
    """
    if not labelled.any() or labelled.all():
        return ""
    tested = values if batches is None or counts is not None or not np.ptp(batches) else ranks_within(values, batches)
    if _p_value(tested, labelled, groups, counts) * tests > LEVEL:
        return ""
    pool, own = in_order(values, counts), np.sort(values[labelled])
    cuts = np.unique(np.append(strata_cuts(pool), -strata_cuts(in_order(-values, counts))))
    seen, usual = (1 - scores.searchsorted(cuts) / len(scores) for scores in (own, pool))
    if not len(cuts):
        return "they have scores that no counted request has"
    at = int(np.argmax(np.abs(np.arcsin(np.sqrt(seen)) - np.arcsin(np.sqrt(usual)))))
    scoring = f"{sign * cuts[at] + 0.0:.3g} or {'more' if sign > 0 else 'less'}"
    return f"{percent(seen[at])} of them score {scoring}, against {percent(usual[at])} of all cases"


def counted_bias(traffic: Traffic, values: Floats, chosen: Bools, pool: Bools, *, sign: int = 1) -> str:
    """`bias_evidence` for some single cases of a `pool`, where the traffic may have rows of counts."""
    groups, counts = traffic.groups, traffic.traffic_weights[pool].counts
    own = None if groups is None else groups[pool]
    return bias_evidence(traffic.rounded(values)[pool], chosen[pool], own, counts, sign=sign)


def _p_value(values: Floats, labelled: Bools, groups: Ints | None, counts: Floats | None) -> float:
    """On one case of each group, since groups are often labelled whole."""
    if counts is not None:
        return _p_value_against_counts(values, labelled, groups, counts)
    if groups is not None:
        drawn = one_per_group(groups)
        values, labelled = values[drawn], labelled[drawn]
    return randomness(np.sort(values), values[labelled])


def _p_value_against_counts(values: Floats, labelled: Bools, groups: Ints | None, counts: Floats) -> float:
    """Counts know no groups, so the labels are thinned to as many as their groups are worth (Kish's size)."""
    own = np.sort(values[labelled])
    if not len(own) or not counts.any():
        return 1.0
    if groups is not None:
        sizes = np.bincount(groups[labelled])
        own = spread_over(own, int(len(own) ** 2 / (sizes @ sizes)))
    # The pool has to include the labelled cases, and those from a day with no counts may be missing from it.
    levels, level = np.unique(values, return_inverse=True)
    least = np.bincount(levels.searchsorted(own), minlength=len(levels))
    return randomness(Repeated(levels, np.maximum(np.bincount(level, counts), least)), own)


def sampling_of(sample: Labelled, whole: Labelled) -> Sampling:
    """`whole` is the same selection with every split."""
    found, corrected = drawn_as(sample, whole), corrected_labels(sample)
    notices = (Notice("corrected_labels", _corrected(corrected)),) if corrected else ()
    repeats = repeat_notices(sample)
    return replace(
        found,
        corrected=corrected,
        repeats=" ".join(notice.message for notice in repeats),
        notices=found.notices + notices + repeats,
    )


def _corrected(count: int) -> str:
    return (
        f"Labels were corrected only where a model disagreed ({count:,} here). That overstates the models, so these "
        "labels certify nothing."
    )


def drawn_as(sample: Labelled, whole: Labelled) -> Sampling:
    """By the weights, by what the user declares, or by a test against the traffic."""
    if (given := sample.given_weights) is not None and (np.isnan(given).any() or np.ptp(given) or not given[0]):
        return _weighted(sample, given)
    declared = {part.sampling or RANDOM for part in sample.scope.parts}
    if not sample.n:
        return Sampling()
    if len(sample.tracks) > 1 and declared != {RANDOM}:
        message = "Some of these tracks' labels were not drawn at random. Pooled, they cannot be reweighted."
        notice = Notice("labels_not_random", f"{message} Select one track at a time.")
        return Sampling(NOT_RANDOM, weights=_UNFIT, notices=(notice,))
    if declared == {BY_CLASS}:
        return _by_class(sample, whole)
    return _by_score(sample, whole) if declared == {BY_SCORE} else whole.cached("tested", lambda: _tested(whole))


def _ranking(sample: Labelled, model: str) -> Floats:
    answers = sample.answers(model)
    return answers.confidence if any(part.positive is None for part in sample.scope.parts) else answers.score


def _scored_traffic(whole: Labelled, model: str) -> tuple[Floats, Bools, Ints | None, Floats | None]:
    traffic = whole.traffic(model)
    values = traffic.rounded(_ranking(traffic, model))
    rows = ~np.isnan(values)
    groups = None if traffic.groups is None else traffic.groups[rows]
    return values[rows], traffic.labelled[rows], groups, traffic.traffic_weights[rows].counts


def _pool(whole: Labelled, model: str) -> Sorted:
    values, *_, counts = _scored_traffic(whole, model)
    return in_order(values, counts)


def _tested(whole: Labelled) -> Sampling:
    """Against every model's scores: any of them may have picked the cases."""
    unlabelled = 0
    for model in whole.models_with_traffic:
        values, labelled, groups, counts = _scored_traffic(whole, model)
        sign = whole.answers(model).sign
        if evidence := bias_evidence(values, labelled, groups, counts, tests=len(whole.models_with_traffic), sign=sign):
            return not_random(f"by {model}, {evidence}" if len(whole.models) > 1 else evidence)
        requests = len(values) if counts is None else round(counts.sum())
        unlabelled = max(unlabelled, requests - int(np.count_nonzero(labelled)) if labelled.any() else 0)
    return Sampling(tested_on=unlabelled)


def _weighted(sample: Labelled, given: Floats) -> Sampling:
    if (missing := np.flatnonzero(np.isnan(given))).size:
        problem = (
            f"{len(missing):,} labelled cases have no weight, such as {sample.ids[missing[0]].as_py()!r}, "
            "and others do."
        )
        raise SelectionError(problem, remedy=f"Import them with {Option('map', 'weight=COLUMN')}, or filter them out.")
    if not given.any():
        raise SelectionError("Every one of these cases has a weight of 0.", remedy="Select others.")
    weights = Weights(given)
    message = (
        f"Rates assume your weights, which make {sample.n:,} cases worth about "
        f"{weights.effective_size(sample.n):,.0f}. Counts are unweighted, and nothing is certified."
    )
    return Sampling(WEIGHTED, weights=weights, notices=(Notice("reweighted", message),))


def _unweighted(drawn: str, why: str, *, two_classes: bool = True) -> Sampling:
    message = f"The labels were drawn {drawn.replace('-', ' ')}, but cannot be reweighted: {why}"
    weights = _UNFIT if drawn == BY_SCORE else UNWEIGHTED
    return Sampling(drawn, weights=weights, notices=(Notice("not_reweighted", message),), two_classes=two_classes)


_NO_TRAFFIC = "there are no unlabelled scores to weigh them by. Import the traffic that they were drawn from."


def _by_score(sample: Labelled, whole: Labelled) -> Sampling:
    named = sample.scope.parts[0].sampled_by
    if not (models := [model for model in whole.models_with_traffic if named in (None, model)]):
        return _unweighted(BY_SCORE, _NO_TRAFFIC)
    model = min(models, key=lambda model: _p_value(*_scored_traffic(whole, model)))
    pool, own = _pool(whole, model), _ranking(sample, model)
    cuts, unscored = strata_cuts(pool), np.isnan(own)
    stratum = np.where(unscored, len(cuts) + 1, np.searchsorted(cuts, own, "right"))
    sizes = np.append(
        stratum_sizes(pool, cuts), max(whole.traffic(model).requests() - len(pool), int(np.count_nonzero(unscored)))
    )
    weights = StratumWeights.drawn_from(stratum, sizes)
    if (empty := np.flatnonzero(weights.drawn[:-1] == 0)).size:
        low, high = np.concatenate(([pool[0]], cuts, [pool[len(pool) - 1]]))[empty[0] : empty[0] + 2]
        why = f"none of the {sizes[empty[0]]:,} cases that {model} scores from {low:.3g} to {high:.3g} is labelled."
        return _unweighted(BY_SCORE, f"{why} Label some of those.")
    message = (
        f"Rates are reweighted to the traffic. This assumes that, among cases with a similar score from {model}, being "
        "labelled says nothing about the label. Counts are unweighted, and nothing is certified."
    )
    return Sampling(BY_SCORE, weights=weights, notices=(Notice("reweighted", message),))


def _by_class(sample: Labelled, whole: Labelled) -> Sampling:
    two, mix = (
        len(sample.gold.present()) <= 2,
        "Misses are right as they are; precision and accuracy are those of the labelled mix.",
    )
    if (positive := sample.outcome) is None or not two:
        return _unweighted(
            BY_CLASS,
            "that takes a positive class and one other. Figures are those of the labelled mix.",
            two_classes=two,
        )

    def estimate(model: str) -> tuple[float, float, float] | None:
        own = _ranking(sample, model)
        classes = (own[rows & ~np.isnan(own)] for rows in (positive, ~positive))
        return prevalence(_pool(whole, model), *classes)

    if not whole.models_with_traffic:
        return _unweighted(BY_CLASS, f"{_NO_TRAFFIC} {mix}")
    found = min(
        filter(None, map(estimate, whole.models_with_traffic)), key=lambda share: share[2] - share[1], default=None
    )
    if found is None:
        return _unweighted(BY_CLASS, f"no model tells the classes apart well enough to count the positives. {mix}")
    message = (
        f"Rates are reweighted to the traffic's share of positives, about {percent(found[0])} ({percent(found[1])} to "
        f"{percent(found[2])}). This assumes that each class's labelled cases are a random part of that class."
    )
    return Sampling(BY_CLASS, weights=ClassWeights.at(positive, found), notices=(Notice("reweighted", message),))
