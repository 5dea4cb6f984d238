import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from cutline.importers.importing import import_frame
from cutline.rules.run.single import choose
from cutline.schema.errors import SelectionError
from cutline.schema.selection import Selection
from cutline.studies.audit import slices as slicing
from cutline.studies.audit.label_issues import doubtful_labels
from cutline.studies.audit.labels import labels
from cutline.studies.audit.robustness import robustness
from cutline.studies.audit.slices import slices
from tests.support import add_scores, cutline

T = Selection("t")
GOLD = np.arange(200) % 2 == 0


def load(workspace, columns, *, track="t", **options):
    frame = pd.DataFrame(columns)
    import_frame(workspace, frame if "id" in frame else frame.assign(id=range(len(frame))), track=track, **options)


def wrong_on(rows, confidence=0.8):
    """Scores that are right about `GOLD` everywhere but on `rows`."""
    return np.where(GOLD ^ np.isin(np.arange(200), rows), confidence, round(1 - confidence, 6))


@pytest.fixture
def varied(workspace):
    load(workspace, {"gold": GOLD})
    errors = {
        "a": {"base": range(10), "repeat": range(10), "terse": range(20), "polite": range(100, 190)},
        "b": {"base": range(50), "repeat": range(51), "terse": range(22), "polite": range(50)},
    }
    for model, own in errors.items():
        for variant, rows in own.items():
            load(workspace, {"score": wrong_on(rows)}, model=model, variant=variant)
    return workspace


def test_flips_ranges_and_leads(varied):
    result = robustness(varied, T)
    flips = {(variant.model, variant.variant): variant.flip_rate.count for variant in result.variants}
    assert [flips["a", name] for name in ("repeat", "terse", "polite")] == [0, 10, 100]
    assert (result.model, result.variant, result.flip_rate.value) == ("a", "polite", 0.5)
    widest = result.ranges[0]
    assert (widest.wordings, widest.lowest.value, widest.highest.value) == (3, 0.55, 0.95)
    assert result.leads[0].summary == "The lead of a over b reverses under polite and is no longer clear under terse."
    assert robustness(varied, T, variants=["repeat"]).leads[0].survives
    assert result.changed("b", "repeat")["id"].tolist() == ["50"]


def test_flips_follow_the_saved_threshold_and_count_only_cases_answered_both_ways(workspace):
    load(workspace, {"gold": [1, 0, 1, 0], "score": [0.9, 0.1, 0.8, 0.2]}, model="a")
    with pytest.raises(SelectionError, match="no repeat"):
        robustness(workspace, T)
    load(workspace, {"score": [0.6, 0.3]}, model="a", variant="repeat")
    choose(workspace, T, threshold=0.7, save=True)
    assert robustness(workspace, T).flip_rate.value == 0
    result = cutline(workspace, "robustness", "--saved")
    assert (result["n"], result["flip_rate"], result["warnings"][0]["code"]) == (2, 0.5, "unpaired")
    assert "repeat" in cutline(workspace, "robustness", "--variant", "other", status=2)["error"]


@pytest.mark.parametrize(
    ("figure", "oracle"),
    [
        ("accuracy", lambda gold, p: metrics.accuracy_score(gold, p >= 0.5)),
        ("recall", lambda gold, p: metrics.recall_score(gold, p >= 0.5)),
        ("miss_rate", lambda gold, p: 1 - metrics.recall_score(gold, p >= 0.5)),
        ("false_alarm_rate", lambda gold, p: 1 - metrics.recall_score(~gold, p < 0.5)),
        ("precision", lambda gold, p: metrics.precision_score(gold, p >= 0.5)),
        ("flag_rate", lambda gold, p: np.mean(p >= 0.5)),
        ("auroc", metrics.roc_auc_score),
        ("confident_error_rate", lambda gold, p: np.mean(((p >= 0.5) != gold)[(p >= 0.9) | (p <= 0.1)])),
    ],
)
def test_each_figure_matches_scikit_learn_with_the_weakest_first(workspace, figure, oracle):
    rng = np.random.default_rng(0)
    lang, score = rng.choice(["en", "zh", None], 200), np.round(rng.random(200), 1)
    add_scores(workspace, GOLD, cases={"split": lang.tolist()}, a=score)
    found = slices(workspace, T, figure=figure).slices
    expected = {name or "(no value)": oracle(GOLD[lang == name], score[lang == name]) for name in ("en", "zh", None)}
    assert {figure.slice: figure.value for figure in found} == pytest.approx(expected)
    values = [figure.value for figure in found]
    assert values == sorted(values, reverse=figure.endswith("rate"))


