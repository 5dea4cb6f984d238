"""A queue's random cases with their labels, in place of a workspace's own, for the rule engine to tune on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from cutline.labelling.plan import QueuePlan
from cutline.schema.selection import Selection
from cutline.schema.tables import YES
from cutline.store.sample import Sample
from cutline.store.sampling import Sampling
from cutline.store.scope import TrackScope, resolve
from cutline.store.views import Views
from cutline.store.workspace import Workspace


@dataclass(frozen=True, eq=False)
class _Drawn(Sampling):
    @property
    def assumption(self) -> str:
        return "Cutline drew its labels at random from the recent cases, and fixed their number beforehand."


class _DrawnSample(Sample):
    @cached_property
    def sampling(self) -> Sampling:
        return _Drawn()


class DrawnWorkspace(Workspace):
    """Whatever is selected, its labelled cases are these. Each of several questions takes their joint label."""

    def __init__(self, workspace: Workspace, plan: QueuePlan, ids: Sequence[str], labels: Sequence[str]) -> None:
        super().__init__(workspace.root)
        self._plan, self._ids, self._labels = plan, ids, labels

    def sample(self, selection: Selection, *, labelled: bool = True, or_traffic: bool = False) -> Sample:
        scope, lists = resolve(selection, self.catalog(), self.settings, labelled=False), pa.list_(pa.string())
        columns = {
            "part": pa.array([0] * len(self._ids), pa.int32()),
            "id": self._ids,
            "gold": self._gold(scope.parts[0]),
        }
        table = pa.table(columns | {name: pa.nulls(len(self._ids), lists) for name in ("gold_alt", "assigned")})
        sample = _DrawnSample(Views(self.ledger(), scope.tracks), scope, table=table)
        if self._plan.after:  # no filter tells the recent traffic, so the sample stands for it
            sample.models_with_traffic = ()
        return sample

    def _gold(self, part: TrackScope) -> list[bool] | list[str]:
        joint = part.question != self._plan.question
        if part.type == "noul":
            return [(label == YES) == (not joint or part.positive == YES) for label in self._labels]
        other = f"not {part.positive}"
        return (
            [str(part.positive) if label == YES else other for label in self._labels] if joint else list(self._labels)
        )
