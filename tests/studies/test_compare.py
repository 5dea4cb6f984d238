import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from cutline.importers.importing import import_frame
from cutline.policy import Calibrator
from cutline.rules.run.single import choose, evaluate
from cutline.rules.scale import Scale
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.prices import Price
from cutline.schema.selection import Selection
from cutline.stats.splits import half_splits
from cutline.studies.comparison.compare import compare
from cutline.studies.comparison.pairs import p_text
from tests.support import add_scores, cutline, run

T = Selection("t")


def drawn(n, *strengths, seed=0):
    """Gold, and tied scores that rank it with the given strengths."""
    rng = np.random.default_rng(seed)
    gold = rng.random(n) < 0.4
    return gold, *(np.round(expit(rng.normal(strength * (gold - 0.5))), 2) for strength in strengths)


def codes(result):
    return {notice.code for notice in result.warnings}


def test_tracks_are_paired_and_holm_corrected_like_statsmodels(workspace):
    expected = []
    for seed, (track, strength) in enumerate({"t": 1, "u": 1.6, "v": 3}.items()):
        gold, a, b = drawn(200, 1, strength, seed=seed)
        a[:10] = np.nan
        add_scores(workspace, gold, track=track, a=a, b=b)
        expected.append(mcnemar(pd.crosstab(((a >= 0.5) == gold)[10:], ((b >= 0.5) == gold)[10:])).pvalue)
    result = compare(workspace, Selection(["t", "u", "v"]))
    assert (result.n, result.left_out) == (570, 30)
    assert "30 of 600 labelled cases are left out for want of a pair: a lacks 30." in result.warnings[0].message
    assert [pair.p_value for pair in result.track_pairs] == pytest.approx(expected)
    assert [pair.p_holm for pair in result.track_pairs] == pytest.approx(multipletests(expected, method="holm")[1])
    assert [pair.verdict for pair in result.track_pairs][::2] == ["no clear difference", "b is better"]
    assert "b is more accurate than a" in result.summary


def test_equal_accuracy_can_hide_opposite_errors(workspace):
    gold, wrong = np.arange(200) < 100, np.arange(200) % 4 == 0
    add_scores(workspace, gold, wary=(gold & ~wrong) * 0.8 + 0.1, eager=(gold | wrong) * 0.8 + 0.1)
    result = compare(workspace, T)
    assert "There is no clear difference in accuracy" in result.summary
    assert "wary misses more (25.0% of positives against 0.0%) and eager over-flags" in result.summary
    cases = result.disagreements()
    assert cases["id"].astype(int).tolist() == np.flatnonzero(wrong).tolist()
    assert (set(cases["wary: answer"]), set(cases["eager: answer"])) == ({"false"}, {"true"})
    flipped = compare(workspace, T.replace(positive=False))
    assert "eager misses more" in flipped.summary
    assert set(flipped.disagreements()["wary: answer"]) == {"false"}


def test_a_plainly_better_model_is_not_said_to_err_the_other_way(workspace):
    gold, a, b = drawn(600, 0.5, 4)
    add_scores(workspace, gold, a=a, b=b)
    assert "opposite" not in compare(workspace, T).summary


