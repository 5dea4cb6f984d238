import inspect
import subprocess
import sys
import tomllib
from dataclasses import is_dataclass
from typing import get_args

import numpy as np

import cutline
from cutline.schema.display import Shown
from tests.support import ROOT, add_scores

MARKUP = "<img src=x>"


def test_every_returned_type_is_exported_and_results_show_themselves():
    public = [getattr(cutline, name) for name in cutline.__all__]
    returned = [function.__annotations__["return"] for function in filter(inspect.isfunction, public)]
    records = {part for hint in returned for part in (hint, *get_args(hint)) if is_dataclass(part)}
    assert len(records) > 30 and records <= set(public)
    assert [r for r in records if "summary" in r.__dataclass_fields__ and r.__repr__ is not Shown.__repr__] == []


def test_results_are_short_escaped_and_plotted(workspace):
    rng = np.random.default_rng(0)
    gold = rng.random(300) < 0.4
    scores = {name: 1 / (1 + np.exp(-rng.normal(2 * gold - 1))) for name in (MARKUP, "large")}
    add_scores(workspace, gold, cases={"split": rng.choice(["a", "b"], 300)}, **scores)
    for model in scores:
        workspace.settings.set_price(model, cutline.Price(per_call=0.01))
    cases, goal = cutline.Selection("t"), cutline.Goal(max_miss=0.1, certify=False)
    for result in (
        cutline.threshold(gold, scores[MARKUP], max_miss=0.1, model=MARKUP),
        cutline.tune(workspace, cases, goal, model=MARKUP),
        cutline.calibration(workspace, cases, model=MARKUP),
        cutline.compare(workspace, cases, models=list(scores)),
        cutline.review(workspace, cases, screen=MARKUP, reviewer="large", threshold=0.2),
        cutline.gate(workspace, cases, model=MARKUP, max_miss=0.1),
    ):
        view = result._repr_html_()
        assert len(repr(result)) < 500 and result.summary[:40] in repr(result)
        assert MARKUP not in view and "&lt;img src=x&gt;" in view
        assert result.plot().data and MARKUP not in str(result.plot().to_dict())


def test_the_version_is_there_and_importing_stays_light():
    code = "import sys, cutline; print(cutline.__version__, 'numpy' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert printed == [tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"], "False"]
