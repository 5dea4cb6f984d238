"""One model's agent steps as aligned arrays, in order of track, task and step. Filters keep or drop whole tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cutline.policy.steps import EFFECTS, NONE, ROLES, THRESHOLDS
from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.arrow import to_numpy
from cutline.schema.coded import Coded
from cutline.schema.engine import identifier, literal, literals
from cutline.schema.errors import SelectionError
from cutline.schema.results import Notice
from cutline.schema.selection import Selection
from cutline.stats.steps import Proposals, renumbered
from cutline.store.cache import CACHE
from cutline.store.cases import Cases, fingerprint
from cutline.store.catalog import one_of
from cutline.store.queries import is_among
from cutline.store.sampling import Sampling, bias_evidence, not_random
from cutline.store.views import Views
from cutline.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

_OWN_FIELDS = ("split", "version", "task", "track")
_COLUMNS = """track, task, step, action, effect, risk, gold_risky, holds, correct, ms, fallback_correct, fallback_ms,
    version, sequence, picks"""


@dataclass(frozen=True, eq=False)
class Picks:
    """Every step's picks, end to end: entry i belongs to step `row[i]`."""

    row: Ints
    role: Coded
    kind: Coded
    none: Bools
    p: Floats
    vendor: Floats
    judged: Bools
    correct: Bools


