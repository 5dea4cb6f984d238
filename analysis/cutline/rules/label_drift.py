"""Withholds a certificate whose labelled cases get worse with time: it would be false for today's traffic."""

from datetime import UTC, datetime

import numpy as np

from cutline.rules.goals import Goal, Limit
from cutline.rules.knob import Knob
from cutline.schema.arrays import Bools, Floats
from cutline.schema.options import Option
from cutline.stats.certify import one_per_group
from cutline.stats.sweep import Sweep
from cutline.stats.traffic import DAY
from cutline.stats.trend import rising_p_value

#: Steady labels lose their certificate this often, over all of a rule's tests.
LEVEL = 0.01
#: The shares of the oldest cases that are left out in turn, in search of a steady stretch.
_DROPPED = np.arange(1, 20) / 20


def drift_obstacle(knob: Knob, goal: Goal, stop: int, times: Floats | None, *, knobs: int, seed: int) -> str:
    """Why the certified `stop` cannot be trusted today, and what to do; empty if it can."""
    if times is None:
        return ""
    timed, level = ~np.isnan(times) & ~np.isnan(knob.values), LEVEL / knobs / len(goal.limits)

    def worsening(rows: Bools, threshold: float) -> list[Limit]:
        return [limit for limit in goal.limits if _p_value(knob, limit, times, rows, threshold) <= level]

    if not (limits := worsening(timed, knob.sweep.levels[stop])):
        return ""
    problem = (
        f"The labels span a drift: {limits[0].metric.quantity} gets worse with time, so older cases would mislead."
    )
    unit = DAY if np.ptp(times[timed]) > 10 * DAY else 60
    for start in np.unique(np.ceil(np.quantile(times[timed], _DROPPED) / unit) * unit):
        recent = timed & (times >= start)
        sweep = Sweep.of(recent, knob.values, knob.truth, knob.groups)
        if (best := goal.stop(sweep, seed=seed)) is not None and not worsening(recent, sweep.levels[best]):
            since = datetime.fromtimestamp(start, UTC).strftime("%Y-%m-%dT%H:%M").removesuffix("T00:00")
            return f"{problem} The latest {sweep.n:,} show none: certify on those with {Option('since', since)}."
    return f"{problem} No recent stretch is both steady and large enough. Label more of the latest traffic."


def _p_value(knob: Knob, limit: Limit, times: Floats, rows: Bools, threshold: float) -> float:
    """Positives must not sink, nor negatives rise; among the cases acted on, the wrong ones must not grow commoner."""
    if (side := limit.metric.only_class) is None:
        rows, harm = rows & (knob.values >= threshold), (~knob.truth).astype(float)
    else:
        rows, harm = rows & (knob.truth == side), -knob.values if side else knob.values
    counted = np.flatnonzero(rows)
    if knob.groups is not None:
        counted = counted[one_per_group(knob.groups[counted])]
    return rising_p_value(times[counted], harm[counted])
