"""From a number as served to a probability. `cutline.importers.values` takes the same steps in SQL, in order."""

import math
import re
import struct
from numbers import Real

SCALES = ("probability", "percent", "logprob", "logit")
#: A probability that was added up in low precision may end a hair outside its range.
SLACK = 1e-4
#: Multiplying by 2**13 + 1 and subtracting twice keeps 40 of a float's 53 bits.
SPLITTER = 8193.0
#: A lower logit is a probability of 0.
LOWEST_LOGIT = -700
#: A raw score is smaller than this, on either side of 0.
LARGEST_RAW = 1e299
#: The two ways to spell a 32-bit float: 0.7, and 0.699999988079071.
SHORT, FULL = "short", "full"
#: A grade with the top of its scale: 4/5, or 4 out of 5.
GRADE = r"^\s*(-?\d+(?:[.,]\d+)?)\s*(?:/|out of)\s*(\d+)\s*$"
_SINGLE = struct.Struct("f")


class Unusable(Exception):
    """The response gives no value; the message says why."""


def steady_exp(x: float) -> float:
    """exp(x) rounded to 40 bits, so that maths libraries that differ in the last bit give the same value."""
    value = math.exp(x)
    return value * SPLITTER - (value * SPLITTER - value)


def respelled(number: float, spelling: str) -> float:
    """A 32-bit float as the tuning data spelt it, so that a score that equals a threshold still does."""
    try:
        single: float = _SINGLE.unpack(_SINGLE.pack(number))[0]
    except OverflowError:
        return number
    if spelling == FULL:
        return single if math.isfinite(single) else number
    # Nine digits lie within 5e-9 of a number, and writing them out is slow.
    if number != single and (abs(number - single) > 5.1e-9 * abs(single) or number != float(f"{single:.9g}")):
        return number
    shorter = (float(f"{single:.{digits}g}") for digits in range(6, 9))
    return next((short for short in shorter if respelled(short, FULL) == single), float(f"{single:.9g}"))


def level_number(given: object, levels: tuple[str, ...]) -> float:
    """The place of a word among ordered words, from 0."""
    word = str(given).strip().lower()
    for place, level in enumerate(levels):
        if word == level.lower():
            return float(place)
    raise Unusable(f"{given!r:.40} is none of the levels {', '.join(levels)}")


def stands_for_none(given: object, missing: tuple[str, ...]) -> bool:
    """Whether it is one of the values that mean no score, as text or as a number: -1.0 is -1."""
    text = str(given).strip()
    return text in missing or any(as_number(text) == as_number(word) for word in missing)


def as_number(text: str) -> float:
    try:
        return float(text.replace("−", "-").replace(",", "."))
    except ValueError:
        return math.nan


def served_number(given: object, scale: str = "probability") -> float:
    """A number, or text that spells one. Percentages are divided in decimal; logs and logits are left alone."""
    value = math.nan
    try:
        if isinstance(given, str):
            value = _spelled(given, scale)
        elif isinstance(given, (float, Real)) and not isinstance(given, bool):
            value = _spelled(repr(float(given)), scale) if scale == "percent" else float(given)
    except (ValueError, OverflowError):
        pass
    if math.isnan(value):
        raise _not_on(scale, given)
    return value


def _spelled(text: str, scale: str) -> float:
    if scale == "raw" and (grade := re.match(GRADE, text)):
        text = grade[1]
    plain = text.strip().rstrip("% \u00a0\u202f").replace("−", "-").replace(",", ".")
    if scale != "percent" and "%" not in text:
        return float(plain)
    if scale in ("logprob", "logit", "raw"):
        return math.nan
    return float(plain) / 100 if "e" in plain.lower() else float(plain + "e-2")


def _not_on(scale: str, given: object) -> Unusable:
    name = {"percent": "percentage", "logprob": "log-probability", "raw": "number"}.get(scale, scale)
    return Unusable(f"{given!r:.40} is not a {name}")


def probability(given: object, scale: str = "probability") -> float:
    if scale == "probability" and type(given) is float and 0 <= given <= 1:
        return given
    value = served_number(given, scale)
    if scale == "logit":
        return 0.0 if value < LOWEST_LOGIT else 1 / (1 + steady_exp(-value))
    if scale == "logprob" and value <= SLACK:
        return steady_exp(min(value, 0.0))
    if scale == "logprob" or not -SLACK <= value <= 1 + SLACK:
        raise _not_on(scale, given)
    return min(max(value, 0.0), 1.0)


def distribution(listed: dict[object, object], scale: str) -> dict[str, float]:
    """Each option's probability. A null leaves its option out, and logits share a total of 1."""
    given = {str(option): value for option, value in listed.items() if value is not None}
    if scale != "logit":
        shares = {option: probability(value, scale) for option, value in given.items()}
        if listed and not any(shares.values()):
            raise Unusable("no option has any probability")
        return shares
    logits = [served_number(value, scale) for value in given.values()]
    peak = max(logits, default=math.inf)
    if listed and math.isinf(peak):
        raise Unusable("the highest logit is not a finite number")
    weights, total = [steady_exp(logit - peak) for logit in logits], 0.0
    for weight in weights:  # sum() compensates for rounding, and the importer's does not
        total += weight
    return {option: weight / total for option, weight in zip(given, weights, strict=True)}
