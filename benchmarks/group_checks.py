"""How often `check` calls a rule broken when each group's first arrival is unlike the rest."""

from types import SimpleNamespace

import numpy as np

from cutline.rules.saved.checking import one_of_each_group
from cutline.stats.monitoring import judge_target

BUDGET, SIZE, GROUPS_A_WEEK, WEEKS = 0.05, 5, 50, 20
#: The miss rate of a group's first positive, and of its other four.
RULES = {"sound (5% missed), hard cases first": (0.25, 0.0), "broken (23% missed), easy cases first": (0.0, 0.2875)}


def ever_broken(rng, first, later):
    """Over weekly checks of whole groups: by Cutline's member, and by the first to arrive."""
    groups = np.repeat(np.arange(GROUPS_A_WEEK * WEEKS), SIZE)
    is_first = np.arange(len(groups)) % SIZE == 0
    missed = rng.random(len(groups)) < np.where(is_first, first, later)
    cases = SimpleNamespace(groups=groups, keys=rng.integers(0, 2**64, len(groups), dtype=np.uint64))
    drawn = one_of_each_group(SimpleNamespace(cases=cases), np.ones(len(groups), dtype=bool))
    sizes = range(GROUPS_A_WEEK, GROUPS_A_WEEK * WEEKS + 1, GROUPS_A_WEEK)
    return [
        any(judge_target(int(missed[members][:n].sum()), n, BUDGET).verdict == "broken" for n in sizes)
        for members in (drawn, is_first)
    ]


def simulate(histories):
    rng = np.random.default_rng(0)
    return {
        name: np.mean([ever_broken(rng, *rates) for _ in range(histories)], axis=0) for name, rates in RULES.items()
    }


if __name__ == "__main__":
    print("| 20 weekly checks of 50 groups of 5: % ever called broken | Cutline | First arrival |\n|---|--:|--:|")
    for name, (ours, first_arrival) in simulate(1000).items():
        print(f"| {name} | {100 * ours:.1f} | {100 * first_arrival:.1f} |")
