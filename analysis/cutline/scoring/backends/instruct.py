"""A local instruction-tuned model, read from the likelihood it gives each option. Nothing is generated."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from scipy.special import softmax

from cutline.scoring.backends import prompts
from cutline.scoring.backends.huggingface import Transformer
from cutline.scoring.backends.label_mass import too_little
from cutline.scoring.messages import Answer, BadReplyError, Question, Reply, Request, as_text

#: Less room than this for a state that needs more makes the answer meaningless.
_LEAST_STATE_TOKENS = 16


class Prompt(NamedTuple):
    tokens: list[int]
    truncated: bool
    spellings: list[list[int]]  # per option, the first tokens that mean it ...
    names: list[list[int]]  # ... or else its whole name


class Likelihoods(NamedTuple):
    options: list[float]  # logarithms, up to a constant
    mass: float  # the probability of the first tokens that begin an option
    top: int  # the likeliest first token


class Instruct(Transformer):
    """A causal model answers with a letter. An encoder-decoder answers with the option's name."""

    batch_size = 8

    def auto_class(self, config: Any) -> str:
        return "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"

    def score(self, requests: Sequence[Request]) -> list[Reply]:
        typed = [request.typed() for request in requests]
        asked = [
            self._prompt(as_text(request.state), question)
            for request, questions in zip(requests, typed, strict=True)
            for question in questions.values()
        ]
        rows = [{"input_ids": prompt.tokens, "attention_mask": [1] * len(prompt.tokens)} for prompt in asked]
        read = self._read_decoder if self.model.config.is_encoder_decoder else self._read_causal
        results = zip(asked, self.forward(rows, lambda inputs, at: read(inputs, [asked[i] for i in at])), strict=True)
        return [self._reply(questions, list(islice(results, len(questions)))) for questions in typed]

    def _reply(self, questions: dict[str, Question], results: list[tuple[Prompt, Likelihoods]]) -> Reply:
        answers = {
            name: self._answer(question, likelihoods)
            for (name, question), (_, likelihoods) in zip(questions.items(), results, strict=True)
        }
        tokens, cut = sum(len(prompt.tokens) for prompt, _ in results), any(prompt.truncated for prompt, _ in results)
        return Reply(answers, self.version, input_tokens=tokens, output_tokens=len(answers), truncated=cut)

    def _answer(self, question: Question, likelihoods: Likelihoods) -> Answer:
        if likelihoods.mass < (least := self.setup.setting("min_label_mass")):
            return too_little(
                question.type, likelihoods.mass, least=least, top=self.tokenizer.decode([likelihoods.top])
            )
        return Answer.from_shares(question, softmax(likelihoods.options).tolist())

    def _prompt(self, state: str, question: Question) -> Prompt:
        by_name = self.model.config.is_encoder_decoder and question.type != "noul"
        ending, labels = prompts.named(question) if by_name else prompts.lettered(question)
        tokens, truncated = self._wrapped(state + ending), False
        while (excess := len(tokens) - self.max_tokens) > 0:  # the state gives way, never the question
            spans = self.tokenizer(state, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
            if len(spans) - excess < _LEAST_STATE_TOKENS:
                raise BadReplyError(f"the question leaves no room for the state in {self.max_tokens} tokens")
            state, truncated = state[: min(spans[-excess][0], len(state) - 1)], True
            tokens = self._wrapped(state + ending)
        if not by_name:
            return Prompt(tokens, truncated, [self._spellings(label) for label in labels], [])
        names = self.tokenizer(text_target=labels)["input_ids"]
        if len(set(map(tuple, names))) < len(names):
            raise BadReplyError("the model's vocabulary cannot tell two of the options' names apart")
        return Prompt(tokens, truncated, [], names)

    def _wrapped(self, text: str) -> list[int]:
        if self.model.config.is_encoder_decoder:
            return list(self.tokenizer(text)["input_ids"])
        if not self.tokenizer.chat_template:
            return list(self.tokenizer(f"{text}\nAnswer:")["input_ids"])
        turn = [{"role": "user", "content": text}]
        chat = self.tokenizer.apply_chat_template(
            turn, add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        return list(self.tokenizer(chat, add_special_tokens=False)["input_ids"])

    def _spellings(self, label: str) -> list[int]:
        forms = [space + form for form in (label.lower(), label.capitalize(), label.upper()) for space in ("", " ")]
        single = {ids[0] for ids in self.tokenizer(forms, add_special_tokens=False)["input_ids"] if len(ids) == 1}
        if not single:
            raise BadReplyError(f"the model has no single token for the label {label!r}")
        return sorted(single)

    def _read_causal(self, inputs: dict[str, Any], asked: list[Prompt]) -> Iterable[Likelihoods]:
        ends = sorted({len(prompt.tokens) - 1 for prompt in asked})
        logits = self.model(**inputs, logits_to_keep=inputs["input_ids"].new_tensor(ends), use_cache=False).logits
        every_position = logits.shape[1] != len(ends)  # some architectures ignore `logits_to_keep`
        for row, prompt in enumerate(asked):
            end = len(prompt.tokens) - 1
            yield _likelihoods(logits[row, end if every_position else ends.index(end)], prompt)

    def _read_decoder(self, inputs: dict[str, Any], asked: list[Prompt]) -> Iterable[Likelihoods]:
        encoded = self.model.get_encoder()(**inputs).last_hidden_state
        start = inputs["input_ids"].new_full((len(asked), 1), self.model.config.decoder_start_token_id)
        first = self._decode(encoded, start, attention_mask=inputs["attention_mask"])[:, 0]
        for row, prompt in enumerate(asked):
            found = _likelihoods(first[row], prompt)
            if prompt.names:
                state = encoded[row : row + 1, : len(prompt.tokens)]
                found = found._replace(options=self._name_likelihoods(state, prompt.names))
            yield found

    def _decode(self, encoded: Any, tokens: Any, **masks: Any) -> Any:
        return self.model(encoder_outputs=(encoded,), decoder_input_ids=tokens, use_cache=False, **masks).logits.float()

    def _name_likelihoods(self, encoded: Any, names: list[list[int]]) -> list[float]:
        """log p(name, then the end). T5's positions are relative, so all names share one masked pass."""
        import torch

        if len(names) > 1 and self.model.config.model_type not in ("t5", "mt5"):
            return [self._name_likelihoods(encoded, [name])[0] for name in names]
        start = self.model.config.decoder_start_token_id
        fed = torch.tensor([[token for name in names for token in (start, *name[:-1])]], device=self.device)
        wanted = torch.tensor([token for name in names for token in name], device=self.device)
        masks = {}
        if len(names) > 1:
            visible = torch.block_diag(*(torch.ones(len(name), len(name)).tril() for name in names))
            masks["decoder_attention_mask"] = visible.log()[None, None].to(encoded)
        steps = self._decode(encoded, fed, **masks)[0].log_softmax(-1).gather(1, wanted[:, None])
        return [float(part.sum()) for part in steps.split([len(name) for name in names])]


def _likelihoods(logits: Any, prompt: Prompt) -> Likelihoods:
    """From the logits of the first token."""
    logs = logits.float().log_softmax(0)
    beginnings = {token for tokens in prompt.spellings for token in tokens} | {name[0] for name in prompt.names}
    options = [float(logs[tokens].logsumexp(0)) for tokens in prompt.spellings]
    return Likelihoods(options, float(logs[sorted(beginnings)].exp().sum()), int(logs.argmax()))
