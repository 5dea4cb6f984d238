"""With no option given, a budget is kept or refused."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit, logit
from scipy.stats import binom, norm, poisson, spearmanr

import cutline as api
from cutline import Goal, Policy, Selection, import_frame
from cutline.rules.run.policy_table import track_rule
from cutline.rules.saved.status import statuses
from cutline.schema.errors import InputError, SelectionError
from cutline.stats.trend import rising_p_value
from cutline.studies.monitoring.report import report
from tests.step_records import random_steps, store
from tests.support import add_scores, cutline

T = Selection("t")


def log(n=1500, seed=0, *, positives_at=2.0, first=0, share=0.25):
    rng = np.random.default_rng(seed)
    gold = rng.random(n) < share
    score = expit(rng.normal(np.where(gold, positives_at, -3), 1.6))
    return pd.DataFrame({"id": np.arange(first, first + n), "score": score, "gold": gold})


def bring(workspace, frame, model="m", **options):
    import_frame(workspace, frame, track="t", model=model, **options)
    return workspace


def two_models(workspace):
    cases = log(3000).assign(lang=["en", "de"] * 1500)
    bring(workspace, cases)
    return bring(workspace, cases.assign(score=expit(logit(cases.score) + 6 * cases.gold - 2))[["id", "score"]], "big")


BUDGETS = [
    "tune --model m --max-miss 0.1",
    "tune --model m --min-precision 0.8",
    "tune --model m --max-error 0.1",
    "tune --model m --max-miss 0.1 --by lang",
    "gate --model m --max-miss 0.1",
    "review --screen m --reviewer big --max-dropped 0.1",
    "cascade m big --max-error 0.05",
    "band --model m --max-miss 0.1 --min-precision 0.8",
    "any --model m --model big --max-miss 0.1",
]


@pytest.mark.parametrize("line", BUDGETS)
def test_every_budget_is_certified_among_the_models_that_answered(workspace, fill, line):
    fill(workspace, two_models)
    quick = ["--splits", 2] * (not line.startswith("gate"))
    assert cutline(workspace, *line.split(), *quick, "--save")["certified"]
    assert (
        workspace.settings.rules()[0].target | {"searched": 2, "confidence": 0.95}
        == workspace.settings.rules()[0].target
    )
    assert not cutline(workspace, *line.split(), *quick, "--no-certify")["certified"]


def test_the_risk_is_split_between_the_models_of_the_selection_only(workspace):
    cases = log().assign(lang=["en", "de"] * 750)
    bring(bring(workspace, cases), cases[cases.lang == "en"], "other")
    for lang, models in (("en", 2), ("de", 1)):
        positives = np.sort(cases.score[cases.gold & (cases.lang == lang)])
        rank = np.flatnonzero(binom.cdf(np.arange(len(positives)), len(positives), 0.1) <= 0.05 / models)[-1]
        result = api.tune(workspace, Selection("t", where={"lang": lang}), Goal(max_miss=0.1), model="m", splits=0)
        assert result.threshold == positives[rank]


def test_the_overview_suggests_a_certified_rule(workspace):
    assert track_rule(bring(workspace, log()), Selection("t", question="decision")).goal.confidence == 0.95


@pytest.mark.parametrize("line", ["tune --max-miss 0.01", "gate --max-miss 0.01", "tune --all --max-miss 0.01"])
def test_what_cannot_be_certified_says_what_it_takes_and_is_not_saved(workspace, line):
    result = cutline(bring(workspace, log(200)), *line.split(), "--save", status=1)
    said = result["left_out"][0]["summary"] if "--all" in line else result["summary"]
    assert "299 labelled positives" in said and "Plain tuning gives" in said and "--no-certify" in said
    assert not workspace.settings.rules()


def test_four_free_step_thresholds_are_saved_only_on_request(workspace):
    store(workspace, random_steps(3, tasks=60, awkward=False))
    asked = ("steps", "--max-error", 0.2, "--splits", 2, "--save")
    assert "--max-task-error" in cutline(workspace, *asked, status=1)["summary"] and not workspace.settings.rules()
    assert cutline(workspace, *asked, "--no-certify")["saved"]


def test_a_margin_gets_no_certificate_for_another_goal(workspace, fill):
    fill(workspace, two_models)
    for model, price in (("m", 0.001), ("big", 0.1)):
        cutline(workspace, "price", model, "--per-call", price)
    result = cutline(workspace, "cascade", "--within", 0.01, "--confidence", 0.95, "--splits", 2, "--save")
    [rule] = workspace.settings.rules()
    assert (result["certificate"]["quantity"], rule.target) == (
        "the accuracy lost",
        {"within": 0.01, "confidence": 0.95},
    )


def flagged_only(workspace):
    cases = log(8000)
    bring(workspace, cases[["id", "score"]])
    bring(workspace, cases[["id", "score"]].assign(score=cases.gold * 0.8 + 0.1), "big")
    import_frame(workspace, cases[cases.score >= 0.5].head(400)[["id", "gold"]], track="t")
    return cases


def test_labels_of_flagged_cases_give_no_rate_and_no_threshold(workspace, fill):
    cases = fill(workspace, flagged_only)
    result = cutline(workspace, "evaluate", "--model", "m", "--threshold", 0.5, "--save")
    assert [result[name] for name in ("miss_rate", "recall", "false_alarm_rate", "f1", "auroc")] == [None] * 5
    assert "not a random sample" in result["undefined"]["miss_rate"]
    assert result["flag_rate"] == pytest.approx((cases.score >= 0.5).mean())
    assert workspace.settings.rules()[0].evidence["in_sample"]["miss_rate"] is None
    assert report(workspace, api.export(workspace)).rules[0].figures[2].value == "undefined"
    for goal in (("--max-miss", 0.05, "--no-certify"), ("--best-f1",)):
        assert not cutline(workspace, "tune", "--model", "m", *goal)["feasible"]


@pytest.mark.parametrize(
    "line", ["gate --model m", "review --screen m --reviewer big", "any --model m --model big", "cascade m big"]
)
def test_nor_do_they_for_any_other_kind(workspace, fill, line):
    fill(workspace, flagged_only)
    result = cutline(workspace, *line.split(), "--threshold", 0.6)
    assert result["accuracy" if "cascade" in line else "miss_rate"] is None


@pytest.mark.parametrize("line", ["compare", "calibration --model m", "slices --model m --by track"])
def test_a_study_of_them_is_refused(workspace, fill, line):
    fill(workspace, flagged_only)
    assert "--sampling" in cutline(workspace, *line.split(), status=2)["error"]


def test_copies_of_a_case_count_once(workspace):
    prompts = log(80)
    copies = pd.concat([prompts.assign(text=[f"Prompt {i}" for i in range(80)])] * 10).assign(id=np.arange(800))
    result = api.tune(bring(workspace, copies), T, Goal(max_miss=0.05), splits=0)
    assert not result.certified and f"against {prompts.gold.sum()} now" in result.summary


def test_copies_join_the_groups_that_they_span(workspace):
    cases = {"group": list("aabbcd"), "state": ["x", "y", "y", "z", "", ""]}
    add_scores(workspace, [1, 0] * 3, m=[0.9, 0.1] * 3, cases=cases)
    assert pd.factorize(workspace.sample(T).groups)[0].tolist() == [0, 0, 0, 0, 1, 2]


def test_a_text_that_every_case_shares_makes_no_copies(workspace):
    assert bring(workspace, log(50).assign(text="You are a guard.")).sample(T).groups is None


def timed(sinks, seed=0, n=4000):
    cases = log(n, seed, positives_at=2.5 - sinks * np.arange(n) / n)
    return cases.assign(time=pd.date_range("2026-01-05", periods=n, freq="30min"))


def test_labels_that_span_a_drift_certify_only_their_recent_stretch(workspace):
    result = cutline(bring(workspace, timed(3.0)), "tune", "--max-miss", 0.1, "--splits", 2)
    assert not result["certified"] and "drift" in result["summary"]
    since = result["summary"].split("--since ")[1].split(".")[0]
    assert (
        since > "2026-02-15"
        and cutline(workspace, "tune", "--max-miss", 0.1, "--splits", 2, "--since", since)["certified"]
    )


@pytest.mark.parametrize(("sinks", "goal"), [(0, "max_miss"), (-3, "max_miss"), (3, "max_false_alarm")])
def test_a_change_that_does_no_harm_withholds_nothing(workspace, sinks, goal):
    assert api.tune(bring(workspace, timed(sinks)), T, Goal(**{goal: 0.1}), splits=0).certified


@pytest.mark.parametrize("seed", range(5))
def test_the_trend_test_is_spearmans(seed):
    rng = np.random.default_rng(seed)
    times = rng.integers(0, 30, 400).astype(float)
    values = np.round(rng.normal(times / 200), 1)
    assert rising_p_value(times, values) == pytest.approx(norm.sf(spearmanr(times, values).statistic * np.sqrt(399)))


def inverted(workspace):
    return bring(workspace, log().assign(score=lambda cases: 1 - cases.score)), "below negatives"


def with_a_sentinel(workspace):
    bring(workspace, log(), scale="raw")
    return bring(workspace, log(2, first=5000).assign(score=-1.0), scale="raw"), "--missing-score"


def damaged(workspace):
    bring(bring(workspace, log()), log(seed=1, first=5000))
    max((workspace.root / "parts").glob("*answers*")).write_bytes(b"gone")
    return workspace, "damaged"


@pytest.mark.parametrize("fault", [inverted, with_a_sentinel, damaged])
def test_faulty_data_is_neither_certified_nor_saved(workspace, fault):
    workspace, cause = fault(workspace)
    assert cause in cutline(workspace, "tune", "--max-miss", 0.1, "--splits", 2, "--save", status=1)["summary"]
    for line in ("tune --max-miss 0.1 --no-certify --splits 2", "evaluate --threshold 0.5"):
        assert cause in cutline(workspace, *line.split(), "--save", status=2)["error"]
    assert not workspace.settings.rules()


def test_a_capacity_holds_on_nineteen_days_in_twenty(workspace):
    rng, volumes = np.random.default_rng(0), np.tile([1200] * 5 + [500] * 2, 4)
    day = np.repeat(np.arange(28), volumes)
    time = pd.Timestamp("2026-03-02") + pd.to_timedelta(day + rng.random(len(day)), unit="D")
    bring(workspace, pd.DataFrame({"id": np.arange(len(day)), "time": time, "score": rng.random(len(day))}))
    busy, mean = (
        api.tune(workspace, T, Goal(max_flagged_per_day=50, on_average=way), save=True) for way in (False, True)
    )
    assert 0.01 < poisson.sf(50, (1 - busy.threshold) * volumes).mean() < 0.08
    assert poisson.sf(50, (1 - mean.threshold) * volumes).mean() > 0.4
    assert Goal.of(workspace.settings.rules()[0]).on_average


@pytest.mark.parametrize("fails", [True, False])
def test_a_model_that_skips_the_hard_cases_is_not_the_best(workspace, fails):
    rng, easy = np.random.default_rng(0), np.arange(3000) < 1200
    gold = rng.random(3000) < 0.3
    strong, weak = (expit(rng.normal(np.where(gold, 1, -1) * gap, 1.6)) for gap in (np.where(easy, 4, 1), 2.2))
    cases = pd.DataFrame({"id": np.arange(3000), "gold": gold, "score": strong})
    partial = cases.assign(score=np.where(easy, weak, np.nan))
    bring(bring(workspace, partial if fails else partial[easy], "a_weak"), cases, "strong")
    assert api.recommend(workspace, T, Goal(max_miss=0.05)).model == "strong"


def test_compare_leads_with_the_ranking_or_the_saved_goal(workspace):
    cases = log(3000)
    better = expit(logit(cases.score) + 2 * cases.gold - 7)
    bring(bring(workspace, cases), cases.assign(score=better), "shifted")
    result = api.compare(workspace, T)
    assert result.summary.startswith("shifted ranks the cases better") and "threshold disagrees" in result.summary
    assert result.pairs[0].better == "m"
    api.tune(workspace, T, Goal(max_miss=0.05), model="m", splits=0, save=True)
    assert api.compare(workspace, T).summary.startswith("Tuned for the saved goal, at most 5% misses, shifted flags")


def test_the_runtime_is_cautious_outside_its_rule(workspace):
    bring(workspace, log().assign(lang=["de", "en"] * 750, split="dev"))
    api.tune(workspace, Selection("t", where={"lang": "de", "split": "dev"}), Goal(max_miss=0.1), splits=0, save=True)
    for slim in (False, True):
        policy = Policy.loads(api.export(workspace).dumps(slim=slim))
        fields = [{}, {"lang": "de"}, {"split": "live"}, {"lang": "en"}, {"slices": {"lang": "en"}}, {"track": "u"}]
        assert [policy.decide({"noul": 0.0} | own).action for own in fields] == ["pass"] * 3 + ["flag"] * 3


def test_more_data_from_the_same_source_never_lapses_a_rule(workspace):
    saved = api.tune(bring(workspace, log(300)), T, Goal(max_miss=0.1), splits=0, save=True)
    barely = log(300, 1, first=1000).assign(gold=True, score=np.where(np.arange(300) < 33, saved.threshold / 2, 0.9))
    assert not api.choose(
        bring(workspace, barely), T, threshold=saved.threshold, goal=Goal(max_miss=0.1), splits=0
    ).certified
    assert statuses(workspace)[0].status == "certified"


def test_plain_tuning_takes_no_confidence():
    with pytest.raises(InputError, match="no confidence"):
        Goal(max_miss=0.1, certify=False, confidence=0.9)


def test_arrays_are_certified_by_default_in_at_least_nineteen_samples_of_twenty():
    found = (api.threshold((cases := log(800, seed)).gold, cases.score, max_miss=0.05) for seed in range(300))
    assert np.mean([norm.cdf(logit(rule.threshold), 2, 1.6) > 0.05 for rule in found]) <= 0.05
    with pytest.raises(SelectionError, match="certify=False"):
        api.threshold([1, 1, 0], [0.9, 0.8, 0.1], max_miss=0.05).predict([0.5])


def test_groups_that_tuning_saw_are_not_measured_as_unseen(workspace):
    gold, place = np.arange(400) % 2 == 0, np.arange(400)
    seen = place < 300  # the groups of these lie in both splits, and their scores are perfect
    cases = {"group": [f"g{i // 4}" for i in place], "split": np.where(seen & (place % 4 < 2), "dev", "test")}
    add_scores(workspace, gold, cases=cases, m=np.where(seen, 0.1 + 0.8 * gold, 0.2))
    found = cutline(workspace, "tune", "--max-miss", 0.05, "--tune-on", "dev", "--measure-on", "test")
    assert (found["measured"]["n"], found["measured"]["miss_rate"]) == (100, 1)


def test_the_cheapest_model_that_meets_the_goal_is_named(workspace):
    gold, noise = np.arange(600) % 2 == 0, np.random.default_rng(0).random((3, 600))
    add_scores(workspace, gold, best=0.2 + 0.6 * gold, fair=0.4 * gold + 0.6 * noise[0], poor=noise[1])
    for model, price in (("best", 0.6), ("fair", 0.001), ("poor", 0.0001)):
        cutline(workspace, "price", model, "--per-call", price)
    found = cutline(workspace, "recommend", "--min-precision", 0.7, "--min-recall", 0.7)
    assert (found["model"], found["cheapest"]) == ("best", "fair") and "is fair, at $1,000 " in found["summary"]


def test_a_held_out_share_counts_the_failed_requests(workspace):
    rng = np.random.default_rng(0)
    gold = rng.random(2000) < 0.3
    score = np.where(rng.random(2000) < 0.4, np.nan, 0.3 * gold + 0.7 * rng.random(2000))
    add_scores(
        workspace,
        gold,
        m=score,
        cases={"slices": pa.array([[("lang", "ab"[i % 2])] for i in range(2000)], pa.map_(pa.string(), pa.string()))},
    )
    asked = ("tune", "--max-false-alarm", 0.2, "--no-certify", "--splits", 20)
    one, sliced = cutline(workspace, *asked), cutline(workspace, *asked, "--by", "lang")
    assert one["held_out"]["flag_median"] == pytest.approx(one["in_sample"]["flag_rate"], abs=0.03)
    assert sliced["held_out"]["share_sliced"] == pytest.approx(sliced["share"], abs=0.03)
