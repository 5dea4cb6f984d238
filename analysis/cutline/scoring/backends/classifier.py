"""A Hugging Face text classifier. It reads the text alone, and its scores are those of the `transformers` pipeline."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from cutline.importers.grid import quoted
from cutline.schema.arrays import Floats
from cutline.schema.options import Option
from cutline.schema.tables import YES
from cutline.scoring.backends.huggingface import Transformer
from cutline.scoring.messages import Answer, BadReplyError, Question, Reply, Request, ScoringError, as_text
from cutline.scoring.setups import ModelSetup


class Classifier(Transformer):
    batch_size = 512

    def __init__(self, setup: ModelSetup) -> None:
        super().__init__(setup)
        config = self.model.config
        self._labels = [str(config.id2label[index]) for index in range(config.num_labels)]
        self._places = {label.casefold(): index for index, label in enumerate(self._labels)}
        self._independent = config.problem_type == "multi_label_classification" or config.num_labels == 1
        if config.problem_type == "regression":
            remedy = "Choose a classifier, or import this model's outputs as raw scores."
            raise ScoringError(f"{setup.source} predicts a number, not a probability.", remedy=remedy)
        named = setup.setting("label").strip()
        wanted = [named] if named.casefold() in self._places else [label.strip() for label in named.split(",")]
        if unknown := [label for label in wanted if label and label.casefold() not in self._places]:
            remedy = f"Set {Option('settings', 'label=LABEL')} to one of {quoted(self._labels, 30)}."
            raise ScoringError(f"{setup.source} has no label {unknown[0]!r}.", remedy=remedy)
        self._yes = sorted({self._places[label.casefold()] for label in wanted if label})
        if self.device.type == "cpu" and setup.setting("dtype") == "float32":
            _use_onednn(self.model)

    def auto_class(self, config: Any) -> str:
        return "AutoModelForSequenceClassification"

    def score(self, requests: Sequence[Request]) -> list[Reply]:
        typed = [request.typed() for request in requests]
        columns = [{name: self._columns(name, questions) for name in questions} for questions in typed]
        rows, cut = self.encode([as_text(request.state) for request in requests])
        logits = np.array(self.forward(rows, lambda inputs, _: self.model(**inputs).logits.float().tolist()))
        scores = expit(logits) if self._independent else softmax(logits, axis=1)
        return [
            Reply(
                {name: self._answer(questions[name], scores[row, places]) for name, places in columns[row].items()},
                self.version,
                input_tokens=len(rows[row]["input_ids"]),
                output_tokens=0,
                truncated=cut[row],
            )
            for row, questions in enumerate(typed)
        ]

    def _columns(self, name: str, questions: dict[str, Question]) -> list[int]:
        """The labels that mean yes, or the label of each option."""
        question, listed = questions[name], quoted(self._labels)
        if question.type != "noul":
            options = question.options.values() if question.type == "score" else question.options
            places = [self._places.get(option.casefold(), -1) for option in options]
            if self._independent:
                raise BadReplyError("this model's labels do not exclude one another, so it answers only yes or no")
            if sorted(places) != list(range(len(self._labels))):
                raise BadReplyError(f"the options must be this model's labels, which are {listed}")
            return places
        only_one = sum(other.type == "noul" for other in questions.values()) == 1
        if only_one and (self._yes or len(self._labels) == 1):
            return self._yes or [0]
        if name.casefold() in self._places:
            return [self._places[name.casefold()]]
        if only_one:
            raise BadReplyError(f"it is not said which label means yes; the model has {listed}")
        raise BadReplyError(f"each of several yes/no questions must be named for one of the labels {listed}")

    def _answer(self, question: Question, scores: Floats) -> Answer:
        """Exclusive labels add up to yes; of independent ones, the highest counts."""
        if question.type != "noul":
            return Answer.from_shares(question, scores.tolist())
        return Answer.checked(question, {YES: min(float(scores.max() if self._independent else scores.sum()), 1.0)})


def _use_onednn(model: Any) -> None:
    """On x86, run the linear layers through oneDNN, in the same precision. On AMD that halves the time of a batch."""
    import torch

    def linear(weight: Any, bias: Any, inputs: Any) -> Any:
        return torch.nn.functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()

    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        for layer in model.modules():
            if type(layer) is torch.nn.Linear:
                bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.detach()
                layer.forward = partial(linear, layer.weight.detach().to_mkldnn(), bias.to_mkldnn())
