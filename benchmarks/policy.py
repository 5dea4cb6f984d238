"""Commands over a whole policy or a large track, each in a process of its own and beside its baseline.

python -m benchmarks.policy [tune] [apply] [rules] [tracks]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.importing import CUTLINE, Cost, compile_package, measure, write

GOAL = ("--max-miss", 0.05)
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


def once(workspace: Path, *arguments: object) -> Cost:
    return measure(*CUTLINE, *arguments, "--workspace", workspace)


def best(*command: object) -> Cost:
    """Of three runs of a command that can be repeated."""
    return min((measure(*command, passing=(0, 1)) for _ in range(3)), key=lambda run: run.seconds)


def study(workspace: Path, *arguments: object) -> Cost:
    return best(*CUTLINE, *arguments, "--workspace", workspace)


def report(what: str, ours: Cost, baseline: str, theirs: Cost) -> None:
    ratios = f"{ours.seconds / theirs.seconds:.2f} | {ours.cpu_seconds / theirs.cpu_seconds:.2f}"
    print(f"| {what} | {ours.seconds:.2f} s | {baseline}: {theirs.seconds:.2f} s | {ratios} |", flush=True)


def tracks(folder: Path) -> None:
    for count in (1, 1000):
        file = table(folder / "t.csv", 100_000, track=np.char.add("t", (np.arange(100_000) % count).astype(str)))
        once(folder / str(count), "import", file, "--model", "m")
    for command in ("overview", "status"):
        one, many = (study(folder / str(count), command) for count in (1, 1000))
        report(f"`{command}`, 1,000 tracks of 100 cases", many, "one track of 100,000", one)


def apply(folder: Path) -> None:
    policy = folder / "policy.json"
    once(folder, "tune", table(folder / "guard.csv", 1000), "--model", "m", "--question", "attack", *GOAL, "-o", policy)
    responses, rows = write(folder / "m.jsonl", 10**6, "responses"), table(folder / "m.csv", 10**6)
    importing = once(folder / "imported", "import", responses)
    script = best(sys.executable, "-c", APPLYING, policy, rows, folder / "by pandas.csv")
    output = ("-o", folder / "decided.csv")
    for what, arguments, baseline, theirs in (
        ("`apply` on 1M rows of CSV, writing a CSV", (rows, *output), "a pandas script", script),
        ("`apply` on 1M raw responses", (responses,), "importing them", importing),
        ("The same, writing a CSV", (responses, *output), "importing them", importing),
    ):
        report(what, best(*CUTLINE, "apply", policy, *arguments), baseline, theirs)


def tune(folder: Path) -> None:
    policy, script = folder / "policy.json", "pandas and `roc_curve`"
    for size in (10**6, 10**4):
        file = table(folder / "t.csv", size)
        ours = study(folder / "none", "tune", file, *GOAL, "-o", policy)
        report(f"{size:,} rows of CSV to a certified policy", ours, script, best(sys.executable, "-c", PANDAS, file))
    once(folder / "small", "import", file)
    importing = once(
        folder / "small", "import", table(folder / "new.csv", 10**6, first=10**4), "--track", "t", "--model", "t"
    )
    report("`check` with 1M new cases", study(folder / "small", "check", policy), "importing them", importing)


def rules(folder: Path) -> None:
    size, rng = 500_000, np.random.default_rng(1)
    cases = pd.read_csv(table(folder / "t.csv", size, lang=rng.choice(list("abcdefgh"), size)))
    sharper = cases.assign(score=(1 / (1 + np.exp(2 - rng.normal(4 * cases.gold)))).round(6))
    for track, model, rows, options in (
        ("t", "small", cases, ()),
        ("t", "large", sharper, ()),
        ("weighted", "small", cases.assign(w=rng.integers(1, 20, size)), ("--map", "weight=w")),
        ("grouped", "small", cases.assign(group=np.arange(size) // 5), ()),
    ):
        rows.to_csv(file := folder / f"{track} {model}.csv", index=False)
        once(folder / "big", "import", file, "--track", track, "--model", model, *options)
    for model, price in (("small", 0.0001), ("large", 0.002)):
        once(folder / "big", "price", model, "--per-call", price)
    small = ("--track", "t", "--model", "small")
    plain = study(folder / "big", "tune", *small, *GOAL)
    for what, arguments in (
        ("`tune --by`, 500,000 cases", ("tune", *small, *GOAL, "--by", "lang")),
        ("With weights", ("tune", "--track", "weighted", *GOAL, "--no-certify")),
        ("With 100,000 groups", ("tune", "--track", "grouped", *GOAL)),
        ("A precision floor", ("tune", *small, "--min-precision", 0.9)),
        ("`band`", ("band", *small, *GOAL, "--min-precision", 0.9)),
        ("The cascade search", ("cascade", "--track", "t", "--within", 0.01)),
    ):
        report(what, study(folder / "big", *arguments), "a plain `tune`", plain)
    times = pd.date_range("2026-01-01", "2026-04-01", 100_000).floor("s")
    once(folder / "log", "import", table(folder / "log.csv", 100_000, time=times.to_numpy()))
    plain = study(folder / "log", "tune", *GOAL)
    once(folder / "log", "tune", *GOAL, "--save")
    report("`monitor` on 100,000 cases", study(folder / "log", "monitor"), "a plain `tune`", plain)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tune, apply, rules, tracks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    compile_package()
    print("| What | Cutline | Baseline | Ratio | In CPU time |\n|---|---|---|---|---|")
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
