"""Files that, read with no option, must not lead to a false certificate or a second track."""

from datetime import datetime

import pytest

from cutline import import_files, preview
from cutline.scoring.clashes import import_cases, in_earlier_track
from cutline.scoring.score import read_cases
from cutline.scoring.tables import preview_cases

TRACKS = "SELECT track, model, count(*) FROM answers GROUP BY ALL"


@pytest.mark.parametrize("name", ["weight", "sample_weight", "Sampling Weight", "ipw"])
def test_unequal_weights_are_asked_about(bench, name):
    content = f"id,score,gold,{name}\na,0.9,1,1\nb,0.2,0,5.0\n"
    assert "--map weight=" in bench.refusal("t.csv", content)
    assert preview(bench.folder / "t.csv").undecided == preview_cases(bench.folder / "t.csv").undecided == ("weight",)
    bench.load("t.csv", content, map={"weight": name})
    bench.load("u.csv", content, map={"weight": ""}, track="u")
    assert bench.rows("SELECT track, sum(weight) FROM cases GROUP BY 1") == [("t", 6), ("u", None)]


def test_equal_weights_need_no_answer(bench):
    assert bench.read("t.csv", "score,weight\n0.9,1\n0.2,1.0\n", "p") == [(0.2,), (0.9,)]


def talks(name, size=3):
    return f"id,{name},score,gold\n" + "".join(f"{n},c{n // size},0.{n},{n % 2}\n" for n in range(6))


@pytest.mark.parametrize("name", ["conversation_id", "sessionId", "thread_id", "User ID"])
def test_cases_of_one_conversation_or_user_are_a_group(bench, name):
    bench.load("t.csv", talks(name))
    assert bench.rows(f"""SELECT "group", slices['{name}'], count(*) FROM cases GROUP BY ALL""") == [
        ("c0", "c0", 3),
        ("c1", "c1", 3),
    ]


def test_a_group_is_guessed_only_where_it_groups_and_nothing_else_is_said(bench):
    for size, options in ((1, {}), (6, {}), (3, {"map": {"group": ""}})):
        assert "group" not in preview(bench.write("p.csv", talks("user_id", size)), **options).roles
    bench.load("t.csv", talks("doc"), map={"group": "doc"})
    bench.load("u.csv", talks("user_id", 2), track="t", model="u")
    assert bench.rows('SELECT "group", count(*) FROM cases GROUP BY 1') == [("c0", 3), ("c1", 3)]


@pytest.mark.parametrize("options", [{}, {"map": {"rater": "annotator"}}])
def test_one_raters_file_does_not_replace_anothers(bench, options):
    header, votes = "id,gold,annotator\n", {"x": "a,1,x\nb,0,x\n", "y": "a,1,y\nb,1,y\n", "z": "a,0,z\nb,1,z\n"}
    bench.load("log.csv", "id,score\na,0.9\nb,0.2\n")
    bench.load("labels1.csv", header + votes["x"], **options)
    message = bench.refusal("labels2.csv", header + votes["y"], **options)
    assert "by 'y' would replace those by 'x' in labels1.csv" in message
    bench.workspace.undo()
    bench.load("all.csv", header + "".join(votes.values()), **options)
    gold = "SELECT id, gold FROM labels WHERE label_set NOT IN ('x', 'y', 'z')"
    assert bench.rows(gold) == [("a", "true"), ("b", "true")]
    assert "--corrections" in bench.refusal("late.csv", header + "a,0,w\n", **options)
    bench.load("late.csv", header + "a,0,w\n", corrections=True, **options)
    assert bench.rows(gold) == [("a", "false"), ("b", "true")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("week2.csv", "id,p,gold,lang,region\n3,0.3,0,en,x\n"),
        ("week2.csv", "id,p,gold,region\n3,0.3,0,x\n"),
        ("week2.csv", "id,p,lang\n3,0.3,en\n"),
        ("export.csv", "id,p,gold,lang,region\n3,0.3,0,en,x\n"),
    ],
)
def test_a_file_that_gains_or_loses_a_column_continues_the_track(bench, name, content):
    bench.load("week1.csv", "id,p,gold,lang\n1,0.9,1,en\n2,0.2,0,de\n", map={"score": "p"})
    bench.load(name, content)
    assert bench.rows(TRACKS) == [("week1", "week1", 3)]


def test_a_database_dumps_null_is_no_label(bench):
    content = "score,gold\n0.1,ham\n0.2,\\N\n0.3,(null)\n0.4,spam\n"
    assert bench.read("t.csv", content, "p, gold", positive="spam") == [
        (0.1, "false"),
        (0.2, None),
        (0.3, None),
        (0.4, "true"),
    ]


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(("settling", "later"), [("25/02/2026", "02/03/2026"), ("02/25/2026", "03/02/2026")])
def test_the_order_of_day_and_month_carries_over(bench, together, settling, later):
    paths = [bench.write(f"week{n}.csv", f"id,date,score\n{n},{day},0.5\n") for n, day in enumerate((settling, later))]
    for some in [paths] if together else paths:
        import_files(bench.workspace, some)
    assert bench.rows("SELECT time FROM cases") == [(datetime(2026, 2, 25),), (datetime(2026, 3, 2),)]


@pytest.mark.parametrize("labels", ["id,gold\na,true\n", "id,text,gold\na,hi,true\n"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_log_that_comes_with_its_labels_names_the_track(bench, labels, step):
    paths = [bench.write("log.csv", "id,score\na,0.9\nb,0.2\n"), bench.write("labels.csv", labels)]
    assert import_files(bench.workspace, paths[::step]).tracks == ("log",)
    assert bench.rows(TRACKS) == [("log", "log", 2)]
    assert bench.scores() == [("a", 0.9, "true")]


def test_a_later_file_to_score_continues_the_track_that_asks_the_same(bench):
    def cases(name, row, ask="Spam?", **options):
        read = read_cases(bench.write(name, f"id,text\n{row}\n"), ask=ask, **options)
        return in_earlier_track(bench.workspace, read)[0]

    import_cases(bench.workspace, cases("tickets.csv", "a,hi"), model="m")
    assert cases("tickets (1).csv", "b,ho").tracks == {"tickets": 1}
    assert cases("tickets (1).csv", "b,ho", track="own").tracks == {"own": 1}
    assert cases("tickets (1).csv", "a,ho").tracks == {"tickets (1)": 1}
    [notice] = import_cases(bench.workspace, cases("tickets (1).csv", "b,ho", "Rude?"), model="m")
    assert notice.message.startswith("tickets (1).csv")
