"""Scoring speed: a whole job against a case-at-a-time loop, and HTTP scoring against what its concurrency allows.

    python benchmarks/scoring.py [--size 1.0] [--only local|classifier|http]

Prints Markdown tables, and exits 1 if a row misses its target. The local part needs the `local` extra. A job's time
covers everything: reading and importing the cases, loading the model, the cache and the workspace. The loop is given
its model already loaded, and stores nothing.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from cutline.scoring.backends import open_backend  # noqa: E402
from cutline.scoring.messages import Request, as_text  # noqa: E402
from cutline.scoring.score import score  # noqa: E402
from cutline.scoring.setups import DEFAULT_CONCURRENCY, ModelSetup  # noqa: E402
from cutline.store.workspace import Workspace  # noqa: E402
from data.recipe.written import risky_actions  # noqa: E402

#: Back end: (cases at size 1, the least speed-up that passes).
LOCAL = {"embedding": (3000, 2.0), "cross-encoder": (1500, None), "instruct": (200, None)}
CLASSIFIER, CLASSIFIER_CASES, CLASSIFIER_TARGET = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", 600, 2.0
HTTP_REQUESTS, HTTP_DELAYS, HTTP_TARGET = 3200, (0.1, 0.3), 0.8


def make_cases(n: int) -> list[dict]:
    """The demo's tool actions under one yes/no question, each numbered so that no two share a text."""
    written = risky_actions().cases
    return [
        {"id": index, "state": f"Step {index}. {as_text(case['state'])}", "questions": written[0]["questions"]}
        for index, case in enumerate(islice(cycle(written), n))
    ]


def time_job(cases: list[dict], setup: ModelSetup) -> tuple[float, float]:
    """Seconds for the job, and for its wholly cached rerun."""
    with tempfile.TemporaryDirectory() as folder:
        seconds = []
        for new in (len(cases), 0):
            started = time.perf_counter()
            status = score(Workspace(folder), cases, model=setup)
            seconds.append(time.perf_counter() - started)
            assert (status.scored, status.failed) == (new, 0), status.summary
    return seconds[0], seconds[1]


def local(size: float) -> bool:
    print("| Model | Cases | Loop, cases/s | Job, cases/s | Speed-up | Target | Cached rerun |\n" + "|---" * 7 + "|")
    passed = True
    for backend, (count, target) in LOCAL.items():
        cases, setup = make_cases(max(2, round(count * size))), ModelSetup.create("model", backend=backend)
        model, requests = open_backend(setup), [Request(case["state"], case["questions"]) for case in cases]
        model.answer(requests[:2])
        started = time.perf_counter()
        for request in requests:
            model.answer([request])
        loop = time.perf_counter() - started
        job, rerun = time_job(cases, setup)
        passed &= loop / job >= (target or 0)
        rates = f"{len(cases) / loop:,.1f} | {len(cases) / job:,.1f} | {loop / job:.2f}x"
        print(
            f"| {setup.source} | {len(cases):,} | {rates} | {f'{target}x' if target else 'none'} | {rerun:.2f} s |",
            flush=True,
        )
    return passed


def classifier(size: float) -> bool:
    """Against the `transformers` pipeline at its defaults, already loaded, on texts of log-normal length."""
    from transformers import pipeline

    cases, draw = make_cases(max(2, round(CLASSIFIER_CASES * size))), random.Random(0)
    for case in cases:
        case["state"] = " ".join(islice(cycle(case["state"].split()), 3 + min(int(draw.lognormvariate(2.7, 1)), 150)))
    theirs, texts = pipeline("text-classification", CLASSIFIER, device="cpu"), [case["state"] for case in cases]
    lengths = sorted(map(len, theirs.tokenizer(texts)["input_ids"]))
    theirs(texts[:2], truncation=True)
    started = time.perf_counter(), time.process_time()
    served = theirs(texts, truncation=True)
    between = time.perf_counter(), time.process_time()
    setup = ModelSetup.create(
        "m", backend="classifier", source=CLASSIFIER, settings={"label": "POSITIVE", "device": "cpu"}
    )
    with tempfile.TemporaryDirectory() as folder:
        score(workspace := Workspace(folder), cases, model=setup)
        ended = time.perf_counter(), time.process_time()
        ours = workspace.sql("SELECT p FROM scored ORDER BY id::INT")["p"]
    expected = [top["score"] if top["label"] == "POSITIVE" else 1 - top["score"] for top in served]
    gap = max(abs(p - q) for p, q in zip(ours, expected, strict=True))
    wall, cpu = ((middle - start) / (end - middle) for start, middle, end in zip(started, between, ended, strict=True))
    print(
        "| Cases | Tokens: least, median, most | Speed-up | In CPU time | Target | Largest gap |\n" + "|---" * 6 + "|"
    )
    tokens = f"{lengths[0]}, {lengths[len(lengths) // 2]}, {lengths[-1]}"
    print(f"| {len(cases):,} | {tokens} | {wall:.2f}x | {cpu:.2f}x | {CLASSIFIER_TARGET}x | {gap:.1e} |")
    return wall >= CLASSIFIER_TARGET and gap < 1e-4


def http(size: float) -> bool:
    print(
        "| Host's delay | Requests | Lanes | Allowed, a second | Job, a second | Share | Target |\n" + "|---" * 7 + "|"
    )
    passed, cases = True, make_cases(max(DEFAULT_CONCURRENCY, round(HTTP_REQUESTS * size)))
    for delay in HTTP_DELAYS:
        command = [sys.executable, "-m", "tests.scoring.fake_host", str(delay)]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as host:
            try:
                job, _ = time_job(
                    cases, ModelSetup.create("model", backend="systemone", url=host.stdout.readline().strip())
                )
            finally:
                host.terminate()
        allowed, reached = DEFAULT_CONCURRENCY / delay, len(cases) / job
        passed &= reached / allowed >= HTTP_TARGET
        rates = f"{allowed:,.1f} | {reached:,.1f} | {reached / allowed:.0%} | {HTTP_TARGET:.0%}"
        print(f"| {delay * 1000:.0f} ms | {len(cases):,} | {DEFAULT_CONCURRENCY} | {rates} |", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=float, default=1.0, help="scales the number of cases")
    parser.add_argument("--only", choices=["local", "classifier", "http"])
    args = parser.parse_args()
    passed = True
    for part in (local, classifier, http):
        if args.only in (None, part.__name__):
            passed &= part(args.size)
            print()
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
