"""Small messy logs, and their figures counted with a plain loop over what an exported policy decides."""

import csv
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import duckdb
import numpy as np
import pandas as pd

from cutline import count_query, import_frame
from cutline.policy import Policy
from cutline.schema.prices import Price
from cutline.store.workspace import Workspace
from tests.support import cutline

TRAITS = ("weights", "unlabelled", "failures", "groups", "ties", "times", "raw")
PRICES = {"small": 0.0001, "medium": 0.0003, "large": 0.001}
DAYS = 7


@dataclass
class Case:
    truth: bool
    labelled: bool
    weight: float
    language: str
    #: By model; a score of None is a failed request.
    scores: dict = field(default_factory=dict)
    ms: dict = field(default_factory=dict)

    def response(self, model):
        answer = {"ok": False} if self.scores[model] is None else {"answers": {"q": {"noul": self.scores[model]}}}
        return answer | {"slices": {"language": self.language}}

    def right(self, model):
        return self.scores[model] is not None and (self.scores[model] >= 0.5) == self.truth


@dataclass
class Log:
    workspace: Workspace
    cases: list
    traits: set
    seed: int

    def labelled(self, *answered_by):
        return [c for c in self.cases if c.labelled and all(c.scores[model] is not None for model in answered_by)]

    def partly_answered(self, models):
        return [case for case in self.labelled() if any(case.scores[model] is not None for model in models)]

    def judged_traffic(self, last):
        """Unweighted labelled cases that the last model answered stand for the traffic, if they are 90% of it."""
        judged = self.labelled(last)
        stand_in = "weights" not in self.traits and len(judged) >= 0.9 * len(self.labelled()) >= 0.81 * len(self.cases)
        return replace(self, cases=judged) if stand_in else self

    def threshold(self, share):
        """In the units of the scores, and seldom one of them."""
        return round(40 * share - 20, 3) if "raw" in self.traits else share