class Steps(Cases):
    """Arrays with one entry per step; missing numbers are NaN. They are shared: never write into them.

    `arrived` is each step's sequence: steps with a larger one than a rule's `data["sequence"]` came after its tuning.
    `whole` has one entry per task, and is false where some of its steps have no `correct`.
    """

    unit, outputs = "step", "steps"

    def __init__(self, views: Views, selection: Selection, model: str, *, labelled: bool = True) -> None:
        self.model = model
        self._mine = f"FROM steps WHERE track IN ({literals(selection.tracks)}) AND model = {literal(model)}"
        super().__init__(views, selection)
        table = self._views.read(f"SELECT {_COLUMNS} {self._mine} {self._filter()} ORDER BY track, task, step")
        tasks, judged = _task_numbers(table), table["correct"].is_valid().to_numpy()
        self.labelled = judged[judged] if labelled else judged
        self.unlabelled = int(np.count_nonzero(~judged))
        whole = np.bincount(tasks, weights=~judged) == 0
        if labelled and self.unlabelled:
            table, whole, tasks = table.filter(judged), whole[np.unique(tasks[judged])], renumbered(tasks[judged])
        self.n = table.num_rows
        if not self.n and self.unlabelled:
            problem = f"None of these {self.unlabelled:,} steps says whether it was right."
            raise SelectionError(problem, remedy="Import them again with a `correct` field.")
        if not self.n:
            raise self._nothing_matches(f"task of {model}")
        self.whole: Bools = whole
        self._table = table
        self._unpack(table, tasks)

    def _unpack(self, table: pa.Table, tasks: Ints) -> None:
        self.action, self.effect, self.version = (Coded.from_arrow(table[c]) for c in ("action", "effect", "version"))
        self.ms, self.fallback_ms, self.risk = (_floats(table[c]) for c in ("ms", "fallback_ms", "risk"))
        self.fallback_correct, self.fallback_known = _flags(table["fallback_correct"])
        self.gold_risky = _flags(table["gold_risky"])[0]
        self.arrived: Ints = table["sequence"].to_numpy().astype(np.int64)
        self.write = self.effect.equals("write")
        self.picks = picks = _picks(table["picks"])
        #: The harness's own reasons to hold, end to end, and the step of each.
        self.hold_rows, holds = _flattened(table["holds"])
        self.hold_reasons = Coded.from_arrow(holds.fill_null("no reason given"))
        self.none_pick = self._any(picks.row[picks.none])
        sound = np.logical_or.reduce([picks.role.equals(role) for role in ROLES]) & (picks.p >= 0) & (picks.p <= 1)
        known_effect = np.logical_or.reduce([self.effect.equals(effect) for effect in EFFECTS])
        self.malformed: Bools = self._any(picks.row[~sound]) | ~self._any(picks.row) | ~known_effect
        stated = (self.risk >= 0) & (self.risk <= 1)
        self.riskless: Bools = self.effect.equals("read") & ~stated
        self.has_risk = bool((self.effect.equals("read") & stated).any())
        self.proposals = Proposals(
            **{role: self._weakest(sound & picks.role.equals(role)) for role in ROLES},
            risk=np.where(self.effect.equals("read"), np.where(stated, self.risk, 1.0), np.nan),
            blocked=self.malformed | self.none_pick | self._any(self.hold_rows),
            correct=_flags(table["correct"])[0],
            task=tasks,
        )

    def _any(self, rows: Ints) -> Bools:
        return np.bincount(rows, minlength=self.n) > 0

    def _weakest(self, chosen: Bools) -> Floats:
        weakest = np.full(self.n, np.nan)
        np.fmin.at(weakest, self.picks.row[chosen], self.picks.p[chosen])
        return weakest

    def _filter(self) -> str:
        tests = []
        for name in dict.fromkeys(name for name, _ in self.selection.where):
            wanted = [value for other, value in self.selection.where if other == name]
            tests.append(is_among(_of_task(name), wanted, exactly=name in _OWN_FIELDS))
        return f"QUALIFY {' AND '.join(tests)}" if tests else ""

    @property
    def groups(self) -> Ints:
        return self.proposals.task

    @property
    def with_unlabelled(self) -> "Steps":
        return steps_in(self._views, self.selection, self.model, labelled=False) if self.unlabelled else self

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        from pandas.util import hash_array

        task, starts = self.proposals.task, self.proposals.task_starts
        names = hash_array(np.array(self.task_names(np.arange(len(starts))), dtype=object))
        return hash_array(names[task] + (np.arange(self.n) - starts[task]).astype(np.uint64))

    @cached_property
    def id_hashes(self) -> NDArray[np.uint64]:
        query = "SELECT md5_number_lower(task || chr(0) || step)::UBIGINT AS key FROM own"
        return np.asarray(self._views.read(query, own=self._table.select(["task", "step"]))["key"])

    def count_models(self) -> int:
        return len(self.latest_outputs())

    def sources(self, models: Sequence[str]) -> list[tuple[str, str, int]]:
        return self._rows(f"SELECT DISTINCT track, model, import {self._mine}")

    @cached_property
    def filters(self) -> tuple[str, ...]:
        slices = self._views.read(f"SELECT DISTINCT unnest(map_keys(slices)) AS name {self._mine} ORDER BY 1")["name"]
        return tuple(dict.fromkeys([*_OWN_FIELDS, *slices.to_pylist()]))

    def values(self, field: str, *, most: int = 200) -> tuple[str, ...]:
        """A field's commonest values among the tasks, whatever the filter."""
        tasks = f"SELECT arg_min({_value(field)}, step) AS value {self._mine} GROUP BY track, task"
        query = f"SELECT value FROM ({tasks}) WHERE value IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {most}"
        return self.cached(("values", field, most), lambda: tuple(sorted(self._views.read(query)["value"].to_pylist())))

    @cached_property
    def split(self) -> Coded:
        """The split of each step's task, which is that of its first step to state one."""
        query = f"SELECT {_of_task('split')} AS value, correct, track, task, step {self._mine} {self._filter()}"
        labelled = "correct IS NOT NULL" if self.labelled.all() else "true"
        return Coded.from_arrow(
            self._views.read(f"FROM ({query}) WHERE {labelled} ORDER BY track, task, step")["value"]
        )

    @cached_property
    def sampling(self) -> Sampling:
        """Labelled tasks are tested against all, by the weakest pick of each."""
        if not self.labelled.all() or not (self.unlabelled or self._unfiltered_labels_missing()):
            return Sampling()
        every = steps_in(self._views, self.selection.without("split"), self.model, labelled=False)
        weakest = np.minimum.reduceat(np.nan_to_num(every.proposals.weakest), every.proposals.task_starts)
        evidence = bias_evidence(weakest, every.whole, None)
        return not_random(evidence) if evidence else Sampling(tested_on=int(np.count_nonzero(~every.whole)))

    def _unfiltered_labels_missing(self) -> bool:
        return bool(self.selection.where and self._column(f"SELECT task {self._mine} AND correct IS NULL LIMIT 1"))

    @cached_property
    def warnings(self) -> tuple[Notice, ...]:
        fields = dict.fromkeys(["split", *(name for name, _ in self.selection.where)])
        found = list(self.sampling.notices)
        for name in fields:
            mixed = f"SELECT 1 {self._mine} GROUP BY track, task HAVING min({_value(name)}) <> max({_value(name)})"
            if count := self._views.read(mixed).num_rows:
                message = f"{count:,} tasks have steps that differ in {name}. Each stays whole, under its first value."
                found.append(Notice("mixed_task", message))
        return (*self._views.notices(), *found)

    def task_names(self, tasks: Ints) -> list[str]:
        firsts = self._table.select(["track", "task"]).take(self.proposals.task_starts[tasks]).to_pylist()
        return [row["task"] if len(self.tracks) == 1 else f"{row['track']}/{row['task']}" for row in firsts]

    def records(self, task: str) -> list[dict[str, Any]]:
        """One task's steps in order, as `cutline.policy` takes them, with their text and labels."""
        name = "task" if len(self.tracks) == 1 else "track || '/' || task"
        query = f"SELECT {_COLUMNS}, state {self._mine} AND {name} = {literal(task)} ORDER BY step"
        records: list[dict[str, Any]] = self._views.read(query).to_pylist()
        if not records:
            raise SelectionError(f"There is no task {task!r}.", remedy=f"One is {self.task_names(np.arange(1))[0]!r}.")
        return records

    def cases(self, rows: Ints) -> "pd.DataFrame":
        """A step's id is its task and its number."""
        frame: pd.DataFrame = self._table.select(["track", "task", "step", "action"]).take(rows).to_pandas()
        frame.insert(1, "id", frame.pop("task") + ":" + frame.pop("step").astype(str))
        return frame

    def digest(self, split: str | None = None) -> str:
        """A fingerprint of the steps and their labels, or of those in one split."""
        chosen = self.proposals if split is None else self.proposals[self.split.equals(split)]
        signals = (np.nan_to_num(chosen.values(name), nan=-1) for name in THRESHOLDS)
        return fingerprint(repr(self.tracks), *signals, chosen.blocked, chosen.correct, chosen.task)


