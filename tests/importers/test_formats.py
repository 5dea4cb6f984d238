"""A file as people save it gives the same rows as a clean one, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tempfile
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutline.cli.wording import worded
from cutline.importers.importing import import_files, import_frame
from cutline.importers.options import ImportOptions
from cutline.schema.engine import connect
from cutline.schema.errors import InputError
from tests.importers.reading import read_file

CLEAN = "id,score,gold\n007,0.91,true\n7,0.07,false\nné,1,true\n"
EXPECTED = [("007", 0.91, "true"), ("7", 0.07, "false"), ("né", 1.0, "true")]
RECORDS = [{"id": case, "score": p, "gold": gold == "true"} for case, p, gold in EXPECTED]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
FRAME = pd.DataFrame(RECORDS)


@pytest.fixture(scope="module")
def read():
    """Reads bytes without a workspace, and gives a query's rows in file order."""
    with connect() as connection, tempfile.TemporaryDirectory() as folder:

        def rows(name, content, query=None, **options):
            path = Path(folder) / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            tables = read_file(connection, Path(folder), path, ImportOptions.of(**options), name=name).tables
            query = query or "SELECT id, p, gold FROM ({answers}) JOIN ({labels}) USING (row, id) ORDER BY row"
            return connection.execute(query.format(**tables)).fetchall()

        yield rows


def workbook(**sheets):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c t="b"><v>{int(value)}</v></c>' if isinstance(value, bool) else f"<c><v>{value}</v></c>"

    out, links = io.BytesIO(), "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(out, "w") as archive:
        listed = "".join(f'<sheet name="{name}" sheetId="{i}" r:id="{name}"/>' for i, name in enumerate(sheets, 1))
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{links}"><sheets>{listed}</sheets></workbook>')
        targets = (f'<Relationship Id="{n}" Type="{links}/worksheet" Target="worksheets/{n}.xml"/>' for n in sheets)
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{''.join(targets)}</Relationships>")
        root = f'<Relationship Id="book" Type="{links}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            archive.writestr(f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>")
    return out.getvalue()


SHEET = [["Run 4"], ["ID", "Score", "Gold"], ["007", 0.91, True], [7, 0.07, False], ["né", 1, 1]]
FORMS = {
    "clean.csv": CLEAN,
    "mark.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "utf16-unmarked.csv": CLEAN.encode("utf-16-le"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "mixed-endings.csv": CLEAN.replace("\n", "\r\n", 2),
    "tabs.txt": CLEAN.replace(",", "\t"),
    "german.csv": "sep=;\nid;score;gold\n007;0,91;TRUE\n7;0,07;No\nné;1;1,0\n",
    "titles.csv": "Guard run\nModel,m1\nDate,today\n\n ID , Score , GOLD \n007,0.91,yes\n,,\n7,0.07,0\n\nné,1,Y\n",
    "percent.csv": "id,score,gold\n007,91%,1\n7,7 %,0\nné,100%,1\n",
    "spaced.csv": 'id, score, gold\n"007", "0.91", "true"\n7, 0.07, false\nné, 1, true\n',
    "trailing.csv": "id,score,gold\n007,0.91,true,\n7,0.07,false,\nné,1,true,\n",
    "joined.csv": "id,score,gold\n007,0.91,true\nid,score,gold\n7,0.07,false\nné,1,true",
    "total.csv": CLEAN + "Total,1.98,2\n",
    "comments.csv": "# made by a script\n" + CLEAN + "# end\n",
    "indexed.csv": FRAME.to_csv(),
    "r[1]*.csv": CLEAN,
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "quick.csv.bz2": bz2.compress(CLEAN.encode(), compresslevel=1),
    "packed.jsonl.xz": lzma.compress(LINES.encode()),
    "lines.jsonl": LINES,
    "marked.jsonl": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "commas.jsonl": "// exported\n" + LINES.replace("\n", ",\n"),
    "cased.jsonl": LINES.replace('"score"', '"Score"', 1),
    "array.json": json.dumps(RECORDS, indent=2),
    "pretty.jsonl": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped.json": json.dumps({"run": 4, "results": RECORDS}),
    "by-columns.json": FRAME.to_json(),
    "split.json": FRAME.to_json(orient="split"),
    "typed.parquet": FRAME.to_parquet(),
    "single.parquet": FRAME.astype({"score": "float32", "gold": float}).to_parquet(),
    "book.xlsx": workbook(Notes=[["Read me"]], Data=SHEET),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_like_the_clean_file(read, name):
    assert read(name, FORMS[name]) == EXPECTED


BROKEN = {
    "empty.csv": ("\n \n", "empty"),
    "header.csv": ("score,gold\n", "no rows"),
    "headless.csv": ("0.9,1\n0.2,0\n", "header row"),
    "short.csv": ("id,score,gold\na,0.9,1\n\nb,0.2\n", "line 4"),
    "long.csv": ("id,score,gold\na,0.9,1\nb,0,2,0\n", "line 3"),
    "quote.csv": ('id,score,gold\na,0.9,1\n"b,0.2,0\nc,0.1,0\n', "line 3"),
    "after-text.csv": ('state,score,gold\n"two\nlines",0.9,1\n\nx,high,0\n', "line 5: score is 'high'"),
    "twice.csv": ("score,score,gold\n0.9,0.1,1\n", "Two columns"),
    "half-percent.csv": ("score,gold\n85%,1\n0.5,0\n", "percent sign"),
    "negative.csv": ("score,gold,input_tokens\n0.5,1,-3\n", "input_tokens is '-3'"),
    "unmapped.csv": ("prob,label\n0.9,1\n", "--map gold=label --map score=prob"),
    "cut.jsonl": (LINES + '\n{"id": "x", "sco', "line 5"),
    "list.jsonl": (LINES + "[1, 2]\n", "line 4"),
    "two-keys.jsonl": (LINES + '{"id": "x", "score": 0.1, "score": 0.9}\n', "line 4"),
    "bad.json": (json.dumps([*RECORDS, {"id": "x", "score": 3}]), "record 4"),
    "cut.json": (json.dumps(RECORDS, indent=1)[:-9], "not valid JSON"),
    "numbers.json": ("[1, 2]", "Expected a JSON object"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-6], "damaged"),
    "cut.parquet": (FRAME.to_parquet()[:-20], "damaged"),
    "cut.xlsx": (workbook(Data=SHEET)[:200], "workbook"),
    "picture.csv": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 8, "not a text file"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_names_its_cause(read, name):
    content, cause = BROKEN[name]
    with pytest.raises(InputError) as raised:
        read(name, content)
    assert name in str(raised.value)
    assert cause in worded(str(raised.value))


@pytest.mark.parametrize(
    ("content", "tokens"),
    [
        ('score,input_tokens\n0.5,"1,234"\n', 1234),
        ("score;input_tokens\n0,5;1.234\n", 1234),
        ("score;input_tokens\n0,5;1,234\n", 1.234),
        ("score;input_tokens\n0.5;1,234\n", 1234),
        ("score;input_tokens\n0,5;1 234,5\n", 1234.5),
    ],
)
def test_the_files_other_numbers_tell_thousands_from_decimals(read, content, tokens):
    assert read("t.csv", content, "SELECT input_tokens FROM ({answers})") == [(tokens,)]


def test_a_key_first_seen_on_the_last_line_is_read(read):
    content = '{"score": 1}\n' * 30_000 + '{"score": 0.4, "gold": true}\n'
    assert read("late.jsonl", content) == [("30001", 0.4, "true")]


def test_a_sheet_can_be_named(read):
    book = workbook(Data=SHEET, Other=[["id", "score", "gold"], ["z", 0.5, 0]])
    assert read("book.xlsx", book, sheet="Other") == [("z", 0.5, "false")]


def test_a_frame_keeps_its_named_index_and_nested_cells(bench):
    frame = FRAME.assign(meta=[{"lang": "en"}, None, {"lang": "fr"}]).set_index("id")
    import_frame(bench.workspace, frame, name="guard", model="m")
    assert bench.scores() == EXPECTED
    assert bench.rows("SELECT track, id, slices['meta.lang'] FROM cases") == [
        ("guard", "007", "en"),
        ("guard", "né", "fr"),
    ]
    assert import_frame(bench.workspace, frame, name="guard", model="m").number is None


def test_a_folder_imports_its_data_files_only(bench):
    for name in ("run/a.csv", "run/deep/b.jsonl", "run/.hidden.csv", "run/README.md"):
        bench.write(name, LINES if name.endswith("jsonl") else CLEAN)
    import_files(bench.workspace, bench.folder / "run", track="t")
    assert bench.rows("SELECT model, count(*) FROM answers GROUP BY 1") == [("a", 3), ("b", 3)]


TEXT = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]) | st.sampled_from("\",;\t\n'\\{#="), max_size=12)
ROWS = st.lists(st.tuples(TEXT.map("<{}>".format), st.floats(0, 1), st.booleans()), min_size=1, max_size=8)