def test_slices_with_one_class_many_values_versions_and_failures(workspace, monkeypatch):
    score = wrong_on(range(40))
    score[190:] = np.nan
    channel = np.where(GOLD & (np.arange(200) < 60), "mail", "web")
    columns = {
        "gold": GOLD,
        "score": score,
        "channel": channel,
        "user": np.arange(200) % 9,
        "version": ["1"] * 100 + ["2"] * 100,
    }
    load(workspace, columns, model="a")
    result = slices(workspace, T, by="channel", figure="false_alarm_rate")
    assert (result.slices[-1].value, result.slices[-1].note) == (None, "one class: no negatives")
    assert "mail" in result.warnings[0].message
    assert "weakest where version is 1: 60.0%" in slices(workspace, T, by="version").summary
    assert slices(workspace, T, by="channel", figure="unscored_rate").slices[0].value == 10 / 170
    assert "may be chance" in slices(workspace, T, by="user").summary
    monkeypatch.setattr(slicing, "MOST_SLICES", 3)
    pooled = slices(workspace, T, by="user").slices
    assert (len(pooled), sum(figures.n for figures in pooled)) == (4, 190)
    assert "channel" in cutline(workspace, "slices", "--by", "chanel", status=2)["error"]


def test_coverage_by_slice_needs_a_saved_accept_rule(workspace):
    load(
        workspace, {"gold": list("xyzx"), "prediction": list("xyxx"), "top": [0.9, 0.5, 0.8, 0.9], "lang": list("aabb")}
    )
    with pytest.raises(SelectionError, match="saved threshold"):
        slices(workspace, T, figure="coverage")
    with pytest.raises(SelectionError, match="positive class"):
        slices(workspace, T, figure="auroc")
    choose(workspace, T, threshold=0.8, save=True)
    for figure, weakest in (("coverage", "a"), ("error_rate", "b")):
        first = slices(workspace, T, figure=figure, at="saved").slices[0]
        assert (first.slice, first.value) == (weakest, 0.5)


def test_the_verdict_can_change_with_the_label_set(workspace):
    other = wrong_on(range(60)) > 0.5
    load(workspace, {"gold": GOLD}, labels="first")
    load(workspace, {"id": range(10, 210), "gold": [*other[10:], *[True] * 10]}, labels="second")
    load(workspace, {"score": wrong_on([])}, model="a")
    load(workspace, {"score": wrong_on(range(60))}, model="b")
    result = labels(workspace, T, a="first", b="second")
    assert (result.n, result.left_out, result.agreement.count) == (190, 20, 140)
    assert result.kappa == pytest.approx(metrics.cohen_kappa_score(GOLD[10:], other[10:]))
    assert result.verdict_changes
    assert "by first, a is the most accurate; by second, b is the most accurate" in result.summary
    cases = result.disagreements()
    assert sorted(cases["id"].astype(int)) == list(range(10, 60))
    assert (cases["by first"] != cases["by second"]).all()
    load(workspace, {"id": [999], "gold": [True]}, labels="third")
    assert "No case is labelled in both" in cutline(workspace, "labels", "first", "third", status=2)["error"]


def test_doubts_need_every_model_wrong_and_sure(workspace):
    text = [f"case {i}" for i in range(200)]
    text[101], text[104] = text[100], text[102]  # opposite labels, then equal ones
    load(workspace, {"gold": GOLD, "text": text})
    load(workspace, {"score": wrong_on([1, 2, 3], 0.95)}, model="a")
    load(workspace, {"score": np.where(np.arange(200) == 3, 0.6, wrong_on([2, 3, 4], 0.9))}, model="b")
    result = doubtful_labels(workspace, T)
    assert result.cases()["id"].tolist() == ["100", "101", "2"]
    assert "voids any certificate" in result.warnings[-1].message
    assert doubtful_labels(workspace, T, min_confidence=0.6).confidently_wrong == 2


