import numpy as np
import pytest
from scipy.stats import binom

from cutline.stats.scan import scan_level
from cutline.stats.walk import BAD, GOOD, SKIPPED, UNASKED, Counting, plan_walk


def drawn(seed, counting, budget, n=4000):
    rng = np.random.default_rng(seed)
    truth = rng.random(2 * n) < 0.2
    score = (rng.normal(size=2 * n) + 2.5 * truth).round(1)
    walk, rows = plan_walk(score[:n], score[n:], counting, budget=budget, risk=0.05, start=0.05)
    return walk, (truth[rows] != (counting is Counting.BELOW_PER_REQUEST)).astype(int)


@pytest.mark.parametrize("counting", Counting)
def test_asking_in_batches_reaches_what_all_the_labels_would(counting):
    walk, truth = drawn(0, counting, 0.05 if "request" in counting.value else 0.2)
    labels = np.full(len(truth), UNASKED)
    while asked := walk.next(labels, 400):
        assert (labels[asked] == UNASKED).all()
        labels[asked] = truth[asked]
    assert walk.replay(labels).passed == walk.replay(truth).passed > 0


def test_a_rung_passes_where_a_plain_loop_says():
    walk, truth = drawn(1, Counting.AMONG_REACHED, 0.2)
    level, passed = scan_level(walk.horizon, 0.2, 0.05), 0
    for rung in walk.rungs:
        wrong = np.cumsum(truth[walk.values >= rung][: walk.horizon] == BAD)
        if not (binom.cdf(wrong, np.arange(1, len(wrong) + 1), 0.2) <= level).any():
            break
        passed += 1
    assert walk.replay(truth).passed == passed


@pytest.mark.parametrize("counting", Counting)
def test_skips_never_help_and_nothing_is_read_past_a_gap(counting):
    walk, truth = drawn(2, counting, 0.05 if "request" in counting.value else 0.2)
    for hidden in (GOOD, BAD):
        assert walk.replay(np.where(truth == hidden, SKIPPED, truth)).passed <= walk.replay(truth).passed
    gap = walk.replay(np.full(len(truth), UNASKED)).waiting[0]
    assert (
        walk.replay(np.where(np.arange(len(truth)) == gap, UNASKED, truth)).passed
        == walk.replay(np.full(len(truth), UNASKED)).passed
    )


def test_a_model_just_over_budget_is_rarely_certified():
    rng, passed = np.random.default_rng(0), 0
    walk, rows = plan_walk(rng.random(5000), rng.random(5000), Counting.AMONG_REACHED, budget=0.2, risk=0.05, start=0.2)
    for _ in range(1000):
        passed += walk.replay((rng.random(len(rows)) >= 0.201).astype(int)).passed > 0
    assert 10 < passed <= 65
