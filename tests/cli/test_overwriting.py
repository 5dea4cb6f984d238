"""No `-o` writes over an input or over the user's work, and each writes over its own earlier output."""

import json

import numpy as np
import pandas as pd
import pytest

from cutline.importers.importing import import_frame
from cutline.rules.run.single import evaluate
from cutline.schema.selection import Selection
from tests.support import cutline

GOLD = np.arange(40) % 2
ROWS = pd.DataFrame({"id": range(40), "lang": ["de"] * 20 + ["en"] * 20, "score": np.where(GOLD, 0.99, 0.01)})
COMMANDS = [
    "export",
    "export --slim",
    "export --schema",
    "report",
    "apply policy.json in.csv",
    "apply policy.json in.jsonl",
    "labels",
    "compare a b",
    "slices --by lang",
    "robustness --model a",
    "carry b --replacing a",
    "queue next",
]


def studied(workspace):
    import_frame(workspace, ROWS.assign(gold=np.where(ROWS.id == 0, 1, GOLD)), track="t", model="a")
    import_frame(workspace, ROWS.assign(score=ROWS.score.shift(2, fill_value=0.02) / 2), track="t", model="b")
    import_frame(workspace, ROWS.assign(score=0.6), track="t", model="a", variant="repeat")
    import_frame(workspace, ROWS.assign(id=ROWS.id + 40), track="t", model="a")
    evaluate(workspace, Selection("t"), model="a", threshold=0.5, save=True)
    cutline(workspace, "queue", "start", "--model", "a", "--min-precision", 0.5)


@pytest.fixture(autouse=True)
def _files(workspace, fill, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(workspace, studied)
    ROWS.to_csv("in.csv", index=False)
    (tmp_path / "in.jsonl").write_text(json.dumps({"id": "a", "noul": 0.9}) + "\n")
    cutline(workspace, "export", "-o", "policy.json")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.slow
def test_only_an_earlier_output_is_replaced(workspace, tmp_path, command):
    for kept in (tmp_path / "in.csv", workspace.root / "workspace.json"):
        content = kept.read_bytes()
        assert kept.name in cutline(workspace, *command.split(), "-o", kept, status=2)["error"]
        assert kept.read_bytes() == content
    for name in ("out.csv", "out.jsonl")[: 1 + command.startswith(("apply", "queue"))]:
        (out := tmp_path / name).touch()
        for _ in range(2):
            cutline(workspace, *command.split(), "-o", out)
        assert out.stat().st_size


def test_an_input_is_known_under_any_name(workspace, tmp_path):
    (tmp_path / "link.csv").symlink_to("in.csv")
    for command in ("apply policy.json in.csv -o link.csv", "report policy.json -o ./policy.json"):
        assert "would overwrite the input" in cutline(workspace, *command.split(), status=2)["error"]


def test_a_corrected_list_is_kept_until_it_is_imported(workspace):
    cutline(workspace, "compare", "a", "b", "-o", "list.csv")
    cutline(workspace, "labels", "-o", "list.csv")
    pd.read_csv("list.csv").assign(gold="no").to_csv("list.csv", index=False)
    assert "edited since" in cutline(workspace, "labels", "-o", "list.csv", status=2)["error"]
    cutline(workspace, "import", "list.csv")
    cutline(workspace, "labels", "-o", "list.csv")


def test_a_filled_batch_is_kept_until_its_labels_are_added(workspace):
    next_batch = ("queue", "next", "-n", 3, "-o", "batch.csv")
    cutline(workspace, *next_batch)
    filled = pd.read_csv("batch.csv").assign(gold=["yes", "skip", None])
    filled.to_csv("batch.csv", index=False)
    assert "2 labels not yet added" in cutline(workspace, *next_batch, status=2)["error"]
    cutline(workspace, "queue", "add", "batch.csv")
    filled.assign(note="ask about this one").to_csv("batch.csv", index=False)
    cutline(workspace, *next_batch, status=2)
    filled.to_csv("batch.csv", index=False)
    cutline(workspace, *next_batch)
    assert pd.read_csv("batch.csv").gold.isna().all()
