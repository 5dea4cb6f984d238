"""How often the certificates of rules with several thresholds are false, where the true rates are known exactly.

    python -m benchmarks.combined [--trials 1000] [--seed 0]

Each trial is a track of a real workspace, tuned as a user's would be. Scores are untied, and where a rate could sit
just past its limit at every threshold, it does: these are the cases in which a certificate is most often false.
"""

import argparse
import tempfile
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from cutline.importers.importing import import_frame
from cutline.policy.presets import slice_key
from cutline.rules.goals import Goal
from cutline.rules.presets.band import BandRule
from cutline.rules.route import Thresholds
from cutline.rules.run.combined import any_rule, sliced_rule
from cutline.rules.search import best_thresholds
from cutline.schema.selection import Selection
from cutline.store.workspace import Workspace

CONFIDENCE, BUDGET, JUST_PAST = 0.95, 0.1, 0.101
#: In each slice, a positive's score is a uniform number to this power.
POWERS = {"a": 0.3, "b": 1.0, "c": 2.0, "d": 0.6}
#: How far each detector moves a positive, in standard deviations.
GAPS = {"x": 1.5, "y": 1.0, "z": 0.3}

#: Given a workspace, a generator and a count of trials: whether each was certified, and whether falsely.
Trials = Callable[[Workspace, np.random.Generator, int], list[tuple[bool, bool]]]


def _tracks(workspace: Workspace, trials: int, columns: dict[str, np.ndarray], model: str = "m") -> list[Selection]:
    names, table = [f"t{number}" for number in range(trials)], pd.DataFrame(columns)
    import_frame(workspace, table.assign(id=table.index, track=np.repeat(names, len(table) // trials)), model=model)
    return list(map(Selection, names))


def _judged(found: Thresholds | None, broken: Callable[[Thresholds], bool]) -> tuple[bool, bool]:
    return found is not None, found is not None and broken(found)


def sliced_misses(workspace: Workspace, rng: np.random.Generator, trials: int) -> list[tuple[bool, bool]]:
    n, goal = 1600 * trials, Goal(max_miss=BUDGET, confidence=CONFIDENCE)
    slices, gold = rng.choice(list(POWERS), n), rng.random(n) < 0.7
    score = rng.random(n) ** np.where(gold, pd.Series(slices).map(POWERS), 4)

    def broken(found: Thresholds) -> bool:
        return any(found[slice_key(name)] ** (1 / power) > BUDGET for name, power in POWERS.items())

    tracks = _tracks(workspace, trials, {"score": score, "gold": gold, "language": slices})
    kinds = (sliced_rule(workspace.sample(track), "m", "language", goal) for track in tracks)
    return [_judged(best_thresholds(kind, goal), broken) for kind in kinds]


def sliced_errors(workspace: Workspace, rng: np.random.Generator, trials: int) -> list[tuple[bool, bool]]:
    """In slice `a` nothing is wrong. In the others, any threshold that accepts anything breaks the budget."""
    n, goal = 1600 * trials, Goal(max_error=BUDGET, confidence=CONFIDENCE)
    slices = rng.choice(list(POWERS), n)
    gold = rng.random(n) >= np.where(slices == "a", 0, JUST_PAST)

    def broken(found: Thresholds) -> bool:
        return any(found[slice_key(name)] is not None for name in POWERS if name != "a")

    tracks = _tracks(workspace, trials, {"score": rng.uniform(0.51, 1, n), "gold": gold, "language": slices})
    kinds = (sliced_rule(workspace.sample(track), "m", "language", goal) for track in tracks)
    return [_judged(best_thresholds(kind, goal), broken) for kind in kinds]


def band(workspace: Workspace, rng: np.random.Generator, trials: int) -> list[tuple[bool, bool]]:
    """The scores are noise, and precision is just under its floor wherever blocking starts."""
    n, goal = 1000 * trials, Goal(max_miss=BUDGET, min_precision=1 - BUDGET, confidence=CONFIDENCE)

    def broken(found: Thresholds) -> bool:
        return found["allow"] > BUDGET or found["block"] is not None

    tracks = _tracks(workspace, trials, {"score": rng.random(n), "gold": rng.random(n) >= JUST_PAST})
    kinds = (BandRule(workspace, workspace.sample(track), "m") for track in tracks)
    return [_judged(best_thresholds(kind, goal), broken) for kind in kinds]


def any_of(workspace: Workspace, rng: np.random.Generator, trials: int) -> list[tuple[bool, bool]]:
    n, goal = 1000 * trials, Goal(max_miss=BUDGET, confidence=CONFIDENCE, searched=1)
    gold = rng.random(n) < 0.5

    def broken(found: Thresholds) -> bool:
        return np.prod([ndtr(ndtri(found[model] or 1) - gap) for model, gap in GAPS.items()]) > BUDGET

    for model, gap in GAPS.items():
        tracks = _tracks(workspace, trials, {"score": ndtr(rng.normal(gap * gold)), "gold": gold}, model)
    kinds = (any_rule(workspace, track, (), list(GAPS), goal) for track in tracks)
    return [_judged(best_thresholds(kind, goal), broken) for kind in kinds]


KINDS: dict[str, Trials] = {
    "Per slice, misses in any of four": sliced_misses,
    "Per slice, errors in any of four": sliced_errors,
    "Band, either limit": band,
    "Any of three detectors": any_of,
}


def simulate(run: Trials, trials: int, seed: int = 0) -> np.ndarray:
    """The shares of the trials that were certified, and that were falsely so."""
    rng, found = np.random.default_rng(seed), []
    while len(found) < trials:
        with tempfile.TemporaryDirectory() as folder:
            found += run(Workspace(folder), rng, min(50, trials - len(found)))
    return np.mean(found, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Rule | Certified | False |\n|---|---|---|")
    for name, run in KINDS.items():
        certified, false = simulate(run, arguments.trials, arguments.seed)
        print(f"| {name} | {certified:.1%} | {false:.1%} |", flush=True)
