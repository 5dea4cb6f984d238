"""Standard input, PostgreSQL and S3 go through the one pipeline, bring only what is new, and keep no password."""

import gzip
import io
import json
import logging
import traceback
import uuid
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from cutline import import_files
from cutline.cli import app
from cutline.importers.sources import buckets
from cutline.schema.errors import InputError
from tests.support import cutline, run

NAMES = ("--track", "t", "--model", "m")
LOG = "id,time,score,gold,lang\na,2026-03-02,0.9,1,en\nb,2026-03-02,0.2,,de\nc,2026-03-02,,0,de\n"


def piped(workspace, text, *options, status=0):
    arguments = ["import", "-", *options, "--json", "--workspace", str(workspace.root)]
    done = CliRunner().invoke(app, arguments, input=text, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout)


def rows(workspace, query):
    return workspace.sql(query).to_numpy().tolist()


def stored_bytes(workspace):
    return b"".join(path.read_bytes() for path in workspace.root.rglob("*") if path.is_file())


def test_a_growing_pipe_brings_only_its_new_and_changed_rows(workspace):
    assert piped(workspace, gzip.compress(LOG.encode()), *NAMES)["rows"] == {"cases": 3, "labels": 2, "answers": 3}
    assert piped(workspace, LOG, *NAMES)["number"] is None
    assert "nothing new" in piped(workspace, LOG, *NAMES, "--dry-run")["summary"]
    grown = piped(workspace, LOG.replace("0.2,,", "0.2,0,") + "d,2026-03-03,0.5,,en\n")
    assert (grown["rows"], grown["superseded"]) == ({"cases": 1, "labels": 1, "answers": 1}, {})
    assert rows(workspace, "SELECT id, import FROM answers WHERE model = 'm' ORDER BY 1") == [
        ["a", 1],
        ["b", 1],
        ["c", 1],
        ["d", 2],
    ]


def test_a_window_of_a_source_drops_nothing_and_undoes_no_correction(workspace, tmp_path):
    piped(workspace, LOG, *NAMES)
    (fixed := tmp_path / "fixed.csv").write_text("id,gold\na,0\n")
    cutline(workspace, "import", fixed, "--track", "t", "--corrections")
    piped(workspace, "id,time,score,gold,lang\na,2026-03-02,0.9,1,en\ne,2026-03-04,0.6,1,en\n", *NAMES)
    assert rows(workspace, "SELECT id, gold FROM labels ORDER BY 1") == [["a", "false"], ["c", "false"], ["e", "true"]]


def test_a_label_that_is_changed_back_arrives_and_undone_rows_come_again(workspace):
    for text in (LOG, LOG.replace("0.9,1", "0.9,0"), LOG):
        piped(workspace, text, *NAMES, "--corrections")
    assert rows(workspace, "SELECT gold, import FROM labels WHERE id = 'a'") == [["true", 3]]
    workspace.undo()
    assert piped(workspace, LOG, *NAMES, "--corrections")["rows"] == {"labels": 1}


def test_piped_rows_with_no_ids_are_not_taken_for_the_earlier_ones(workspace):
    piped(workspace, "score,gold\n0.9,1\n0.1,0\n", *NAMES)
    assert "--append" in piped(workspace, "score,gold\n0.3,0\n0.8,1\n", *NAMES, status=2)["error"]
    piped(workspace, "score,gold\n0.3,0\n0.8,1\n", *NAMES, "--append")
    assert rows(workspace, "SELECT count(*) FROM answers") == [[4]]


def test_an_empty_pipe_is_refused(workspace):
    assert piped(workspace, "", status=2)["error"].startswith("stdin: The file is empty")


@pytest.mark.parametrize(
    "arguments",
    [
        ["import", "mysql://me:hunter2@127.0.0.1/db"],
        ["import", "jdbc:postgresql://127.0.0.1/db?user=me&password=hunter2"],
        ["import", "host=127.0.0.1 password=hunter2"],
        ["import", "s3://key:hunter2@bucket/logs"],
        ["import", "s3://bucket/logs?secret_key=hunter2"],
        ["import", "https://127.0.0.1/a.csv?X-Amz-Signature=hunter2"],
        ["check", "postgresql://me:hunter2@127.0.0.1/db"],
    ],
)
def test_an_address_that_is_refused_is_not_repeated_with_its_password(workspace, arguments):
    done = run(workspace, *arguments)
    assert done.exit_code == 2 and "hunter2" not in done.output