def messy_log(folder, seed, traits, n=360):
    """With weights, `small` is right on more rows, and `large` on more of the traffic that they stand for."""
    rng, cases, workspace = np.random.default_rng(seed), [], Workspace(folder / "workspace")
    for _ in range(n):
        heavy = "weights" in traits and rng.random() < 0.2
        weight = float(rng.integers(30, 60) if heavy else rng.integers(1, 4)) if "weights" in traits else 1.0
        labelled = "unlabelled" not in traits or rng.random() < 0.6
        case = Case(rng.random() < 0.45, labelled, weight, str(rng.choice(["en", "de", "xx"], p=[0.5, 0.44, 0.06])))
        skills = (0.5, 2, 5) if heavy else (4, 2, 2) if "weights" in traits else (2, 2.5, 4)
        for model, skill in zip(PRICES, skills, strict=True):
            p = round(1 / (1 + np.exp(-rng.normal(skill * (case.truth - 0.5), 1))), 1 if "ties" in traits else 4)
            failed = "failures" in traits and rng.random() < (0.2 if model == "small" else 0.05)
            case.scores[model] = None if failed else round(40 * p - 20, 3) if "raw" in traits else float(p)
            case.ms[model] = int(rng.integers(10, 500))
        cases.append(case)
    for model, price in PRICES.items():
        rows = [_row(number, n, case, model, traits) for number, case in enumerate(cases)]
        with (path := folder / f"{model}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        options = ["--map", "weight=weight"] * ("weights" in traits) + ["--scale", "raw"] * ("raw" in traits)
        cutline(workspace, "import", path, "--track", "t", "--model", model, "--question", "q", *options)
        workspace.settings.set_price(model, Price(per_call=price))
    return Log(workspace, cases, set(traits), seed)


def as_counts(log, folder):
    """The same log as its labelled cases and the counts of `small`. No row of them holds two scores."""
    workspace, scale = Workspace(folder / "counted"), {"scale": "raw"} if "raw" in log.traits else {}
    rows = pd.DataFrame(_row(i, len(log.cases), case, "small", {"times"}) for i, case in enumerate(log.cases))
    labelled = rows[[case.labelled for case in log.cases]].astype({"label": bool})
    import_frame(workspace, labelled, track="t", model="small", question="q", map={"gold": "label"}, **scale)
    import_frame(workspace, duckdb.sql(count_query("rows", "duckdb", by="language", digits=6)).df(), **scale)
    workspace.settings.set_price("small", Price(per_call=PRICES["small"]))
    return replace(log, workspace=workspace)


def _row(number, n, case, model, traits):
    row = {"id": f"c{number:04}", "label": case.truth if case.labelled else "", "score": case.scores[model]}
    row |= {"error": "timeout" * (case.scores[model] is None), "latency_ms": case.ms[model], "language": case.language}
    day = datetime(2026, 3, 2) + timedelta(days=DAYS * number // n)
    others = {"weights": ("weight", case.weight), "groups": ("group", f"g{number // 3}"), "times": ("time", day.date())}
    return row | dict(column for trait, column in others.items() if trait in traits)


def shipped(result):
    return Policy.loads(Policy((result.rule(),)).dumps())


def mean(cases, value):
    """Weighted; None of no cases."""
    total = sum(case.weight for case in cases)
    return sum(case.weight * value(case) for case in cases) / total if total else None


def quantile(cases, value, share):
    wanted, seen = share * sum(case.weight for case in cases), 0
    for case in sorted(cases, key=value):
        if (seen := seen + case.weight) >= wanted * (1 - 1e-9):
            return value(case)
    return None


def errors(cases, flagged):
    return {
        "miss_rate": mean([c for c in cases if c.truth], lambda c: not flagged(c)),
        "false_alarm_rate": mean([c for c in cases if not c.truth], flagged),
    }


def action(policy, model):
    return lambda case: policy.decide(case.response(model), model=model).action


def spent(log, asked):
    """`asked` gives the models that a case is put to. A failed request takes the model's mean time."""
    usual = {m: mean([c for c in log.cases if c.scores[m] is not None], lambda c, m=m: c.ms[m]) for m in PRICES}

    def wait(case):
        return sum(usual[model] if case.scores[model] is None else case.ms[model] for model in asked(case))

    return {
        "cost_per_million": 1e6 * mean(log.cases, lambda case: sum(PRICES[model] for model in asked(case))),
        "mean_ms": mean(log.cases, wait),
        "p50_ms": quantile(log.cases, wait, 0.5),
        "p95_ms": quantile(log.cases, wait, 0.95),
    }


def flag_figures(log, policy, model="small"):
    act, answered = action(policy, model), log.labelled(model)

    def flagged(case):
        return act(case) == "flag"

    return errors(answered, flagged) | {
        "flag_rate": mean(log.cases, flagged),
        "precision": mean(list(filter(flagged, answered)), lambda case: case.truth),
        "accuracy": mean(answered, lambda case: flagged(case) == case.truth),
    }


def accept_figures(log, policy):
    act = action(policy, "small")
    accepted = [case for case in log.labelled("small") if act(case) == "accept"]
    return {
        "coverage": mean(log.cases, lambda case: act(case) == "accept"),
        "error_rate": mean(accepted, lambda case: not case.right("small")),
    }


def band_figures(log, policy):
    return three_way(log.cases, log.labelled("small"), action(policy, "small"))


def three_way(cases, answered, act):
    return {
        "miss_rate": errors(answered, lambda case: act(case) != "allow")["miss_rate"],
        "false_alarm_rate": errors(answered, lambda case: act(case) == "block")["false_alarm_rate"],
        "precision": mean([case for case in answered if act(case) == "block"], lambda case: case.truth),
        "review_rate": mean(cases, lambda case: act(case) == "review"),
        "block_rate": mean(cases, lambda case: act(case) == "block"),
    }


def gate_figures(log, policy, call_cost):
    act = action(policy, "small")
    calls = mean(log.cases, lambda case: act(case) == "call")
    return errors(log.labelled("small"), lambda case: act(case) == "call") | {
        "paid_rate": calls,
        "unserved_rate": mean(log.labelled(), lambda case: case.truth and act(case) != "call"),
        "cost_per_million": 1e6 * (PRICES["small"] + call_cost * calls),
    }


def any_figures(log, policy, models):
    def flagged(case):
        return policy.decide({model: case.response(model) for model in models}).action == "flag"

    counted = log.partly_answered(models) if "at_least" in policy.rules[0].options else log.labelled(*models)
    return errors(counted, flagged) | {"flag_rate": mean(log.cases, flagged)}


def guard_figures(log, policy, models):
    def act(case):
        responses = {model: case.response(model) for model in models}
        return policy.decide(responses, slice=case.language).action

    return three_way(log.cases, log.partly_answered(models), act)


def review_figures(log, policy):
    screen, verdict = action(policy, "small"), action(policy, "large")
    positives = [case for case in log.labelled("small") if case.truth]
    passed, sent = (
        [c.scores["large"] is None for c in positives if (screen(c) == "pass") == side] for side in (True, False)
    )
    hides_misses = sum(passed) > 0.01 * len(positives) and np.mean(passed) >= 2 * np.mean(sent)
    log = log.judged_traffic("large")

    def flagged(case):
        return (verdict(case) if screen(case) == "review" else screen(case)) == "flag"

    caught = [case for case in log.labelled("small", "large") if case.truth and verdict(case) == "flag"]
    return (
        errors(log.labelled("large"), flagged)
        | spent(log, lambda case: ["small", *["large"] * (screen(case) == "review")])
        | {
            "review_rate": mean(log.cases, lambda case: screen(case) == "review"),
            "unreviewed_flag_rate": mean(log.cases, lambda case: screen(case) == "flag"),
            "dropped": mean(caught, lambda case: screen(case) == "pass"),
        }
        | dict.fromkeys(["miss_rate", "dropped"] * int(hides_misses))
    )


def cascade_figures(log, policy, models):
    def asked(case):
        ends = (action(policy, model)(case) != "escalate" for model in models)
        return models[: next(place for place, ended in enumerate(ends, 1) if ended)]

    judged, kept = log.labelled(models[-1]), [case for case in log.labelled(models[0]) if len(asked(case)) == 1]
    accuracy, log = mean(judged, lambda case: case.right(asked(case)[-1])), log.judged_traffic(models[-1])
    return spent(log, asked) | {
        "local_share": mean(log.cases, lambda case: len(asked(case)) == 1),
        "local_error": mean(kept, lambda case: not case.right(models[0])),
        "accuracy": accuracy,
        "lead": accuracy - mean(judged, lambda case: case.right(models[-1])),
    }


def abstaining_figures(log, policy, models):
    def ending(case):
        return next((model, act) for model in models if (act := action(policy, model)(case)) != "escalate")

    accepted = [case for case in log.labelled() if ending(case)[1] == "accept"]
    return {
        "accepted_error": mean(accepted, lambda case: not case.right(ending(case)[0])),
        "person_share": mean(log.labelled(), lambda case: ending(case)[1] == "hold"),
    }
