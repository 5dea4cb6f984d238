"""What labelling queues certify beside uniform labels, how often they err, and how reweighted intervals cover.

Run it from the checkout as `python -m benchmarks.labelling [savings] [worst] [audits] [intervals] [large]`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit, softmax

import cutline
from cutline.labelling.queue import open_queue
from cutline.rules.measure import tabulate
from cutline.rules.metrics import PRECISION, RECALL
from cutline.stats.certify import certify_error
from cutline.stats.sampling import LEVEL, allocation, prevalence, randomness, strata_cuts, stratum_sizes
from cutline.stats.sweep import Sweep
from cutline.stats.walk import UNASKED, Counting, plan_walk
from cutline.stats.weights import ClassWeights, StratumWeights, Weights
from tests.shipped import drifted, ship, trials
from tests.support import REFERENCE
from tests.traffic import add_log


def normals(share, gap, n=1_000_000, *, hidden=0.0, decimals=None):
    """Two unit normals, scored by their true probability. `hidden` of the positives score like negatives."""
    rng = np.random.default_rng(0)
    truth = rng.random(n) < share
    score = expit(
        gap * rng.normal(gap * (truth & (rng.random(n) >= hidden))) - gap**2 / 2 + np.log(share / (1 - share))
    )
    return score if decimals is None else score.round(decimals), truth


def cifar():
    table = pd.read_csv(REFERENCE / "others" / "cifar100_logits_2models.csv.gz").query("system == 'cifar100_vgg19_bn'")
    probabilities = softmax(table.filter(like="logit_").to_numpy(), axis=1)
    return probabilities.max(axis=1), probabilities.argmax(axis=1) == table["target"].to_numpy()


def certified(walk, truth, labels, size):
    """The threshold after so many labels in batches of `size`."""
    if size == 1:
        passed = np.searchsorted(walk.replay(truth).spent, labels, "right")
    else:
        known = np.full(len(truth), UNASKED)
        for _ in range(labels // size):
            asked = walk.next(known, size)
            known[asked] = truth[asked]
        passed = walk.replay(known).passed
    return walk.rungs[passed - 1] if passed else None


def savings(walks=400):
    rows = [
        ("80% precision, 1% positives: recall", normals(0.01, 3.5), 0.2, 0.001, 200, 1),
        ("the same, in batches of 30", normals(0.01, 3.5), 0.2, 0.001, 300, 30),
        ("10% error, calibrated: coverage", normals(0.77, 1.19), 0.1, 0.1, 500, 1),
        ("10% error, CIFAR-100 VGG-19: coverage", cifar(), 0.1, 0.1, 500, 1),
    ]
    print(
        "| Goal and figure | Labels | Queue | As many uniform | 10,000 uniform | 30,000 uniform | Ideal |\n|---|"
        + "--:|" * 6
    )
    for name, (score, truth), budget, start, labels, size in rows:
        rng, whole, found = np.random.default_rng(1), Sweep(score, truth), []
        gained = whole.tp / whole.positives if budget == 0.2 else whole.flagged / whole.n
        for _ in range(walks):
            queue, others = rng.integers(len(score), size=(2, 100_000))
            walk, kept = plan_walk(
                score[queue], score[others], Counting.AMONG_REACHED, budget=budget, risk=0.05, start=start
            )
            uniform = (
                certify_error(Sweep(score[others[:n]], truth[others[:n]]), budget, 0.95)
                for n in (labels, 10_000, 30_000)
            )
            thresholds = [
                certified(walk, truth[queue[kept]].astype(int), labels, size),
                *(each.threshold for each in uniform),
            ]
            found.append([gained[whole.stop(threshold)] for threshold in thresholds])
        ideal = gained[np.flatnonzero(whole.fp <= budget * whole.flagged)[-1]]
        print(
            f"| {name} | {labels} | "
            + " | ".join(f"{100 * value:.1f}%" for value in (*np.mean(found, axis=0), ideal))
            + " |"
        )


def _store(workspace, score):
    n = len(score)
    with workspace.importing(name="random") as batch:
        fixed = {"track": "t", "question": "q", "model": "m", "variant": "base", "type": "noul"}
        batch.add(
            "answers",
            pa.table(
                {name: [value] * n for name, value in fixed.items()} | {"id": np.arange(n).astype(str), "p": score}
            ),
        )


def broken_walks(goal, chance, walks=2000):
    """The share of walks that ever certify, through the public functions. Each has a new truth for the same cases."""
    rng, broken = np.random.default_rng(0), 0
    with tempfile.TemporaryDirectory() as folder:
        _store(workspace := cutline.Workspace(folder), rng.uniform(0.5, 1, 4200))
        cutline.start_queue(workspace, cutline.Selection(), goal, start=0.5)
        queue = open_queue(workspace)
        first_rung = [case.id for case in queue.cases if case.value >= queue.plan.rungs[0]][: queue.plan.horizon]
        with trials(workspace) as reset:
            for _ in range(walks):
                broken += cutline.add_labels(workspace, {id: rng.random() < chance for id in first_rung}).certified
                reset()
    return broken / walks


def audits(count=2000):
    """Audits of a floor of 80% precision, through the public functions."""
    print("| True precision | Broken within 120 labels | Broken | Holds | Median labels |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        ship(workspace := cutline.Workspace(folder))
        add_log(workspace, drifted())
        cutline.start_audit(workspace)
        ids, queue, rng = cutline.next_cases(workspace, 200).id, open_queue(workspace), np.random.default_rng(0)
        with trials(workspace) as reset:
            for precision in (0.8, 0.7, 0.6, 0.5):
                verdicts, lengths = [], []
                for _ in range(count):
                    verdicts.append(cutline.add_labels(workspace, {id: rng.random() < precision for id in ids}).verdict)
                    reading = queue.audit(queue.file.answers()).telling.reading
                    lengths.append(reading.broke_at[1] if reading.broke_at else reading.n)
                    reset()
                broken, holds = (np.array(verdicts) == verdict for verdict in ("broken", "holds"))
                early = np.mean(broken & (np.array(lengths) <= 120))
                shares = " | ".join(f"{share:.1%}" for share in (early, broken.mean(), holds.mean()))
                print(f"| {precision:.0%} | {shares} | {np.median(lengths):.0f} |")


def worst():
    """Every threshold is 0.1 point over budget, so every certificate is false."""
    cases = {
        "precision 79.9% against a floor of 80%": (cutline.Goal(min_precision=0.8), 0.799),
        "error 10.1% against a budget of 10%": (cutline.Goal(max_error=0.1), 0.899),
    }
    print("| Worst case | Broken, of 2,000 walks |\n|---|--:|")
    with ProcessPoolExecutor(len(cases)) as pool:
        for name, share in zip(cases, pool.map(broken_walks, *zip(*cases.values(), strict=True)), strict=True):
            print(f"| {name} | {share:.1%} |", flush=True)


def _populations():
    n = 20_000
    return {
        "1%": normals(0.01, 3.5, n),
        "hidden": normals(0.05, 3, n, hidden=0.15),
        "ties": normals(0.05, 3, n, decimals=2),
    }


def _draws(rng, score, truth):
    """By way of drawing 300 labels: their rows and their weights."""
    pool = np.sort(score)
    cuts = strata_cuts(pool)
    stratum, sizes = np.searchsorted(cuts, score, "right"), stratum_sizes(pool, cuts)
    rows = np.concatenate(
        [rng.choice(np.flatnonzero(stratum == at), n, False) for at, n in enumerate(allocation(sizes, 300))]
    )
    yield "by score, or a survey", rows, StratumWeights.drawn_from(stratum[rows], sizes)
    chance = np.minimum(300 * (score + 0.03) / (score + 0.03).sum(), 1)
    rows = np.flatnonzero(rng.random(len(score)) < chance)
    yield "your own weights", rows, Weights(1 / chance[rows])
    classes = [rng.choice(np.flatnonzero(truth == side), 150) for side in (True, False)]
    rows = np.concatenate(classes)
    yield "by class", rows, ClassWeights.at(truth[rows], prevalence(pool, *(score[own] for own in classes)))


def coverage(trials):
    """By way of drawing: the lowest coverage over three populations, five thresholds, precision and recall."""
    rng, found = np.random.default_rng(0), {}
    for population, (score, truth) in _populations().items():
        whole, thresholds = Sweep(score, truth), np.array([0.02, 0.1, 0.3, 0.6, 0.9])
        truths = tabulate((PRECISION, RECALL), whole, whole.stops(thresholds))
        for _ in range(trials):
            for way, rows, weights in _draws(rng, score, truth):
                sweep = Sweep(score[rows], truth[rows], None, weights)
                for key, rates in tabulate((PRECISION, RECALL), sweep, sweep.stops(thresholds)).items():
                    missed = (truths[key].value < rates.low) | (truths[key].value > rates.high)
                    found.setdefault(way, {}).setdefault((population, key), []).append(~missed)
    return {way: min(np.mean(hits, axis=0).min() for hits in cells.values()) for way, cells in found.items()}


def false_warnings(trials):
    rng, found = np.random.default_rng(0), {}
    for name, (score, _) in _populations().items():
        pool = np.sort(score)
        found[name] = np.mean([randomness(pool, rng.choice(pool, 500, False)) <= LEVEL for _ in range(trials)])
    return found


def intervals():
    print("Lowest coverage:", {way: f"{share:.1%}" for way, share in coverage(1000).items()})
    print("Random labels called biased:", {name: f"{share:.2%}" for name, share in false_warnings(10_000).items()})


def large_workspace(root, n=10_000_000):
    """Ten weeks of scores with 1% positives, and 1,000 random labels."""
    workspace = cutline.Workspace(root)
    with workspace.importing(name="random") as batch:
        batch.connection.execute(f"""
            CREATE MACRO uniform(i, salt) AS (hash(i, salt) % 1000000007 + 0.5) / 1000000007;
            CREATE VIEW made AS SELECT 'log' AS track, 'r' || i AS id, 'q' AS question, i, uniform(i, 'y') < 0.01 AS y,
                uniform(i, 'p') AS u FROM range({n}) t(i)""")
        batch.add(
            "cases",
            f"SELECT *, false AS declared, '2026-03-02'::TIMESTAMP + to_seconds(i * 6048000 / {n}) AS time FROM made",
        )
        scores = "1 / (1 + exp(5 - 7 * y::INT) * (1 - u) / u)"
        batch.add(
            "answers",
            f"SELECT *, 'm' AS model, 'base' AS variant, 'noul' AS type, i AS request, {scores} AS p FROM made",
        )
        batch.add("labels", f"SELECT *, 'gold' AS label_set, y::VARCHAR AS gold FROM made WHERE i % {n // 1000} = 0")
    return workspace


def large():
    with tempfile.TemporaryDirectory() as folder:
        large_workspace(Path(folder))
        baseline = f"import pandas, glob; [pandas.read_parquet(file) for file in glob.glob('{folder}/parts/*')]"
        commands = [
            "queue start --min-precision 0.8",
            f"queue next -o {folder}/batch.csv",
            "monitor --threshold 0.5",
            "tune --max-miss 0.2",
        ]
        print("| 10M scores, 1,000 labels | Time | Peak memory |\n|---|--:|--:|")
        for name, arguments in [
            ("pandas reading the same parts", ["-c", baseline]),
            *((line.split(" -")[0], ["-m", "cutline", *line.split(), "--workspace", folder]) for line in commands),
        ]:
            started, process = (
                time.perf_counter(),
                subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL),
            )
            _, code, usage = os.wait4(process.pid, 0)
            assert code == 0, name
            print(f"| {name} | {time.perf_counter() - started:.1f} s | {usage.ru_maxrss / 2**20:.1f} GB |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (savings, worst, audits, intervals, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    for name in parser.parse_args().parts or parts:
        parts[name]()
