"""From one raw System One response to the number that a threshold is compared with."""

import math
from numbers import Real
from typing import Any, NamedTuple

from .calibrator import Calibrator
from .listed_answers import by_name
from .served import (
    LARGEST_RAW,
    Unusable,
    distribution,
    level_number,
    probability,
    respelled,
    served_number,
    stands_for_none,
)

SIGNALS = ("score", "confidence", "margin", "entropy", "vendor")
#: The name of a question that came without one.
DEFAULT_QUESTION = "decision"
YES_WORDS, NO_WORDS = ("true", "yes", "1", "1.0"), ("false", "no", "0", "0.0")
#: Further spellings that a file's yes/no fields may have.
LOOSE_YES, LOOSE_NO = ("1,0", "y", "t"), ("0,0", "n", "f")
#: As a response's `error`, these report none.
NO_ERROR = ("", "false", "0", "0.0", "none", "null", "ok", "{}", "[]")
#: Where a response states its version, best first.
VERSION_FIELDS = ("version", "routing.model", "model")

#: Listed probabilities that total this leave nothing but rounding for an option that is not listed.
WHOLE = 0.9899
#: ... and this is near enough for a figure that needs them all, such as the entropy.
NEARLY_WHOLE = 0.9499
#: Derived signals are rounded to 12 decimals, so that no maths library's last bit can move a case across a threshold.
GRID = 1e12
DECIMALS = 1e15


class Reading(NamedTuple):
    """How the tuning data was read, where a response does not say."""

    scale: str = "probability"
    yes: str | None = None  # the track's own words
    no: str | None = None
    two_options: tuple[str, ...] = ()  # a choice's only two: one's probability gives the other's
    raw: int = 0  # for a score in its own units: 1 if a higher one means yes, -1 if a lower one does
    levels: tuple[str, ...] = ()  # a raw score's ordered words, the lowest first
    float32: str | None = None  # `served.SHORT` or `served.FULL`, where the scores were 32-bit floats
    classes: tuple[str, ...] = ()  # the gold's names for the classes that the model numbers from 0
    missing_scores: tuple[str, ...] = ()  # what the model gives for no score, such as -1

    @classmethod
    def of(cls, facts: dict[str, Any], model: str) -> "Reading":
        """From one track's entry in a rule's `options.reading`."""
        return cls(
            facts.get("scales", {}).get(model, "probability"),
            facts.get("yes"),
            facts.get("no"),
            tuple(facts.get("two_options", ())),
            {"higher": 1, "lower": -1}.get(facts.get("raw", {}).get(model), 0),
            tuple(facts.get("levels", {}).get(model, ())),
            facts.get("float32", {}).get(model),
            tuple(facts.get("classes", {}).get(model, ())),
            tuple(facts.get("missing_scores", {}).get(model, ())),
        )

    def scale_options(self) -> dict[str, Any]:
        """Its scale, as the options of `cutline import`."""
        scale = "raw" if self.raw else self.scale
        return {"scale": scale, "lower_is_positive": self.raw < 0, "levels": list(self.levels)}

    def named(self, options: list[str]) -> list[str]:
        """Each option under the gold's name for it, as `importers.columns.words.class_names` gives it."""
        known = {name.lower(): name for name in self.classes}
        known |= {f"{prefix}{place}": name for place, name in enumerate(self.classes) for prefix in ("", "label_")}
        if set(options) <= set(self.classes):
            return options
        return [known.get(option.lower().removesuffix(".0"), option) for option in options]

    def spelt(self, given: object) -> object:
        """A served number as the tuning data would have spelt it. Raises for one that means no score."""
        if self.missing_scores and stands_for_none(given, self.missing_scores):
            raise Unusable(f"{given!r:.40} stands for no score")
        if type(given) is float:
            return respelled(given, self.float32) if self.float32 else given
        if self.float32 is None or isinstance(given, bool) or not isinstance(given, (float, str, Real)):
            return given
        try:
            return respelled(float(given), self.float32)
        except (ValueError, OverflowError):
            return given

    def side(self, word: str) -> str | None:
        lowered = word.lower()
        if word != "false" and self.yes and lowered == self.yes.lower():
            return "true"
        return yes_or_no(word) or ("false" if self.no and lowered == self.no.lower() else None)


PLAIN = Reading()


class Answer(NamedTuple):
    prediction: str
    probabilities: dict[str, float]  # empty for a hard label
    vendor: object
    raw: float | None = None  # a raw score, negated if need be so that higher means yes; it has no prediction
    served: object = None  # its number, or its options' numbers, on the model's own scale


