"""A made-up log of scores whose truth is known."""

import numpy as np
import pandas as pd

from cutline.importers.importing import import_frame


def week(number=0, *, n=7000, gap=3.5, prevalence=0.05, seed=0):
    """From Monday 2 March 2026."""
    rng = np.random.default_rng([seed, number])
    gold = rng.random(n) < prevalence
    time = pd.Timestamp("2026-03-02") + pd.to_timedelta(7 * (number + np.arange(n) / n), "D").round("s")
    score = (1 / (1 + np.exp(3 - 1.2 * rng.normal(gap * gold)))).round(5)
    return pd.DataFrame({"id": [f"w{number}-{i}" for i in range(n)], "time": time, "score": score, "gold": gold})


def add_log(workspace, log, model="m"):
    import_frame(workspace, log.drop(columns="gold"), track="t", model=model)
    return log


def add_gold(workspace, rows):
    import_frame(workspace, rows[["id", "gold"]], track="t")
    return rows


def mostly_flagged(log):
    return pd.concat(
        [log[log.score >= 0.5].sample(180, random_state=0), log[log.score < 0.5].sample(20, random_state=0)]
    )


def with_failures(log, share=0.02):
    failed = np.random.default_rng(1).random(len(log)) < share
    return log.assign(score=log.score.mask(failed), error=np.where(failed, "timeout", ""))
