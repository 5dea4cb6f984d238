"""Reading lists, NumPy arrays and pandas or Polars columns, and refusing any that would give a wrong number."""

import pickle
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutline.importers.grid import quoted
from cutline.importers.values import NO_WORDS, YES_WORDS
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.errors import InputError
from cutline.schema.options import Option


def aligned(**given: object) -> dict[str, NDArray[Any]]:
    """Those that are not None, as flat arrays of one length. pandas objects must share their index."""
    import pandas as pd

    columns = {name: column(name, values) for name, values in given.items() if values is not None}
    if len({len(values) for values in columns.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(values):,}" for name, values in columns.items())
        raise InputError(f"The lengths differ: {lengths}.", remedy="Give one value for each case.")
    indexes = [(name, values.index) for name, values in given.items() if isinstance(values, pd.Series | pd.DataFrame)]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            remedy = "Align them, or if the rows are already in the same order, pass `.to_numpy()`."
            raise InputError(f"{indexes[0][0]} and {name} have different indexes.", remedy=remedy)
    return columns


def column(name: str, given: object) -> NDArray[Any]:
    """A flat array with no missing value."""
    import pandas as pd

    try:
        values = np.asarray(given)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.", remedy="Give one value for each case.") from None
    if values.dtype.kind == "U" and not isinstance(given, np.ndarray):
        values = np.asarray(given, dtype=object)  # NumPy spells a NaN among words as "nan"
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        remedy = "Give one value for each case." + " Of `predict_proba`, take `[:, 1]`." * (values.ndim == 2)
        raise InputError(f"{name} has the shape {values.shape}.", remedy=remedy)
    missing = pd.isna(values) | np.ravel(np.ma.getmask(given) if isinstance(given, np.ma.MaskedArray) else False)
    _refuse(name, missing, "missing", "Fill them in, or leave those cases out of every column.")
    return values


def numbers(name: str, values: NDArray[Any]) -> Floats:
    kind = values.dtype.kind
    if kind not in "biufO" or (kind == "O" and any(isinstance(value, str | bytes) for value in values)):
        raise InputError(f"{name} holds something other than numbers.", remedy="Convert it to floats.")
    try:
        found = values.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} holds something other than numbers.", remedy="Convert it to floats.") from None
    _refuse(name, ~np.isfinite(found), "infinite", "Clip them to a finite range.")
    return found


def weights(values: NDArray[Any]) -> Floats:
    found = numbers("sample_weight", values)
    _refuse("sample_weight", found < 0, "negative", "A weight is the number of cases that one stands for.")
    return found


def check_probabilities(name: str, scores: Floats, remedy: str) -> None:
    _refuse(name, (scores < 0) | (scores > 1), "not from 0 to 1", remedy)


def group_numbers(values: NDArray[Any]) -> Ints | None:
    """From 0; None if no group repeats."""
    import pandas as pd

    codes, names = pd.factorize(values)
    return codes.astype(np.int64) if len(names) < len(values) else None


def binary(values: NDArray[Any], positive: object) -> tuple[Bools, str | None, str | None]:
    """Which cases are positive; and the positive and the other label, unless they are a plain yes and no."""
    import pandas as pd

    codes, distinct = pd.factorize(values)
    labels = distinct.tolist()
    words = [str(label).lower() if isinstance(label, bool) else str(label) for label in labels]
    if len(labels) < 2:
        found = f"only the label {quoted(words)}" if labels else "no cases"
        raise InputError(f"y_true has {found}.", remedy="A threshold needs both positives and negatives.")
    if len(labels) > 2:
        remedy = "To catch one of them, pass `y_true == label`. The labels come first, then the scores."
        raise InputError(f"y_true has {len(labels):,} different values, such as {quoted(words[:4])}.", remedy=remedy)
    yes = yes_among(labels)
    if positive is None and yes is None and set(labels) != {-1, 1}:
        remedy = f"Name the one that y_score is the score of with {Option('positive')}."
        raise InputError(f"Which of {quoted(words)} is positive?", remedy=remedy)
    if positive is not None and positive not in labels:
        raise InputError(f"y_true has no label {positive!r}.", remedy=f"It has {labels[0]!r} and {labels[1]!r}.")
    code = yes if positive is None and yes is not None else labels.index(1 if positive is None else positive)
    return (codes == code, None, None) if code == yes else (codes == code, words[code], words[1 - code])


def yes_among(labels: list[Any]) -> int | None:
    """The place of yes, where two labels are a plain yes and no."""
    yes, no = ([str(label).strip().lower() in known for label in labels] for known in (YES_WORDS, NO_WORDS))
    return yes.index(True) if any(yes) and any(no) else None


def copies(rows: Any) -> Ints | None:
    """Group numbers for the identical rows of a table, a sparse matrix or a list of inputs; None if none repeats."""
    import pandas as pd

    if hasattr(rows, "tocsr"):
        matrix = rows.tocsr().sorted_indices()
        rows = [(matrix.indices[a:b].tobytes(), matrix.data[a:b].tobytes()) for a, b in pairwise(matrix.indptr)]
    if isinstance(rows, list | tuple):
        return group_numbers(np.array([pickle.dumps(row) for row in rows], dtype=object))
    table = pd.DataFrame((values := np.asarray(rows)).reshape(len(values), -1))
    if table.empty:
        return None
    table = table.astype(str) if values.dtype == object else table
    return group_numbers(pd.util.hash_pandas_object(table, index=False).to_numpy())


def _refuse(name: str, bad: Bools, what: str, remedy: str) -> None:
    if count := np.count_nonzero(bad):
        are = "1 value that is" if count == 1 else f"{count:,} values that are"
        raise InputError(f"{name} has {are} {what}, the first at position {np.argmax(bad)}.", remedy=remedy)
