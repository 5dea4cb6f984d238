"""Commands over a whole policy or a large track, each in a process of its own and beside its baseline.

python -m benchmarks.policy [tracks] [apply] [tune]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.importing import CUTLINE, compile_package, measure, write

PANDAS = """
import sys, pandas, sklearn.metrics
table = pandas.read_csv(sys.argv[1])
sklearn.metrics.roc_curve(table.gold, table.score)
"""
APPLYING = """
import json, sys, numpy, pandas
[rule], rows = json.load(open(sys.argv[1]))["rules"], pandas.read_csv(sys.argv[2])
cautious = ~rows.score.between(0, 1)
action = numpy.where(cautious | (rows.score >= rule["thresholds"]["flag"]), "flag", "pass")
decided = dict(id=rows.id, track=rule["tracks"][0], action=action, rule=rule["name"], value=rows.score)
pandas.DataFrame(decided).assign(cautious=cautious).to_csv(sys.argv[3], index=False)
"""


def table(path: Path, size: int, *, first: int = 0, **columns: np.ndarray) -> Path:
    rng = np.random.default_rng(first)
    gold = rng.random(size) < 0.3
    score = (1 / (1 + np.exp(1 - rng.normal(2 * gold)))).round(6)
    pd.DataFrame({"id": first + np.arange(size), "gold": gold, "score": score} | columns).to_csv(path, index=False)
    return path


def seconds(workspace: Path, *arguments: object) -> float:
    return measure(*CUTLINE, *arguments, "--workspace", workspace).seconds


def report(what: str, ours: float, baseline: str, theirs: float) -> None:
    print(f"| {what} | {ours:.1f} s | {baseline}: {theirs:.1f} s | {ours / theirs:.1f} |", flush=True)


def tracks(folder: Path) -> None:
    for count in (1, 1000):
        file = table(folder / "t.csv", 100_000, track=np.char.add("t", (np.arange(100_000) % count).astype(str)))
        seconds(folder / str(count), "import", file, "--model", "m")
    for command in ("overview", "status"):
        one, many = (seconds(folder / str(count), command) for count in (1, 1000))
        report(f"`{command}`, 1,000 tracks of 100 cases", many, "one track of 100,000", one)


def apply(folder: Path) -> None:
    seconds(folder / "tuned", "import", table(folder / "guard.csv", 1000), "--model", "m", "--question", "attack")
    seconds(folder / "tuned", "tune", "--max-miss", 0.05, "--save")
    seconds(folder / "tuned", "export", "-o", policy := folder / "policy.json")
    responses, rows = write(folder / "m.jsonl", 10**6, "responses"), table(folder / "m.csv", 10**6)
    importing = measure(*CUTLINE, "import", responses, "--workspace", folder / "imported")
    script = measure(sys.executable, "-c", APPLYING, policy, rows, folder / "by pandas.csv")
    output = ("-o", folder / "decided.csv")
    for what, arguments, baseline, theirs in (
        ("`apply` on 1M raw responses", (responses,), "importing them", importing),
        ("The same, writing a CSV", (responses, *output), "importing them", importing),
        ("`apply` on 1M rows of CSV, writing a CSV", (rows, *output), "a pandas script", script),
    ):
        ours = measure(*CUTLINE, "apply", policy, *arguments)
        report(what, ours.seconds, baseline, theirs.seconds)
        report("... in processor time", ours.cpu_seconds, baseline, theirs.cpu_seconds)


def tune(folder: Path) -> None:
    goal, times = ("tune", "--max-miss", 0.05), {}
    for name, size, columns in (
        ("small", 10**4, {}),
        ("big", 10**6, {}),
        ("groups", 10**6, {"group": np.arange(10**6) // 5}),
    ):
        file = table(folder / f"{name}.csv", size, **columns)
        times[name] = seconds(folder / name, "import", file, "--track", "t", "--model", "m")
    for name, what in (("small", "`tune` on 10,000 cases"), ("big", "`import`, then `tune`, on 1M rows of CSV")):
        ours = seconds(folder / name, *goal) + times[name] * (name == "big")
        report(
            what, ours, "pandas and `roc_curve`", measure(sys.executable, "-c", PANDAS, folder / f"{name}.csv").seconds
        )
    plain, grouped = (seconds(folder / name, *goal, "--confidence", 0.95) for name in ("big", "groups"))
    report("`tune --confidence`, 1M cases in 200,000 groups", grouped, "without groups", plain)
    seconds(folder / "small", *goal, "--save")
    seconds(folder / "small", "export", "-o", policy := folder / "policy.json")
    newer = seconds(
        folder / "small", "import", table(folder / "new.csv", 10**6, first=10**4), "--track", "t", "--model", "m"
    )
    report(
        "`check` with 1M new cases",
        measure(*CUTLINE, "check", policy, "--workspace", folder / "small", passing=(0, 1)).seconds,
        "importing them",
        newer,
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tracks, apply, tune)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    compile_package()
    print("| What | Cutline | Baseline | Ratio |\n|---|---|---|---|")
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
