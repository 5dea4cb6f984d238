"""Classifiers and entailment models, against the `transformers` pipelines."""

import shutil

import pytest

from cutline.scoring.messages import Request, ScoringError
from cutline.scoring.models import add_model
from cutline.scoring.score import score
from tests.scoring.examples import URGENT, cases, codes, rows
from tests.scoring.peers import SENTIMENT, load, need, write_tiny_bert
from tests.support import cutline

pytestmark = pytest.mark.peer

TEXTS = ["A warm and funny film.", "Dull.", "It is long, and the plot is thin, though the cast does try. " * 4, "Ça va"]


def pipeline(task, source):
    need("torch", "transformers")
    import transformers

    return transformers.pipeline(task, source, device="cpu")


def by_label(source, texts=TEXTS):
    served = pipeline("text-classification", source)(texts, top_k=None)
    return [{entry["label"]: entry["score"] for entry in entries} for entries in served]


def answers(model, questions):
    return [reply.answers for reply in model.answer([Request(text, questions) for text in TEXTS])]


def choice(*options):
    return {"type": "choice", "instructions": "Which?", "criteria": dict.fromkeys(options)}


def test_a_job_gives_the_pipelines_scores_whatever_the_question(workspace, tmp_path):
    expected, file = [scores["NEGATIVE"] for scores in by_label(SENTIMENT)], tmp_path / "reviews.csv"
    file.write_text("text\n" + "".join(f'"{text}"\n' for text in TEXTS), encoding="utf-8")
    cutline(workspace, "models", "add", "mood", "--backend", "classifier", "--source", SENTIMENT)
    command = ("score", file, "--model", "mood", "--ask", "Is it a bad review?", "--reword", "other=Lovely, wonderful?")
    assert "'NEGATIVE', 'POSITIVE'. Name one of them with --set" in cutline(workspace, *command, status=2)["error"]
    assert cutline(workspace, *command, "--set", "label=negative")["scored"] == 8
    stored = [p for (p,) in rows(workspace, "SELECT p FROM scored ORDER BY variant, id")]
    assert stored == pytest.approx(expected * 2, abs=1e-5)
    assert stored[0] < 0.01 < 0.99 < stored[1]


def test_exclusive_labels_add_up_and_answer_a_choice(tmp_path):
    source = write_tiny_bert(tmp_path, ["SAFE", "INJECTION", "JAILBREAK"])
    model, expected = load("classifier", source, label="injection, jailbreak"), by_label(source)
    asked = {"attack": URGENT, "kind": choice("jailbreak", "safe", "injection")}
    for given, scores in zip(answers(model, asked), expected, strict=True):
        assert given["attack"].p == pytest.approx(scores["INJECTION"] + scores["JAILBREAK"], abs=1e-5)
        assert given["kind"].probabilities == pytest.approx({k.lower(): p for k, p in scores.items()}, abs=1e-5)
    long, partial = model.answer([Request("word " * 600, asked), Request("a", {"q": choice("safe", "injection")})])
    assert (long.truncated, long.input_tokens, "must be this model's labels" in partial.error) == (True, 512, True)
    with pytest.raises(ScoringError, match="no label 'toxic'"):
        load("classifier", source, label="toxic")
    with pytest.raises(ScoringError, match="as a classifier"):
        load("cross-encoder", source)


def test_independent_labels_answer_the_questions_named_for_them(tmp_path):
    source = write_tiny_bert(tmp_path, ["toxic", "threat"], problem_type="multi_label_classification")
    model = load("classifier", source)
    for given, scores in zip(answers(model, {"threat": URGENT, "toxic": URGENT}), by_label(source), strict=True):
        assert {name: answer.p for name, answer in given.items()} == pytest.approx(scores, abs=1e-5)
    unnamed, exclusive = model.answer([Request("a", {"a": URGENT, "b": URGENT}), Request("a", {"q": choice("a", "b")})])
    assert ("must be named" in unnamed.error, "only yes or no" in exclusive.error) == (True, True)


