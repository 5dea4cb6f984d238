"""Interrupt each kind of write at each of its steps. The workspace must hold all of it or none."""

import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from cutline.labelling.batches import add_labels, next_cases
from cutline.labelling.queue import all_queues, open_queue
from cutline.labelling.starting import start_queue
from cutline.rules.goals import Goal
from cutline.rules.run.single import evaluate, tune
from cutline.rules.saved.saving import remove_rule
from cutline.rules.saved.status import statuses
from cutline.schema.errors import WorkspaceError
from cutline.schema.prices import Price
from cutline.schema.selection import Selection
from cutline.scoring.models import add_model
from cutline.scoring.queries import fetch
from cutline.store.files import write_whole
from cutline.store.workspace import Workspace
from cutline.studies.tidying import redo_import, remove, rename, undo_import
from tests.support import add_scores, cutline, require

# Children start from a server that has imported Cutline but runs no threads.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["cutline.store.workspace", "pandas", "tests.support", __name__])

N = 3000
REFUSED = 3


def importing(workspace):
    add_scores(workspace, np.ones(N), first=N, m=np.random.default_rng(1).random(N))


def saving(workspace):
    workspace.settings.set_price("n" * 5000, Price(per_call=1))


def compacting(workspace):
    workspace.compact(1)


def in_several_parts(workspace):
    add_scores(workspace, np.ones(N), m=np.random.default_rng(0).random(N))
    with workspace.importing(extend=1) as batch:
        batch.add(
            "answers", pa.table({"track": ["t"], "id": ["x"], "question": ["q"], "model": ["m"], "variant": ["base"]})
        )
    workspace.settings.set_price("m", Price(per_call=2))


def content(workspace):
    rows = fetch(workspace, (), "SELECT count(*), round(sum(p), 6), (SELECT count(*) FROM labels) FROM answers")
    return rows, workspace.settings.section("prices"), len(workspace.imports()[0].parts)


def killed_at_flush(root, write, step):
    flush, flushes = os.fsync, count(1)
    os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL) if next(flushes) == step else flush(file)
    write(Workspace(root))


def with_no_room(root, write, room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    try:
        write(Workspace(root))
    except WorkspaceError:
        os._exit(REFUSED)


def exit_code(target, *arguments):
    process = processes.Process(target=target, args=arguments)
    process.start()
    process.join()
    return process.exitcode


@pytest.mark.parametrize("write", [importing, saving, compacting])
@pytest.mark.slow
def test_kill_9_at_any_step(tmp_path, fill, write):
    fill(whole := Workspace(tmp_path / "whole"), in_several_parts)
    before = content(whole)
    write(whole)
    after = content(whole)
    assert before != after
    for step in count(1):
        fill(workspace := Workspace(tmp_path / str(step)), in_several_parts)
        if (code := exit_code(killed_at_flush, workspace.root, write, step)) == 0:
            break
        assert code == -signal.SIGKILL
        assert content(workspace) in (before, after)
        write(workspace)
        assert content(workspace) == after
    assert step > 2


def with_all_that_follows(workspace, *earlier):
    gold = np.arange(200) % 2
    add_scores(workspace, gold, m=np.where(gold, 0.6, 0.1) + np.arange(200) / 1000)
    add_model(workspace, "m", backend="systemone", url="http://127.0.0.1:1/", price=Price(per_call=2))
    workspace.settings.set_track("t", note="kept")
    tune(workspace, Selection("t"), Goal(max_miss=0.1, confidence=0.9), splits=0, save=True)
    start_queue(workspace, Selection("t"), Goal(min_precision=0.8, confidence=0.9))
    for name in earlier:
        CHANGES[name](workspace)


CHANGES = {
    "rename model": lambda workspace: rename(workspace, "model", "m", "small"),
    "rename track": lambda workspace: rename(workspace, "track", "t", "guard"),
    "rename labels": lambda workspace: rename(workspace, "labels", "gold", "people"),
    "remove model": lambda workspace: remove(workspace, "model", "m"),
    "remove track": lambda workspace: remove(workspace, "track", "t"),
    "remove rule": lambda workspace: remove_rule(workspace, "t/q/flag"),
    "save over": lambda workspace: evaluate(workspace, Selection("t"), threshold=0.5, save=True),
    "undo": undo_import,
    "redo": redo_import,
}


def names(workspace):
    settings = workspace.settings
    return (
        fetch(workspace, (), "SELECT DISTINCT track, model, label_set FROM answers FULL JOIN labels USING (track)"),
        [settings.section(section) for section in ("prices", "models", "tracks")],
        [(rule.tracks, rule.models, rule.labels, rule.thresholds) for rule in settings.rules()],
        [status.status for status in statuses(workspace)],
        [(queue.plan.track, queue.plan.models, queue.plan.labels) for queue in all_queues(workspace)],
        [record.undone for record in workspace.imports()],
    )


def change_killed_at_flush(root, name, step):
    killed_at_flush(root, CHANGES[name], step)


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        *([name, *undone] for name in list(CHANGES)[:-2] for undone in ([], ["undo"])),
        ["rename model", "undo", "redo"],
        ["remove rule", "undo", "redo"],
    ],
    ids=", ".join,
)
def test_a_killed_change_is_whole_or_absent(tmp_path, fill, steps):
    *earlier, name = steps
    fill(whole := Workspace(tmp_path / "whole"), with_all_that_follows, *earlier)
    before = names(whole)
    CHANGES[name](whole)
    after, seen = names(whole), []
    for step in count(1):
        fill(workspace := Workspace(tmp_path / str(step)), with_all_that_follows, *earlier)
        if (code := exit_code(change_killed_at_flush, workspace.root, name, step)) == 0:
            break
        assert code == -signal.SIGKILL
        seen.append(state := names(workspace))
        assert state in (before, after)
        workspace.settings.put("notes", "later", 1)  # neither file's next write may change the outcome
        workspace.compact(1)
        assert names(workspace) == state
        if state == before:
            CHANGES[name](workspace)
            assert names(workspace) == after
    assert before != after and before in seen and after in seen


