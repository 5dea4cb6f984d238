"""A year of daily imports, beside the same rows in one import.

Run it from the checkout as `python -m benchmarks.daily [FOLDER]`. Workspaces already in the folder are used again.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import cutline

DAYS, CASES = 365, 2000


def day(number):
    rng = np.random.default_rng(number)
    gold = rng.random(CASES) < 0.05
    times = pd.Timestamp("2026-01-05") + pd.to_timedelta(number + np.arange(CASES) / CASES, "D").round("s")
    score = (1 / (1 + np.exp(3 - 1.2 * rng.normal(3.5 * gold)))).round(5)
    labels = np.where((rng.random(CASES) < 0.05) | (number == 0), gold.astype(str), None)
    return pd.DataFrame({"id": [f"{number}-{i}" for i in range(CASES)], "time": times, "score": score, "gold": labels})


def filled(root, frames):
    workspace, seconds = cutline.Workspace(root), []
    for number, frame in enumerate([] if root.exists() else frames):
        frame.to_csv(file := root.with_name(f"day-{number}.csv"), index=False)
        start = time.perf_counter()
        cutline.import_files(workspace, [file], track="t", model="m")
        seconds.append(time.perf_counter() - start)
        file.unlink()
        if not number:
            cutline.tune(workspace, cutline.Selection(), cutline.Goal(max_miss=0.1), save=True)
    if len(seconds) > 30:
        print(
            f"An import takes {np.median(seconds[5:25]):.2f} s at first and {np.median(seconds[-20:]):.2f} s at last."
        )
    return root


def timed(root, command):
    start = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("cutline"), command, "--workspace", root], capture_output=True)
    return time.perf_counter() - start


def main(folder):
    days = list(map(day, range(DAYS)))
    roots = filled(folder / "once", [days[0], pd.concat(days[1:])]), filled(folder / "daily", days)
    print("| Command | One import | Daily |\n|---|--:|--:|")
    for command in ("status", "monitor"):
        print(
            f"| `{command}` | "
            + " | ".join(f"{min(timed(root, command) for _ in range(3)):.1f} s" for root in roots)
            + " |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