def yes_or_no(word: str) -> str | None:
    lowered = word.lower()
    return "true" if lowered in YES_WORDS else "false" if lowered in NO_WORDS else None


def complement(p: float) -> float:
    digits = round(p * DECIMALS)
    return (DECIMALS - digits) / DECIMALS if digits / DECIMALS == p else 1 - p


def snap(value: float) -> float:
    return round(value * GRID) / GRID


def unwrap(response: object) -> dict[str, Any]:
    """The body of a successful response, out of the envelope that some hosts put round it."""
    if not isinstance(response, dict):
        raise Unusable("there is no response")
    if response.get("ok") is not True and _failed(response):
        raise Unusable("the request failed")
    if "answers" in response:
        answers = response["answers"]
        return response | {"answers": by_name(answers)} if isinstance(answers, list) else response
    holders = (value for value in response.values() if isinstance(value, dict) and "answers" in value)
    inner = next(holders, None) or response.get("result") or response.get("response")
    if isinstance(inner, dict):
        inner = inner | {
            k: response[k] for k in ("ok", "version", "routing", "model") if k in response and inner.get(k) is None
        }
    return unwrap(inner) if inner else response


def _failed(response: dict[str, Any]) -> bool:
    """`ok` decides; without it, an envelope's `success` or any `error` does."""
    if ok := _stated(response.get("ok")):
        return ok == "false"
    if "answers" not in response and _stated(response.get("success")) == "false":
        return True
    return (error := response.get("error")) is not None and str(error).strip().lower() not in NO_ERROR


def _stated(value: object) -> str | None:
    if value is None or isinstance(value, bool):
        return None if value is None else "true" if value else "false"
    word = str(value).strip().lower()
    return yes_or_no(word) or ("true" if word in LOOSE_YES else "false" if word in LOOSE_NO else None)


def served_version(body: dict[str, Any]) -> str | None:
    """The first of `VERSION_FIELDS` that is not blank."""
    if (version := body.get("version")) is not None and (text := str(version).strip()):
        return text
    routing = body.get("routing")
    if isinstance(routing, dict) and (version := routing.get("model")) is not None and (text := str(version).strip()):
        return text
    return None if (version := body.get("model")) is None else str(version).strip() or None


def read_answer(body: dict[str, Any], question: str | None, *, yes_no: bool, reading: Reading = PLAIN) -> Answer:
    """The answer to `question`; to the only question there is, if the tuning data or the response names none."""
    answers = body.get("answers")
    if not isinstance(answers, dict):
        raise Unusable("the response has no answers")
    unnamed = len(answers) == 1 and (question in (None, DEFAULT_QUESTION) or "" in answers)
    answer = next(iter(answers.values())) if unnamed else answers.get(question)
    if not isinstance(answer, dict) or (kind := str(answer.get("type") or "").strip().lower()) == "refusal":
        raise Unusable(f"question {question!r} was not answered" if question else "there is not exactly one answer")
    if reading.raw:
        score = _raw_score(answer, reading)
        level = reading.levels[int(score)] if reading.levels else score
        return Answer("", {}, answer.get("confidence"), reading.raw * score, level)
    choice = answer.get("choice")
    if choice is not None:
        choice = str(choice).lower() if isinstance(choice, bool) else str(choice)
        if "\n" in choice and not answer.get("probabilities"):
            choice = choice.strip().partition("\n")[0].strip()  # a verdict, and then a line of categories
        if reading.classes:
            choice = _named_choice(choice, answer, reading)
    if yes_no:
        p = answer.get("probability") if answer.get("noul") is None else answer["noul"]
        if p is not None and kind in ("", "noul"):
            kind, yes = "noul", probability(served := reading.spelt(p), reading.scale)
            probabilities = {"true": yes, "false": complement(yes)}
        else:
            probabilities = _two_sides(distribution(served := _listed(answer, kind, reading), reading.scale), reading)
        likelier = ("true" if probabilities["true"] >= 0.5 else "false") if probabilities else None
        choice = (choice and (_stated(choice) if kind == "noul" else reading.side(choice))) or likelier
    else:
        served = _listed(answer, kind, reading)
        probabilities = _with_other(distribution(served, reading.scale), reading.two_options)
        if choice is None and probabilities:
            choice = max(probabilities, key=probabilities.__getitem__)
        elif choice is None and kind != "choice" and answer.get("score") is not None:
            choice = _nearest_level(served_number(answer["score"]))
    if choice is None:
        raise Unusable("the answer has no probability or choice")
    return Answer(choice, probabilities, answer.get("confidence"), None, served)


