"""What changes on the workspace's cases when one rule takes the place of another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cutline.policy import Rule
from cutline.rules.preset import Preset
from cutline.rules.route import Thresholds
from cutline.rules.saved.new_data import origin
from cutline.rules.saved.reopening import counted_traffic, kind_of, of_own_version, replay
from cutline.rules.saved.saving import model_words
from cutline.schema.errors import SelectionError
from cutline.schema.results import DETAIL, Rate, percent
from cutline.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Effect:
    summary: str
    rule: str
    model_before: str
    thresholds_before: dict[str, float | None]
    #: The cases that both rules decide, and those whose action differs.
    n: int
    changed_cases: int
    share_before: Rate
    share_after: Rate
    #: The rate that the kind is chiefly judged by, on the labelled ones among them.
    metric: str
    rate_before: Rate
    rate_after: Rate
    #: The changed cases, with both actions.
    cases: Callable[[], "pd.DataFrame"] = field(metadata=DETAIL, repr=False, compare=False)


def rate_and_share(kind: Preset[Any], thresholds: Thresholds) -> tuple[Rate, Rate]:
    """The rate that a kind is chiefly judged by, and the share of all traffic that it acts on."""
    return kind.outcomes(thresholds).chief_rate(), kind.traffic_outcomes(thresholds).share()


def effect(workspace: Workspace, before: Rule, after: Rule) -> Effect | None:
    """None if the workspace has no case that both can decide.

    Where a newer version has answered the same cases, the old rule is shown on the answers that it was tuned on.
    """
    try:
        rescored = any(name == "version" for name, _ in set(after.where) - set(before.where))
        at = (origin(workspace, before).sequence or None) if rescored else None
        was, now = replay(workspace, before, at=at), replay(workspace, after)
    except SelectionError:
        return None
    _, mine, theirs = np.intersect1d(was.cases.keys, now.cases.keys, assume_unique=True, return_indices=True)
    both = was.asked[mine] & (now.asked & of_own_version(after, now))[theirs]
    if not (both & was.answered[mine] & now.answered[theirs]).any():
        return None
    mine, theirs, old, new = mine[both], theirs[both], was.actions(), now.actions()
    differs, keys = ~old[mine].same(new[theirs]), now.cases.keys[theirs]
    share_before, share_after = (own.share(np.isin(own.cases.keys, keys)) for own in (was, now))
    rate_before, rate_after = _chief_rate(workspace, before, at, keys), _chief_rate(workspace, after, None, keys)
    kind, n, changed = kind_of(after), len(mine), int(np.count_nonzero(differs))
    if at is None and (counted := _on_counts(workspace, before, after)):
        n, changed, share_before, share_after = counted
    summary = (
        f"{changed:,} of {n:,} {kind.unit}s get another action. The share {kind.acted} goes from "
        f"{percent(share_before.value)} to {percent(share_after.value)}"
    )
    if rate_before.value is not None and rate_after.value is not None:
        summary += (
            f", and on the labelled ones {kind.limited[0].quantity} from {percent(rate_before.value)} to "
            f"{percent(rate_after.value)}"
        )

    def cases() -> "pd.DataFrame":
        order = np.argsort(theirs[differs])
        return now.cases.cases(theirs[differs][order]).assign(
            before=old[mine[differs][order]].texts(), after=new[theirs[differs][order]].texts()
        )

    return Effect(
        summary=f"{summary}.",
        rule=before.name,
        model_before=model_words(before),
        thresholds_before=before.thresholds,
        n=n,
        changed_cases=changed,
        share_before=share_before,
        share_after=share_after,
        metric=kind.limited[0].key,
        rate_before=rate_before,
        rate_after=rate_after,
        cases=cases,
    )


def _on_counts(workspace: Workspace, before: Rule, after: Rule) -> tuple[int, int, Rate, Rate] | None:
    """The requests, those whose action changes, and each rule's share; None unless both read the same counts."""
    was, now = counted_traffic(workspace, before), counted_traffic(workspace, after)
    if was is None or now is None or before.models[0].name != after.models[0].name:
        return None
    _, mine, theirs = np.intersect1d(was.cases.keys, now.cases.keys, assume_unique=True, return_indices=True)
    both = was.asked[mine] & (now.asked & of_own_version(after, now))[theirs]
    mine, theirs = mine[both], theirs[both]
    if not (n := now.cases.requests(theirs)):
        return None
    share_before, share_after = (own.share(np.isin(own.cases.keys, now.cases.keys[theirs])) for own in (was, now))
    return n, now.cases.requests(theirs[~was.actions()[mine].same(now.actions()[theirs])]), share_before, share_after


def _chief_rate(workspace: Workspace, rule: Rule, at: int | None, keys: NDArray[np.uint64]) -> Rate:
    try:
        labelled = replay(workspace, rule, at=at, labelled=True)
    except SelectionError:
        return Rate.undefined("no labels")
    return labelled.chief_rate(np.isin(labelled.cases.keys, keys))
