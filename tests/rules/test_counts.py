"""Counts beside the labelled cases give what the whole log gives."""

import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cutline import count_query, import_frame
from cutline.stats.repeated import Repeated
from cutline.store.workspace import Workspace
from tests.support import cutline, run

NAMES = {"track": "t", "model": "m"}
FLAGS = ("--track", "t", "--model", "m")


def log(days=range(8), *, n=1500, shift=0.0, failing=0.01, digits=2, seed=0):
    """With two decimals, no row of counts holds two scores."""
    rng, size = np.random.default_rng([seed, *days]), n * len(days)
    truth = rng.random(size) < 0.2
    score = (1 / (1 + np.exp(2 - shift - rng.normal(3 * truth)))).round(digits)
    return pd.DataFrame(
        {
            "id": [f"{days[0]}-{i}" for i in range(size)],
            "time": pd.Timestamp("2026-03-02") + pd.to_timedelta(np.repeat(days, n), "D"),
            "score": np.where(rng.random(size) < failing, np.nan, score),
            "lang": rng.choice(["en", "de"], size),
            "input_tokens": 100,
            "truth": truth,
            "draw": rng.random(size),
        }
    )


def counts(rows, **options):
    return duckdb.sql(count_query("rows", "duckdb", **{"by": "lang"} | options)).df()


def cases(rows, labelled):
    return rows.assign(gold=rows.truth.astype(str).where(labelled)).drop(columns=["truth", "draw"])


def add(whole, counted, rows, labelled, **options):
    import_frame(whole, cases(rows, labelled), **NAMES, **options)
    if labelled.any():
        import_frame(counted, cases(rows, labelled)[labelled], **NAMES, **options)
    import_frame(counted, counts(rows), **NAMES, **options)


def both(folder, rows, labelled, **options):
    pair = Workspace(folder / "whole"), Workspace(folder / "counted")
    add(*pair, rows, labelled, **options)
    return pair


def flat(value, place=""):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else None
    return {place: value} if items is None else {k: v for n, own in items for k, v in flat(own, f"{place}/{n}").items()}


def alike(pair, *command, status=0, but=()):
    whole, counted = (cutline(workspace, *command, status=status) for workspace in pair)
    kept = [{k: v for k, v in flat(own).items() if not any(word in k for word in but)} for own in (whole, counted)]
    assert kept[1] == pytest.approx(kept[0])
    return counted


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3)), min_size=1), st.sampled_from(["left", "right"]))
def test_repeated_values_read_as_if_written_out(pairs, side):
    values, times = np.array(pairs).T
    written, short, probes = np.sort(np.repeat(values, times)), Repeated(values, times), np.arange(-1, 15) / 2
    assert short[np.arange(len(short))].tolist() == written.tolist()
    assert short.searchsorted(probes, side).tolist() == written.searchsorted(probes, side).tolist()


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    rows = log([0, 1, 2, 3, 6, 7])
    pair = both(tmp_path_factory.mktemp("pair"), rows, rows.draw < 0.15)
    for workspace in pair:
        cutline(workspace, "price", "m", "--input", 1, "--output", 0)
    return pair


@pytest.mark.parametrize(
    "command",
    [
        "evaluate --threshold 0.4",
        "evaluate --threshold 0.4 --positive false --where lang=de --since 2026-03-04",
        "tune --max-miss 0.1 --splits 5",
        "tune --max-miss 0.2 --by lang --splits 5",
        "tune --max-flagged-per-day 200 --splits 5",
        "tune --max-flagged-per-day 200 --on-average --splits 5",
        "band --max-miss 0.1 --min-precision 0.7 --splits 5",
        "gate --max-miss 0.1 --call-cost 0.01 --splits 5",
        "monitor --threshold 0.4 --by day",
    ],
)
def test_every_figure_and_interval_is_that_of_the_whole_log(pair, command):
    alike(pair, *command.split())


@pytest.mark.slow
def test_counts_certify_and_follow_a_rule(tmp_path):
    rows = log(range(4))
    pair = both(tmp_path, rows, rows.draw < 0.2)
    tuned = alike(pair, "tune", "--max-miss", 0.1, "--splits", 5, "--save")
    assert tuned["certified"] and tuned["certificate"]["labels_drawn"] == "tested-random"
    cutline(pair[1], "export", "-o", policy := tmp_path / "policy.json")
    later = log(range(4, 7), shift=0.8, failing=0.05)
    add(*pair, later, later.score > 0.7)
    warnings = alike(pair, "monitor", "--by", "day", status=1)["warnings"]
    assert {"share_shift", "score_shift", "failures", "labels_not_random"} <= {own["code"] for own in warnings}
    [whole], [counted] = (cutline(workspace, "check", policy, status=1)["rules"] for workspace in pair)
    assert "not a random sample" in counted["failure"] and counted["traffic"]["answers"] == later.score.count()
    assert counted["traffic"]["share_shifted"] and counted["status"] == whole["status"] == "certified"
    for workspace in pair:
        cutline(workspace, "evaluate", "--threshold", 0.6, "--save")
    assert alike(pair, "diff", policy, but=["rate_"])["effects"][0]["n"] == len(rows) + len(later)


