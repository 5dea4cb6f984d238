"""A new kind of rule takes one preset: here, a band for each slice."""

from dataclasses import replace

import pytest

from cutline.policy.presets import PRESETS
from cutline.rules.choice import tuned
from cutline.rules.goals import Goal
from cutline.rules.presets.band import ALLOW, BandRule
from cutline.rules.presets.sliced import SlicedRule
from cutline.schema.selection import Selection
from tests import oracle


class SlicedBandRule(SlicedRule, of=BandRule):
    main, purpose = ALLOW, "Allows, reviews or blocks by the thresholds of a case's slice."


def test_a_band_for_each_slice_is_tuned_measured_and_shipped(tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, SlicedBandRule.name, PRESETS["band"]._replace(options=("by",)))
    log = oracle.messy_log(tmp_path, 0, ("failures", "unlabelled"))
    band = BandRule(log.workspace, log.workspace.sample(Selection("t")), "small")
    goal = Goal(max_miss=0.1, min_precision=0.9, certify=False)
    choice = tuned(SlicedBandRule(band, "language", goal), goal, splits=0)
    assert {"allow:en", "block:en", "allow:de", "block:de"} < set(choice.thresholds)
    for language in ("en", "de"):
        own = replace(log, cases=[case for case in log.cases if case.language == language])
        found = oracle.band_figures(own, oracle.shipped(choice))
        assert found["miss_rate"] <= 0.1 and found["precision"] >= 0.9
        assert choice.result().slices[language].rate.value == pytest.approx(found["miss_rate"])
