"""Which of a rule's cases are new since it was tuned.

Sequence numbers alone cannot say: a policy may be checked in another workspace, the tuning file may be imported again,
and a new file with row-number ids takes the place of the old cases.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutline.policy import Rule
from cutline.rules.preset import Outcomes, Preset
from cutline.rules.saved.reopening import counted_traffic, kind_of, reopen, replay
from cutline.rules.tuning_cases import unseen_cases
from cutline.schema.arrays import Bools, Ints
from cutline.schema.errors import SelectionError
from cutline.schema.results import Notice
from cutline.schema.selection import UNTIL
from cutline.store.history import import_ends
from cutline.store.workspace import Workspace

#: Two scores are the same if they differ by at most this share, which allows for a trip through 32-bit floats.
FLOAT_NOISE = 1e-6
#: Under other ids, a batch repeats an earlier one if it has the very same answers and labels, and at least this many.
COPY_SIZE = 20


@dataclass(frozen=True, eq=False)
class Origin:
    """Where in this workspace's history a rule was tuned. `kind` is None unless its cases are exactly as they were."""

    sequence: int
    kind: Preset[Any] | None
    warnings: tuple[Notice, ...] = ()
    elsewhere: bool = False


@dataclass(frozen=True, eq=False)
class Arrivals:
    now: Outcomes
    before: Outcomes | None
    sequence: int
    #: Over `now`: the answers that are new; the labelled ones that tuning cannot have seen; new cases with no answer.
    answers: Bools
    evidence: Bools
    unscored: Bools
    #: The labelled cases whose ids were labelled and answered at tuning; those of them whose old answer is now judged
    #: differently, through a corrected label or a reviewer's verdict.
    seen: Bools
    revised: Bools
    #: The tuning cases are here, and still have the answers, labels and groups that they had.
    intact: bool
    warnings: tuple[Notice, ...]
    #: The rule was tuned in another workspace; and the cases that it was tuned on cannot be told from the rest here.
    elsewhere: bool = False
    indistinct: bool = False
    #: The traffic, where that was imported as counts.
    counted: Outcomes | None = None

    def among_counts(self, cases: Bools, *, new: bool = True) -> tuple[Outcomes, Bools, Bools] | None:
        """Some of the cases of `now` as rows of `counted`, and the pool of their days; None if it has no counts.

        Where they are not `new`, the pool reaches back to the first count.
        """
        if (counted := self.counted) is None or not cases.any():
            return None
        rows = np.isin(counted.cases.keys, self.now.cases.keys[cases])
        days = counted.cases.times
        pool = counted.answered
        if days is not None and not np.isnan(days[rows]).all():
            pool = pool & (days <= np.nanmax(days[rows])) & (not new or days >= np.nanmin(days[rows]))
        elif new and counted.cases.requests(later := pool & (counted.arrived > self.sequence)):
            pool = later
        return (counted, rows, pool | (rows & counted.answered)) if counted.cases.requests(pool) else None


def origin(workspace: Workspace, rule: Rule) -> Origin:
    """Find the tuning cases by their digest: where the rule says, else after whichever import brought them."""
    stated, size = (value if isinstance(value := rule.data.get(key), int) else 0 for key in ("sequence", "cases"))
    at_stated = _reopened(workspace, rule, stated)
    if at_stated and is_tuned_on(at_stated, rule):
        return Origin(at_stated.cases.sequence, at_stated)
    for sequence in import_ends(workspace, rule.tracks):
        kind = _reopened(workspace, rule, sequence)
        if kind and is_tuned_on(kind, rule):
            return Origin(sequence, kind)
        if kind and kind.n > size:
            break
    settings = workspace.settings
    saved_here = [*settings.rules(), *(rule for policy in settings.exports() for rule in policy.rules)]
    altered = workspace.damage() or any(record.undone and not record.changes_rules for record in workspace.imports())
    if any(saved.data == rule.data for saved in saved_here) and (altered or (at_stated and at_stated.n == size)):
        message = "The cases that it was tuned on have changed or gone. Only later imports count as new."
        return Origin(stated, None, (Notice("tuning_data_changed", message),))
    return Origin(0, None, elsewhere=True)


def _reopened(workspace: Workspace, rule: Rule, sequence: int) -> Preset[Any] | None:
    try:
        return reopen(workspace, rule, at=sequence)
    except SelectionError:
        return None


def is_tuned_on(kind: Preset[Any], rule: Rule) -> bool:
    recorded = rule.data.get("digest")
    return recorded is not None and (kind.digest() == recorded or kind.earlier_digest() == recorded)


def arrivals(workspace: Workspace, rule: Rule, *, since: int | None = None) -> Arrivals:
    """`since` is a sequence to count from, in place of the one that it was tuned at."""
    return replace(_single_cases(workspace, rule, since), counted=counted_traffic(workspace, rule))