KILLING_SYNC = """
#include <signal.h>
#include <stdlib.h>
static int syncs;
int fsync(int file) { if (++syncs == atoi(getenv("KILL_AT_SYNC"))) raise(SIGKILL); return 0; }
int fdatasync(int file) { return fsync(file); }
"""


@pytest.mark.slow
def test_adding_labels_killed_at_each_of_sqlites_syncs_adds_all_or_none(tmp_path, workspace):
    require(sys.platform == "linux" and shutil.which("cc"), "this needs Linux and a C compiler")
    library = tmp_path / "killing.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=KILLING_SYNC, text=True, check=True)
    add_scores(workspace, [1], m=[0.9])
    with workspace.importing() as batch:
        batch.add(
            "answers",
            "SELECT 't' track, i::VARCHAR id, 'q' question, 'm' model, 'base' variant, "
            "'noul' AS type, i / 500 p FROM range(500) numbers(i)",
        )
    start_queue(workspace, Selection("t"), Goal(min_precision=0.8, confidence=0.9))
    cases = next_cases(workspace, 10)
    add_labels(workspace, {cases.id[0]: "no"})
    cases.assign(gold="yes").to_csv(file := tmp_path / "batch.csv", index=False)
    before, seen = len(open_queue(workspace).file.answers()), set()
    for step in count(1):
        root = shutil.copytree(workspace.root, tmp_path / str(step))
        command = [sys.executable, "-m", "cutline", "queue", "add", file, "--correct", "--workspace", root]
        environment = os.environ | {"LD_PRELOAD": str(library), "KILL_AT_SYNC": str(step)}
        code = subprocess.run(command, env=environment, capture_output=True).returncode
        seen.add((code, len(open_queue(Workspace(root)).file.answers()) - before))
        if code == 0:
            break
    assert seen == {(-signal.SIGKILL, 0), (-signal.SIGKILL, 10), (0, 10)}


def killed_in_a_transaction(path):
    connection = sqlite3.connect(path)
    connection.execute("PRAGMA cache_size = 1")  # so that the change reaches the file before its commit
    connection.execute("UPDATE cases SET text = zeroblob(20000), value = 0")
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_queue_opens_after_its_writer_was_killed(workspace, fill):
    fill(workspace, with_all_that_follows)
    file = open_queue(workspace).file
    cases = file.cases()
    assert exit_code(killed_in_a_transaction, file.path) == -signal.SIGKILL
    assert file.path.with_name("1.sqlite-journal").stat().st_size
    assert file.cases() == cases


@pytest.mark.parametrize("write", [importing, saving, compacting])
@pytest.mark.parametrize("room", [0, 4000])
def test_a_full_disk_is_reported_and_changes_nothing(workspace, fill, tmp_path, write, room):
    fill(workspace, in_several_parts)
    before, files = content(workspace), set(tmp_path.rglob("*.*"))
    assert exit_code(with_no_room, workspace.root, write, room) == REFUSED
    assert content(workspace) == before
    assert set(tmp_path.rglob("*.*")) == files


def save_and_import(root, name):
    workspace = Workspace(root)
    for index in range(25):
        workspace.settings.set_price(f"{name}{index}", Price(per_call=index))
    add_scores(workspace, [1, 0], track=name, m=[0.9, 0.1])


def test_processes_writing_at_once_lose_nothing(workspace):
    writers = [processes.Process(target=save_and_import, args=(workspace.root, name)) for name in "abc"]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert workspace.sql("SELECT (FROM answers SELECT count(*)) = (FROM labels SELECT count(*))").iloc[0, 0]
    assert [writer.exitcode for writer in writers] == [0, 0, 0]
    assert len(workspace.settings.section("prices")) == 75
    assert set(workspace.catalog().tracks) == set("abc")


@pytest.mark.parametrize("harm", ["flip", "truncate", "delete"])
def test_a_damaged_part_is_named_and_importing_again_fixes_it(workspace, tmp_path, harm):
    for model in "ab":
        (tmp_path / f"{model}.csv").write_text("id,score,gold\nx,0.9,1\ny,0.2,0\n")
        cutline(workspace, "import", tmp_path / f"{model}.csv", "--track", "t")
    [part] = workspace.root.glob("parts/0002-answers-*")
    data = part.read_bytes()
    part.unlink()
    if harm != "delete":
        part.write_bytes(data[:50] + (bytes([data[50] ^ 1]) + data[51:] if harm == "flip" else b""))
    result = cutline(workspace, "evaluate", "--track", "t", "--model", "a", "--threshold", 0.5)
    assert result["tp"] == 1
    assert part.name in result["warnings"][0]["message"]
    assert part.name in cutline(workspace, "evaluate", "--model", "b", "--threshold", 0.5, status=2)["error"]
    cutline(workspace, "import", tmp_path / "b.csv", "--track", "t")
    assert workspace.damage() == ()
    assert workspace.sample(Selection("t")).answers("b").score.tolist() == [0.9, 0.2]


def test_on_windows_a_write_waits_for_a_reader(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(), PermissionError()], Path.replace

    def when_free(draft, target):
        if refusals:
            raise refusals.pop()
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", when_free)
    monkeypatch.setattr("cutline.store.files.sys", SimpleNamespace(platform="win32"))
    write_whole(path := tmp_path / "policy.json", "{}")
    assert (path.read_text(), refusals) == ("{}", [])
