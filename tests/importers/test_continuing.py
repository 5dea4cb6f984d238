"""A later file: whether it continues a track, brings new cases under old ids, or corrects the old ones."""

import numpy as np
import pytest

from cutline import import_files
from cutline.schema.selection import Selection

WHERE = {"track": "t", "model": "m"}


def week(seed, ids=range(40), *, header="id,score,gold", words="01"):
    """Random cases. The header says which of an id, a score and the gold they have, in that order."""
    rng, names = np.random.default_rng(seed), header.split(",")
    rows = [(case, round(rng.random(), 3), words[int(rng.random() < 0.4)]) for case in ids]
    kept = [n for n, name in enumerate(("id", "score", "gold")) if len(names) == 3 or name in names]
    return header + "\n" + "".join(",".join(str(row[n]) for n in kept) + "\n" for row in rows)


def held(bench):
    query = "SELECT track, model, count(*), count(gold) FROM answers LEFT JOIN labels USING (track, id) GROUP BY ALL"
    return bench.rows(query)


@pytest.mark.parametrize("labels", ["id,gold\n3,1\n4,0\n", "id,text,label\n3,a,1\n4,b,0\n"])
@pytest.mark.parametrize("track", [None, "t"])
def test_a_log_stays_whole_when_some_of_it_is_labelled(bench, labels, track):
    assert not bench.load("log.csv", week(0, header="id,score")).warnings
    bench.load("labels.csv", labels, track=track)
    assert held(bench) == [(track or "log", "log", 40, 2)]


def test_a_whole_file_with_the_same_small_ids_takes_nothing_from_a_log(bench):
    bench.load("log.csv", week(0, header="id,score"))
    bench.load("other.csv", week(1, range(10)), track="u")
    assert held(bench) == [("log", "log", 40, 0), ("u", "other", 10, 10)]


@pytest.mark.parametrize("names", [("week1", "week2"), ("log-2026-03-02", "log-2026-03-09"), ("export", "a7f3")])
def test_next_weeks_file_continues_the_track_and_is_read_alike(bench, names):
    first, second = (f"{name}.csv" for name in names)
    shape = {"header": "key,p,truth", "words": ("legit", "fraud")}
    options = {"map": {"id": "key", "score": "p", "gold": "truth"}, "positive": "fraud", "scale": "raw"}
    bench.load(first, week(0, **shape), **options)
    later = week(1, range(100, 140), **shape)
    assert "positive label is 'fraud'" in bench.refusal(second, later, positive="legit", track=names[0])
    bench.load(second, later)
    assert held(bench) == [(names[0], names[0], 80, 80)]
    assert bench.rows("SELECT count(raw) FROM answers") == [(80,)]
    assert bench.load(second, later).number is None


def test_the_files_of_one_folder_continue_each_other(bench):
    for day in (1, 2, 3):
        bench.write(f"logs/2026-03-0{day}.csv", week(day, range(day * 100, day * 100 + 5), header="id,score"))
    import_files(bench.workspace, bench.folder / "logs")
    assert held(bench) == [("2026-03-01", "2026-03-01", 15, 0)]


def test_files_that_are_read_again_in_another_way_keep_their_own_rows(bench):
    for day in (1, 2):
        bench.write(f"logs/day{day}.csv", week(day, header="score"))
    import_files(bench.workspace, bench.folder / "logs", append=True)
    before = bench.rows("SELECT track, model, id, p FROM answers")
    import_files(bench.workspace, bench.folder / "logs", missing_score=-1)
    assert bench.rows("SELECT track, model, id, p FROM answers") == before


def test_a_positive_label_that_was_put_right_is_the_tracks(bench):
    for positive in ("legit", "fraud"):
        bench.load("week1.csv", week(0, words=("legit", "fraud")), positive=positive)
    bench.load("week2.csv", week(1, range(40, 80), words=("legit", "fraud")))
    assert bench.workspace.settings.track("week1").yes_label == "fraud"


def test_plain_columns_alone_do_not_pool_two_tracks_or_two_models(bench):
    bench.load("fraud.csv", week(0))
    bench.load("spam.csv", week(1, range(100, 140)))
    same_gold = week(0).replace(",0.", ",0.0")
    bench.load("fraud-2026-03-09.csv", same_gold)
    assert [row[:2] for row in held(bench)] == [("fraud", "fraud"), ("fraud", "fraud-2026-03-09"), ("spam", "spam")]


def test_a_variant_is_not_passed_on_to_a_file_whose_model_is_named(bench):
    bench.load("out.csv", week(0, header="id,score"), variant="repeat", **WHERE)
    bench.load("out.csv", week(1, header="id,score"), **WHERE)
    assert bench.rows("SELECT variant, count(*) FROM answers GROUP BY 1") == [("base", 40), ("repeat", 40)]


def test_a_scale_is_not_passed_on_to_what_look_like_probabilities(bench):
    bench.load("week1.csv", "id,score\na,85\n", scale="percent")
    assert "--scale probability" in bench.refusal("week2.csv", "id,score\nb,0.85\n")
    bench.load("week2.csv", "id,score\nb,0.85\n", scale="probability")
    assert bench.rows("SELECT model, p FROM answers") == [("week1", 0.85)] * 2


@pytest.mark.parametrize("header", ["id,score,gold", "id,score", "score,gold", "score"])
@pytest.mark.slow
def test_ids_that_start_again_are_refused_until_the_user_says_what_they_are(bench, header):
    bench.load("week1.csv", week(0, header=header))
    message = bench.refusal("week2.csv", later := week(1, header=header))
    assert "--append" in message
    assert "--corrections" in message
    bench.load("week2.csv", later, corrections=True)
    assert [row[:3] for row in held(bench)] == [("week1", "week1", 40)]
    bench.workspace.undo()
    bench.load("week2.csv", later, append=True)
    assert [row[:3] for row in held(bench)] == [("week1", "week1", 80)]


