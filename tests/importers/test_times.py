from datetime import datetime

import pandas as pd
import pytest

from cutline import Selection, import_frame
from cutline.importers.columns.times import read_times
from cutline.importers.loading import load_grid
from cutline.importers.options import ImportOptions
from cutline.schema.engine import connect

AFTERNOON, MIDNIGHT = datetime(2026, 3, 4, 15, 30), datetime(2026, 3, 4)
FORMS = {
    "2026-03-04": MIDNIGHT,
    "20260304": MIDNIGHT,
    "46085.645833333": AFTERNOON,
    "4 Mar 2026": MIDNIGHT,
    "2026-03-04T15:30": AFTERNOON,
    "04.03.2026 15:30": AFTERNOON,
    "2026-03-04T15:30:00.000Z": AFTERNOON,
    "2026-03-04 10:00:00 -0530": AFTERNOON,
    "2026-03-04 16:30:00 Europe/Berlin": AFTERNOON,
    "1772638200": AFTERNOON,
    "1772638200.5": AFTERNOON.replace(microsecond=500_000),
    "1772638200000": AFTERNOON,
    "1.7726382e+18": AFTERNOON,
    "2026-03-04 15:30:00,250": AFTERNOON.replace(microsecond=250_000),
    "Mar 4, 2026 @ 15:30:00.250": AFTERNOON.replace(microsecond=250_000),
    "04/Mar/2026:16:30:00 +0100": AFTERNOON,
    "Wed, 04 Mar 2026 15:30:00 GMT": AFTERNOON,
    "Wed Mar 04 2026 16:30:00 GMT+0100 (Central European Standard Time)": AFTERNOON,
    "March 4, 2026 at 12:00 am": MIDNIGHT,
    "4-Mar-26": MIDNIGHT,
    "20260304T153000Z": AFTERNOON,
    "2026.03.04 15:30": AFTERNOON,
    "3/24/2026 3:30 PM": AFTERNOON.replace(day=24),
}


def test_each_form_is_read_as_utc(bench):
    path = bench.write("t.jsonl", [{text: text for text in FORMS}])
    with connect() as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        grid = load_grid(connection, bench.folder, path, ImportOptions())
        assert {text: grid.fetch(read_times(grid, sql, text))[0][0] for text, sql in grid.columns.items()} == FORMS


def test_unlabelled_rows_get_a_time_and_a_weight_and_keep_them_as_slices(bench):
    bench.load("t.csv", "id;date;w;score\na;03/04/2026;2,5;0,9\nb;25/04/2026;0;0,1\nc;;1;0,2\n", map={"weight": "w"})
    assert bench.rows("SELECT id, time, weight FROM cases") == [
        ("a", datetime(2026, 4, 3), 2.5),
        ("b", datetime(2026, 4, 25), 0),
        ("c", None, 1),
    ]
    assert bench.workspace.sample(Selection(where={"w": "0", "date": "25/04/2026"}), labelled=False).n == 1


def test_native_timestamps_and_system_one_records(bench):
    zoned = pd.Timestamp("2026-03-05 00:30", tz="Asia/Tokyo")
    import_frame(bench.workspace, pd.DataFrame({"id": ["a"], "score": [0.5], "timestamp": [zoned]}))
    answers = {"q": {"type": "noul", "noul": 0.5}}
    bench.load("r.jsonl", [{"id": "b", "created": 1772638200, "n": 3, "answers": answers}], map={"weight": "n"})
    assert bench.rows("SELECT id, time, weight FROM cases") == [("a", AFTERNOON, None), ("b", AFTERNOON, 3)]


def test_nothing_doubtful_is_guessed(bench):
    result = bench.load("t.csv", "id,time,day,weight,score\na,0.53,Monday,70,0.9\n")
    assert bench.rows("SELECT time, weight FROM cases") == [(None, None)]
    assert not result.warnings


def test_a_column_named_for_time_is_read_or_refused(bench):
    content = "id,date,score\na,03/04/2026,0.9\n"
    assert "--time-format %d/%m/%Y" in bench.refusal("t.csv", content)
    assert "--map time=" in bench.refusal("t.csv", "id,timestamp,score\na,soon,0.9\n")
    bench.load("t.csv", content, time_format="%m/%d/%Y")
    assert bench.rows("SELECT time FROM cases") == [(MIDNIGHT,)]


@pytest.mark.parametrize(
    "times", [("0001-01-01T00:00:00Z", "2026-03-04T00:00:00Z"), ("1970-01-01", "2026-03-04"), ("0", "1772582400")]
)
def test_a_time_that_was_never_set_is_unknown(bench, times):
    bench.load("t.csv", "id,timestamp,score\na,{},0.9\nb,{},0.1\n".format(*times))
    assert bench.rows("SELECT id, time FROM cases") == [("a", None), ("b", MIDNIGHT)]


def test_the_time_of_labelling_does_not_move_a_case(bench):
    bench.load("t.csv", "id,timestamp,score\na,2026-03-04,0.9\n")
    labels = "id,created_at,gold\na,2026-05-01,1\n"
    assert "time_kept" in [notice.code for notice in bench.load("g.csv", labels).warnings]
    assert bench.rows("SELECT time FROM cases") == [(MIDNIGHT,)]
    bench.load("g.csv", labels, map={"time": "created_at"})
    assert bench.rows("SELECT time FROM cases") == [(datetime(2026, 5, 1),)]


@pytest.mark.parametrize(
    ("role", "first", "second", "message"),
    [
        ("time", "2026-03-04", "2026-02-30", "line 3: x is '2026-02-30', which is not a date"),
        ("time", "2026-03-04 10:00", "2026-03-04 10:00Z", "line 3: x is '2026-03-04 10:00Z', which is not a date"),
        ("time", "03/03/2026", "03/04/2026", "line 3: x is '03/04/2026', which could have the day or the month"),
        ("weight", "1", "-2", "line 3: x is '-2', not a number of 0 or more"),
        ("weight", "1", "heavy", "line 3: x is 'heavy'"),
        ("weight", "1", "", "line 3: The row has no weight"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(bench, role, first, second, message):
    assert message in bench.refusal("t.csv", f"id,x,score\na,{first},0.9\nb,{second},0.1\n", map={role: "x"})