def test_copies_in_a_group_do_not_make_a_difference_clear(workspace):
    gold, a, b = (column.repeat(20) for column in drawn(40, 1, 1.5, seed=3))
    add_scores(workspace, gold, a=a, b=b)
    add_scores(workspace, gold, track="g", cases={"group": [str(i // 20) for i in range(800)]}, a=a, b=b)
    assert compare(workspace, T).pairs[0].better
    assert not compare(workspace, Selection("g")).pairs[0].better


def test_saved_thresholds_are_used_on_their_own_scale_and_class(workspace):
    gold, a, b = drawn(300, 2, 2)
    add_scores(workspace, gold, a=a, b=b)
    scale = Scale("score", Calibrator(method="platt", slope=2.0, intercept=1.0))
    choose(workspace, T, threshold=0.4, model="a", scale=scale, save=True)
    assert "b has no saved threshold" in compare(workspace, T, at="saved").warnings[0].message
    choose(workspace, T, threshold=None, model="b", save=True)
    result = compare(workspace, T, at="saved")
    assert result.accuracy_a == evaluate(workspace, T, threshold=0.4, model="a", scale=scale).accuracy
    assert result.models[1].miss_rate.value == 1
    other_class = compare(workspace, T.replace(positive=False), at="saved")
    assert [model.threshold for model in other_class.models] == [0.5, 0.5]


def test_a_miss_budget_shows_the_model_that_the_default_hides(workspace):
    gold, plain, sharp = drawn(600, 1.5, 4)
    add_scores(workspace, gold, plain=plain, shy=sharp / 3)
    default = compare(workspace, T)
    assert default.pairs[0].better == "plain"
    assert "ranks_well" in codes(default)
    assert "shy raises fewer false alarms than plain" in compare(workspace, T, max_miss=0.05, splits=60).summary
    assert "has not been tested" in compare(workspace, T, max_miss=0.05, splits=0).summary


def test_every_model_is_tuned_on_the_same_splits_of_the_shared_cases(workspace):
    gold, a, b = drawn(160, 1, 2)
    a[:20] = np.nan
    add_scores(workspace, gold, a=a, b=b)
    shared = ~np.isnan(a)
    result = compare(workspace, T, max_miss=0.1, splits=40, seed=7)

    def tuned(score, rows):
        positives = np.sort(score[rows & shared & gold])
        return positives[len(positives) // 10]

    for score, standing, held in zip((a, b), result.models, result.held_out, strict=True):
        assert standing.threshold == tuned(score, shared)
        flags = [(score >= tuned(score, half), shared & ~half) for half in half_splits(160, splits=40, seed=7)]
        assert held.false_alarm_median == pytest.approx(np.median([f[rest & ~gold].mean() for f, rest in flags]))
        assert held.exceed_share == pytest.approx(np.mean([(~f[rest & gold]).mean() > 0.1 for f, rest in flags]))


def test_cost_latency_and_baselines(workspace):
    gold, weak, strong, unpriced = drawn(400, 2, 5, 6)
    usage = {"input_tokens": np.full(400, 100.0), "latency_ms": np.arange(400.0)}
    add_scores(workspace, gold, usage=usage, weak=weak, strong=strong, unpriced=unpriced)
    workspace.settings.set_price("weak", Price(input=2))
    workspace.settings.set_price("strong", Price(per_call=1e-4))
    offers = {offer.name: offer for offer in compare(workspace, T).offers}
    assert (offers["weak"].cost_per_million, offers["strong"].cost_per_million) == pytest.approx((200, 100))
    assert offers["unpriced"].cost_per_million is None
    assert offers["weak"].latency_p95_ms == np.percentile(np.arange(400), 95, method="inverted_cdf")
    cheap = {name for name, offer in offers.items() if "cost_per_million" in offer.frontier}
    assert cheap == {"strong", "always the commonest answer"}
    assert offers["flag everything"].quality.count == gold.sum()
    assert offers["always the commonest answer"].quality.count == (~gold).sum()


def test_choices_count_accepted_alternatives_and_list_confusions(workspace):
    frame = pd.DataFrame(
        {"gold": list("xxxyz"), "gold_alt": [None] * 4 + ["x"], "a": list("xxyyx"), "b": list("yyyyz")}
    )
    import_frame(workspace, frame, track="t", map={"prediction": ["a", "b"]})
    result = compare(workspace, T, models=["a", "b"])
    assert (result.accuracy_a.count, result.accuracy_b.count, result.offers[-1].quality.count) == (4, 2, 4)
    assert [(c.model, c.gold, c.answer, c.cases) for c in result.confusions] == [("a", "x", "y", 1), ("b", "x", "y", 3)]
    with pytest.raises(SelectionError, match="needs a positive class"):
        compare(workspace, T, max_miss=0.1)
    with pytest.raises(SelectionError, match="hard labels only"):
        compare(workspace, T.replace(positive="x"), max_miss=0.1)


def test_levels_are_too_high_or_too_low(workspace, tmp_path):
    def write(name, rows):
        (tmp_path / name).write_text("\n".join(json.dumps({"id": i, "track": "t"} | row) for i, row in enumerate(rows)))
        return tmp_path / name

    asked = {"questions": {"q": {"type": "score", "criteria": ["low", "middle", "high"]}}, "gold": {"q": 1}}
    cutline(workspace, "import", write("cases.jsonl", [asked] * 4))
    for model, levels in {"a": "1222", "b": "0011"}.items():
        rows = [{"answers": {"q": {"type": "score", "probabilities": {level: 1.0}}}} for level in levels]
        cutline(workspace, "import", write(f"{model}.jsonl", rows))
    assert [(model.too_high.count, model.too_low.count) for model in compare(workspace, T).models] == [(3, 0), (0, 2)]


def test_bad_selections_are_explained(workspace):
    add_scores(workspace, [1, 1, 1, 1], a=[0.9, 0.2, np.nan, np.nan], b=[np.nan, np.nan, 0.3, 0.8], c=[0.6] * 4)
    with pytest.raises(SelectionError, match="share no labelled case"):
        compare(workspace, T)
    with pytest.raises(SelectionError, match="two different models"):
        compare(workspace, T, models=["a", "a"])
    assert "one_class" in codes(compare(workspace, T, models=["a", "c"]))
    with pytest.raises(SelectionError, match="None of the shared cases is negative"):
        compare(workspace, T, models=["a", "c"], max_miss=0.1)
    add_scores(workspace, [1, 0], track="u", a=[0.9, 0.1], b=[0.8, 0.3])
    assert "has not been tested" in compare(workspace, Selection("u"), max_miss=0.1).summary
    for budget in (5, -0.1, float("nan")):
        with pytest.raises(InputError, match="share from 0"):
            compare(workspace, Selection("u"), max_miss=budget)


def test_a_p_value_is_never_rounded_across_the_level():
    assert [p_text(p) for p in (0.04996, 0.05, 0.474, 1e-9)] == ["p = 0.04996", "p = 0.05", "p = 0.47", "p < 0.001"]


def test_the_command_gives_the_published_figures(published, tmp_path):
    result = cutline(published, "compare", "laya", "jev", "--track", "D_rag_gate", "-o", tmp_path / "cases.csv")
    assert [result[key] for key in ("n", "accuracy_a", "accuracy_b", "only_a", "only_b")] == [
        400,
        0.585,
        0.6075,
        58,
        67,
    ]
    assert result["p_value"] == pytest.approx(0.47442, abs=1e-5)
    assert len(pd.read_csv(tmp_path / "cases.csv")) == 58 + 67
    shown = run(published, "compare", "--track", "K_execution_safety", "--labels", "policy", "--max-miss", 0.05).output
    assert "reviewer gave hard labels only" in shown


def test_at_a_goal_each_model_stands_beside_its_cost_in_compare_and_the_report(workspace, tmp_path):
    rng = np.random.default_rng(0)
    gold = rng.random(600) < 0.4
    scores = {
        name: 1 / (1 + np.exp(-rng.normal(gap * (gold - 0.5))))
        for name, gap in {"tiny": 1, "fair": 2.1, "judge": 5}.items()
    }
    for name, price in zip(add_scores(workspace, gold, **scores) and scores, (1e-6, 1e-5, 6e-3), strict=True):
        workspace.settings.set_price(name, Price(per_call=price))
    floors = ("--min-precision", 0.8, "--min-recall", 0.8, "--no-certify")
    found = cutline(workspace, "compare", *floors)["at_goal"]
    assert (found["model"], found["cheapest"]) == ("judge", "fair")
    each = {own["model"]: own for own in found["models"]}
    assert [each[name]["cost_per_million"] for name in scores] == pytest.approx([1, 10, 6000])
    flagged = scores["fair"] >= each["fair"]["threshold"]
    assert each["fair"]["rates"]["precision"] == pytest.approx(gold[flagged].mean())

    def misses(half):
        tuned = [
            (2 * (gold & half & f).sum() / ((gold & half).sum() + (half & f).sum()), at)
            for at in scores["fair"][half]
            if keeps(half, f := scores["fair"] >= at)
        ]
        return bool(tuned) and not keeps(~half, scores["fair"] >= max(tuned)[1])

    def keeps(rows, flagged):
        return (gold & rows & flagged).sum() >= 0.8 * max((rows & flagged).sum(), (gold & rows).sum())

    assert each["fair"]["missed_share"] == pytest.approx(np.mean(list(map(misses, half_splits(600, splits=100)))))
    assert each["judge"]["missed_share"] == 0 and each["tiny"]["no_threshold_share"] == 1
    cutline(workspace, "tune", "--model", "judge", *floors, "--splits", 5, "--save")
    cutline(workspace, "report", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Splits that miss the goal" in page and "<td>$6,000</td>" in page and "meets the goal is fair" in page
