"""The warnings of a cascade: the cases that it leaves out, and fallbacks that do harm."""

import numpy as np

from cutline.rules.measure import share_of
from cutline.rules.population import Over
from cutline.rules.presets.priced import PricedRule
from cutline.rules.route import Routed
from cutline.schema.results import Notice, percent
from cutline.schema.wording import listed
from cutline.stats.masks import as_array
from cutline.stats.paired import paired


def cascade_notices(rule: PricedRule, routed: Routed) -> tuple[Notice, ...]:
    """`routed` are the cases that the last model answered."""
    judged, labelled = routed.population, rule.population.over(Over.LABELLED)
    notices = [*rule.cases.warnings, *(own for stage in range(len(rule.models)) for own in rule.spend(stage).notices)]
    for place, model in enumerate(rule.models[:-1]):
        if blank := np.count_nonzero(labelled.missing(place)):
            message = f"{model} has no usable {rule.scale.name} for {blank:,} cases. The policy escalates them"
            notices.append(Notice("unscored", f"{message}, and traffic, cost and accuracy count them so."))
    if left_out := labelled.n - judged.n:
        message = f"{rule.models[-1]} has no answer for {left_out:,} labelled cases, which accuracy leaves out."
        notices.append(Notice("no_fallback", f"{message} The policy pays for and holds those that reach it and fail."))
    if absent := sorted(set(rule.cases.tracks) - set(judged.slices("track").present())):
        message = (
            f"{listed(rule.models)} have no answered case in common on {listed(absent)}: accuracy leaves that out."
        )
        notices.insert(0, Notice("tracks_left_out", message))
    if (prevalence := rule.assumptions.prevalence) is not None:
        message = f"A cascade is priced on the cases' own mix, not the stated {percent(prevalence)} positives."
        notices.append(Notice("own_mix", message))
    return (*notices, *(() if judged.weights.unfit else _worse_fallbacks(rule, routed)))


def _worse_fallbacks(rule: PricedRule, routed: Routed) -> list[Notice]:
    """Where escalating loses right answers: over all the cases that end at a model, or else on single tracks."""
    cases, first, notices = routed.population, rule.models[0], []
    for place, model in enumerate(rule.models[1:], 1):
        before, after, ending = cases.right(0), cases.right(place), as_array(routed.ending_at(place), cases.n)
        gains, track = ending * (after.astype(float) - before) * cases.weights.of(cases.n), cases.slices("track")
        if gains.sum() < 0:
            test = paired(after, before, ending, groups=cases.groups, weights=cases.weights)
            theirs, its = (percent(share_of(cases, right, ending).value) for right in (after, before))
            message = (
                f"{model} is worse than {first} on the {test.n:,} cases escalated to it: {theirs} right against "
                f"{its}{'' if test.clear else ', which could be chance'}."
            )
            notices.append(Notice("worse_fallback", message))
        elif losing := [track.names[code] for code in np.flatnonzero(np.bincount(track.codes, gains) < 0)]:
            message = f"{model} is worse than {first} on the cases escalated to it in {', '.join(losing)}."
            notices.append(Notice("worse_fallback_on_track", f"{message} Consider one threshold for each track."))
    return notices
