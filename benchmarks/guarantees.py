"""How often certified thresholds break their target, and what they cost, on populations whose truth is known.

    python benchmarks/guarantees.py [--trials 1000] [--seed 0] [--only SECTION]

Prints Markdown tables, and exits 1 if a cell misses its target. The methods in a cell all see the same samples.
"""

import argparse
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from cutline.rules.goals import Goal
from cutline.rules.steps.preset import path_knob
from cutline.stats.certify import certify_error, certify_false_alarm, certify_miss
from cutline.stats.monitoring import judge_target
from cutline.stats.steps import Proposals
from cutline.stats.sweep import Sweep

CONFIDENCE, MISS, ERROR = 0.95, 0.05, 0.1
MOST_BREAKS = 0.07
SHAPES = ("calibrated", "overconfident", "ties", "wrong top")
#: Two unit normals this far apart have an AUROC of 0.8.
SEPARATION = float(np.sqrt(2) * ndtri(0.8))


class Population:
    """A finite table of scores with each class's mass at them, so that any threshold's true rates are exact sums."""

    def __init__(self, score, positive, negative):
        self.score, index = np.unique(score, return_inverse=True)
        total = positive.sum() + negative.sum()
        self.mass = {side: np.bincount(index, mass) / total for side, mass in ((True, positive), (False, negative))}
        self.above = {side: np.append(mass[::-1].cumsum()[::-1], 0) for side, mass in self.mass.items()}
        self.below = {side: mass.cumsum() / mass.sum() for side, mass in self.mass.items()}
        self.prevalence = self.above[True][0]

    def quantile(self, outcome, levels):
        """The score of each case, given its class and its quantile within that class."""
        index = np.where(outcome, *(self.below[side].searchsorted(levels) for side in (True, False)))
        return self.score[np.minimum(index, len(self.score) - 1)]

    def draw(self, rng, n):
        outcome = rng.random(n) < self.prevalence
        return Sweep(self.quantile(outcome, rng.random(n)), outcome)

    def draw_each(self, rng, n):
        outcome = np.arange(2 * n) < n
        return Sweep(self.quantile(outcome, rng.random(2 * n)), outcome)

    def draw_groups(self, rng, count, size=5, correlation=0.8):
        """Groups whose members share a class and most of their score. One member alone is a draw from `self`."""
        groups = np.repeat(np.arange(count), size)
        outcome = (rng.random(count) < self.prevalence)[groups]
        latent = correlation**0.5 * rng.normal(size=count)[groups] + (1 - correlation) ** 0.5 * rng.normal(
            size=len(groups)
        )
        return Sweep(self.quantile(outcome, ndtr(latent)), outcome, groups)

    def flagged(self, threshold, sides=(True, False)):
        return sum(self.above[side][self.score.searchsorted(threshold)] for side in sides)

    def miss(self, threshold):
        return 1 - self.flagged(threshold, [True]) / self.prevalence

    def false_alarm(self, threshold):
        return self.flagged(threshold, [False]) / (1 - self.prevalence)

    def error(self, threshold):
        return self.flagged(threshold, [False]) / np.maximum(self.flagged(threshold), 1e-300)


@cache
def population(shape, prevalence=0.77):
    latent = np.linspace(-6, 6, 12_001)
    positive = prevalence * np.exp(-((latent - SEPARATION / 2) ** 2) / 2)
    negative = (1 - prevalence) * np.exp(-((latent + SEPARATION / 2) ** 2) / 2)
    mass = positive + negative
    score = chance = positive / mass
    if shape == "overconfident":
        score = expit(3 * logit(chance))
    elif shape == "ties":
        score = chance.round(1)
    elif shape == "wrong top":  # 30% of the most confident 3% are wrong
        chance = np.where(mass.cumsum() > 0.97 * mass.sum(), 0.7, chance)
    elif shape.startswith("flat"):  # the score says nothing
        chance = np.full(len(latent), 1 - float(shape.split()[1].rstrip("%")) / 100)
    elif shape == "accurate":
        return population("calibrated", 0.88)
    return Population(score, mass * chance, mass * (1 - chance))


def mapie(sweep, risk, target, **options):
    from mapie.risk_control import BinaryClassificationController

    controller = BinaryClassificationController(lambda p: np.c_[1 - p, p], risk, target, CONFIDENCE, **options)
    with warnings.catch_warnings(action="ignore"):
        return controller.calibrate(sweep.score, sweep.outcome.astype(int)).best_predict_param


def mapie_tuned(sweep, risk, target, grid):
    """Fixed-sequence testing along a grid laid out from the true population, which no real user would have."""
    goal = "predicted_positive_fraction" if risk == "recall" else "recall"
    return mapie(
        sweep, risk, target, fwer_method="fixed_sequence", list_predict_params=grid, best_predict_param_choice=goal
    )


def in_sample_miss(sweep):
    return np.sort(sweep.score[sweep.outcome])[int(MISS * sweep.positives)]


def in_sample_false_alarm(sweep):
    return sweep.threshold(np.flatnonzero(sweep.fp <= MISS * sweep.negatives)[-1])


