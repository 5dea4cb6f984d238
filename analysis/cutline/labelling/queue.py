"""An open queue: hands out its next cases and takes their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.labelling.plan import QueuePlan
from cutline.labelling.retuning import Retuned, retuned
from cutline.policy.signals import LOOSE_NO, LOOSE_YES, NO_WORDS, YES_WORDS
from cutline.rules.saved.audits import Audit, read
from cutline.rules.saved.draws import is_true
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.errors import InputError, SelectionError
from cutline.schema.options import Action
from cutline.schema.tables import NO, YES
from cutline.stats.walk import BAD, GOOD, SKIPPED, UNASKED, Counting, Walk
from cutline.store.files import locked
from cutline.store.queues import (
    CORRECTION,
    GIVEN,
    KNOWN,
    Answer,
    FrozenCase,
    QueueFile,
    disputed,
    queue_numbers,
    queues_lock,
    standing_labels,
)
from cutline.store.workspace import Workspace

#: In place of a label.
SKIP = "skip"
#: A fix first labels this many of the cases that the old rule flags, to tell how many positives it gives up.
OLD_RULE_LABELS = 40


@dataclass(frozen=True)
class QueueCase:
    """What a labeller may see: never the score."""

    position: int
    id: str
    question: str | None
    text: str | None


@dataclass(frozen=True)
class Added:
    labels: int = 0
    skips: int = 0
    repeats: int = 0
    corrections: int = 0
    #: The ids whose earlier label stands against the one now given.
    conflicts: tuple[str, ...] = ()


class Queue:
    def __init__(self, workspace: Workspace, number: int) -> None:
        self.workspace, self.number, self.file = workspace, number, QueueFile(workspace.root, number)
        plan = self.file.current_plan(workspace.settings)
        #: Its track has been removed, and it stays closed until that is undone.
        self.removed: bool = plan.pop("removed")
        self.plan = QueuePlan(**plan)

    @cached_property
    def cases(self) -> list[FrozenCase]:
        return self.file.cases()

    @cached_property
    def values(self) -> Floats:
        return np.array([case.value for case in self.cases])

    @cached_property
    def walk(self) -> Walk:
        plan = self.plan
        suspect = np.array([len(plan.models) == 1 or case.answer != case.fallback_answer for case in self.cases])
        rungs = np.array(plan.rungs)
        return Walk(self.values, rungs, plan.method.counting, plan.limit.budget, plan.risk, plan.horizon, suspect)

    @cached_property
    def reached_by_old_rule(self) -> Bools:
        cut = (self.plan.fix or {}).get("cut")
        return self.values >= (np.inf if cut is None else cut)

    def audit(self, answers: Sequence[Answer]) -> Audit:
        return read(self.number, vars(self.plan), self.cases, standing_labels(answers))

    def retuned(self, answers: Sequence[Answer]) -> Retuned:
        return retuned(self.workspace, self.plan, self.cases, standing_labels(answers))

    def states(self, answers: Sequence[Answer]) -> Ints:
        plan, states = self.plan, np.full(len(self.cases), UNASKED)
        positive, loss = plan.positive if plan.signal == "score" else None, "max_loss" in plan.target
        walks = bool(plan.target) and not (plan.audit or plan.looks)
        true_is_bad = walks and plan.method.counting is Counting.BELOW_PER_REQUEST
        for position, gold in standing_labels(answers).items():
            if gold is None:
                states[position] = SKIPPED
            else:
                case = self.cases[position]
                true = is_true(gold, case.answer, case.fallback_answer, positive=positive, loss=loss)
                states[position] = BAD if true == true_is_bad else GOOD
        return states

    def next(self, size: int, *, labeller: str, hold: float, skipped: bool = False) -> list[QueueCase]:
        """Up to `size` cases, kept from other labellers for `hold` seconds. With `skipped`, those that were skipped."""
        if self.plan.track not in self.workspace.catalog().tracks:
            problem = f"The track {self.plan.track!r} of queue {self.number} is no longer in the workspace."
            raise SelectionError(problem, remedy=f"Its labels are kept. Bring the track back with {Action.IMPORT}.")
        with locked(queues_lock(self.workspace.root)):
            answers = self.file.answers()
            states, taken = self.states(answers), np.zeros(len(self.cases), dtype=bool)
            taken[self.file.leased_to_others(labeller)] = True
            if skipped:
                last = {answer.position: answer.number for answer in answers}
                positions = sorted(np.flatnonzero(states == SKIPPED).tolist(), key=last.__getitem__)[:size]
            else:
                positions = self.unasked(answers, size, taken) or self.unasked(answers, size)
            self.file.lease(positions, labeller, hold)
        return self.shown(positions)

    def shown(self, positions: Sequence[int]) -> list[QueueCase]:
        return [
            QueueCase(at, self.cases[at].id, *words)
            for at, words in zip(positions, self.file.texts(positions), strict=True)
        ]

    def unasked(self, answers: Sequence[Answer], size: int, taken: Bools | bool = False) -> list[int]:
        """The positions to label next, without those that others have `taken`."""
        states = self.states(answers)
        free = (states == UNASKED) & ~np.asarray(taken)
        if self.plan.audit:
            return [position for position in self.audit(answers).waiting if free[position]][:size]
        if self.plan.looks:
            return list(np.flatnonzero(free[: self.retuned(answers).size])[:size].tolist())
        if not self.plan.target:
            return list(np.flatnonzero(free)[:size].tolist())
        old = np.flatnonzero(self.reached_by_old_rule)[: OLD_RULE_LABELS * (self.plan.signal == "score")]
        first = [position for position in old.tolist() if free[position]][:size]
        return first + self.walk.next(states, size - len(first), taken=np.isin(np.arange(len(free)), first) | taken)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        spellings = {spelling.lower(): gold for gold, name in self.plan.options.items() for spelling in (gold, name)}
        if self.plan.type == "noul":
            spellings = (
                dict.fromkeys((*YES_WORDS, *LOOSE_YES), YES) | dict.fromkeys((*NO_WORDS, *LOOSE_NO), NO) | spellings
            )
        return spellings

    def meaning(self, word: str) -> str | None:
        """The stored form of a label as typed; None for a skip. Raises if it is no option."""
        typed, options, spellings = word.strip(), self.plan.options, self._spellings
        if typed in options or typed.lower() in spellings:
            return typed if typed in options else spellings[typed.lower()]
        if typed.lower() in (SKIP, "?"):
            return None
        known = ", ".join(list(options.values())[:20]) + ", ..." * (len(options) > 20)
        raise InputError(f"{word!r} is not an answer to this question.", remedy=f"Write one of: {known}; or {SKIP}.")

    def add(self, labels: Mapping[int, str | None], *, labeller: str = "", correct: bool = False) -> Added:
        """Store labels by position. A case's first label stands unless `correct` is set; every answer is kept."""
        with locked(queues_lock(self.workspace.root)):
            standing = standing_labels(answers := self.file.answers())
            new = {at: gold for at, gold in labels.items() if at not in standing or (standing[at] is None and gold)}
            differing = {at: gold for at, gold in labels.items() if at not in new and gold and gold != standing[at]}
            again = {at: gold for at, gold in labels.items() if at not in new and gold is None and standing[at] is None}
            given = [(at, gold, GIVEN) for at, gold in (new | again).items()]
            given += [(at, gold, CORRECTION if correct else GIVEN) for at, gold in differing.items()]
            upheld = (at for at in disputed(answers) if correct and labels.get(at) == standing[at])
            self.file.append([*given, *((at, standing[at], CORRECTION) for at in upheld)], labeller)
        skips = sum(gold is None for gold in new.values())
        conflicts = () if correct else tuple(self.cases[at].id for at in differing)
        return Added(
            len(new) - skips, skips, len(labels) - len(new) - len(differing), len(differing) * correct, conflicts
        )

    def given_by(self, labeller: str) -> list[Answer]:
        return [answer for answer in self.file.answers() if answer.labeller == labeller and answer.source != KNOWN]

    def undo(self, labeller: str) -> QueueCase | None:
        """Take back a labeller's last answer, and give its case."""
        if not (given := self.given_by(labeller)):
            return None
        self.file.delete(given[-1].number)
        return self.shown([given[-1].position])[0]


def all_queues(workspace: Workspace, *, removed: bool = False) -> list[Queue]:
    """Oldest first. With `removed`, also those whose track has been removed."""
    queues = (Queue(workspace, number) for number in queue_numbers(workspace.root))
    return [queue for queue in queues if removed or not queue.removed]


def open_queue(workspace: Workspace, queue: int | None = None, track: str | None = None) -> Queue:
    """The queue with this number; by default the newest, of the track if one is named."""
    queues = all_queues(workspace, removed=True)
    found = [q for q in queues if queue in (None, q.number) and track in (None, q.plan.track)]
    if not found:
        which = f"queue {queue}" if queue else f"queue{f' on track {track!r}' if track else ''}"
        raise SelectionError(f"There is no labelling {which}.", remedy=f"Start one with {Action.LABEL}.")
    if not (still_open := [q for q in found if not q.removed]):
        problem = f"Queue {found[-1].number} closed when its track {found[-1].plan.track!r} was removed."
        raise SelectionError(problem, remedy=f"It opens again if you take that back with {Action.UNDO}.")
    return still_open[-1]
