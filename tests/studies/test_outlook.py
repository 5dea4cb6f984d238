import numpy as np

from cutline.stats.sweep import Sweep
from cutline.studies.outlook import nearby
from tests.support import add_scores, run


def test_the_cases_near_a_calibrated_score_are_positive_that_often():
    rng = np.random.default_rng(0)
    score = rng.random(250_000)
    sweep = Sweep(score, rng.random(len(score)) < score)
    stops = sweep.stops(at := np.array([0.05, 0.3, 0.5, 0.9]))
    share, count = nearby(sweep, stops)
    assert np.abs(share - at).max() < 0.05 and (np.abs(count - 1000) <= 2).all()


def test_a_large_tie_is_judged_alone():
    sweep = Sweep(np.repeat([0.1, 0.5, 0.9], 100), np.arange(300) % 100 < np.repeat([10, 40, 70], 100))
    np.testing.assert_array_equal(nearby(sweep, np.arange(4)), [[np.nan, 0.7, 0.4, 0.1], [0, 100, 100, 100]])


def test_a_command_prints_a_few_figures_unless_asked_for_all(workspace):
    add_scores(workspace, [1, 1, 0, 0], m=[0.9, 0.623456789, 0.55, 0.1])
    brief, full = (
        run(workspace, "tune", "--max-miss", 0.05, "--no-certify", *more).stdout for more in ((), ("--verbose",))
    )
    assert brief.startswith("At 0.6, m") and "0.623456789" in brief and "miss_rate" in brief
    assert len(brief.splitlines()) < 18 < len(full.splitlines()) and "in_sample.auroc" in full
