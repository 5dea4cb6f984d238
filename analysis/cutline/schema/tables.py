"""The stored tables. Each maps a column to its DuckDB type; `docs/workspace.md` says what the columns mean.

Rows handed to the workspace may leave out any column that is not part of the key.
"""

from typing import Literal, TypeAlias

from cutline.policy import signals

QuestionType: TypeAlias = Literal["noul", "choice", "score"]

BASE_VARIANT = "base"
DEFAULT_LABELS = "gold"
#: Stored as the question of a row that names none. It reads as its track's only question, else as the default.
UNNAMED = ""
DEFAULT_QUESTION = signals.DEFAULT_QUESTION
#: How yes and no are stored in `gold` and `choice`.
YES, NO = "true", "false"

_SLICES = "MAP(VARCHAR, VARCHAR)"
_PICK = "STRUCT(role VARCHAR, name VARCHAR, kind VARCHAR, choice VARCHAR, p DOUBLE, confidence DOUBLE, correct BOOLEAN)"

COLUMNS: dict[str, dict[str, str]] = {
    "cases": {
        "track": "VARCHAR",
        "id": "VARCHAR",
        "declared": "BOOLEAN",  # false where the row only carries fields that stood beside an answer
        "state": "VARCHAR",  # text, or JSON as text
        "group": "VARCHAR",
        "split": "VARCHAR",
        "slices": _SLICES,
        "time": "TIMESTAMP",  # in UTC
        "weight": "DOUBLE",  # how many cases of the traffic this one stands for
    },
    "questions": {
        "track": "VARCHAR",
        "id": "VARCHAR",
        "question": "VARCHAR",
        "type": "VARCHAR",
        "instructions": "VARCHAR",
        "options": "VARCHAR[]",  # in the order asked; "0", "1", ... for a score question; null if not stated
    },
    "labels": {
        "track": "VARCHAR",
        "id": "VARCHAR",
        "question": "VARCHAR",
        "label_set": "VARCHAR",
        "gold": "VARCHAR",  # never null
        "gold_alt": "VARCHAR[]",
        "assigned": "VARCHAR[]",  # the models that a file's model column names for this case; null means all
    },
    "answers": {
        "track": "VARCHAR",
        "id": "VARCHAR",
        "question": "VARCHAR",  # null where the whole request failed
        "model": "VARCHAR",
        "variant": "VARCHAR",
        "type": "VARCHAR",
        "p": "DOUBLE",  # p(yes) of a yes/no answer
        "raw": "DOUBLE",  # in place of `p`: a score in its own units
        "lower": "BOOLEAN",  # whether a lower raw score means yes; null unless the answers are raw
        "choice": "VARCHAR",  # the served choice or hard label, if there was one
        "options": "VARCHAR[]",  # as served; possibly only the top few
        "probabilities": "DOUBLE[]",  # one per option
        "confidence": "DOUBLE",  # the vendor's field
        "error": "VARCHAR",  # null exactly when the answer is usable
        "withdraws": "BOOLEAN",  # of an unscored answer: it is the model's own, and supersedes an earlier score
        # The request's own columns, repeated on each of its answers.
        "request": "BIGINT",  # the same for the answers of one request, within one import
        "version": "VARCHAR",
        "input_tokens": "DOUBLE",
        "output_tokens": "DOUBLE",
        "cached_tokens": "DOUBLE",  # of the input tokens, those read from the host's prompt cache
        "cache_write_tokens": "DOUBLE",  # ... and those written to it
        "cost": "DOUBLE",
        "latency_ms": "DOUBLE",
        "truncated": "BOOLEAN",
    },
    "counts": {
        "track": "VARCHAR",
        "id": "VARCHAR",  # of the row, which is many requests
        "question": "VARCHAR",
        "model": "VARCHAR",
        "variant": "VARCHAR",
        "type": "VARCHAR",
        "day": "VARCHAR",  # as in 2026-03-02; empty if unknown
        "slices": _SLICES,
        "version": "VARCHAR",
        "p": "DOUBLE",  # the lowest of their scores; null, as is `raw`, if the requests failed
        "raw": "DOUBLE",
        "lower": "BOOLEAN",
        "highest": "DOUBLE",  # null if the scores were rounded down
        "count": "BIGINT",
    },
    "steps": {
        "track": "VARCHAR",
        "model": "VARCHAR",
        "task": "VARCHAR",
        "step": "BIGINT",
        "split": "VARCHAR",
        "action": "VARCHAR",
        "effect": "VARCHAR",
        "picks": f"{_PICK}[]",
        "risk": "DOUBLE",
        "gold_risky": "BOOLEAN",
        "holds": "VARCHAR[]",
        "correct": "BOOLEAN",
        "ms": "DOUBLE",
        "fallback_correct": "BOOLEAN",
        "fallback_ms": "DOUBLE",
        "version": "VARCHAR",
        "state": "VARCHAR",
        "slices": _SLICES,
    },
}

KEYS: dict[str, tuple[str, ...]] = {
    "cases": ("track", "id"),
    "questions": ("track", "id", "question"),
    "labels": ("track", "id", "question", "label_set"),
    "answers": ("track", "id", "question", "model", "variant"),
    "counts": ("track", "id"),
    "steps": ("track", "model", "task", "step"),
}
#: The newest import that counts one of these takes the place of the others.
COUNTED_DAY = "track, question, model, day"
