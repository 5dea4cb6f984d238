"""Real small models, against one-at-a-time calls of `transformers`, llama.cpp's server and a Dask cluster."""

import os
import signal
import zlib

import pytest
from scipy.special import expit, softmax

from cutline.scoring.backends import prompts
from cutline.scoring.messages import Request, ScoringError
from cutline.scoring.models import add_model
from cutline.scoring.score import plan_scoring, score, start_scoring
from tests.scoring.examples import cases, rows
from tests.scoring.peers import SMOLLM, free_port, llama_server, load, need, serving, write_smollm_gguf

pytestmark = pytest.mark.peer

TOOLS = {
    "weather": "The forecast for a city",
    "book_table": "Reserve a table at a restaurant",
    "add": "Add two numbers",
}
QUESTIONS = {
    "rain": {"type": "noul", "instructions": "Is this about the weather forecast, rain or sunshine?"},
    "tool": {"type": "choice", "instructions": "What is this about?", "criteria": TOOLS},
}
TEXTS = [
    "Will it rain in Oslo, says the weather forecast?",
    "Book a table for two at an Italian restaurant tonight, please.",
]
REQUESTS = [Request(text, QUESTIONS) for text in TEXTS]


@pytest.fixture(scope="module")
def smollm():
    return load("instruct", SMOLLM)


def sensible(model):
    rain, dinner = (reply.answers for reply in model.answer(REQUESTS))
    assert rain["rain"].p > dinner["rain"].p
    assert (rain["tool"].choice, dinner["tool"].choice) == ("weather", "book_table")
    return rain


@pytest.fixture(scope="module")
def minilm():
    return load("embedding")


def test_embedding(minilm):
    model, answers = minilm, sensible(minilm)

    def vector(text):
        mean = model.model(**model.tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0).detach()
        return mean / mean.norm()

    cosine = float(vector(TEXTS[0]) @ vector(QUESTIONS["rain"]["instructions"]))
    assert answers["rain"].p == pytest.approx(expit(20 * (cosine - 0.35)), abs=1e-4)
    cosines = [float(vector(TEXTS[0]) @ vector(f"{name}: {text}")) for name, text in TOOLS.items()]
    assert list(answers["tool"].probabilities.values()) == pytest.approx(softmax([20 * c for c in cosines]), rel=1e-3)
    short, long = model.answer([Request("rain", QUESTIONS), Request("rain " * 600, QUESTIONS)])
    assert (short.truncated, long.truncated) == (False, True)
    assert long.input_tokens - short.input_tokens == 256 - len(model.tokenizer("rain")["input_ids"])
    assert long.latency_ms > short.latency_ms > 0
    assert short.version.startswith("sentence-transformers/all-MiniLM-L6-v2@")


def test_cross_encoder_and_comparing_two_fields():
    model = load("cross-encoder")
    pair = TEXTS[0], QUESTIONS["rain"]["instructions"]
    direct = expit(model.model(**model.tokenizer(*pair, return_tensors="pt")).logits.item())
    assert sensible(model)["rain"].p == pytest.approx(direct, rel=1e-3)
    fields = [Request(state, {"q": QUESTIONS["rain"]}) for state in (dict(zip("ab", pair, strict=True)), "plain")]
    paired, plain = load("cross-encoder", compare="a,b").answer(fields)
    assert paired.answers["q"].p == pytest.approx(direct, rel=1e-3)
    assert "lacks the fields" in plain.error


def test_a_model_of_the_wrong_kind_is_refused(tmp_path):
    with pytest.raises(ScoringError, match="would be random"):
        load("cross-encoder", "sentence-transformers/all-MiniLM-L6-v2")
    with pytest.raises(ScoringError, match="Cannot load"):
        load("instruct", str(tmp_path))


def test_encoder_decoder_likelihoods():
    model = load("instruct", "google/flan-t5-small", max_tokens=96)
    answers = sensible(model)
    prompt = model.tokenizer(TEXTS[0] + prompts.named(REQUESTS[0].typed()["tool"])[0], return_tensors="pt")
    names = [model.tokenizer(name, return_tensors="pt").input_ids for name in TOOLS]
    direct = [-model.model(**prompt, labels=name).loss.item() * name.shape[1] for name in names]
    assert list(answers["tool"].probabilities.values()) == pytest.approx(softmax(direct), rel=1e-3)

    wordy = {"q": {"type": "noul", "instructions": "word " * 200}}
    long, impossible = model.answer([Request("rain " * 500, {"q": QUESTIONS["rain"]}), Request("rain", wordy)])
    assert (long.truncated, long.input_tokens, "no room" in impossible.error) == (True, 96, True)


