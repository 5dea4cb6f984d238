"""A cut's signal from the importer's columns for an answer, in DuckDB. It mirrors `cutline.policy.signals`."""

from cutline.policy import Calibrator
from cutline.policy.signals import DECIMALS, GRID, NEARLY_WHOLE, NO_WORDS, WHOLE, YES_WORDS, Reading
from cutline.policy.targets.dialects import DUCKDB
from cutline.policy.targets.scores import Score
from cutline.schema.engine import literal, literals
from cutline.schema.tables import NO, YES

#: Adding this and taking it away again rounds a half to the even number, as Python does.
_WHOLE_FLOATS = "6755399441055744e0"
MACROS = f"""
    CREATE TEMP MACRO rint(x) AS (x + {_WHOLE_FLOATS}) - {_WHOLE_FLOATS};
    CREATE TEMP MACRO snap(x) AS rint(x * {GRID:e}) / {GRID:e};
    CREATE TEMP MACRO complement(p) AS CASE WHEN rint(p * {DECIMALS:e}) / {DECIMALS:e} = p
        THEN ({DECIMALS:e} - rint(p * {DECIMALS:e})) / {DECIMALS:e} ELSE 1 - p END"""


def signal_sql(score: Score) -> str:
    """It rises with the positive class, and is null where the answer gives none."""
    calibrator = score.rule.calibrator
    if calibrator is None or calibrator.method == "temperature":
        return _uncalibrated(score, calibrator)
    return _bound(_uncalibrated(score, None), "x", f"snap({_calibrated(calibrator)})")


def _bound(value: str, name: str, body: str) -> str:
    """A list of one works the value out once, however often the body names it."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def _calibrated(calibrator: Calibrator) -> str:
    number = DUCKDB.double
    if calibrator.method == "platt":
        p = f"least(greatest(x, {number(calibrator.floor)}), {number(1 - calibrator.floor)})"
        line = f"{number(calibrator.slope)} * {'x' if calibrator.raw else f'ln({p} / (1 - {p}))'}"
        return f"CASE WHEN x IS NOT NULL THEN (1 + tanh(({line} + {number(calibrator.intercept)}) / 2)) / 2 END"
    x, y = calibrator.x, calibrator.y

    def piece(low: int, high: int) -> str:
        """By halving. A value's place is the number of knots that it reaches, here from `low` to `high`."""
        if low < high:
            middle = (low + high) // 2
            return f"CASE WHEN x < {number(x[middle])} THEN {piece(low, middle)} ELSE {piece(middle + 1, high)} END"
        if low in (0, len(x)):
            return number(y[-1 if low else 0])
        slope = (y[low] - y[low - 1]) / (x[low] - x[low - 1])
        return f"{number(slope)} * (x - {number(x[low - 1])}) + {number(y[low - 1])}"

    return f"CASE WHEN x IS NOT NULL THEN {piece(0, len(x))} END"


def _uncalibrated(score: Score, temperature: Calibrator | None) -> str:
    signal, reading, positive = score.rule.signal, score.reading, literal(score.positive)
    if signal == "vendor":
        return "CASE WHEN confidence BETWEEN -1e-4 AND 1.0001e0 THEN least(greatest(confidence, 0), 1) END"
    if reading.raw:
        return f"raw * {reading.raw * (1 if score.positive == YES else -1)}"
    if score.question_type == "noul":
        listed = (
            f"probabilities[list_position(list_transform(options, lambda o: {_side('o', reading)}), '{word}')]"
            for word in (YES, NO)
        )
        yes = "coalesce(p, {}, complement({}))".format(*listed)
        hard = f"({_side('choice', reading)} = {positive})::DOUBLE"
        if signal == "score" and not temperature:
            return f"coalesce({yes if score.positive == YES else f'complement({yes})'}, {hard})"
        options, shares = f"['{YES}', '{NO}']", f"CASE WHEN {yes} IS NOT NULL THEN [{yes}, complement({yes})] END"
        alone = "NULL"
    else:
        options, shares = _with_other(reading)
        # A lone score is the positive or the top option's probability, as in the exported SQL.
        alone = {"score": f"coalesce(p, (choice = {positive})::DOUBLE)", "confidence": "p"}.get(signal, "NULL")
    if temperature:
        alone, shares = "NULL", _bound(shares, "listed", _tempered(temperature))
    total, second = "list_sum(shares)", "list_reverse_sort(shares)[2]"
    surprise = f"list_sum(list_transform(shares, lambda q: CASE WHEN q > 0 THEN q / {total} * ln(q / {total}) END))"
    of_shares = {
        "score": f"coalesce(shares[list_position({options}, {positive})], CASE WHEN {total} >= {WHOLE}e0 THEN 0 END)",
        "confidence": "list_max(shares)",
        "margin": f"snap(list_max(shares) - coalesce({second}, CASE WHEN shares[1] >= {WHOLE}e0 THEN 0 END))",
        "entropy": f"CASE WHEN {total} >= {NEARLY_WHOLE}e0 THEN snap(exp({surprise})) END",
    }[signal]
    return f"coalesce({_bound(shares, 'shares', of_shares)}, CASE WHEN probabilities IS NULL THEN {alone} END)"


def _side(word: str, reading: Reading) -> str:
    yes, no = (
        literals([*words, *([own.lower()] if own else [])])
        for words, own in ((YES_WORDS, reading.yes), (NO_WORDS, reading.no))
    )
    return f"""CASE WHEN {word} = '{NO}' THEN '{NO}' WHEN lower({word}) IN ({yes}) THEN '{YES}'
        WHEN lower({word}) IN ({no}) THEN '{NO}' END"""


def _with_other(reading: Reading) -> tuple[str, str]:
    if not reading.two_options:
        return "options", "probabilities"
    first, second = map(literal, reading.two_options)
    lone = f"len(options) = 1 AND options[1] IN ({first}, {second})"
    other = f"CASE options[1] WHEN {first} THEN {second} ELSE {first} END"
    return (
        f"CASE WHEN {lone} THEN [options[1], {other}] ELSE options END",
        f"CASE WHEN {lone} THEN [probabilities[1], complement(probabilities[1])] ELSE probabilities END",
    )


def _tempered(calibrator: Calibrator) -> str:
    floor, temperature = map(DUCKDB.double, (calibrator.floor, calibrator.temperature))
    weight = f"exp((ln(greatest(q, {floor})) - ln(greatest(list_max(listed), {floor}))) / {temperature})"
    shares = "list_transform(weights, lambda w: snap(w / list_sum(weights)))"
    tempered = _bound(f"list_transform(listed, lambda q: {weight})", "weights", shares)
    return f"CASE WHEN list_sum(listed) >= {NEARLY_WHOLE}e0 THEN {tempered} END"