@pytest.fixture
def table(postgres):
    name = f"log_{uuid.uuid4().hex[:8]}"
    postgres.execute(f"""
        CREATE TABLE {name} (id text, created_at timestamptz, score real, gold boolean, meta json, price numeric);
        INSERT INTO {name} VALUES
            ('007', '2026-03-02 10:00+02', 0.7, true, E'{{"lang":\\n"dé"}}', 1.50),
            ('8', '2026-03-02 11:00+02', 'NaN', false, NULL, NULL),
            ('9', '2026-03-02 12:00+02', 0.1, NULL, NULL, NULL)""")
    return name


def test_postgres_values_arrive_as_they_are(workspace, postgres, table):
    assert cutline(workspace, "import", postgres.url, "--table", table)["tracks"] == [table]
    query = """SELECT id, time::VARCHAR, coalesce(p, -1), coalesce(gold, ''), coalesce(slices['meta.lang'], '')
        FROM cases JOIN answers USING (id) LEFT JOIN labels USING (id) ORDER BY 1"""
    assert rows(workspace, query) == [
        ["007", "2026-03-02 08:00:00", 0.7, "true", "dé"],
        ["8", "2026-03-02 09:00:00", -1, "false", ""],
        ["9", "2026-03-02 10:00:00", 0.1, "", ""],
    ]


def test_a_postgres_query_run_again_brings_only_what_is_new(workspace, postgres, table, caplog):
    caplog.set_level(logging.DEBUG, "psycopg")
    command = ("import", postgres.url, "--query", f"SELECT * FROM {table} WHERE id NOT LIKE '%x' -- all\n;", *NAMES)
    shown = [cutline(workspace, *command), cutline(workspace, *command)]
    postgres.execute(f"UPDATE {table} SET gold = false WHERE id = '9'; INSERT INTO {table} VALUES ('10', now(), 0.5)")
    shown += [cutline(workspace, *command, "--dry-run"), cutline(workspace, *command)]
    assert (shown[1]["number"], shown[3]["rows"]) == (None, {"cases": 1, "labels": 1, "answers": 1})
    assert cutline(workspace, "import", postgres.url, "--query", f"SELECT * FROM {table} LIMIT 0")["number"] is None
    everything = json.dumps([shown, cutline(workspace, "status"), caplog.text]).encode() + stored_bytes(workspace)
    assert f"postgresql://cutline@127.0.0.1:{postgres.port}/postgres".encode() in everything
    assert postgres.password.encode() not in everything


def test_a_manifest_names_postgres_and_the_password_comes_from_the_environment(
    workspace, postgres, table, tmp_path, monkeypatch
):
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    address = postgres.url.replace(f":{postgres.password}", "").replace("postgresql:", "postgresql+psycopg:")
    (manifest := tmp_path / "import.toml").write_text(f'[[file]]\npath = "{address}"\ntable = "{table}"\n')
    assert import_files(workspace, manifest).rows["answers"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "has the tables"),
        ({"table": "absent"}, "There is no table 'absent'"),
        ({"query": "SELECT nothing FROM {}"}, "does not exist"),
        ({"query": "SELECT id, score, score FROM {}"}, "Two columns are named 'score'"),
        ({"query": "SELECT score, gold FROM {}"}, "No column names the case"),
        ({"query": "DELETE FROM {} RETURNING *"}, "one SELECT"),
        ({"query": "SELECT * FROM {0}; COMMIT; DELETE FROM {0}"}, "one SELECT"),
        ({"query": "SELECT * FROM {} FOR UPDATE"}, "read-only"),
    ],
)
def test_a_postgres_query_that_cannot_be_used_changes_nothing(workspace, postgres, table, options, message):
    with pytest.raises(InputError, match=message):
        import_files(workspace, postgres.url, **{name: text.format(table) for name, text in options.items()})
    assert workspace.imports() == () and postgres.execute(f"SELECT count(*) FROM {table}") == [(3,)]


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz", "x@hunter2", "hunter2/x", "x?hunter2", "hunter2 x"])
def test_no_piece_of_a_wrong_password_is_in_the_traceback(workspace, postgres, password):
    address = postgres.url.replace(postgres.password, password)
    with pytest.raises(InputError) as raised:
        import_files(workspace, address, query="SELECT 1")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value)) and raised.value.__context__ is None