def in_sample_error(sweep, budget=ERROR):
    return sweep.threshold(np.flatnonzero(sweep.fp <= budget * sweep.flagged)[-1])


#: For each kind of target: how it is certified, its budget, its true rate, and the rule that trusts the sample.
RULES = {
    "miss": (certify_miss, MISS, Population.miss, in_sample_miss),
    "false alarm": (certify_false_alarm, MISS, Population.false_alarm, in_sample_false_alarm),
    "error": (certify_error, ERROR, Population.error, in_sample_error),
    "precision": (certify_error, 0.2, Population.error, partial(in_sample_error, budget=0.2)),
}


def breaks(rule, truth, threshold):
    _, budget, rate, _ = RULES[rule]
    return threshold is not None and bool(np.any(rate(truth, threshold) > budget))


def certified(rule, truth, sweep, **options):
    """The recommended threshold, and whether any certified stop at all breaks the target."""
    certify, budget, _, _ = RULES[rule]
    result = certify(sweep, budget, CONFIDENCE, **options)
    return result.threshold, breaks(rule, truth, sweep.thresholds[1:][result.stops[1:]])


@dataclass(frozen=True)
class Row:
    label: str
    cells: list[str]
    misses: list[str]


@dataclass(frozen=True)
class Simulation:
    trials: int = 1000
    seed: int = 0

    def mean(self, label, trial):
        rng = np.random.default_rng([self.seed, zlib.crc32(label.encode())])
        return np.mean([trial(rng) for _ in range(self.trials)], axis=0)

    def row(self, label, trial):
        """A row of break rates, Cutline's first."""
        shares = self.mean(label, trial)
        return Row(label, [f"{100 * share:.1f}" for share in shares], ["breaks"] * int(shares[0] > MOST_BREAKS))

    def contest(self, label, rule, truth, draw, rivals, no_threshold):
        """Each method's share of traffic and of broken targets: Cutline, the in-sample rule, then `rivals`."""

        def trial(rng):
            sweep = draw(rng)
            ours, broke = certified(rule, truth, sweep)
            others = [method(sweep) for method in (RULES[rule][3], *rivals)]
            traffic = [no_threshold if t is None else truth.flagged(t) for t in (ours, *others)]
            return traffic, [broke, *(breaks(rule, truth, t) for t in others)]

        traffic, broken = self.mean(label, trial)
        cells = [f"{100 * share:.1f} ({100 * rate:.1f})" for share, rate in zip(traffic, broken, strict=True)]
        return Row(label, cells, ["breaks"] * int(broken[0] > MOST_BREAKS)), traffic


def miss_budget(simulation):
    goal = {"risk": "recall", "target": 1 - MISS}
    for shape in SHAPES:
        truth = population(shape, 0.5)
        grid = np.unique(truth.quantile(True, np.arange(61) / 1000))  # true miss rates of 0 to 6%
        rivals = (partial(mapie, **goal), partial(mapie_tuned, **goal, grid=grid))
        for n in (100, 200, 800):
            draw = partial(truth.draw_each, n=n)
            row, traffic = simulation.contest(f"{shape}, {n} positives", "miss", truth, draw, rivals, 1.0)
            row.misses.extend(["traffic"] * int(traffic[0] > traffic[2:].min() + 1e-12))
            yield row


def error_budget(simulation):
    goal = {"risk": "precision", "target": 1 - ERROR}
    for shape in (*SHAPES, "accurate", "flat 7%", "flat 10.01%"):
        truth = population(shape)
        grid = np.unique(truth.quantile(True, np.arange(21) / 25))[::-1]  # accepting 20% to all of the right answers
        rivals = (partial(mapie, **goal), partial(mapie_tuned, **goal, grid=grid))
        for n in (200, 500, 2000):
            draw = partial(truth.draw, n=n)
            row, coverage = simulation.contest(f"{shape}, {n:,} cases", "error", truth, draw, rivals, 0.0)
            floor = max(coverage[2] - 0.005, 0.24 if (shape, n) == ("calibrated", 500) else 0)
            row.misses.extend(["coverage"] * int(coverage[0] < floor))
            yield row


def other_budgets(simulation):
    for rule, shapes in (("false alarm", SHAPES), ("precision", (*SHAPES, "flat 20.01%"))):
        for shape in shapes:
            for n in (200, 2000):
                truth = population(shape, 0.5)
                label = f"{rule}, {shape}, {n:,} cases"
                yield simulation.contest(label, rule, truth, partial(truth.draw, n=n), (), 0.0)[0]


HARD_CASES = (
    ("miss", "calibrated"),
    ("miss", "ties"),
    ("false alarm", "calibrated"),
    ("error", "calibrated"),
    ("error", "flat 10.01%"),
)


def groups(simulation):
    def trial(rule, truth, rng):
        sweep = truth.draw_groups(rng, 400)
        return [certified(rule, truth, cases)[1] for cases in (sweep, Sweep(sweep.score, sweep.outcome))]

    for rule, shape in HARD_CASES:
        yield simulation.row(f"{rule}, {shape}, 400 groups of 5", partial(trial, rule, population(shape)))


