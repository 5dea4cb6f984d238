import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from cutline.stats.auroc import auroc_influence, difference_p_value


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_scikit_learn_and_with_every_pair(seed):
    rng = np.random.default_rng(seed)
    gold, weights = rng.random(80) < 0.4, rng.integers(1, 5, 80).astype(float)
    score = rng.normal(gold).round(1)
    assert auroc_influence(score, gold, weights)[0] == pytest.approx(roc_auc_score(gold, score, sample_weight=weights))
    wins = (np.sign(score[gold][:, None] - score[~gold]) + 1) / 2
    variance = wins.mean(axis=1).var() / gold.sum() + wins.mean(axis=0).var() / (~gold).sum()
    errors = auroc_influence(score, gold, np.ones(80))[1]
    assert errors @ errors == pytest.approx(variance)


def test_equal_models_differ_clearly_one_time_in_twenty_even_in_groups():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(150), 4)

    def p_value():
        gold = (rng.random(150) < 0.4)[groups]
        first, second = (auroc_influence(rng.normal(size=150)[groups] + gold, gold, np.ones(600)) for _ in "ab")
        return difference_p_value(first, second, groups)

    assert 0.02 < np.mean([p_value() < 0.05 for _ in range(600)]) < 0.08
