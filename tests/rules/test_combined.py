"""Rules per slice, in a band and across detectors, against counts made with pandas and bounds made with SciPy."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from benchmarks.combined import KINDS, simulate
from cutline.importers.importing import import_frame
from cutline.policy import Policy, PolicyError
from cutline.rules.assumptions import Assumptions
from cutline.rules.goals import Goal
from cutline.rules.run.combined import any_of, band, tune_by
from cutline.rules.saved.export import export
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace
from cutline.studies.applying import apply
from cutline.studies.monitoring.check import check
from tests.support import cutline

T, MISSES = Selection("t"), Goal(max_miss=0.1, confidence=0.95)


def languages(seed=0, n=3000, weak=1.0, first=0):
    rng = np.random.default_rng(seed)
    gold, language = rng.random(n) < 0.4, rng.choice(["en", "de", "sw"], n, p=[0.7, 0.29, 0.01])
    score = 1 / (1 + np.exp(1.5 - rng.normal(gold * np.where(language == "de", weak, 3.0))))
    return pd.DataFrame({"id": first + np.arange(n), "gold": gold, "score": score, "language": language})


def imported(workspace):
    import_frame(workspace, table := languages(), track="t", model="m")
    return table


@pytest.fixture
def cases(workspace, fill):
    return fill(workspace, imported)


def certified_rank(scores, risk):
    """The highest threshold whose misses a binomial test at this risk rules under 10%."""
    allowed = np.flatnonzero(binom.cdf(np.arange(len(scores)), len(scores), 0.1) <= risk).max()
    return np.sort(scores)[allowed]


def test_each_slice_gets_its_share_of_the_risk_and_a_small_one_the_pooled_threshold(workspace, cases):
    found, positives = tune_by(workspace, T, MISSES, by="language", splits=0, save=True), cases[cases.gold]
    assert list(found.slices) == ["de", "en", "sw"]
    for name in ("de", "en"):
        assert found.slices[name].threshold == certified_rank(positives.score[positives.language == name], 0.025)
    assert found.slices["sw"].fallback and found.slices["sw"].threshold == certified_rank(positives.score, 0.05)
    assert "de and en" in found.certificate.covers and "not covered" in found.certificate.covers
    policy, between = export(workspace), (found.slices["de"].threshold + found.threshold) / 2
    given = policy.decide([between] * 4, slice=["de", "en", "never seen", None])
    assert [made.action for made in given] == ["flag", "pass", "pass", "pass"]


def test_only_a_small_slice_is_warned_of(workspace, cases):
    def codes(selection):
        return [notice.code for notice in tune_by(workspace, selection, MISSES, by="language", splits=0).warnings]

    assert "pooled_slices" in codes(T)
    assert "pooled_slices" not in codes(Selection("t", where={"language": ["de", "en"]}))


@pytest.mark.parametrize(("weak", "helps"), [(1.0, True), (3.0, False)])
def test_slicing_helps_only_where_the_slices_differ(workspace, weak, helps):
    import_frame(workspace, languages(weak=weak), track="t", model="m")
    assert tune_by(workspace, T, Goal(max_miss=0.1, certify=False), by="language", splits=30).held_out.helps == helps


def test_a_check_sees_one_slice_break_while_the_whole_holds(workspace, cases):
    tune_by(workspace, T, MISSES, by="language", splits=0, save=True)
    later = languages(1, 6000, first=10_000)
    later.loc[later.language == "de", "score"] *= 0.6
    later.loc[later.language == "en", "score"] **= 0.2
    import_frame(workspace, later, track="t", model="m")
    [found] = check(workspace, export(workspace)).rules
    assert found.verdict == "broken" and "language = de" in found.summary


def test_a_field_with_no_slice_large_enough_says_what_it_takes(workspace, cases):
    with pytest.raises(SelectionError, match="It takes 1,000"):
        tune_by(workspace, T, Goal(max_miss=0.001, confidence=0.95), by="language")
    with pytest.raises(SelectionError, match="language"):
        tune_by(workspace, T, MISSES, by="langauge")


def test_a_band_counts_what_slips_through_what_is_blocked_and_the_reviews(workspace, cases):
    assume = Assumptions(reviewer_cost=2, volume=30_000)
    found = band(workspace, T, allow_below=0.2, block_from=0.8, assume=assume, save=True)
    allowed, blocked = cases.score < 0.2, cases.score >= 0.8
    reviewed = (~allowed & ~blocked).mean()
    assert found.miss_rate.value == pytest.approx(allowed[cases.gold].mean())
    assert found.false_alarm_rate.value == pytest.approx(blocked[~cases.gold].mean())
    assert found.precision.value == pytest.approx(cases.gold[blocked].mean())
    assert (found.review_rate.value, found.cost_per_million) == pytest.approx((reviewed, 2e6 * reviewed))
    assert found.reviews_per_day == pytest.approx(1000 * reviewed, rel=0.02)
    decided = export(workspace).decide([0.19, 0.2, 0.79, 0.8, float("nan")])
    assert [made.action for made in decided] == ["allow", "review", "review", "block", "review"]


def test_a_certified_band_gives_each_end_half_the_risk(workspace, cases):
    found = band(workspace, T, max_miss=0.1, min_precision=0.9, confidence=0.95, splits=4)
    assert found.allow_below == certified_rank(cases.score[cases.gold], 0.025)
    blocked = cases.gold[cases.score >= found.block_from]
    assert binom.cdf((~blocked).sum(), len(blocked), 0.1) <= 0.025
    with pytest.raises(InputError, match="two ends"):
        band(workspace, T, max_miss=0.1)


def test_any_of_shows_what_each_detector_alone_catches(workspace, cases):
    other = cases.assign(score=np.random.default_rng(1).beta(1 + 3 * cases.gold, 3))
    import_frame(workspace, other, track="t", model="n")
    found = any_of(workspace, T, replace(MISSES, searched=1), models=["m", "n"], splits=4, save=True)
    m, n = cases.score >= found.thresholds["m"], other.score >= found.thresholds["n"]
    assert (found.fn, found.fp) == ((cases.gold & ~m & ~n).sum(), (~cases.gold & (m | n)).sum())
    assert [row.only_catches for row in found.detectors] == [(cases.gold & m & ~n).sum(), (cases.gold & n & ~m).sum()]
    assert binom.cdf(found.fn, cases.gold.sum(), 0.1) <= 0.05 < binom.cdf(found.fn + 3, cases.gold.sum(), 0.1)
    policy = export(workspace)
    assert [policy.decide(given).action for given in ({"m": 0, "n": 0}, {"m": 0, "n": 1})] == ["pass", "flag"]
    assert policy.decide({"m": 0}).cautious and not policy.decide({"m": 1}).cautious


def test_a_combined_rule_fits_the_schema(workspace, cases):
    cutline(workspace, "band", "--track", "t", "--allow-below", 0.2, "--block-from", 0.8, "--save")
    document = export(workspace).to_json()
    with pytest.raises(PolicyError, match="version"):
        Policy.from_json(document | {"version": 99})


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_table_is_decided_as_the_runtime_would(workspace, cases, tmp_path, suffix):
    tune_by(workspace, T, MISSES, by="language", splits=0, save=True)
    log, path, policy = languages(2, 300).drop(columns="gold"), tmp_path / f"log.{suffix}", export(workspace)
    log.loc[5, "score"] = np.nan
    if suffix == "jsonl":
        path.write_text("".join(f"{json.dumps(row)}\n" for row in json.loads(log.to_json(orient="records"))))
    else:
        getattr(log, f"to_{suffix}")(path, index=False)
    found = apply(policy, path, output=tmp_path / "decided.csv")
    written = pd.read_csv(tmp_path / "decided.csv").sort_values("id")
    assert written.action.tolist() == [made.action for made in policy.decide(log.score, slice=log.language)]
    assert (found.n, found.cautious, found.flagged) == (300, 1, (written.action == "flag").sum())


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_certificates_are_rarely_false_in_the_worst_case(name):
    certified, false = simulate(KINDS[name], 40)
    assert certified > 0.9 and false <= 0.125


def test_distances_give_the_decisions_of_the_probabilities_that_they_mirror(workspace, cases, tmp_path):
    other, mirror = cases.assign(score=np.random.default_rng(1).beta(1 + 3 * cases.gold, 3)), Workspace(tmp_path / "w")
    import_frame(workspace, other, track="t", model="n")
    for model, table in (("m", cases), ("n", other)):
        distances = table.assign(score=9 - 5 * table.score)
        import_frame(mirror, distances, track="t", model=model, scale="raw", lower_is_positive=True)
    decided = []
    for own, unit in ((workspace, lambda p: p), (mirror, lambda p: 9 - 5 * p)):
        tune_by(own, T, MISSES, by="language", model="m", splits=0, save=True)
        band(own, T, model="m", max_miss=0.1, min_precision=0.9, confidence=0.95, splits=0, save=True)
        any_of(own, T, MISSES, models=["m", "n"], splits=0, save=True)
        policy, both = (
            export(own),
            [{"m": unit(m), "n": unit(n)} for m, n in zip(cases.score, other.score, strict=True)],
        )
        made = [policy.decide(unit(cases.score), kind=kind, slice=cases.language) for kind in ("sliced_flag", "band")]
        decided.append([[one.action for one in each] for each in (*made, policy.decide_all(both, kind="any"))])
    assert decided[0] == decided[1]