def _named_choice(choice: str, answer: dict[str, Any], reading: Reading) -> str:
    """Where classes count from 1, a choice of 1 could be the first or the second. Its probabilities tell."""
    if choice.isdecimal() and choice in reading.classes:
        if not (listed := distribution(_listed(answer, "", reading), reading.scale)):
            raise Unusable(f"the choice {choice} could count from 0 or from 1")
        return max(listed, key=listed.__getitem__)
    return reading.named([choice])[0]


def _raw_score(answer: dict[str, Any], reading: Reading) -> float:
    keys = ("noul", "probability", "score", "choice") if reading.levels else ("noul", "probability", "score")
    given = next((answer[key] for key in keys if answer.get(key) is not None), None)
    if reading.levels:
        if given is None:  # or it would be taken for a level called "none"
            raise Unusable("the answer has no level")
        return level_number(reading.spelt(given), reading.levels)
    if abs(value := served_number(reading.spelt(given), "raw")) >= LARGEST_RAW:
        raise Unusable(f"{given!r:.40} is not a finite score")
    return value


def _listed(answer: dict[str, Any], kind: str, reading: Reading) -> dict[object, object]:
    listed = answer.get("probabilities") or {}
    if isinstance(listed, list) and (kind != "choice" or reading.classes):
        listed = dict(enumerate(listed))  # levels, from 0
    if not isinstance(listed, dict):
        raise Unusable("the probabilities are malformed")
    if reading.classes:
        listed = dict(zip(reading.named(list(map(str, listed))), listed.values(), strict=True))
    if reading.float32 or reading.missing_scores:
        listed = {option: reading.spelt(value) for option, value in listed.items()}
    return listed


def _nearest_level(level: float) -> str | None:
    """For an ordered answer that gives only its expected level. Halves round away from zero."""
    return str(int(math.copysign(math.floor(abs(level) + 0.5), level))) if abs(level) < 1e6 else None


def _two_sides(listed: dict[str, float], reading: Reading) -> dict[str, float]:
    sides = {reading.side(option): value for option, value in reversed(listed.items())}
    if "true" in sides:
        return {"true": sides["true"], "false": complement(sides["true"])}
    return {"true": complement(sides["false"]), "false": sides["false"]} if "false" in sides else {}


def _with_other(listed: dict[str, float], pair: tuple[str, ...]) -> dict[str, float]:
    if len(listed) != 1 or (option := next(iter(listed))) not in pair:
        return listed
    return listed | {pair[option == pair[0]]: complement(listed[option])}


def signal_value(answer: Answer, signal: str, positive: str | None, calibrator: Calibrator | None) -> float:
    """It rises with the positive class, so a raw score may come back negated."""
    if calibrator is None:
        return _uncalibrated(answer, signal, positive)
    if calibrator.method != "temperature":
        return snap(calibrator.map(_uncalibrated(answer, signal, positive)))
    tempered = map(snap, calibrator.temper(_all_of(answer)))
    return _uncalibrated(
        answer._replace(probabilities=dict(zip(answer.probabilities, tempered, strict=True))), signal, positive
    )


def _uncalibrated(answer: Answer, signal: str, positive: str | None) -> float:
    listed = answer.probabilities
    if signal == "vendor":
        return probability(answer.vendor)
    if signal == "score":
        if answer.raw is not None:
            return answer.raw if positive == "true" else -answer.raw
        if not listed:
            return float(answer.prediction == positive)
        if positive in listed or sum(listed.values()) >= WHOLE:
            return listed.get(positive or "", 0.0)
        raise Unusable(f"option {positive!r} is not among the probabilities given")
    if not listed:
        raise Unusable("the answer has no probabilities")
    if signal == "confidence":
        return max(listed.values())
    if signal == "margin":
        ranked = sorted(listed.values(), reverse=True)
        if len(ranked) == 1 and ranked[0] < WHOLE:
            raise Unusable("the answer gives no second probability")
        return snap(ranked[0] - (ranked[1] if len(ranked) > 1 else 0.0))
    total = sum(_all_of(answer))
    return snap(math.exp(sum(p / total * math.log(p / total) for p in listed.values() if p > 0)))


def _all_of(answer: Answer) -> list[float]:
    values = list(answer.probabilities.values())
    if sum(values) < NEARLY_WHOLE:
        raise Unusable("the answer gives only its top few probabilities")
    return values
