"""A guard's cost and capacity on new days, and how often its certificate and a cascade's margin are false.

python -m benchmarks.guards [--trials 1000] [--seed 0]
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

import cutline
from cutline.policy.presets import guard_key
from cutline.schema.prices import Price
from cutline.stats.margin import within_margin

LANGUAGES = {"en": (0.6, 0.0, 1.0), "de": (0.25, 1.0, 0.85), "ja": (0.15, -1.2, 0.7)}  # share, offset, skill
#: By harm: its share of the cases, and its detector's separation, offset and spread on the logit scale.
HARMS = {
    "abuse": (0.012, 3.4, -4, 1.5),
    "spam": (0.02, 3.0, -1, 0.6),
    "fraud": (0.006, 3.2, -6, 2),
    "leak": (0.006, 3.6, -2, 1),
    "jailbreak": (0.006, 2.8, 0, 0.8),
}
MISS_COST, CAPACITY = 20, 100
TRACK = cutline.Selection("t", question="abuse")


def moderation_log(rng: np.random.Generator, days: int, daily: int = 1500) -> pd.DataFrame:
    """One row for each case and harm. Weekends are quieter."""
    day = np.repeat(np.arange(days), rng.poisson(daily * np.where(np.arange(days) % 7 < 5, 1.15, 0.625)))
    shares, offsets, skills = np.array(list(LANGUAGES.values())).T
    language = rng.choice(len(shares), len(day), p=shares)
    cases = {"id": np.arange(len(day)), "language": np.array(list(LANGUAGES))[language]}
    cases["time"] = pd.Timestamp("2026-03-02") + pd.to_timedelta(day, "D")
    rows = []
    for harm, (share, gap, offset, spread) in HARMS.items():
        gold = rng.random(len(day)) < share
        score = expit(offset + spread * (offsets[language] + rng.normal(gap * skills[language] * gold)))
        rows.append(pd.DataFrame(cases | {"question": harm, "gold": gold, "score": score}))
    return pd.concat(rows)


def on_new_days(log: pd.DataFrame, thresholds: dict[str, float | None]) -> tuple[float, float]:
    """The cost of 1,000 cases, and the share of days over capacity."""
    cells = list(zip(log.question, log.language, strict=True))
    fired = {
        action: log.score >= np.array([thresholds[guard_key(action, *cell)] for cell in cells], dtype=float)
        for action in ("review", "block")
    }
    cases = log.assign(**fired).groupby("id").agg({"review": "any", "block": "any", "gold": "any", "time": "first"})
    cost = MISS_COST * (cases.gold & ~cases.review & ~cases.block).mean() + (~cases.gold & cases.block).mean()
    return 1000 * cost, ((cases.review & ~cases.block).groupby(cases.time).sum() > CAPACITY).mean()


def guard_costs(rng: np.random.Generator, days: int = 28) -> dict[str, tuple[float, float]]:
    log, later, found = moderation_log(rng, days), moderation_log(rng, 2 * days), {}
    aim = {"miss_cost": MISS_COST, "false_alarm_cost": 1, "max_reviews_per_day": CAPACITY}
    with tempfile.TemporaryDirectory() as folder:
        workspace = cutline.Workspace(folder)
        cutline.import_frame(workspace, log.assign(track="t"), model="m")
        found["Guard"] = on_new_days(
            later, cutline.band(workspace, TRACK, questions=list(HARMS), by="language", **aim).thresholds
        )
        top = log.groupby("id", as_index=False).agg({"score": "max", "gold": "any", "time": "first"})
        cutline.import_frame(workspace, top.assign(track="top", question="top"), model="m")
        band = cutline.band(workspace, cutline.Selection("top"), **aim).thresholds
    shared = {
        guard_key(end, harm, own): band[guard_key(end, "top")]
        for end in ("review", "block")
        for harm in HARMS
        for own in LANGUAGES
    }
    return found | {"A band on the top score": on_new_days(later, shared)}


def on_tracks(trials: int, draw: Callable[[int], dict[str, pd.DataFrame]], n: int) -> Iterator[tuple]:
    """A workspace and a track of `n` cases for each trial. `draw` gives so many cases for each model."""
    for first in range(0, trials, 50):
        count = min(50, trials - first)
        with tempfile.TemporaryDirectory() as folder:
            workspace, ids = cutline.Workspace(folder), np.arange(n * count)
            for model, cases in draw(n * count).items():
                cutline.import_frame(
                    workspace, cases.assign(id=ids, track=np.char.add("t", (ids // n).astype(str))), model=model
                )
            yield from ((workspace, cutline.Selection(f"t{number}")) for number in range(count))


def false_guards(rng: np.random.Generator, trials: int, limit: str, budget: float = 0.1) -> float:
    """Two detectors in two slices, with untied scores and rates that are known exactly.

    For a precision floor the scores say nothing, so every threshold is just short of it.
    """
    gaps = {("a", "en"): 2.0, ("a", "de"): 1.0, ("b", "en"): 0.5, ("b", "de"): 1.5}
    floor, false = limit == "min_precision", 0

    def draw(n: int) -> dict[str, pd.DataFrame]:
        cases = pd.DataFrame(
            {"gold": rng.random(n) < (0.9999 - budget if floor else 0.5), "language": rng.choice(["en", "de"], n)}
        )
        shifts = {m: np.where(cases.language == "en", gaps[m, "en"], gaps[m, "de"]) * cases.gold for m in "ab"}
        return {model: cases.assign(score=ndtr(rng.normal(shift * (not floor)))) for model, shift in shifts.items()}

    def passing(thresholds: dict[str, float | None], action: str, *, positive: bool) -> float:
        levels = {cell: 1 if (at := thresholds[guard_key(action, *cell)]) is None else at for cell in gaps}
        passes = {cell: ndtr(ndtri(levels[cell]) - gap * positive) for cell, gap in gaps.items()}
        return float(np.mean([passes["a", own] * passes["b", own] for own in ("en", "de")]))

    # False blocks cost next to nothing here, so that the guard blocks all that its limit allows.
    aim = {limit: 1 - budget if floor else budget} | (
        {} if limit == "max_miss" else {"miss_cost": 1000, "false_alarm_cost": 1}
    )
    for workspace, track in on_tracks(trials, draw, 2000):
        if (found := cutline.band(workspace, track, model=["a", "b"], by="language", searched=1, **aim)).certified:
            missed, blocked = (
                passing(found.thresholds, "review", positive=True),
                1 - passing(found.thresholds, "block", positive=False),
            )
            false += floor or (missed if limit == "max_miss" else blocked) > budget
    return false / trials


def false_abstainers(rng: np.random.Generator, trials: int, budget: float = 0.1) -> float:
    """Both models are wrong just too often, however sure they are, so every certificate is false."""

    def draw(n: int) -> dict[str, pd.DataFrame]:
        gold, sure = rng.random(n) < 0.5, rng.uniform(0.5, 1, (2, n))
        says = gold ^ (rng.random((2, n)) < budget + 1e-4)
        return {
            model: pd.DataFrame({"gold": gold, "score": p})
            for model, p in zip("ab", np.where(says, sure, 1 - sure), strict=True)
        }

    aim = {"models": ["a", "b"], "max_error": budget, "abstain": True, "searched": 1, "splits": 0}
    return float(np.mean([cutline.cascade(*trial, **aim).certified for trial in on_tracks(trials, draw, 2000)]))


def three_models(rng: np.random.Generator, n: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The gold, and each model's probability of yes. The cases differ in difficulty, for all the models alike."""
    gold, ease = rng.random(n) < 0.5, rng.gamma(4, 0.25, n)
    return gold, {model: expit(skill * rng.normal(skill * ease * (2 * gold - 1))) for model, skill in SKILLS.items()}