def step_tracks(workspace: Workspace) -> dict[str, tuple[str, ...]]:
    """The tracks that hold agent steps, and the models of each."""
    return {name: track.step_models for name, track in workspace.catalog().tracks.items() if track.step_models}


def load_steps(workspace: Workspace, selection: Selection, model: str | None = None, *, labelled: bool = True) -> Steps:
    """The selected steps that say whether they were right; with `labelled=False`, all of them."""
    known = step_tracks(workspace)
    if not known:
        remedy = "Import a JSON Lines file with one step a line: task, step, action, effect, picks and correct."
        raise SelectionError("The workspace holds no agent steps.", remedy=remedy)
    tracks = [one_of("track of agent steps", name, known, option="track") for name in selection.tracks or (None,)]
    models = dict.fromkeys(name for track in tracks for name in known[track])
    name = one_of("model", model, models, place=" with steps here", option="model")
    views = Views(workspace.ledger(), tracks)
    return steps_in(views, Selection(tracks, where=selection.where), name, labelled=labelled)


def steps_in(views: Views, selection: Selection, model: str, *, labelled: bool) -> Steps:
    key = (views.key, selection, model, labelled)
    return CACHE.get(key, lambda: Steps(views, selection, model, labelled=labelled))


def _value(field: str) -> str:
    return identifier(field) if field in _OWN_FIELDS else f"slices[{literal(field)}]"


def _of_task(field: str) -> str:
    return f"arg_min({_value(field)}, step) OVER (PARTITION BY track, task)"


def _task_numbers(table: pa.Table) -> Ints:
    tracks, tasks = (pc.not_equal(table[name][1:], table[name][:-1]) for name in ("track", "task"))
    numbers: Ints = np.cumsum(np.append(False, to_numpy(pc.or_(tracks, tasks))))[: table.num_rows]
    return numbers


def _floats(column: Any) -> Floats:
    values: Floats = to_numpy(column.cast(pa.float64()))
    return values


def _flags(column: Any) -> tuple[Bools, Bools]:
    """A Boolean column with null as false, and where it is not null."""
    return to_numpy(column, 0), to_numpy(column.is_valid())


def _flattened(column: pa.ChunkedArray) -> tuple[Ints, pa.ChunkedArray]:
    return to_numpy(pc.list_parent_indices(column), 0), pc.list_flatten(column)


def _picks(column: pa.ChunkedArray) -> Picks:
    row, flat = _flattened(column)
    part = dict(zip((field.name for field in flat.type), flat.flatten(), strict=True))
    role, kind = (Coded.from_arrow(part[name]) for name in ("role", "kind"))
    correct, judged = _flags(part["correct"])
    none = _flags(pc.equal(part["choice"], NONE))[0]
    return Picks(row, role, kind, none, _floats(part["p"]), _floats(part["confidence"]), judged, correct)
