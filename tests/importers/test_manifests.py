import pytest

from cutline.importers.importing import import_files
from cutline.importers.manifests import manifest_text, read_manifest
from cutline.importers.options import ImportOptions
from cutline.schema.selection import Selection
from cutline.studies.inventory import inventory
from tests.support import ROOT, cutline

SYS1_EVAL = ROOT / "data" / "manifests" / "sys1-eval.toml"


def test_a_manifest_is_one_import_and_repeats_only_what_is_new(bench):
    bench.write("runs/a.csv", "id,p\nx,90\n")
    manifest = """
        defaults = { track = "t" }
        file = [{ path = "runs/*.csv", scale = "percent", map = { score = "p" } }, { path = "g.csv", optional = true }]
    """
    assert "'g.csv'" in bench.load("all.toml", manifest).warnings[0].message
    bench.write("g.csv", "id,gold\nx,true\n")
    assert bench.load("all.toml", manifest).rows == {"labels": 1}
    assert bench.scores() == [("x", 0.9, "true")]


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("[[file]\n", "not valid TOML"),
        ("[[files]]\npath = 'a.csv'", "has no 'files'"),
        ("[[file]]\nmodel = 'm'", "entry 1: It has no path"),
        ("[[file]]\npath = 'a.csv'\nmodle = 'm'", "'modle'"),
        ("[[file]]\npath = 'a.csv'\nmap = [[1]]", "entry 1"),
        ("[[file]]\npath = 'absent.csv'", "optional = true"),
    ],
)
def test_a_bad_manifest_names_its_fault(bench, manifest, cause):
    assert cause in bench.refusal("all.toml", manifest)


def test_a_written_manifest_reads_back(bench):
    options = ImportOptions.of(model='é "1"', map={"score": ["a", "b=c"], "id": ""}, missing=[0], append=True)
    file = bench.write("a [1].csv", "")
    assert read_manifest(bench.write("m.toml", manifest_text([(file.name, options)]))).files == ((file, options),)


def test_the_shipped_manifest_keeps_the_repeated_rag_cases_apart(bench):
    rows = [{"id": case, "track": "D_rag_gate"} for case in ("L0001", "r0001")]
    bench.write("bench/cases-large.jsonl", [rows[0] | {"gold": {"relevant": True}}])
    bench.write("bench/rag-cases.jsonl", [rows[1] | {"gold": {"relevant": True}}])
    bench.write("results/jev-all.jsonl", [row | {"answers": {"relevant": {"noul": 0.5}}} for row in rows])
    import_files(bench.workspace, SYS1_EVAL, base=bench.folder)
    joined = bench.rows("SELECT track, id FROM answers JOIN labels USING (track, id)")
    assert joined == [("D_rag_gate", "L0001"), ("D_rag_gate_1920", "r0001")]


def test_the_shipped_manifest_reads_the_published_files(workspace, reference):
    result = cutline(workspace, "import", SYS1_EVAL, "--base", reference / "sys1-eval")
    assert (result["rows"]["labels"], result["rows"]["answers"]) == (4138, 8569)
    assert {warning["code"] for warning in result["warnings"]} == {"absent_files", "no_rows"}
    assert workspace.sample(Selection("H_groundedness")).selection.positive == "false"
    assert inventory(workspace).summary.endswith("22 more failed and are unscored. Everything joined.")


def test_cases_with_gold_under_another_key_join_their_predictions(workspace, reference):
    import_files(workspace, reference / "others" / "jevassert_triage_predictions.jsonl", model="jev")
    import_files(workspace, reference / "others" / "jevassert_triage_cases.jsonl", track="triage")
    held = inventory(workspace)
    assert [(row.track, row.answers, row.without_case) for row in held.models] == [("triage", 30, 0)]
    assert [(stray.question, stray.cases) for stray in held.stray_gold] == [("urgency", 10)]