SKILLS, COSTS = {"small": 1.1, "medium": 1.5, "large": 2.0}, {"small": 1, "medium": 5, "large": 25}


def cascade_margins(rng: np.random.Generator, trials: int, *, certify: bool, n: int = 8000) -> tuple[float, float]:
    """The share of winners that lose over a point on a million new cases, and their median saving."""
    (truth, scores), found = three_models(rng, 10**6), []
    for _ in range(trials):
        gold, own = three_models(rng, n)
        with tempfile.TemporaryDirectory() as folder:
            workspace = cutline.Workspace(folder)
            for model, score in own.items():
                cutline.import_frame(
                    workspace,
                    pd.DataFrame({"id": np.arange(n), "track": "t", "gold": gold, "score": score}),
                    model=model,
                )
                workspace.settings.set_price(model, Price(per_call=COSTS[model]))
            winner = cutline.search_cascades(
                workspace, cutline.Selection("t"), within=0.01, certify=certify, splits=1
            ).winner
        waiting, right, cost = np.ones(len(truth), dtype=bool), 0.0, 0.0
        for model, at in zip(winner.models, (*winner.thresholds, 0), strict=True):
            kept = waiting & (np.maximum(scores[model], 1 - scores[model]) >= at)
            right, cost = (
                right + np.mean(kept & ((scores[model] >= 0.5) == truth)),
                cost + COSTS[model] * waiting.mean(),
            )
            waiting &= ~kept
        found.append((np.mean((scores["large"] >= 0.5) == truth) - right > 0.01, 1 - cost / COSTS["large"]))
    outside, savings = np.transpose(found)
    return outside.mean(), float(np.median(savings))


def false_margins(rng: np.random.Generator, trials: int, n: int = 6000, margin: float = 0.01) -> float:
    """The worst share of false passes, over routes whose loss is exactly the margin and that win on 0% to 10%."""

    def passes(wins: float) -> bool:
        kind = rng.choice(3, n, p=[wins + margin, wins, 1 - 2 * wins - margin])
        return within_margin(kind != 0, kind != 1, margin, 0.05)

    return max(float(np.mean([passes(wins) for _ in range(trials)])) for wins in (0, 0.01, 0.1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    generator = np.random.default_rng(arguments.seed)
    for _ in range(3):
        for name, (cost, over) in guard_costs(generator).items():
            print(f"{name}: {cost:.0f} per 1,000 new cases, over capacity on {over:.0%} of days", flush=True)
    for certify in (True, False):
        outside, saving = cascade_margins(generator, arguments.trials // 10, certify=certify)
        print(f"Cascade, certify={certify}: {outside:.0%} outside the margin, median saving {saving:.0%}", flush=True)
    print(f"False margins: {false_margins(generator, 2 * arguments.trials):.1%}")
    for name in ("max_miss", "max_false_alarm", "min_precision"):
        print(f"False guard certificates, {name}: {false_guards(generator, arguments.trials, name):.1%}", flush=True)
    print(f"False certificates of a cascade that abstains: {false_abstainers(generator, arguments.trials):.1%}")
