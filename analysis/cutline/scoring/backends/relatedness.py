"""Local models that measure how related two texts are. They do not follow instructions.

A yes/no question compares the state with the question's text. A choice or score compares it with each option.
"""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from cutline.importers.grid import quoted
from cutline.schema.options import Option
from cutline.schema.tables import YES
from cutline.scoring.backends.huggingface import Transformer, stated
from cutline.scoring.messages import Answer, BadReplyError, Question, Reply, Request, ScoringError, as_text
from cutline.scoring.setups import ModelSetup

Pair = tuple[str, str]


class Measured(NamedTuple):
    logit: float
    tokens: dict[object, int]  # per input, so that a text used twice in one request counts once
    truncated: bool
    rank: float | None = None  # what options are compared on, where that is not the logit


class Relatedness(Transformer):
    @abstractmethod
    def measure(self, pairs: Sequence[Pair]) -> list[Measured]:
        """The log-odds that each pair belongs together."""

    def describe(self, question: Question) -> list[str]:
        """The text that the state is compared with, for each option."""
        return question.option_texts()

    @classmethod
    def own_limit(cls, setup: ModelSetup) -> int | None:
        """As sentence-transformers states it."""
        return stated(setup, "sentence_bert_config.json").get("max_seq_length")

    def score(self, requests: Sequence[Request]) -> list[Reply]:
        typed = [request.typed() for request in requests]
        pairs = [
            [self._pairs(request.state, question) for question in questions.values()]
            for request, questions in zip(requests, typed, strict=True)
        ]
        measured = iter(self.measure([pair for request in pairs for question in request for pair in question]))
        return [
            self._reply(questions, [list(islice(measured, len(question))) for question in request])
            for questions, request in zip(typed, pairs, strict=True)
        ]

    def _pairs(self, state: Any, question: Question) -> list[Pair]:
        if question.type != "noul":
            return [(as_text(state), option) for option in self.describe(question)]
        if not self.setup.setting("compare"):
            return [(as_text(state), f"{question.instructions} {question.options[YES]}".strip())]
        first, second = (name.strip() for name in self.setup.setting("compare").split(","))
        if not isinstance(state, dict) or first not in state or second not in state:
            raise BadReplyError(f"the state lacks the fields {first!r} and {second!r} that this model compares")
        return [(as_text(state[first]), as_text(state[second]))]

    def _reply(self, questions: dict[str, Question], measured: list[list[Measured]]) -> Reply:
        answers = {}
        for (name, question), results in zip(questions.items(), measured, strict=True):
            logit, ranks = results[0].logit, [r.logit if r.rank is None else r.rank for r in results]
            shares = expit([logit, -logit]) if question.type == "noul" else softmax(ranks)
            answers[name] = Answer.from_shares(question, shares.tolist())
        everything = [result for results in measured for result in results]
        tokens = {text: count for result in everything for text, count in result.tokens.items()}
        cut = any(result.truncated for result in everything)
        return Reply(answers, self.version, input_tokens=sum(tokens.values()), output_tokens=0, truncated=cut)


class Embedding(Relatedness):
    """logit = scale x (cosine - midpoint). That mapping is a convention, not a calibration."""

    batch_size = 128

    def auto_class(self, config: Any) -> str:
        return "AutoModel"

    def measure(self, pairs: Sequence[Pair]) -> list[Measured]:
        texts = list(dict.fromkeys(text for pair in pairs for text in pair))
        rows, cut = self.encode(texts)
        vectors = np.array(self.forward(rows, self._pool), dtype=np.float64)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        place = {text: index for index, text in enumerate(texts)}
        scale, midpoint = self.setup.setting("scale"), self.setup.setting("midpoint")
        return [
            Measured(
                scale * (float(vectors[a] @ vectors[b]) - midpoint),
                {a: len(rows[a]["input_ids"]), b: len(rows[b]["input_ids"])},
                cut[a] or cut[b],
            )
            for a, b in ((place[first], place[second]) for first, second in pairs)
        ]

    def _pool(self, inputs: dict[str, Any], _: list[int]) -> Any:
        states = self.model(**inputs).last_hidden_state.float()
        if self.setup.setting("pooling") == "cls":
            return states[:, 0].cpu().numpy()
        return (states * inputs["attention_mask"].unsqueeze(-1)).sum(1).cpu().numpy()  # the mean, but for its length


class CrossEncoder(Relatedness):
    """A reranker's own logit, or the log-odds of an entailment label. Options are ranked as in zero-shot pipelines."""

    batch_size = 32

    def __init__(self, setup: ModelSetup) -> None:
        super().__init__(setup)
        labels = [str(name) for _, name in sorted(self.model.config.id2label.items())]
        named = setup.setting("label").casefold()
        fitting = [label for label in labels if (label.casefold() == named if named else _is_entailment(label))]
        if not fitting and (named or len(labels) > 1):
            raise ScoringError(
                f"{setup.source} has the labels {quoted(labels)}, so it seems to classify a single text.",
                remedy="Set it up as a classifier. If it does compare two texts, name the label that means related "
                f"with {Option('settings', 'label=LABEL')}.",
            )
        self._positive = labels.index(fitting[0]) if fitting else 0
        self._entails = _is_entailment(labels[self._positive])

    def auto_class(self, config: Any) -> str:
        return "AutoModelForSequenceClassification"

    def describe(self, question: Question) -> list[str]:
        if not self._entails:
            return super().describe(question)
        return [self.setup.setting("template").replace("{}", text or key) for key, text in question.options.items()]

    def measure(self, pairs: Sequence[Pair]) -> list[Measured]:
        columns = list(zip(*pairs, strict=True))
        rows, cut = self.encode(*(columns if self.setup.setting("first") == "state" else columns[::-1]))
        return [
            Measured(log_odds, {index: len(rows[index]["input_ids"])}, cut[index], own if self._entails else None)
            for index, (log_odds, own) in enumerate(self.forward(rows, self._logits))
        ]

    def _logits(self, inputs: dict[str, Any], _: list[int]) -> Any:
        """For each row, the positive label's log-odds and its own logit."""
        logits = self.model(**inputs).logits.float()
        own, others = logits[:, self._positive], [index for index in range(logits.shape[1]) if index != self._positive]
        return zip((own - (logits[:, others].logsumexp(1) if others else 0)).tolist(), own.tolist(), strict=True)


def _is_entailment(label: object) -> bool:
    return str(label).lower().startswith("entail")
