import numpy as np
import pytest

from cutline.figures.plan import plan_figure
from cutline.schema.selection import Selection
from cutline.studies.plan import plan
from tests.support import add_scores, cutline


def fill(workspace, positives):
    gold = np.arange(4 * positives) < positives
    score = 1 / (1 + np.exp(-np.random.default_rng(0).normal(gold * 1.5)))
    add_scores(workspace, gold, m=score, big=gold)
    return score


def test_the_plan_starts_from_what_tune_certifies_and_prices_the_saving(workspace):
    score = fill(workspace, 120)
    tuned = cutline(workspace, "tune", "--model", "m", "--max-miss", 0.05, "--confidence", 0.95)
    unpriced = cutline(workspace, "plan", "--model", "m", "--reviewer", "big")
    assert unpriced["suggested"]["saved_per_million"] is None and "$" not in unpriced["summary"]
    cutline(workspace, "price", "big", "--per-call", 0.002)
    result = cutline(workspace, "plan", "--model", "m", "--reviewer", "big")
    point = result["suggested"]
    assert (result["points"][0]["threshold"], result["flag_rate"]) == (
        tuned["threshold"],
        tuned["in_sample"]["flag_rate"],
    )
    assert point["flag_rate"] == np.mean(score >= point["threshold"]) < result["flag_rate"]
    assert point["more_cases"] == 4 * point["more_positives"]
    assert point["saved_per_million"] == pytest.approx((result["flag_rate"] - point["flag_rate"]) * 2000)
    assert "estimate" in result["summary"] and "$" in result["summary"]


def test_with_too_few_positives_it_says_how_many_certify(workspace):
    fill(workspace, 40)
    result = plan(workspace, Selection("t"), model="m", searched=1)
    assert (result.certified_now, result.flag_rate, result.suggested.more_positives) == (False, 1, 19)
    assert [warning.code for warning in result.warnings] == ["rough_plan"]
    assert plan_figure(result).data[1].x[0] == 59


def test_a_model_that_separates_the_classes_gains_nothing(workspace):
    fill(workspace, 120)
    result = plan(workspace, Selection("t"), model="big")
    assert result.suggested is None and result.summary.startswith("More labels would save little")


@pytest.mark.parametrize(
    "options", ["--max-miss 5", "--max-miss 0", "--confidence 1", "--call-cost -1", "--reviewer x"]
)
def test_bad_input(workspace, options):
    fill(workspace, 10)
    assert cutline(workspace, "plan", "--model", "m", *options.split(), status=2)["error"]