def test_texts_that_share_an_accepted_answer_do_not_conflict(workspace):
    load(workspace, {"gold": list("xyxy"), "gold_alt": [None, "x", None, "z"], "text": list("aabb")})
    assert doubtful_labels(workspace, T).cases()["id"].tolist() == ["2", "3"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_the_corrected_list_imports_and_changes_only_gold(workspace, tmp_path, suffix):
    columns = {"gold": list("xyz"), "gold_alt": [None, "z", None], "prediction": list("yxz"), "top": [0.99] * 3}
    load(workspace, columns | {"text": ["=1+1", 'a, "b"\nc', "d"]}, model="m.1", labels="mine", question="pick")
    load(
        workspace,
        {"gold": ["ham", "spam"], "score": [0.99, 0.01]},
        track="u",
        model="m.1",
        labels="mine",
        positive="spam",
    )
    both, file = ("--track", "t", "--track", "u"), tmp_path / f"doubts.{suffix}"
    cases = "SELECT id, state, cardinality(slices) AS n FROM cases WHERE state IS NOT NULL OR n > 0 ORDER BY ALL"
    before = workspace.sql(cases)
    assert cutline(workspace, "labels", *both, "-o", file)["doubtful"] == 4
    listed = pd.read_csv(file, dtype=str) if suffix == "csv" else pd.read_json(file, lines=True, dtype=False)
    assert listed.columns[:4].tolist() == ["track", "id", "question", "gold"]
    listed.loc[listed["id"] == "0", "gold"] = listed["gold.m.1 says"].replace({"true": "TRUE"})
    file.write_text(listed.to_csv(index=False) if suffix == "csv" else listed.to_json(orient="records", lines=True))
    cutline(workspace, "import", file, "--labels", "mine")
    left = doubtful_labels(workspace, Selection(["t", "u"]))
    assert (left.n, left.cases()["id"].tolist(), left.cases()["gold_alt"][0]) == (5, ["1", "1"], '["z"]')
    assert workspace.catalog().models == ("m.1",)
    assert workspace.sql(cases).equals(before)


def test_ids_that_a_spreadsheet_would_alter_are_sent_to_json_lines(workspace, tmp_path):
    load(workspace, {"id": ["=a", "007"], "gold": [1, 0], "score": [0.01, 0.99]})
    as_csv = cutline(workspace, "labels", "-o", tmp_path / "doubts.csv")
    assert "fragile_keys" in [notice["code"] for notice in as_csv["warnings"]]
    assert "'=a" in (tmp_path / "doubts.csv").read_text()
    file = tmp_path / "doubts.jsonl"
    cutline(workspace, "labels", "-o", file)
    file.write_text(file.read_text().replace('"gold":"false"', '"gold":"true"'))
    cutline(workspace, "import", file)
    assert doubtful_labels(workspace, T).cases()["id"].tolist() == ["=a"]


def test_the_commands_give_the_published_figures(published):
    flips = cutline(published, "robustness", "--track", "A_model_router", "--model", "laya", "--variant", "reversed")
    assert (flips["n"], flips["flip_rate"]) == (400, 0.3025)
    sets = cutline(published, "labels", "dataset", "policy", "--track", "K_execution_safety")
    assert (sets["n"], sets["agreement"]) == (555, pytest.approx(0.72973, abs=1e-5))
    curve = slices(published, Selection("B_tool_selection")).curve("laya")
    assert [(point.slice, round(point.value, 2)) for point in curve[::4]] == [("2", 1), ("50", 0.54)]


def test_weights_decide_the_leader_and_the_widest_range(workspace):
    load(workspace, {"gold": GOLD, "weight": np.where(np.arange(200) < 20, 50, 1)}, map={"weight": "weight"})
    errors = {"a": (range(5), range(20)), "b": (range(20, 40), range(20, 100)), "c": (range(8), range(8))}
    for model, (base, terse) in errors.items():
        load(workspace, {"score": wrong_on(base)}, model=model)
        load(workspace, {"score": wrong_on(terse)}, model=model, variant="terse")
    result = robustness(workspace, T)
    assert [spread.model for spread in result.ranges] == ["a", "b", "c"]
    assert [{lead.leader, lead.other} for lead in result.leads] == [{"b", "a"}, {"b", "c"}]
