"""What a job's replies add up to: its counts, the causes of its failures, and the warnings that follow."""

from collections import Counter
from collections.abc import Iterator

from cutline.schema.results import Notice
from cutline.schema.wording import plural
from cutline.scoring.messages import Reply, ScoringError
from cutline.scoring.remedies import remedy
from cutline.scoring.setups import ModelSetup

_CAUSES_KEPT = 5


class Tally:
    def __init__(self, setup: ModelSetup) -> None:
        self._setup = setup
        self.counts = dict.fromkeys(("scored", "cached", "failed", "unanswered", "truncated"), 0)
        self.failures, self._reasons = Counter[str](), Counter[str]()  # of whole requests, and of single answers
        self.sent = self.usable = self.abandoned = self._bounded = 0

    def add(self, reply: Reply, outcome: str) -> None:
        self.counts["failed" if reply.error else outcome] += 1
        self.counts["truncated"] += bool(reply.truncated)
        self.usable += reply.problem is None
        _count(self.failures, reply.error)
        for answer in reply.answers.values():
            self.counts["unanswered"] += answer.error is not None
            self._bounded += answer.bounded
            _count(self._reasons, answer.error)

    def total_failure(self) -> ScoringError | None:
        """The error of a job that went through its cases and has nothing to show."""
        if self.usable or not (causes := self.failures + self._reasons):
            return None
        cause = causes.most_common(1)[0][0]
        return ScoringError(f"No case got a usable answer: {cause.rstrip('.')}.", remedy=remedy(self._setup, cause))

    def notices(self, *, failed: bool) -> Iterator[Notice]:
        """The error of a job that `failed` has given the cause already."""
        if self.failures and not failed:
            opening = f"{plural(self.counts['failed'], 'request')} failed"
            yield Notice(
                "failed", f"{self._explained(opening, self.failures)} Running the job again retries only those."
            )
        if self._reasons and not failed:
            opening = f"The model left {plural(self.counts['unanswered'], 'answer')} unscored"
            yield Notice("unanswered", self._explained(opening, self._reasons))
        if cut := self.counts["truncated"]:
            message = f"In {plural(cut, 'request')} the text was too long, and the model saw only part of it."
            yield Notice("truncated", message)
        if self._bounded:
            message = (
                f"For {plural(self._bounded, 'answer')} the host listed only one of yes and no, so the score rests on "
                "that label's own probability. A host that lists more candidates would rank the cases better."
            )
            yield Notice("one_label_listed", message)
        if self.abandoned:
            message = f"The job did not wait for {plural(self.abandoned, 'request')}, which the host may still bill."
            yield Notice("abandoned", message)

    def _explained(self, opening: str, causes: Counter[str]) -> str:
        cause = causes.most_common(1)[0][0]
        return f"{opening} (such as: {cause}). {remedy(self._setup, cause)}".strip()


def _count(causes: Counter[str], cause: str | None) -> None:
    if cause and (cause in causes or len(causes) < _CAUSES_KEPT):
        causes[cause] += 1