@pytest.mark.parametrize("sampling", ["random", "by-score", "by-class"])
@pytest.mark.slow
def test_biased_labels_are_found_and_reweighted_as_in_the_whole_log(tmp_path, sampling):
    rows = log(range(3))
    pair = both(
        tmp_path, rows, rows.draw < np.where(rows.truth if sampling == "by-class" else rows.score > 0.5, 0.6, 0.1)
    )
    for workspace in pair:
        cutline(workspace, "track", "t", "--sampling", sampling)
    codes = {own["code"] for own in alike(pair, "evaluate", "--threshold", 0.4)["warnings"]}
    assert ("labels_not_random" if sampling == "random" else "reweighted") in codes


@pytest.mark.parametrize("picked", [False, True])
@pytest.mark.slow
def test_a_queue_and_an_audit_draw_from_a_random_sample_of_the_counted_log(workspace, picked):
    first, later = log(range(2)), log(range(2, 4))
    import_frame(workspace, cases(first, first.draw < 2)[first.draw < 0.3], **NAMES)
    cutline(workspace, "tune", "--max-miss", 0.1, "--splits", 5, "--save")
    import_frame(workspace, cases(later, later.draw < 0)[later.score > 0.2 if picked else later.draw < 0.5], **NAMES)
    import_frame(workspace, counts(pd.concat([first, later])))
    for goal in (["--max-miss", 0.1], ["--audit"]):
        started = cutline(workspace, "queue", "start", *goal, status=2 * picked)
        assert ("not a random part of the counted" in started.get("error", "")) == picked


def test_a_certificate_lapses_when_counts_refute_its_labels(workspace):
    rows = log(range(3))
    import_frame(workspace, cases(rows, rows.draw < 2)[rows.score > 0.3], **NAMES)
    assert cutline(workspace, "tune", "--max-miss", 0.1, "--splits", 5, "--save")["certified"]
    import_frame(workspace, counts(rows))
    assert cutline(workspace, "status")["rules"][0]["status"] == "lapsed"
    workspace.undo()
    assert cutline(workspace, "status")["rules"][0]["status"] == "certified"


@pytest.mark.parametrize("positive", ["true", "false"])
@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.slow
def test_coarse_rounding_does_not_make_random_labels_look_biased(workspace, positive, by_hand):
    rows = log(range(2), n=5000, digits=9)
    import_frame(workspace, cases(rows, rows.draw < 2)[rows.draw < 0.4], **NAMES)
    if by_hand:
        import_frame(
            workspace,
            duckdb.sql("SELECT time, floor(score * 10) / 10 AS score, count(*) n FROM rows GROUP BY ALL").df(),
            map={"count": "n"},
        )
    else:
        assert "coarse_counts" in {own.code for own in import_frame(workspace, counts(rows, digits=1)).warnings}
    assert cutline(workspace, "tune", "--max-miss", 0.1, "--positive", positive, "--splits", 5)["certified"]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_capacity_holds_of_the_requests_themselves(workspace, sign):
    rows = log(range(5), digits=9, failing=0)
    import_frame(
        workspace, cases(rows, rows.draw < 2)[rows.draw < 0.3], **NAMES, scale="raw", lower_is_positive=sign < 0
    )
    import_frame(workspace, counts(rows, digits=2), scale="raw", lower_is_positive=sign < 0)
    threshold = cutline(workspace, "tune", "--max-flagged-per-day", 400, "--on-average", "--splits", 5)["threshold"]
    assert 300 < (sign * rows.score >= sign * threshold).sum() / 5 <= 400