def test_causal_batches_match_single_calls(smollm):
    for request, reply in zip(REQUESTS, smollm.answer(REQUESTS), strict=True):
        turn = [{"role": "user", "content": request.state + prompts.lettered(request.typed()["rain"])[0]}]
        inputs = smollm.tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_tensors="pt")
        top = smollm.model(**inputs).logits[0, -1].softmax(0).topk(500)
        words = [smollm.tokenizer.decode(token).strip().lower() for token in top.indices]
        yes, no = (
            sum(p for word, p in zip(words, top.values.tolist(), strict=True) if word == w) for w in ("yes", "no")
        )
        assert reply.answers["rain"].p == pytest.approx(yes / (yes + no), abs=2e-3)


def test_llama_cpp_agrees_with_the_same_model_in_process(smollm, workspace, tmp_path):
    need("gguf")
    program, port, weights = llama_server(), free_port(), write_smollm_gguf(tmp_path / "smollm.gguf")
    options = [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--offline",
        "--alias",
        "smol",
        "-c",
        "512",
        "-t",
        "1",
        "-np",
        "1",
    ]
    asked = [case | {"state": text} for case, text in zip(cases(3, QUESTIONS), [*TEXTS, "word " * 900], strict=True)]
    with serving([program, "-m", weights, *options], port) as url:
        add_model(workspace, "smol", preset="llama.cpp", url=url, concurrency=2)
        status = score(workspace, asked, model="smol")
        add_model(workspace, "wrong", preset="llama.cpp", url=url, parameters={"response_format.type": "odd"})
        with pytest.raises(ScoringError, match=r"None of the \d+ requests.*HTTP 400.*response_format.*null"):
            score(workspace, cases(20, first=10), model="wrong")
        add_model(workspace, "top", preset="llama.cpp", url=url, source="smol", parameters={"top_logprobs": 1})
        score(workspace, asked[:2], model="top")
    weights.unlink()
    assert (status.scored, status.failed, next(iter(status.failures))[:8]) == (2, 1, "HTTP 400")
    query = "SELECT {} FROM scored WHERE question = 'rain' AND model = '{}' ORDER BY id"
    served = rows(workspace, query.format("p, input_tokens, output_tokens", "smol"))
    from_one_token = rows(workspace, query.format("p, truncated", "top"))
    assert from_one_token and all(0 < p < 1 and cut is False for p, cut in from_one_token)
    for (p, *tokens), local in zip(served, smollm.answer(REQUESTS), strict=True):
        assert p == pytest.approx(local.answers["rain"].p, abs=0.03)
        assert tokens == [local.input_tokens, 2]


QUIET = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0", "memory_limit": 0}


def test_a_cluster_gives_the_same_scores(workspace, minilm):
    need("distributed")
    from distributed import LocalCluster

    asked = cases(140, {"urgent": QUESTIONS["rain"]})
    add_model(workspace, "mini", backend="embedding", settings={"device": "cpu"})
    with LocalCluster(n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", **QUIET) as cluster:
        status = score(workspace, asked, model="mini", scheduler=cluster.scheduler_address)
    assert (status.scored, status.failed) == (140, 0)
    stored = dict(rows(workspace, "SELECT id, p FROM scored"))
    direct = minilm.answer([Request(case["state"], case["questions"]) for case in asked[::19]])
    assert [stored[case["id"]] for case in asked[::19]] == pytest.approx(
        [reply.answers["urgent"].p for reply in direct], rel=1e-3
    )
    assert plan_scoring(workspace, asked, model="mini").new == 0


def test_a_cluster_survives_a_killed_worker(workspace, tmp_path):
    need("distributed")
    from distributed import Client, LocalCluster

    gate, file = tmp_path / "open", tmp_path / "model.py"
    file.write_text(
        "import os, time, zlib\n"
        "def hashed(text):\n"
        f"    while not os.path.exists({str(gate)!r}):\n"
        "        time.sleep(0.01)\n"
        "    return zlib.crc32(text.encode()) / 2**32\n"
    )
    add_model(workspace, "f", backend="function", source=f"{file}:hashed")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **QUIET) as cluster,
        Client(cluster) as client,
    ):
        workers = client.run(os.getpid)

        def kill_a_busy_worker(status):
            busy = [address for address, tasks in client.processing().items() if tasks]
            if busy and not gate.exists():
                os.kill(workers[busy[0]], signal.SIGKILL)
                gate.touch()

        plan = plan_scoring(workspace, cases(20), model="f", scheduler=cluster.scheduler_address)
        status = start_scoring(workspace, plan, watch=kill_a_busy_worker)
    assert (status.scored, status.failed) == (20, 0)
    expected = {case["id"]: zlib.crc32(case["state"].encode()) / 2**32 for case in cases(20)}
    assert dict(rows(workspace, "SELECT id, p FROM scored")) == expected