def test_another_models_file_with_other_gold_is_refused(bench):
    bench.load("a.csv", week(0), **WHERE)
    assert "other gold" in bench.refusal("b.csv", week(1), track="t", model="other")


@pytest.mark.parametrize("ids", ["id,", ""])
def test_labels_say_whose_ids_they_have_once_those_have_started_again(bench, ids):
    bench.load("week1.csv", week(0, header=f"{ids}score"), **WHERE)
    bench.load("week2.csv", week(1, header=f"{ids}score"), append=True, **WHERE)
    labels = week(1, header=f"{ids}gold")
    assert "--ids-of week2.csv" in bench.refusal("gold.csv", labels, track="t")
    bench.load("gold.csv", labels, ids_of="week2.csv")
    truth = [line.split(",")[1:] for line in week(1).splitlines()[1:]]
    assert sorted(row[1:] for row in bench.scores()) == sorted((float(p), ["false", "true"][int(g)]) for p, g in truth)


def test_new_labels_belong_to_the_new_log_that_they_come_with(bench):
    bench.load("week1.csv", week(0, header="id,score"), **WHERE)
    files = [bench.write("gold.csv", "id,gold\n3,1\n"), bench.write("week2.csv", week(1, header="id,score"))]
    import_files(bench.workspace, files, append=True, **WHERE)
    assert [row[0] for row in bench.scores()] == ["week2:3"]


def test_a_grown_or_slightly_corrected_file_needs_no_option_and_never_counts_twice(bench):
    bench.load("log.csv", week(0))
    bench.load("log.csv", week(0, range(50)).replace(",1\n", ",0\n", 2))
    bench.load("log.csv", week(0, range(60)), append=True)
    assert held(bench) == [("log", "log", 60, 60)]


def test_a_corrected_file_with_no_ids_asks_whether_to_replace(bench):
    bench.load("fraud.csv", rows := week(0, header="score,gold"))
    corrected = rows.replace(",1\n", ",0\n", 1)
    assert "--replace" in bench.refusal("fraud (1).csv", corrected)
    assert "count twice" in bench.refusal("fraud (1).csv", corrected, append=True)
    bench.load("fraud (1).csv", corrected, replace=True)
    assert held(bench) == [("fraud", "fraud", 40, 40)]


def test_files_of_different_lengths_do_not_join_by_position_unasked(bench):
    bench.load("m.csv", week(0, header="score"), track="t")
    labels = week(0, range(39), header="gold")
    assert "39 rows" in bench.refusal("g.csv", labels, track="t")
    bench.load("g.csv", labels, track="t", map={"id": ""})
    assert held(bench) == [("t", "m", 40, 39)]


def test_a_file_for_each_class(bench):
    bench.load("spam.csv", "score\n0.9\n0.4\n", gold="yes")
    bench.load("ham.csv", "score\n0.1\n", gold="no")
    assert bench.workspace.sample(Selection("spam")).outcome.tolist() == [True, True, False]


LONG = ("1299635393037708949", "1302072037121143471")
DAMAGED = {
    "zeros": (("0042", "1007"), ("42", "1007")),
    "a float's point": (("42", "1007"), ("42.0", "1007.0")),
    "a spreadsheet's exponent": (LONG, ("1.29963539303771E+18", "1.30207203712114E+18")),
    "a spreadsheet's zeros": (LONG, ("1299635393037700000", "1302072037121140000")),
    "a float's digits": (LONG, ("1299635393037709000", "1302072037121143600")),
}


@pytest.mark.parametrize("name", DAMAGED)
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.slow
def test_damaged_ids_join_where_that_is_certain(bench, name, step):
    whole, damaged = DAMAGED[name]
    files = [
        ("m.csv", "id,score\n{},0.9\n{},0.2\n".format(*whole)),
        ("g.csv", "id,gold\n{},yes\n{},no\n".format(*damaged)),
    ]
    for file in files[::step]:
        bench.load(*file)
    assert bench.rows("SELECT p, gold[1] IN ('y', 't') FROM answers JOIN labels USING (track, id)") == [
        (0.2, False),
        (0.9, True),
    ]


def test_damaged_ids_that_could_be_several_cases_are_refused(bench):
    bench.load("m.csv", f"id,score\n{LONG[0]},0.9\n1299635393037708950,0.2\n007,0.1\n0007,0.3\n")
    assert "were rounded" in bench.refusal("g.csv", "id,gold\n1.29963539303771E+18,1\n")
    assert "was rounded" in bench.refusal("g.csv", "id,gold\n1.29964E+18,1\n")
    assert "leading zeros" in bench.refusal("g.csv", "id,gold\n7,1\n")


@pytest.mark.parametrize(
    ("run", "judged"),
    [
        ("query_id,doc_id,score\nq1,d1,0.9\nq2,d1,0.2\n", "docid,qid,gold\nd1,q2,0\nd1,q1,1\n"),
        ("q1 Q0 d1 1 0.9 mine\nq2\tQ0\td1\t1\t0.2\tmine\n", "q2 0 d1 0\nq1  0 d1 1\n"),
    ],
)
def test_a_query_and_a_document_name_a_case_together(bench, run, judged):
    bench.load("run.txt", run)
    bench.load("qrels.txt", judged)
    assert bench.scores() == [("q1/d1", 0.9, "true"), ("q2/d1", 0.2, "false")]