def test_a_sample_adds_nothing_to_the_counts_and_a_log_of_another_day_does(workspace):
    sample, counted, logged = log([0]), log([1, 2]), log([3])
    for rows in (sample[:200], counted[:300]):
        import_frame(workspace, cases(rows, rows.draw < 2), **NAMES)
    import_frame(workspace, cases(counted, counted.draw < 0)[300:900], **NAMES)
    import_frame(workspace, cases(logged, logged.draw < 0.1), **NAMES)
    import_frame(workspace, counts(counted))
    traffic = cutline(workspace, "evaluate", "--threshold", 0.5)["traffic"]
    assert (traffic["n"] + traffic["unscored"], traffic["cases_per_day"]) == (4500, 1500)
    periods = cutline(workspace, "monitor", "--threshold", 0.5, "--by", "day")["periods"]
    assert [period["n"] + period["unscored"] for period in periods] == [1500] * 3


def test_counts_alone_give_a_capacity_and_can_be_followed(workspace, tmp_path):
    rows = log(range(3))
    import_frame(workspace, counts(rows), **NAMES)
    assert cutline(workspace, "tune", "--max-flagged-per-day", 200, "--save")["saved"]
    assert cutline(workspace, "evaluate", "--threshold", 0.5, "--where", "lang=de")["traffic"]["n"] < 2500
    cutline(workspace, "export", "-o", policy := tmp_path / "policy.json")
    import_frame(workspace, counts(log([3], shift=1)))
    assert "over_capacity" in {
        own["code"] for own in cutline(workspace, "monitor", "--by", "day", status=1)["warnings"]
    }
    assert cutline(workspace, "check", policy)["rules"][0]["traffic"]["share_shifted"]
    assert "no case to label" in run(workspace, "queue", "start", "--max-miss", 0.1).output
    assert "6,000 counted requests" in cutline(workspace, "status")["summary"]


def test_what_counts_cannot_tell_comes_from_the_single_cases(workspace):
    rows = log(range(3))
    labelled = cases(rows, rows.draw < 2)[rows.draw < 0.3].assign(latency_ms=lambda own: np.arange(len(own)))
    import_frame(workspace, labelled, **NAMES)
    import_frame(workspace, labelled.assign(score=labelled.score**2), track="t", model="other")
    commands = ["any --model m --model other --max-miss 0.2", "tune --model m --max-miss 0.2 --by lang"]
    before = [flat(cutline(workspace, *command.split(), "--splits", 5)) for command in commands]
    slow = cutline(workspace, *(cascade := ["cascade", "m", "other", "--threshold", 0.8]))
    import_frame(workspace, counts(rows, by=()), model="m")
    for command, figures in zip(commands, before, strict=True):
        shares = {key: value for key, value in figures.items() if key.endswith(("flag_rate", "share"))}
        after = flat(cutline(workspace, *command.split(), "--splits", 5))
        assert shares and {key: after[key] for key in shares} == shares
    assert cutline(workspace, *cascade)["latency"] == slow["latency"]
    goal = "--max-miss 0.2 --max-reviews-per-day 100 --no-certify --splits 5"
    guard = cutline(workspace, "band", "--model", "m", "--model", "other", *goal.split())
    assert 0 < guard["reviews_per_day"] == pytest.approx(1500 * guard["review_rate"]) and guard["reviews_per_day"] < 100


@pytest.mark.parametrize("by", ["action", "lang"])
def test_monitor_sees_a_service_that_allows_everything_in_the_counts_or_beside_them(workspace, by):
    first, later = log([0]), log([1], failing=0).assign(action="pass")
    import_frame(workspace, cases(first, first.draw < 2), **NAMES)
    cutline(workspace, "evaluate", "--threshold", 0.5, "--save")
    import_frame(workspace, cases(later, later.draw < 0)[:400], **NAMES)
    import_frame(workspace, counts(later, by=by))
    logged = later if by == "action" else later[:400]
    summary = cutline(workspace, "monitor", "--by", "day", status=1)["summary"]
    assert f"on {(logged.score >= 0.5).sum()} of {len(logged):,} logged cases" in summary


def total(workspace):
    return workspace.sql("SELECT day, sum(count)::INT FROM counts GROUP BY 1 ORDER BY 1").to_numpy()[:, 1].tolist()


def test_a_day_that_is_counted_again_counts_once(workspace):
    rows = log(range(3), n=100)
    import_frame(workspace, counts(rows[:150]), **NAMES)
    again = import_frame(workspace, counts(rows))
    assert total(workspace) == [100] * 3 and "add up to 200 requests" in again.summary
    assert import_frame(workspace, counts(rows)[::-1]).number is None
    workspace.undo()
    assert total(workspace) == [100, 50]
    cutline(workspace, "rename", "model", "m", "new")
    assert workspace.sql("SELECT DISTINCT model FROM counts").model.tolist() == ["new"]
    cutline(workspace, "remove", "track", "t")
    assert total(workspace) == []


