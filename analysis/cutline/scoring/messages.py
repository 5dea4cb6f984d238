"""What a model is asked and what it replies, whatever the back end. Both follow the System One shapes."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from cutline.schema.errors import CutlineError, InputError
from cutline.schema.tables import NO, YES, QuestionType

#: Hosts round each probability, so a complete list may total a little over 1.
_ROUNDING_PER_OPTION = 0.005
#: Two runs of one model may differ by this much.
_SAME_SHARE = 1e-4
#: Of a cached reply. `upgrades.py` reads the older ones.
REPLY_FORMAT = 2


class ScoringError(CutlineError):
    """No further request can succeed (a refused key, a model that will not load), so the job stops."""


class BadReplyError(Exception):
    """One request got no usable reply. It fails its own case and is not cached."""


class StoppedError(Exception):
    """The job ended before this request was answered."""


def as_text(value: Any) -> str:
    """States, instructions and descriptions may be any JSON. An object reads as one `name: value` line a field."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_inline(item)}" for name, item in value.items())
    if isinstance(value, list):
        return "\n".join(_inline(item) for item in value)
    return _inline(value)


def _inline(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Question:
    """One typed question. `options` maps each answer to its description, in the order asked."""

    type: QuestionType
    instructions: str
    options: dict[str, str]

    @classmethod
    def read(cls, name: str, asked: Any) -> Self:
        if not isinstance(asked, dict) or asked.get("type") not in ("noul", "choice", "score"):
            raise InputError(f"Question {name!r} has no known type.", remedy="Use noul (yes/no), choice or score.")
        kind, criteria, instructions = asked["type"], asked.get("criteria"), as_text(asked.get("instructions"))
        if kind == "noul":
            if not isinstance(criteria, dict | None):
                raise InputError(f"Cannot read the criteria of {name!r}.", remedy='Write {"true": ..., "false": ...}.')
            options = {answer: as_text((criteria or {}).get(answer)) for answer in (YES, NO)}
            if not instructions.strip() and not options[YES]:
                raise InputError(f"Question {name!r} asks nothing.", remedy="Give it `instructions`.")
        elif kind == "choice" and isinstance(criteria, dict):
            options = {key: as_text(description) for key, description in criteria.items()}
        elif kind == "score" and isinstance(criteria, list):
            options = {str(level): as_text(description) for level, description in enumerate(criteria)}
        else:
            form = '{"option": "description", ...}' if kind == "choice" else '["lowest level", ..., "highest level"]'
            raise InputError(f"Cannot read the options of question {name!r}.", remedy=f"Write `criteria` as {form}.")
        if len(options) < 2:
            raise InputError(f"Question {name!r} has fewer than two options.", remedy="List them under `criteria`.")
        return cls(kind, instructions, options)

    def option_texts(self) -> list[str]:
        """Each option as a model should read it. A level's number says nothing, so only its description is kept."""
        if self.type == "score":
            return [description or key for key, description in self.options.items()]
        return [f"{key}: {description}" if description else key for key, description in self.options.items()]


@dataclass(frozen=True)
class Request:
    """One state and its questions, exactly as they are sent."""

    state: Any
    questions: dict[str, Any]

    def typed(self) -> dict[str, Question]:
        return {name: Question.read(name, asked) for name, asked in self.questions.items()}

    def text(self) -> str:
        """The whole request, keeping the order of questions and options: models are sensitive to both."""
        return json.dumps([self.state, self.questions], ensure_ascii=False, separators=(",", ":"))


@dataclass(frozen=True)
class Answer:
    """The answer to one question; `error` is set where the model refused it or named no option."""

    type: QuestionType
    p: float | None = None
    choice: str | None = None
    probabilities: dict[str, float] | None = None
    confidence: float | None = None
    error: str | None = None
    bounded: bool = False  # of a yes/no answer: the host listed one label, and the other's probability is a bound

    @classmethod
    def from_shares(cls, question: Question, shares: Sequence[float]) -> Self:
        """From one probability per option, in the order asked."""
        return cls.checked(question, dict(zip(question.options, shares, strict=True)))

    @classmethod
    def checked(
        cls, question: Question, probabilities: Mapping[str, Any], *, choice: Any = None, confidence: Any = None
    ) -> Self:
        """From what a model served. Raises `BadReplyError` unless that is a distribution over the options asked."""
        shares = {key: _probability(value) for key, value in probabilities.items()}
        strangers = [key for key in (*shares, *([] if choice is None else [choice])) if key not in question.options]
        if strangers:
            raise BadReplyError(f"the reply names {str(strangers[0])[:80]!r}, which is not an option")
        total = sum(shares.values())
        if total > 1.01 + _ROUNDING_PER_OPTION * len(shares) or (total == 0 and question.type != "noul"):
            raise BadReplyError(f"the reply's probabilities total {total:.3g}")
        vendor = number(confidence)
        if question.type == "noul":
            return cls("noul", p=shares[YES], confidence=vendor)
        if choice is None and question.type == "choice":
            choice = max(shares, key=shares.__getitem__)
        return cls(question.type, choice=choice, probabilities=shares, confidence=vendor)

    def as_served(self) -> dict[str, Any]:
        """The System One form, which `cutline.policy` reads."""
        if self.error:
            return {"type": "refusal"}
        served = {"noul": self.p, "choice": self.choice, "probabilities": self.probabilities}
        served["confidence"] = self.confidence
        return {"type": self.type} | {name: value for name, value in served.items() if value is not None}


def number(value: Any) -> float | None:
    """A finite, non-negative JSON number, else None."""
    usable = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf
    return float(value) if usable else None


def _probability(value: Any) -> float:
    share = number(value)
    if share is None or share > 1:
        raise BadReplyError(f"the reply gives {str(value)[:80]} as a probability")
    return share


@dataclass(frozen=True)
class Reply:
    """What one request brought back; `error` is set where it failed as a whole."""

    answers: dict[str, Answer] = field(default_factory=dict)
    version: str | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    cost: float | None = None
    latency_ms: float | None = None
    truncated: bool | None = None
    error: str | None = None
    cached_tokens: float | None = None
    cache_write_tokens: float | None = None
    format: int = REPLY_FORMAT
    #: Where an older format reads differently today: exactly, or by an estimate of what it did not keep.
    reread: Literal["corrected", "estimated"] | None = None

    @property
    def problem(self) -> str | None:
        """Why the reply has no usable answer; None if it has one."""
        errors = [answer.error for answer in self.answers.values()]
        return self.error or (errors[0] if errors and all(errors) else None)

    def agrees_with(self, other: "Reply") -> bool:
        """Whether the two give the same probabilities, but for rounding."""

        def shares(reply: Reply) -> dict[tuple[str, str], float]:
            return {
                (name, option): share
                for name, answer in reply.answers.items()
                for option, share in (answer.probabilities or ({} if answer.p is None else {YES: answer.p})).items()
            }

        mine, theirs = shares(self), shares(other)
        return mine.keys() == theirs.keys() and all(abs(mine[key] - theirs[key]) < _SAME_SHARE for key in mine)

    def dumps(self) -> str:
        return json.dumps(vars(self) | {"answers": {name: vars(answer) for name, answer in self.answers.items()}})

    @classmethod
    def loads(cls, text: str) -> Self:
        record = {"format": 1} | json.loads(text)
        return cls(**record | {"answers": {name: Answer(**answer) for name, answer in record["answers"].items()}})
