"""Raw responses of three made-up models, with ties, failures and gaps, and the workspace that they import into."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from cutline.schema.prices import Price
from cutline.store.workspace import Workspace
from tests.support import cutline

SKILL = {"small": 1.6, "medium": 2.4, "large": 3.4}
PRICES = {"small": Price(input=0.1, output=0.2), "medium": Price(per_call=0.0002), "large": Price(input=5, output=9)}
OPTIONS = ("a", "b", "c")


def _case(track, number, rng):
    choice = track == "tools"
    question = {"type": "choice", "criteria": dict.fromkeys(OPTIONS, "")} if choice else {"type": "noul"}
    gold = str(rng.choice(OPTIONS)) if choice else bool(rng.random() < 0.4)
    case = {"id": f"{track}{number}", "track": track, "questions": {"q": question}, "gold": {"q": gold}}
    case["slices"] = {"language": "xx" if number % 50 == 7 else ("en", "de")[number % 2]}
    return case | ({"group": f"g{number // 3}"} if track == "grouped" else {})


def _response(case, model, rng):
    luck, gold = rng.random(), case["gold"]["q"]
    if luck < 0.03:
        return None
    place = {"id": case["id"], "track": case["track"]}
    if luck < 0.06:
        return place | {"ok": False, "error": "overloaded"}
    if isinstance(gold, bool):
        answer = {"type": "noul", "noul": round(1 / (1 + np.exp(-rng.normal(SKILL[model] * (gold - 0.5), 1))), 2)}
    else:
        weights = np.exp(rng.normal(SKILL[model] * (np.array(OPTIONS) == gold), 1.3))
        answer = {
            "type": "choice",
            "probabilities": dict(zip(OPTIONS, (weights / weights.sum()).round(3), strict=True)),
        }
    usage = {"input_tokens": int(rng.integers(50, 900)), "output_tokens": int(rng.integers(1, 40))}
    ms = int(rng.integers(10, 200) * SKILL[model])
    return place | {"ok": True, "model": f"{model}-1", "ms": ms, "usage": usage, "answers": {"q": answer}}


@pytest.fixture(scope="session")
def raw(tmp_path_factory):
    rng, folder = np.random.default_rng(5), tmp_path_factory.mktemp("raw")
    sizes = {"guard": 400, "tools": 200, "grouped": 150}
    cases = [_case(track, number, rng) for track, size in sizes.items() for number in range(size)]
    responses = {model: {case["id"]: _response(case, model, rng) for case in cases} for model in SKILL}
    workspace = Workspace(folder / "workspace")
    for name, rows in (("cases", cases), *((model, given.values()) for model, given in responses.items())):
        path = folder / f"{name}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows if row))
        cutline(workspace, "import", path, *(("--model", name) if name in SKILL else ()))
    for model, price in PRICES.items():
        workspace.settings.set_price(model, price)
    return SimpleNamespace(workspace=workspace, cases=cases, responses=responses, prices=PRICES, folder=folder)


@pytest.fixture
def priced(raw, tmp_path):
    """A copy to save into."""
    return Workspace(shutil.copytree(raw.workspace.root, tmp_path / "priced"))