@settings(max_examples=30)
@given(
    rows=ROWS,
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    decimal=st.sampled_from(".,"),
    title=st.booleans(),
)
def test_any_table_comes_back_exactly(read, rows, delimiter, ending, encoding, quoting, decimal, title):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows([["A title"], []] * title + [["state", "score", "gold"]])
    writer.writerows((state, repr(p).replace(".", decimal), gold) for state, p, gold in rows)
    query = """SELECT state, p, gold = 'true'
               FROM ({answers}) JOIN ({labels}) USING (row) JOIN ({cases}) USING (row) ORDER BY row"""
    assert read("any.csv", text.getvalue().encode(encoding), query) == rows


@settings(max_examples=25)
@given(st.dictionaries(TEXT, st.floats(0.001, 0.2), min_size=1, max_size=5), TEXT.map("<{}>".format), st.booleans())
def test_any_response_comes_back_exactly(read, spread, name, escaped):
    record = {"id": name, "answers": {name: {"type": "choice", "probabilities": spread}}}
    query = "SELECT id, question, options, probabilities FROM ({answers})"
    content = json.dumps(record, ensure_ascii=escaped) + "\n"
    assert read("any.jsonl", content, query) == [(name, name, list(spread), list(spread.values()))]


@settings(max_examples=50)
@given(st.sampled_from(sorted(FORMS)), st.integers(0, 10_000), st.integers(0, 3), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, name, place, removed, inserted):
    content = FORMS[name].encode() if isinstance(FORMS[name], str) else FORMS[name]
    place %= len(content)
    try:
        rows = read(name, content[:place] + inserted + content[place + removed :])
    except (InputError, KeyError):  # KeyError: the damage renamed a column, so that table is absent
        return
    assert all(p is None or 0 <= p <= 1 for _, p, _ in rows)


def test_every_percentage_is_exact_in_decimal(read):
    content = "score\n" + "".join(f"{tenths / 10}\n" for tenths in range(1001))
    rows = read("p.csv", content, "SELECT p FROM ({answers}) ORDER BY row", scale="percent")
    assert [p for (p,) in rows] == [float(f"{tenths}e-3") for tenths in range(1001)]