def test_the_files_of_one_import_add_up_and_none_is_counted_twice_or_in_part(workspace, tmp_path):
    whole = counts(log(range(2), n=100))
    for name, part in {"a": whole[::2], "b": whole[1::2], "all": whole}.items():
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    a, b, every = (tmp_path / f"{name}.csv" for name in ("a", "b", "all"))
    assert "counts too" in cutline(workspace, "import", a, every, *FLAGS, status=2)["error"]
    assert "It counts 200 requests" in cutline(workspace, "import", every, *FLAGS, "--dry-run")["summary"]
    cutline(workspace, "import", a, b, *FLAGS)
    assert total(workspace) == [100, 100]
    assert "where 100 were imported" in cutline(workspace, "import", a, "--track", "t", status=2)["error"]
    cutline(workspace, "import", a, "--corrections")
    assert sum(total(workspace)) == whole[::2].requests.sum()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("day,score,count\n2026-03-02,0.1,40\n", "", "--map count=count"),
        ("day,score,n,gold\n2026-03-02,0.1,40,1\n", "--map count=n", "it has no gold"),
        ("day,score,n\n2026-03-02,0.1,4.5\n", "--map count=n", "line 2: n is '4.5', which is no count"),
        ("day,score,n\n2026-03-02,0.1,\n", "--map count=n", "which is no count"),
        ("day,lowest_score,highest_score,requests\n2026-03-02,0.2,0.1,4\n", "", "under the lowest"),
        ("day,lowest_score,highest_score,requests\n2026-03-02,0.2,7,4\n", "", "highest_score is '7'"),
        ("day,lowest_score,highest_score,requests\n2026-03-02,0.1,0.2,4\n", "--append", "Counts take no --append"),
    ],
)
def test_bad_counts_are_refused(workspace, tmp_path, text, options, message):
    (file := tmp_path / "counts.csv").write_text(text)
    assert message in cutline(workspace, "import", file, *options.split(), status=2)["error"]


SCORES = [
    0.57,
    0.57,
    0.5699,
    1 / 3,
    1e-9,
    2e-9,
    1 - 1e-9,
    1 - 2e-9,
    0.0,
    1.0,
    None,
    float("nan"),
    *np.linspace(0.41, 0.412, 9),
]
ODD = 'the "lang`'


def through(dialect, request):
    rows = [(pd.Timestamp("2026-03-02 12:00").to_pydatetime(), score and float(score), "en") for score in SCORES]
    query, workspace = count_query("odd_log", dialect, by=ODD, since="2026-03-02"), request.getfixturevalue("workspace")
    created = 'CREATE TABLE odd_log (time timestamp, score double precision, "the ""lang`" text)'
    if dialect == "postgres":
        (server := request.getfixturevalue(dialect)).execute(created)
        for row in rows:
            server.execute("INSERT INTO odd_log VALUES (%s, %s, %s)", row)
        cutline(workspace, "import", server.url, "--query", query)
    elif dialect == "spark":
        spark, folder = request.getfixturevalue(dialect), request.getfixturevalue("tmp_path") / "counts"
        spark.createDataFrame(rows, ["time", "score", ODD]).createOrReplaceTempView("odd_log")
        spark.sql(query).repartition(3).write.parquet(str(folder))
        cutline(workspace, "import", folder)
    else:
        file = request.getfixturevalue("tmp_path") / "log.db"
        database = {"duckdb": duckdb, "sqlite": sqlite3}[dialect].connect(file)
        database.execute(created)
        database.executemany("INSERT INTO odd_log VALUES (?, ?, ?)", rows)
        database.commit()
        database.close()
        cutline(workspace, "import", file, "--query", query)
    return workspace


@pytest.mark.parametrize(
    "dialect", ["duckdb", "sqlite", *(pytest.param(name, marks=pytest.mark.peer) for name in ("postgres", "spark"))]
)
def test_each_engine_keeps_ties_and_tails_apart(dialect, request):
    workspace = through(dialect, request)
    stored = workspace.sql("SELECT day, map_keys(slices)[1] AS field, p, count FROM counts ORDER BY p")
    assert set(zip(stored.day, stored.field, strict=True)) == {("2026-03-02", ODD)} and len(stored) == 13
    for threshold in (2e-9, 1 / 3, 0.411, 0.57, 1 - 1e-9, 1.0):
        assert stored["count"][~(stored.p < threshold)].sum() == sum(
            not (s is not None and s < threshold) for s in SCORES
        )
