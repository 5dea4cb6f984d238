"""Made-up agent steps with coarse, tied probabilities."""

import json

import numpy as np

from tests.support import cutline

GATE = {"tool": 0.5, "argument": 0.5, "stop": 0.5, "risk": 0.5}


def step(task="a", number=0, *, p=0.9, effect="read", **fields):
    picks = [{"role": "tool", "choice": "search", "p": p}]
    record = {"task": task, "step": number, "action": "search", "effect": effect, "picks": picks, "risk": 0.1}
    return record | {"correct": True} | fields


def random_steps(seed, tasks=40, *, awkward=True):
    rng = np.random.default_rng(seed)

    def pick(role):
        choice = "NONE" if rng.random() < 0.05 else "x"
        return {"role": role, "choice": choice, "p": int(rng.integers(2, 11)) / 10, "kind": "span"}

    records = []
    for task in range(tasks):
        for number in range(int(rng.integers(1, 4))):
            roles = ["stop"] if rng.random() < 0.3 else ["tool", *["argument"] * int(rng.integers(0, 3))]
            picks = [pick(role) for role in roles]
            record = step(
                f"t{task:03}",
                number,
                picks=picks,
                effect="none" if roles == ["stop"] else str(rng.choice(["read", "read", "write"])),
                risk=int(rng.integers(0, 11)) / 10,
                holds=["loop"] if rng.random() < 0.05 else [],
                correct=bool(rng.random() < 0.35 + 0.65 * min(pick["p"] for pick in picks)),
                fallback_correct=bool(rng.random() < 0.7),
                ms=int(rng.integers(10, 99)),
                fallback_ms=int(rng.integers(100, 999)),
                split="dev" if task % 2 else "test",
            )
            flaw = rng.choice(["risk", "effect", "picks", "p", ""], p=[0.04, 0.02, 0.02, 0.02, 0.9]) if awkward else ""
            if flaw == "p":
                picks[0]["p"] = None
            elif flaw:
                record[flaw] = [] if flaw == "picks" else None
            records.append(record)
    return records


def store(workspace, records, *, name="steps"):
    path = workspace.root.parent / f"{name}.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    cutline(workspace, "import", path, "--track", "agent", "--model", "m")
    return workspace
