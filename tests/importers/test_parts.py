"""What is written to a part, and what the views make of it."""

import pyarrow.parquet as pq
import pytest

from cutline.schema.tables import COLUMNS


def test_columns_that_a_file_lacks_are_not_written_and_read_as_null(bench):
    bench.load("t.csv", "id,score,gold\na,0.9,1\nb,,0\n")
    [part] = bench.workspace.root.glob("parts/*answers*")
    stored = pq.read_table(part)
    assert {"options", "cost", "raw"}.isdisjoint(stored.column_names)
    assert str(stored.schema.field("model").type) == "string"
    bench.load("u.csv", "id,score,cost\na,0.8,3\n")
    assert bench.rows("SELECT model, id, cost, options FROM scored") == [("t", "a", None, None), ("u", "a", 3, None)]
    types = dict(bench.rows("SELECT column_name, column_type FROM (DESCRIBE answers)"))
    assert types == COLUMNS["answers"] | {"import": "INTEGER", "sequence": "INTEGER"}


@pytest.mark.parametrize("name", ["it's", "a\0b", "é ', 'x"])
def test_a_name_that_all_rows_share_is_stored_as_given(bench, name):
    bench.load("t.csv", "score,gold\n0.9,1\n0.2,0\n", track=name, model=name, question=name, variant=name)
    assert bench.rows("SELECT DISTINCT track, model, question, variant FROM answers") == [(name,) * 4]
    assert bench.workspace.catalog().tracks[name].questions[name].variants == {name: (name,)}


def test_a_batchs_views_show_the_rows_added_so_far(workspace):
    with workspace.importing() as batch:
        for count, case in enumerate("ab", 1):
            batch.add("cases", f"SELECT 't' AS track, '{case}' AS id")
            assert batch.connection.execute("SELECT count(*) FROM cases").fetchall() == [(count,)]
            assert batch.connection.execute("SELECT count(*) FROM requests").fetchall() == [(0,)]
