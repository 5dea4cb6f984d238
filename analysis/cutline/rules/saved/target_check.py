"""What newer cases say of one target."""

from dataclasses import dataclass

from cutline.schema.results import Rate
from cutline.stats.monitoring import Verdict


@dataclass(frozen=True, kw_only=True)
class TargetCheck:
    summary: str
    target: str
    value: float
    verdict: Verdict
    #: The rate on the new cases that count, one for each group.
    observed: Rate
    n: int
    failures: int
    evidence: float
    evidence_needed: float
    cases_needed: int
    #: Why the new labels cannot test it; empty if they can.
    unfit_labels: str = ""
    #: The queue whose labels these are; None for the workspace's own.
    queue: int | None = None
    #: Where most of a queue's labels of new cases cannot count for it: a sentence that says so.
    unused_labels: str = ""
