"""Walks a path of ever cheaper routes on cases that did not lay it, and stops at the first that fails its margin.

The order is fixed before these labels are read, so the path costs no further risk. A route must pass against every
model, which needs no share of the risk for each: it is wrongly certified only if it wrongly passes against the best.

Failed answers count as the policy treats them. A case that an early model was never asked may have been left out at
random or for being hard, so a route must pass both without such cases and with them escalated.
Copies of a text may be one case or a common request, so it must pass both with one of them and with them all.
"""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from cutline.rules.label_drift import LEVEL
from cutline.schema.arrays import Bools
from cutline.stats.certify import one_per_group
from cutline.stats.margin import within_margin
from cutline.stats.masks import Mask, all_of
from cutline.stats.routes import Contender, Route, ends_known, ends_right
from cutline.stats.trend import rising_p_value
from cutline.store.sample import Sample


class MarginWalk:
    """`asked` marks the cases that each contender answered or failed on."""

    def __init__(
        self,
        sample: Sample,
        unseen: Bools,
        contenders: Sequence[Contender],
        asked: Sequence[Bools],
        margin: float,
        risk: float,
        seed: int,
        *,
        copies_apart: bool = False,
    ) -> None:
        self.sample, self.contenders, self.margin, self.risk = sample, contenders, margin, risk
        self.counted = np.flatnonzero(unseen & np.logical_or.reduce(asked))
        if (groups := sample.declared_groups if copies_apart else sample.groups) is not None:
            self.counted = np.sort(self.counted[one_per_group(groups[self.counted], seed=seed)])
        self._apart: MarginWalk | None = None
        if groups is not sample.declared_groups:  # on every case, since the split keeps a text's copies on one side
            self._apart = MarginWalk(sample, unseen | True, contenders, asked, margin, risk, seed, copies_apart=True)
        rows_counted = np.zeros(len(unseen), dtype=bool)
        rows_counted[self.counted] = True
        self._counted = [contender.on(rows_counted) for contender in contenders]
        self._times = None if sample.times is None else sample.times[self.counted]
        self._asked: list[Mask] = [True if own.all() else own[self.counted] for own in asked]
        self._singles = [contender.correct for contender in self._counted]

    def along(self, path: Sequence[Route], best: int, allowed: Sequence[Bools] | None) -> tuple[list[Route], str]:
        """The certified routes, the cheapest first; or why there are none."""
        faults = " ".join(fault.message for fault in self.sample.damage)
        if obstacle := faults or self.sample.sampling.obstacle(within=None):
            return [], obstacle
        passed = [route for route in takewhile(self._passes, path) if self._keeps_budget(route, allowed)]
        if not passed:
            remedy = "Label more, or widen the margin." if allowed is None else "Label more, or loosen a limit."
            return [], f"It was tested on {len(self.counted):,} cases. {remedy}" if path else "No route costs less."
        if self._worsens(passed[-1], best):
            return [], "The labels span a drift: the loss grows with time. Search on the latest cases alone."
        return sorted(passed, key=lambda route: route.cost), ""

    def _passes(self, route: Route) -> bool:
        if self._apart is not None and not self._apart._passes(route):
            return False
        right = ends_right(route, self._counted)
        known = ends_known(route, self._counted, self._asked)
        whole_route = all_of(*(self._asked[model] for model in route.models))

        def keeps(rival: int, rows: Mask) -> bool:
            among = all_of(rows, self._asked[rival])
            tested = slice(None) if among is True else among
            return within_margin(right[tested], self._singles[rival][tested], self.margin, self.risk)

        rivals = (model for model in range(len(self._singles)) if route.models != (model,))
        return all(keeps(rival, known) and (whole_route is True or keeps(rival, whole_route)) for rival in rivals)

    def _keeps_budget(self, route: Route, allowed: Sequence[Bools] | None) -> bool:
        if allowed is None or not route.thresholds:
            return True
        first = route.models[0]
        return bool(allowed[first][np.searchsorted(self.contenders[first].grid, route.thresholds[0])])

    def _worsens(self, route: Route, best: int) -> bool:
        if self._times is None:
            return False
        loss = self._singles[best].astype(float) - ends_right(route, self._counted)
        timed = ~np.isnan(self._times)
        return rising_p_value(self._times[timed], loss[timed]) <= LEVEL