def _single_cases(workspace: Workspace, rule: Rule, since: int | None) -> Arrivals:
    now, start = replay(workspace, rule), origin(workspace, rule) if since is None else Origin(since, None)
    if start.elsewhere:
        return _from_elsewhere(rule, now)
    later, silent = now.answered & (now.arrived > start.sequence), now.expected & ~now.answered
    try:
        before = replay(workspace, rule, at=start.sequence)
    except SelectionError:
        before = None
    if before is None or not before.cases.n:
        none = np.zeros_like(later)
        return Arrivals(
            now, None, start.sequence, later, later & now.labelled, silent, none, none, False, start.warnings
        )
    afterwards, left_out = _after_until(rule, now), _after_until(rule, before)
    before = replace(before, values=np.where(left_out, np.nan, before.values), asked=before.asked & ~left_out)
    later |= now.answered & afterwards
    order = np.argsort(before.cases.keys)
    twin = order[np.minimum(np.searchsorted(before.cases.keys[order], now.cases.keys), len(order) - 1)]
    known = before.cases.keys[twin] == now.cases.keys
    shared = later & known & before.answered[twin]
    same = np.isclose(now.values, before.values[twin], rtol=FLOAT_NOISE, atol=0) & (now.acted == before.acted[twin])
    # A batch at a time: dropping single answers that happen to equal the old ones would skew the rest.
    repeated = shared & (np.bincount(now.arrived, weights=shared & ~same) == 0)[now.arrived]
    copied = later & _copied(now, before)
    answers = later & ~repeated & ~copied
    seen = known & (before.answered & before.labelled)[twin] & now.answered & now.labelled
    evidence = now.answered & now.labelled & (answers | ~seen) & ~copied
    if kind_of(rule).whole_groups and now.cases.groups is not None:  # a group that tuning saw part of is not new
        evidence &= (np.bincount(now.cases.groups, weights=now.labelled & ~evidence) == 0)[now.cases.groups]
    warnings = start.warnings + _notices(repeats=int(np.sum(repeated | copied)), reused=int(np.sum(evidence & seen)))
    revised = seen & ~evidence & ~copied & _judged_differently(now, before, twin)
    unchanged = np.count_nonzero(seen & same & ~revised) == np.count_nonzero(before.answered & before.labelled)
    regrouped = _count_groups(now, seen) != _count_groups(before, before.answered & before.labelled)
    intact = start.kind is not None and unchanged and not regrouped
    return Arrivals(now, before, start.sequence, answers, evidence, silent & ~known, seen, revised, intact, warnings)


def _after_until(rule: Rule, outcomes: Outcomes) -> Bools:
    """The cases from after the stretch that it was tuned on. They are new, whenever they were imported."""
    ends = [datetime.fromisoformat(at).replace(tzinfo=UTC).timestamp() for name, at in rule.where if name == UNTIL]
    if not ends or (times := outcomes.cases.times) is None:
        return np.zeros(outcomes.cases.n, dtype=bool)
    return times >= min(ends)


def stated_arrivals(workspace: Workspace, rule: Rule) -> Arrivals:
    """Where the user says that all the cases are new. Those that the policy's record recognises are still left out."""
    new = _from_elsewhere(rule, replay(workspace, rule))
    message = (
        f"{np.count_nonzero(new.seen):,} of these answers may be among those that it was tuned on, and are left out."
    )
    warnings = (Notice("repeated_import", message),) * bool(new.seen.any())
    return replace(new, indistinct=False, warnings=warnings, counted=counted_traffic(workspace, rule))


def _from_elsewhere(rule: Rule, now: Outcomes) -> Arrivals:
    """With no history to go by, the policy's own record tells the new cases."""
    unseen, none = unseen_cases(rule.data, now), np.zeros(now.cases.n, dtype=bool)
    new = now.answered & (True if unseen is None else unseen)
    notice = Notice("tuned_elsewhere", "It was tuned in another workspace, and every answer here counts as new.")
    if unseen is None:
        message = "The cases that it was tuned on may be here, and cannot be told from the new ones."
        notice = Notice(
            "not_checked", f"{message} Import only new cases, with ids and times, or tune and export again."
        )
    elif old := np.count_nonzero(now.answered & ~new):
        message = f"It was tuned in another workspace. {old:,} answers here may be from then, and are left out."
        notice = Notice("tuned_elsewhere", message)
    if kind_of(rule).whole_groups and now.cases.groups is not None:
        new &= (np.bincount(now.cases.groups, weights=now.answered & ~new) == 0)[now.cases.groups]
    silent, seen = now.expected & ~now.answered, now.answered & ~new
    return Arrivals(now, None, 0, new, new & now.labelled, silent, seen, none, False, (notice,), True, unseen is None)


def _count_groups(outcomes: Outcomes, rows: Bools) -> int:
    groups = outcomes.cases.declared_groups
    return int(np.count_nonzero(rows if groups is None else np.bincount(groups[rows])))


def _judged_differently(now: Outcomes, before: Outcomes, twin: Ints) -> Bools:
    differs: Bools = now.truth != before.truth[twin]
    for name, trial in now.trials.items():
        differs |= trial.among != before.trials[name].among[twin]
    return differs


def _copied(now: Outcomes, before: Outcomes) -> Bools:
    large = np.bincount(now.arrived, weights=now.answered) >= COPY_SIZE
    copied: Bools = (large & np.isin(_batch_digests(now), _batch_digests(before)))[now.arrived]
    return copied


def _batch_digests(rows: Outcomes) -> NDArray[np.uint64]:
    """For each sequence, a sum of hashes of its answers and labels, which ignores their order and ids."""
    from pandas.util import hash_array

    digests, kept = np.zeros(rows.arrived.max() + 1, dtype=np.uint64), rows.answered
    label = (rows.labelled * (1 + rows.truth)).astype(np.uint64)
    np.add.at(digests, rows.arrived[kept], hash_array(hash_array(rows.values + 1) + label)[kept])
    return digests


def _notices(*, repeats: int, reused: int) -> tuple[Notice, ...]:
    found = []
    if repeats:
        message = f"{repeats:,} answers imported since only repeat earlier ones, and do not count as new."
        found.append(Notice("repeated_import", message))
    if reused:
        message = f"{reused:,} new answers have the ids of cases from before tuning. They count as new cases."
        found.append(
            Notice("reused_ids", f"{message} If they are the old cases scored again, the check may be too kind.")
        )
    return tuple(found)
