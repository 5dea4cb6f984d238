"""Saved rules read with the shortest decimals that decide every known case alike."""

import numpy as np

from cutline.rules.run.cascade_search import search_cascades
from cutline.rules.saved.reopening import reopen
from cutline.rules.saved.status import statuses
from cutline.rules.steps.run import tune_steps
from cutline.schema.selection import Selection


def test_every_saved_rule_is_shown_shorter_and_decides_the_same(demo):
    tune_steps(demo, Selection("agent-tasks"), model="minilm", max_error=0.3, splits=0, save=True)
    for rule, status in zip(demo.settings.rules(), statuses(demo), strict=True):
        kind = reopen(demo, rule)
        assert max(len(repr(value)) for value in status.shown.thresholds.values()) <= 10, status.shown.thresholds
        assert np.array_equal(*(kind.traffic_outcomes(own.thresholds).acted for own in (status.shown, rule)))
    assert max(len(repr(value)) for rule in demo.settings.rules() for value in rule.thresholds.values()) > 15


def test_a_search_names_its_winner_with_short_thresholds(demo):
    found = search_cascades(demo, Selection("risky-actions"), within=0.01, splits=1, certify=False)
    assert f"from {found.winner.shown[0]}, then" in found.summary
    assert len(repr(found.winner.shown[0])) < len(repr(found.winner.thresholds[0]))