@pytest.fixture
def bucket(s3, monkeypatch):
    """`fetched` lists the objects that have been downloaded."""
    name, fetched, copy = f"b{uuid.uuid4().hex[:8]}", [], buckets._copy
    monkeypatch.setattr(buckets, "_copy", lambda *given: (fetched.append(given[2].name), copy(*given)))
    return SimpleNamespace(url=f"s3://{name}", fetched=fetched, put=lambda key, data: s3.put(f"{name}/{key}", data))


def parquet(**columns):
    pq.write_table(pa.table(columns), written := io.BytesIO())
    return written.getvalue()


def test_only_a_buckets_new_files_are_downloaded(workspace, s3, bucket):
    bucket.put("logs/guard 2026-03-02.csv.gz", gzip.compress(LOG.encode()))
    bucket.put("logs/notes.md", b"no data")
    bucket.put("logs-old/other.csv", b"no data")
    assert cutline(workspace, "import", f"{bucket.url}/logs/", *NAMES)["rows"]["answers"] == 3
    assert cutline(workspace, "import", f"{bucket.url}/logs", *NAMES)["number"] is None
    bucket.put("logs/guard 2026-03-03.csv", b"id,score\nd,0.4\n")
    second = cutline(workspace, "import", f"{bucket.url}/logs/guard*", *NAMES)
    assert [file["name"] for file in second["files"]] == [f"{bucket.url}/logs/guard 2026-03-03.csv"]
    assert bucket.fetched == ["guard 2026-03-02.csv.gz", "guard 2026-03-03.csv"]
    bucket.put("logs/guard 2026-03-03.csv", b"id,score\nd,0.4\ne,0.5\n")
    assert cutline(workspace, "import", f"{bucket.url}/logs", *NAMES)["rows"] == {"answers": 1}
    workspace.undo()
    assert cutline(workspace, "import", f"{bucket.url}/logs/guard 2026-03-03.csv", *NAMES)["rows"] == {"answers": 1}
    assert s3.secret.encode() not in stored_bytes(workspace)


@pytest.mark.parametrize("key", ["logs/date=2026-03-0{}/part.parquet", "logs/part-0000{}.parquet"])
def test_a_table_in_a_bucket_is_one_file_that_grows(workspace, bucket, key):
    for day in range(3):
        bucket.put(key.format(day + ("date" in key)), parquet(id=[f"r{day}"], score=[0.1 * day]))
        done = cutline(workspace, "import", f"{bucket.url}/logs")
        assert (done["tracks"], done["rows"]["answers"], len(bucket.fetched)) == (["logs"], 1, day + 1)


@pytest.mark.parametrize("part", ["", "/day=2026-03-02"])
def test_a_delta_table_in_a_bucket_has_only_its_live_files(workspace, bucket, part):
    old, new = (f"day=2026-03-02/{name}.parquet" for name in ("old", "new"))
    added = [{"add": {"path": path, "partitionValues": {"day": "2026-03-02"}}} for path in (old, new)]
    for key, content in {
        old: parquet(id=["a"], score=[0.1]),
        new: parquet(id=["b"], score=[0.2]),
        f"_delta_log/{0:020}.json": "\n".join(map(json.dumps, added)).encode(),
        f"_delta_log/{1:020}.json": json.dumps({"remove": {"path": old}}).encode(),
    }.items():
        bucket.put(f"logs/{key}", content)
    cutline(workspace, "import", f"{bucket.url}/logs{part}")
    assert rows(workspace, "SELECT id FROM answers") == [["b"]]


def test_a_bucket_that_cannot_be_read_says_why(workspace, bucket, monkeypatch):
    bucket.put("logs/a.csv", b"id,score\na,high\n")
    bucket.put("notes/a.md", b"text")
    for key, message in {
        "logs": "logs/a.csv, line 2",
        "none": "none: There is no such",
        "notes": "notes: The fol",
    }.items():
        assert f"{bucket.url}/{message}" in cutline(workspace, "import", f"{bucket.url}/{key}", status=2)["error"]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    error = cutline(workspace, "import", f"{bucket.url}/logs", status=2)["error"]
    assert "Cannot read from S3" in error and "hunter2" not in error