def search(simulation):
    def trial(rule, truth, rng):
        outcome = rng.random(500) < truth.prevalence
        models = [Sweep(truth.quantile(outcome, rng.random(500)), outcome) for _ in range(4)]
        return [any(certified(rule, truth, sweep, searched=m)[1] for sweep in models) for m in (4, 1)]

    for rule, shape in HARD_CASES:
        yield simulation.row(f"{rule}, {shape}, 4 models, 500 cases", partial(trial, rule, population(shape)))


def review_trial(truth, rng):
    """The reviewer catches more of the positives that the screen also finds easy. Only its catches count."""
    sweep = truth.draw_each(rng, 300)
    caught = sweep.outcome & (rng.random(sweep.n) < 0.5 + sweep.score / 2)
    catches, cases = caught_by_reviewer(truth), Sweep(sweep.score, caught)
    return certified("miss", catches, cases)[1], breaks("miss", catches, in_sample_miss(cases))


@cache
def caught_by_reviewer(truth):
    caught = truth.mass[True] * (0.5 + truth.score / 2)
    return Population(truth.score, caught, truth.mass[True] + truth.mass[False] - caught)


def cascade_trial(truth, rng):
    sweep = truth.draw(rng, 1000)
    return certified("error", truth, sweep)[1], breaks("error", truth, in_sample_error(sweep))


def steps_trial(truth, rng, tasks=300, longest=8):
    """Tasks of 1 to 8 steps. A task fails at any threshold up to the confidence of its most confident wrong step."""
    lengths = rng.integers(1, longest + 1, tasks)
    steps = truth.draw(rng, lengths.sum())
    worst = np.maximum.reduceat(np.where(steps.outcome, -1.0, steps.score), lengths.cumsum() - lengths)
    absent, task = np.full(steps.n, np.nan), np.repeat(np.arange(tasks), lengths)
    proposals = Proposals(steps.score, absent, absent, absent, np.zeros(steps.n, dtype=bool), steps.outcome, task)
    ours = Goal(max_task_error=MISS, confidence=CONFIDENCE).certified(path_knob(proposals, None).sweep).threshold

    def failing(threshold):
        wrong = 0.0 if threshold is None else truth.flagged(threshold, [False])
        return np.mean(1 - (1 - wrong) ** np.arange(1, longest + 1))

    return [failing(t) > MISS for t in (ours, in_sample_false_alarm(Sweep(worst, np.zeros(tasks, dtype=bool))))]


def pipelines(simulation):
    for name, trial, prevalence in (
        ("review: 5% of the reviewer's catches dropped, 300 positives", review_trial, 0.5),
        ("cascade: 10% error among answers kept local, 1,000 cases", cascade_trial, 0.77),
        ("steps: 5% of tasks with a wrong automatic step, 300 tasks", steps_trial, 0.9),
    ):
        for shape in SHAPES:
            yield simulation.row(f"{name}, {shape}", partial(trial, population(shape, prevalence)))


def watching(simulation):
    from scipy.stats import binom

    sizes = 50 * np.arange(1, 53)
    ours = np.array([judge_target(0, int(n), MISS).breaking_count for n in sizes])
    repeated = binom.isf(0.05, sizes, MISS) + 1

    def trial(rate, rng):
        failures = rng.binomial(50, rate, len(sizes)).cumsum()
        return (failures >= ours).any(), (failures >= repeated).any()

    for rate in (0.05, 0.06, 0.075, 0.1):
        row = simulation.row(f"true miss rate {rate:.1%}", partial(trial, rate))
        yield row if rate <= MISS else Row(row.label, row.cells, [])


RIVALS = ("Cutline", "In-sample", "MAPIE default", "MAPIE tuned")
SECTIONS: dict[str, tuple[str, tuple[str, ...], Callable[[Simulation], Iterator[Row]]]] = {
    "miss": ("5% miss budget: % of traffic flagged (% of trials broken)", RIVALS, miss_budget),
    "error": ("10% error budget: % coverage (% of trials broken)", RIVALS, error_budget),
    "other": ("5% false alarms, 80% precision: % flagged (% of trials broken)", RIVALS[:2], other_budgets),
    "groups": ("Groups: % of trials broken", ("Cutline", "Groups ignored"), groups),
    "search": ("Model search: % of trials with any model broken", ("Cutline", "Search ignored"), search),
    "pipelines": ("Pipelines: % of trials broken", RIVALS[:2], pipelines),
    "watch": ("52 checks of a 5% budget, 50 new positives each: % ever failed", ("Cutline", "Binomial test"), watching),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=SECTIONS, action="append")
    options = parser.parse_args()
    missed = 0
    for name in options.only or SECTIONS:
        title, columns, rows = SECTIONS[name]
        print(f"| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for row in rows(Simulation(options.trials, options.seed)):
            note = f" **(target missed: {', '.join(row.misses)})**" if row.misses else ""
            print(f"| {row.label}{note} | {' | '.join(row.cells)} |", flush=True)
            missed += bool(row.misses)
        print()
    print(f"{missed} cells missed a target.")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
