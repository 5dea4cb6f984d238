"""Past a limit a file is refused, in a process that may use only so much memory and processor time."""

import gzip
import json
import os
import subprocess
import sys

import pytest

from cutline.importers import limits

resource = pytest.importorskip("resource")


def bomb(path):
    block = gzip.compress(b"0.5,1\n" * limits.MIB)
    path.write_bytes(gzip.compress(b"score,gold\n") + block * 2000)


def huge(path):
    with path.open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)


def record(**fields):
    return lambda path: path.write_text('{"id": "a", "score": 1}\n' + json.dumps({"id": "b"} | fields) + "\n")


def nested(path):
    path.write_text('{"score": 1}\n{"score": 1, "state": ' + "[" * 200_000 + "]" * 200_000 + "}\n")


def options(path):
    spread = dict.fromkeys(map(str, range(limits.OPTIONS + 1)), 0)
    path.write_text(json.dumps({"id": "a", "answers": {"q": {"probabilities": spread}}}))


PAST = {
    "huge.csv": (huge, "over 64 GiB"),
    "bomb.csv.gz": (bomb, "unpacks to more than"),
    "line.csv": (lambda path: path.write_text("state,score\n" + "x" * 3 * limits.LINE_BYTES + ",1\n"), "16 MiB"),
    "line.jsonl": (lambda path: record(state="x" * 4 * limits.LINE_BYTES)(path), "16 MiB"),
    "value.json": (lambda path: path.write_text(json.dumps([{"state": "x" * 2 * limits.LINE_BYTES}])), "16 MiB"),
    "nested.jsonl": (nested, "500 deep"),
    "wide.jsonl": (record(**dict.fromkeys(map(str, range(200_000)), 1)), "5,000 columns"),
    "options.jsonl": (options, "4,096"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2 * limits.GIB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize("name", PAST)
@pytest.mark.slow
def test_a_file_past_a_limit_is_refused(tmp_path, name):
    write, cause = PAST[name]
    write(tmp_path / name)
    command = [sys.executable, "-c", "from cutline.cli import main; main()", "import", name, "--workspace", "w"]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, preexec_fn=capped)
    (tmp_path / name).unlink()
    assert done.returncode == 2, done.stderr[-500:]
    assert cause in done.stderr


def test_what_users_bring_is_inside_the_limits(bench):
    text = "word " * limits.MIB + "}" * 600
    bench.load("long.csv", f"state,score\n{text},1\n")
    bench.load("long.jsonl", [{"state": text, "score": 1}, {"state": "", "score": 0}], track="json")
    assert bench.rows("SELECT max(length(state)) FROM cases GROUP BY track") == [(len(text),)] * 2
    header = ",".join(f"p_{option}" for option in range(500))
    bench.load("wide.csv", f"{header}\n{','.join(['0.002'] * 500)}\n", map={"options": "p_*"})
    assert bench.rows("SELECT len(options) FROM answers WHERE track = 'wide'") == [(500,)]