def test_one_output_is_a_probability_unless_it_is_a_regression(tmp_path):
    source = write_tiny_bert(tmp_path / "one", ["spam"])
    given = [answer["q"].p for answer in answers(load("classifier", source), {"q": URGENT})]
    assert given == pytest.approx([scores["spam"] for scores in by_label(source)], abs=1e-5)
    with pytest.raises(ScoringError, match="not a probability"):
        load("classifier", write_tiny_bert(tmp_path / "number", ["stars"], problem_type="regression"))


def test_zero_shot_options_get_the_pipelines_hypothesis(tmp_path):
    source = write_tiny_bert(tmp_path, ["contradiction", "entailment", "neutral"])
    zero_shot, options = pipeline("zero-shot-classification", source), ["films", "sport", "food"]
    for ours, theirs in (({}, {}), ({"template": "It is about {}."}, {"hypothesis_template": "It is about {}."})):
        given = answers(load("cross-encoder", source, **ours), {"q": choice(*options)})
        for answer, served in zip(given, zero_shot(TEXTS, options, **theirs), strict=True):
            expected = dict(zip(served["labels"], served["scores"], strict=True))
            assert answer["q"].probabilities == pytest.approx(expected, abs=1e-5)


def test_precision_is_full_unless_asked_and_a_copied_folder_is_the_same_model(workspace, tmp_path):
    source = write_tiny_bert(tmp_path / "model", ["spam"], dtype="bfloat16")
    full, half = load("classifier", source), load("classifier", source, dtype="bfloat16")
    assert [str(model.model.dtype) for model in (full, half)] == ["torch.float32", "torch.bfloat16"]
    assert half.version == f"{full.version}/bfloat16"
    add_model(workspace, "m", backend="classifier", source=source)
    score(workspace, cases(2), model="m")
    add_model(workspace, "m", backend="classifier", source=str(shutil.copytree(source, tmp_path / "copy")))
    status = score(workspace, cases(3), model="m")
    assert (status.cached, status.scored, codes(status)) == (2, 1, set())


def test_a_language_model_that_says_something_else_is_unscored(workspace, tmp_path):
    source = write_tiny_bert(tmp_path, ["a", "b"], head="AutoModelForCausalLM", is_decoder=True)
    add_model(workspace, "m", backend="instruct", source=source)
    with pytest.raises(ScoringError, match=r"under 1% of the probability.*instruction-tuned"):
        score(workspace, cases(3), model="m")
    assert rows(workspace, "SELECT count(*), count(p) FROM failures") == [(3, 0)]


def write_tiny(folder, config_class, **options):
    """A real architecture with seeded random weights, and BERT's vocabulary with no stated length."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(SENTIMENT, model_input_names=["input_ids", "attention_mask"])
    tokenizer.model_max_length = int(1e30)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = getattr(transformers, config_class)(vocab_size=len(tokenizer), initializer_range=0.3, **sizes, **options)
    torch.manual_seed(0)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_roberta_takes_two_tokens_fewer_than_it_has_positions(tmp_path):
    need("torch", "transformers")
    source = write_tiny(tmp_path, "RobertaConfig", max_position_embeddings=514, pad_token_id=1)
    [reply] = load("classifier", source, label="LABEL_1").answer([Request("word " * 600, {"q": URGENT})])
    assert (reply.error, reply.input_tokens, reply.truncated) == (None, 512, True)


@pytest.mark.parametrize("pad", [5, None])
def test_a_decoder_scores_a_batch_as_it_scores_each_text_alone(tmp_path, pad):
    need("torch", "transformers")
    source, texts = write_tiny(tmp_path, "LlamaConfig", pad_token_id=pad), ["a b c", "a b c d", "one two three four 5"]
    replies = load("classifier", source, label="LABEL_1").answer([Request(text, {"q": URGENT}) for text in texts])
    alone = [scores["LABEL_1"] for scores in by_label(source, texts)]
    assert [reply.answers["q"].p for reply in replies] == pytest.approx(alone, abs=1e-5)
