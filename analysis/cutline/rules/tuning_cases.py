"""What a policy records of its tuning cases, so that any workspace can tell newer cases from them.

That is their latest time, and a Bloom filter of each one's id and score. It holds no text. The few new cases that the
filter takes for old ones are picked by a hash, so the rest are as random a sample as before.
"""

import math
from base64 import b64decode, b64encode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutline.rules.preset import Outcomes
from cutline.schema.arrays import Bools
from cutline.stats.bloom import bloom_filter, may_hold, mixed

#: Beyond about this many cases, the filter covers only the share with the lowest hashes.
MOST_KEYS = 20_000
#: Scores are coarse if two cases share one this often. A match with a reused id may then be chance.
COARSE = 0.01


def remember(tuned_on: Outcomes) -> dict[str, Any]:
    rows, times, ids = tuned_on.answered & tuned_on.labelled, tuned_on.cases.times, tuned_on.cases.id_hashes
    keys = np.sort(_keys(tuned_on, ids)[rows])
    keys = keys[np.diff(keys, prepend=keys[:1] + np.uint64(1)) > 0]  # `np.unique` hashes, which is ten times slower
    covered = min(1.0, MOST_KEYS / max(len(keys), 1))
    keys = keys[_within(keys, covered)]
    return {
        "latest": float(times[rows].max())
        if times is not None and np.isfinite(times[rows].sum()) and len(keys)
        else None,
        "ids": ids is not None,
        "covered": covered,
        "keys": len(keys),
        "filter": b64encode(bloom_filter(keys)).decode(),
    }


def unseen_cases(data: dict[str, Any], now: Outcomes) -> Bools | None:
    """The cases that a rule with this `data` cannot have been tuned on; None if they cannot be told from the rest."""
    labelled, everything = now.answered & now.labelled, np.ones(now.cases.n, dtype=bool)
    try:
        record = data["tuning_cases"]
        keys, covered = _keys(now, now.cases.id_hashes if record["ids"] else None), float(record["covered"])
        (found, chance), size = may_hold(b64decode(record["filter"]), keys), int(record["keys"])
        times, latest = now.cases.times, record["latest"]
        later = ~everything if times is None or latest is None else times > float(latest)
    except (KeyError, TypeError, ValueError, IndexError):
        size = data["cases"] if isinstance(data.get("cases"), int) else 0
        return everything if not size or np.count_nonzero(labelled) < size else None
    tested = labelled & ~later & _within(keys, covered)
    by_chance, matches = chance * len(np.unique(keys[tested])), len(np.unique(keys[tested & found]))
    if matches <= by_chance + 4 * math.sqrt(by_chance):
        return everything
    shares = np.unique(now.values[tested], return_counts=True)[1] / np.count_nonzero(tested)
    all_here = record["ids"] and matches >= size
    if covered < 0.25 or (not all_here and shares @ shares - 1 / np.count_nonzero(tested) > COARSE):
        return later if later.any() else None
    return later | (_within(keys, covered) & ~found)


def _keys(outcomes: Outcomes, ids: NDArray[np.uint64] | None) -> NDArray[np.uint64]:
    """Scores are taken as 32-bit floats, which a trip through another file format leaves as they are."""
    with np.errstate(over="ignore"):
        scores = mixed((outcomes.values + 0.0).astype(np.float32).view(np.uint32).astype(np.uint64) + np.uint64(1))
    return scores if ids is None else mixed(ids ^ scores)


def _within(keys: NDArray[np.uint64], share: float) -> Bools:
    return (keys >> np.uint64(32)) < share * 2**32
