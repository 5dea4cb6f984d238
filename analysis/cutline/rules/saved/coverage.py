"""New labelled cases that a rule decides, and that a check of its targets cannot count."""

import numpy as np

from cutline.policy import Rule
from cutline.policy.table import NAMES
from cutline.rules.saved.new_data import Arrivals
from cutline.rules.saved.reopening import kind_of, traffic_of
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace


def blind_spot(workspace: Workspace, rule: Rule, new: Arrivals) -> str:
    """Why, where they are most of the new labelled cases; otherwise empty."""
    counted = np.count_nonzero(new.evidence & new.now.covered)
    others, seen = np.count_nonzero(new.evidence) - counted, np.count_nonzero(new.seen)
    usual = np.count_nonzero(new.seen & new.now.covered) / seen if seen else 0  # small slices were never covered
    if others > counted and counted <= usual / 2 * (counted + others):
        return f"{others:,} new labelled cases have no value of {rule.options['by']} with a threshold of its own"
    for field in (field for field in rule.scope if field not in NAMES):
        kind = kind_of(rule).load(workspace, rule, traffic_of(rule).without(field), at=None, labelled=False)
        if isinstance(kind.cases, Sample):
            found = kind.outcomes(rule.thresholds)
            fresh = found.labelled & found.answered & (found.arrived > new.sequence)
            if (lacking := np.count_nonzero(fresh & (kind.cases.field(field).codes < 0))) > counted:
                return f"{lacking:,} new labelled cases do not say their {field}, which the rule is limited by"
    return ""
