"""What an audit's labels say of the rule that it was drawn for."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.policy import Rule
from cutline.rules.goals import Limit
from cutline.rules.metrics import CASCADE_LOSS, LIMITED
from cutline.rules.saved.draws import is_true, joint_question
from cutline.rules.saved.reopening import replay
from cutline.rules.saved.saving import decisions
from cutline.schema.arrays import Ints
from cutline.schema.results import Rate, percent
from cutline.stats.audit import AuditVerdict, Reading, first_that_counts, read_audit
from cutline.stats.wilson import wilson
from cutline.store.cases import Cases
from cutline.store.queues import FrozenCase, QueueFile, queue_numbers, standing_labels
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace


@dataclass(frozen=True, eq=False)
class AuditTest:
    limit: Limit
    #: The cases that it is about, such as "new cases" or those of one slice.
    part: str
    reading: Reading

    @property
    def observed(self) -> Rate:
        n, failures = self.reading.n, self.reading.failures
        return wilson(n - failures if self.limit.metric.higher_is_better else failures, n).at(0, reason="no labels yet")

    def __str__(self) -> str:
        seen = self.observed
        found = f"On {self.part} it is {percent(seen.value)} ({seen.count:,} of {seen.total:,})."
        return f"Target: {self.limit}. {found if seen.total else 'No label bears on it yet.'}"


@dataclass(frozen=True, eq=False)
class Audit:
    queue: int
    plan: Mapping[str, Any]
    tests: tuple[AuditTest, ...]

    @property
    def verdict(self) -> AuditVerdict:
        """One broken target ends it. It holds only if every target does."""
        return min((test.reading.verdict for test in self.tests), key=get_args(AuditVerdict).index)

    @property
    def telling(self) -> AuditTest:
        return next(test for test in self.tests if test.reading.verdict == self.verdict)

    @property
    def waiting(self) -> list[int]:
        """The positions to label next. The targets take turns, so that one near its limit holds up no broken one."""
        still_open = {test.limit: test.reading for test in reversed(self.tests) if test.reading.verdict == "open"}
        turn = min(reversed(still_open.values()), key=lambda reading: reading.labels, default=None)
        return list(turn.waiting.tolist()) if turn and self.verdict == "open" else []


def rule_key(rule: Rule) -> str:
    return hashlib.sha256(repr(decisions(rule)).encode()).hexdigest()[:16]


def read(queue: int, plan: Mapping[str, Any], cases: Sequence[FrozenCase], labels: Mapping[int, str | None]) -> Audit:
    """`plan` is a queue's stored plan, and `labels` its standing ones."""
    positive, stated = plan["positive"] if plan["signal"] == "score" else None, plan["audit"]["tests"]
    truth, labelled, skipped = np.zeros((3, len(cases)), dtype=bool)
    loss = any(test["limit"] == CASCADE_LOSS.limit for test in stated)
    for position, gold in labels.items():
        case, labelled[position], skipped[position] = cases[position], gold is not None, gold is None
        truth[position] = gold is not None and is_true(
            gold, case.answer, case.fallback_answer, positive=positive, loss=loss
        )

    def tested(test: Mapping[str, Any]) -> AuditTest:
        limit, at_stake = Limit(LIMITED[test["limit"]], test["value"]), map(_codes, (test["if_true"], test["if_false"]))
        if_true, if_false = at_stake
        if "follows" in test:
            if_true, if_false = first_that_counts(
                if_true, if_false, truth, labelled, skipped, _codes(test["follows"]) > 0
            )
        reading = read_audit(if_true, if_false, truth, labelled, skipped, budget=limit.budget, tests=len(stated))
        return AuditTest(limit, test["part"], reading)

    return Audit(queue, plan, tuple(map(tested, stated)))


def _codes(digits: str) -> Ints:
    return np.frombuffer(digits.encode(), dtype=np.uint8).astype(np.int64) - ord("0")


def queues_about(workspace: Workspace, rule: Rule) -> list[tuple[QueueFile, dict[str, Any]]]:
    """The open queues on the rule's track, question and label set, oldest first, each with its plan."""
    files = (QueueFile(workspace.root, number) for number in queue_numbers(workspace.root))
    return [
        (file, plan)
        for file, plan in ((file, file.current_plan(workspace.settings)) for file in files)
        if not plan["removed"]
        and (plan["track"],) == rule.tracks
        and (rule.question in (None, plan["question"]) or plan["question"] == joint_question(rule))
        and (rule.labels == plan["labels"] or None in (rule.labels, plan["labels"]))
    ]


def is_for(rule: Rule, plan: Mapping[str, Any], purpose: str) -> bool:
    """Whether a queue is an `audit` or a `fix` of a rule that decides as this one does."""
    return (plan.get(purpose) or {}).get("decides") == rule_key(rule) and plan["models"][0] == rule.models[0].name


def audits_of(workspace: Workspace, rule: Rule) -> list[Audit]:
    """Oldest first."""
    return [audit for audit in model_audits(workspace, rule) if is_for(rule, audit.plan, "audit")]


def model_audits(workspace: Workspace, rule: Rule) -> list[Audit]:
    """Those of any rule on the same model and question. An audit stops counting if its cases are taken back."""
    return [
        read(file.number, plan, file.cases(), standing_labels(file.answers()))
        for file, plan in queues_about(workspace, rule)
        if plan.get("audit") and (plan["models"][0], plan["signal"]) == (rule.models[0].name, rule.signal)
        if not _taken_back(workspace, rule, plan, file.cases())
    ]


def _taken_back(workspace: Workspace, rule: Rule, plan: Mapping[str, Any], cases: Sequence[FrozenCase]) -> bool:
    """An import that was replaced may have brought the same cases again."""
    if not any(record.undone and record.number in plan["audit"]["imports"] for record in workspace.imports()):
        return False
    now = replay(workspace, rule)
    rows = rows_of(now.cases, [case.id for case in cases])
    return bool((rows < 0).any()) or not np.allclose(now.values[rows], [case.value for case in cases])


def rows_of(cases: Cases, ids: Sequence[str]) -> Ints:
    """-1 for an id that is not among them."""
    assert isinstance(cases, Sample)
    return np.asarray(pc.index_in(pa.array(ids, pa.string()).cast(cases.ids.type), cases.ids).fill_null(-1), np.int64)
