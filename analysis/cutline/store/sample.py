"""The cases of a selection as aligned NumPy arrays, read from the workspace when first asked for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.arrow import to_numpy
from cutline.schema.coded import Coded
from cutline.schema.engine import literal, literals
from cutline.schema.errors import SelectionError
from cutline.schema.results import Notice
from cutline.schema.selection import SINCE, UNTIL, Selection
from cutline.schema.tables import BASE_VARIANT
from cutline.schema.wording import plural
from cutline.stats.bloom import text_hashes
from cutline.stats.groups import joined_groups, numbered_groups
from cutline.stats.parallel import in_parallel
from cutline.stats.splits import group_count
from cutline.stats.weights import UNWEIGHTED, Weights
from cutline.store import queries
from cutline.store.alignment import CaseIndex, with_labels
from cutline.store.answers import Answers
from cutline.store.cache import CACHE
from cutline.store.cases import Cases, fingerprint
from cutline.store.catalog import one_of
from cutline.store.counts import Counted, read_counts
from cutline.store.sampling import NOT_RANDOM, RANDOM, WEIGHTED, Sampling, sampling_of
from cutline.store.scope import Scope
from cutline.store.views import Views

if TYPE_CHECKING:
    import pandas as pd

#: With fewer groups, their spread is itself poorly known.
FEW_GROUPS = 20


class Sample(Cases):
    """Cases in order of track and id, so that equal data gives equal splits however it was imported.

    Every array here and in `answers(model)` has one entry per case. They are shared: never write into them.
    """

    unit, outputs = "case", "scored"
    #: Where its rows include a model's counts: which they are, and how many requests each row adds.
    counted: Counted | None = None

    def __init__(self, views: Views, scope: Scope, *, labelled: bool = True, table: pa.Table | None = None) -> None:
        """`table` gives the cases and their labels, in place of the selection's own."""
        self.scope, self.type = scope, scope.shared("type")
        #: The models with answers in any of the tracks.
        self.models = tuple(dict.fromkeys(model for part in scope.parts for model in part.models))
        selection = Selection(
            scope.tracks,
            question=scope.shared("question"),
            labels=scope.shared("labels"),
            positive="" if all(part.positive is None for part in scope.parts) else scope.shared("positive"),
            where=scope.where,
            defaults=[(p.track, p.question, p.labels, p.positive or "") for p in scope.parts if p.labels],
        )
        super().__init__(views, selection)
        self._warnings, self._labelled_only = views.notices(), labelled
        self._any_stray = False
        self.index = self.cached(
            "index", lambda: self._read_index() if table is None else CaseIndex(views, scope, table)
        )
        self.n = self.index.n
        #: Each case's track; and its gold, which an unlabelled case lacks.
        self.track, self.gold = self.index.track, self.index.gold
        self.labelled = self.gold.codes >= 0

    def _read_index(self) -> CaseIndex:
        table = self._views.read(queries.selected(self.scope, labelled=self._labelled_only))
        if (stray := Coded.from_arrow(table["stray"])).names:
            self._warnings, self._any_stray = self._warnings + _stray_gold(stray), True
            table = table.filter(stray.codes < 0) if self._labelled_only else table
        return CaseIndex(self._views, self.scope, table, sort=True)

    @property
    def ids(self) -> pa.ChunkedArray:
        return self.index.keys["id"]

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return self._warnings + self.sampling.notices + self._copy_notices + self._group_notices

    @cached_property
    def _group_notices(self) -> tuple[Notice, ...]:
        if self.groups is None or (count := group_count(self.groups)) >= min(FEW_GROUPS, self.n / 2):
            return ()
        message = f"These {self.n:,} cases come in only {plural(count, 'group')}, so intervals are rough."
        return (Notice("few_groups", message),)

    @cached_property
    def _copy_notices(self) -> tuple[Notice, ...]:
        if self.copies is None or (repeats := self.n - group_count(self.copies)) < self.n / 100:
            return ()
        message = f"{repeats:,} of {self.n:,} cases repeat another's text. Copies form a group, which counts once."
        return (Notice("copies", message),)

    def require_cases(self, *, or_traffic: bool = False) -> "Sample":
        if self.n or (or_traffic and self.models_with_traffic):
            return self
        if self.scope.where:
            raise self._nothing_matches("labelled case")
        raise SelectionError("No case here has a usable label.", remedy=" ".join(w.message for w in self._warnings))

    @cached_property
    def models_with_traffic(self) -> tuple[str, ...]:
        """The models that have answered cases beyond these labelled ones."""
        return tuple(model for model in self.models if model in (*self._models_with_cases, *self.models_with_counts))

    @cached_property
    def models_with_counts(self) -> tuple[str, ...]:
        if self._views.counted or not self._views.of("counts"):
            return ()
        return tuple(self._views.with_counts().read(queries.models_with_counts(self.scope))["model"].to_pylist())

    @cached_property
    def _models_with_cases(self) -> tuple[str, ...]:
        if not self._labelled_only:
            return ()
        if self.scope.where or self._any_stray or not self.index.scan_of("", BASE_VARIANT):
            found = self._column(queries.models_with_traffic(self.scope))
            return tuple(model for model in self.models if model in found)
        counts = dict(self._rows(queries.answer_counts(self.scope.parts[0])))

        def has_more(model: str) -> bool:
            """It takes no join: a count may tell, and if not, the ids are needed for the answers anyway."""
            scan, (ids, _) = self.index.scan_of(model, BASE_VARIANT), queries.answered(self.scope, model)
            return model in counts and (counts[model] > self.n or not self.index.has_all(scan, ids))

        return tuple(compress(self.models, in_parallel(has_more, self.models)))

    def traffic(self, model: str, *, counts: bool = True) -> "Sample":
        """Every selected case that the model was asked, labelled or not, in no fixed order; these, if that is all.

        With `counts`, also a row for each of its counts. `traffic_weights` then has every request once.
        """
        if model not in self.models_with_traffic:
            return self
        counts = counts and model in self.models_with_counts

        def read() -> Sample:
            views = self._views.with_counts() if counts else self._views
            table = with_labels(
                pa.concat_tables(map(views.read, queries.answered(self.scope, model))), self.index.labels
            )
            traffic = Sample(views, self.scope, labelled=False, table=table)
            if counts:
                traffic.counted = read_counts(
                    traffic.index, model, traffic.labelled, traffic.times, traffic.given_weights
                )
            if not self.scope.where and (scan := traffic.index.scan_of(model, BASE_VARIANT)):
                traffic.index.scans[scan] = np.arange(traffic.n, dtype=np.int32)  # its answers come first, in order
            return traffic

        return self.cached(("traffic", model, counts), read) if counts or model in self._models_with_cases else self

    def rounded(self, values: Floats) -> Floats:
        return values if self.counted is None else np.where(np.isnan(values), np.nan, values[self.counted.lowest_alike])

    @cached_property
    def sampling(self) -> Sampling:
        """Cases are often given a split only once they are labelled, so the traffic is taken whatever its split."""
        if not self._labelled_only:
            return Sampling()
        where = tuple(test for test in self.scope.where if test[0] != "split")
        whole = (
            self
            if where == self.scope.where
            else sample_in(self._views, replace(self.scope, where=where), labelled=True)
        )
        return sampling_of(self, whole)

    @property
    def any_raw(self) -> bool:
        """Whether any model here may have scores in their own units."""
        return self.index.any_raw

    @cached_property
    def times(self) -> Floats | None:
        return self._numbers("time", "epoch(date_trunc('day', time))" if self._views.counted else "epoch(time)")

    @cached_property
    def given_weights(self) -> Floats | None:
        return self._numbers("weight", "weight")

    @property
    def weights(self) -> Weights:
        return self.sampling.weights if self._labelled_only else self.traffic_weights

    @cached_property
    def traffic_weights(self) -> Weights:
        if self.counted:
            return self.counted.counts
        given = self.given_weights
        return UNWEIGHTED if given is None or np.isnan(given).any() or not given.any() else Weights(given)

    @property
    def declared_sampling(self) -> str:
        if (given := self.given_weights) is not None and len(np.unique(given[self.labelled])) > 1:
            return WEIGHTED
        return self.scope.shared("sampling") or (
            NOT_RANDOM if {part.sampling for part in self.scope.parts} - {None, RANDOM} else RANDOM
        )

    def _numbers(self, column: str, value: str) -> Floats | None:
        if not self._has(column):
            return None
        found = self.index.align(queries.of_cases(self.scope, value)).floats("value")
        return None if np.isnan(found).all() else found

    @property
    def keys(self) -> NDArray[np.uint64]:
        query = "SELECT md5_number_lower(track || chr(0) || id)::UBIGINT AS key FROM sample ORDER BY row"
        return self.cached("keys", lambda: to_numpy(self.read(query)["key"], 0))

    @property
    def id_hashes(self) -> NDArray[np.uint64] | None:
        return self.cached("id hashes", lambda: self.index.in_order(text_hashes, "id"))

    def count_models(self) -> int:
        if len(self.models) < 2 or not self.scope.where:
            return max(len(self.models), 1)
        return max(sum(bool(answers.usable.any()) for answers in in_parallel(self.answers, self.models)), 1)

    def sources(self, models: Sequence[str]) -> list[tuple[str, str, int]]:
        found = self.read(f"""
            SELECT DISTINCT track, model, import FROM scored SEMI JOIN sample USING (track, id, question)
            WHERE model IN ({literals(models)}) AND variant = {literal(BASE_VARIANT)}
              AND (p IS NOT NULL OR probabilities IS NOT NULL)""")
        return [tuple(row.values()) for row in found.to_pylist()]

    @cached_property
    def outcome(self) -> Bools | None:
        """Whether each case is positive; None unless every track has a positive class."""
        if queries.alike(self.scope):
            return self.gold.equals(str(self.scope.parts[0].positive))
        if any(part.positive is None for part in self.scope.parts):
            return None
        return reduce(np.logical_or, map(self.positives_in, range(len(self.tracks))))

    def positives_in(self, track: int) -> Bools:
        """The positive cases of the track with this number, which must have a positive class."""
        part = self.scope.parts[track]
        if self.n and part.type != "noul" and part.positive not in self.gold.names:
            one_of("option", part.positive, self.options(), place=f" in track {part.track!r}")
        own: Bools = self.track.codes == track
        return own & self.gold.equals(str(part.positive))

    @cached_property
    def declared_groups(self) -> Ints | None:
        """By the `group` field alone."""
        return numbered_groups(self.field("group").codes) if self.n and self._has("group") else None

    @cached_property
    def copies(self) -> Ints | None:
        """The groups of cases that put the same question about the same text."""
        if not self.n or not self._has("state"):
            return None
        found = self.index.align(queries.copies(self.scope))
        return numbered_groups(found.spread(to_numpy(found.table["text"]), -1)) if len(found.rows) else None

    @cached_property
    def groups(self) -> Ints | None:
        """Group numbers from 0; None if no group repeats. Copies of a case are in its group."""
        return joined_groups(self.declared_groups, self.copies)

    def _has(self, column: str) -> bool:
        query = f'SELECT track FROM cases WHERE track IN ({literals(self.tracks)}) AND "{column}" IS NOT NULL LIMIT 1'
        any_cases = self._views.of("cases") or self._views.counted
        return bool(any_cases and self.cached(("has", column), lambda: self._column(query)))

    def _with_counts(self, query: str) -> tuple[str, ...]:
        return tuple(self._views.with_counts().read(query).column(0).to_pylist())

    def accepts(self, prediction: Coded) -> Bools:
        """Whether each prediction is its case's gold, or one of the other accepted answers."""
        return self.index.accepts(prediction)

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The case fields that can filter or slice these tracks."""
        return self._with_counts(queries.field_names(self.scope))

    @property
    def filters(self) -> tuple[str, ...]:
        dated = f"SELECT day FROM counts WHERE track IN ({literals(self.tracks)}) AND day <> '' LIMIT 1"
        timed = self._has("time") or (self._views.of("counts") and self.cached("dated", lambda: self._column(dated)))
        return (*self.fields, "id", "track", "version", *(SINCE, UNTIL) * bool(timed))

    def values(self, field: str, *, most: int = 200) -> tuple[str, ...]:
        """A field's commonest values in these tracks, whatever the filter, in natural order."""
        return self.cached(
            ("values", field, most), lambda: self._with_counts(queries.field_values(self.scope, field, most))
        )

    def options(self) -> tuple[str, ...]:
        """Every option that is gold or was answered in these tracks."""
        return self.cached("options", lambda: self._column(queries.options(self.scope)))

    def field(self, name: str) -> Coded:
        """`split`, `group`, `state`, `track`, `option_count` or a slice. The served version is in `answers`."""
        if name == "track":
            return self.track
        return self.cached(("field", name), lambda: self.index.align(queries.field(self.scope, name)).coded("value"))

    def answers(self, model: str | None = None, variant: str = BASE_VARIANT) -> Answers:
        """One model's answers; the model may be left out where there is only one."""
        name = one_of("model", model, self.models, place=f" in {self.title}", option="model")
        return self.cached(("answers", name, variant), lambda: Answers(self.index, name, variant))

    def cases(self, rows: Ints) -> "pd.DataFrame":
        """Track, id, gold and text of the given rows, in that order, for showing to a person."""
        frame: pd.DataFrame = self._texts(rows).drop_columns("instructions").to_pandas()
        frame.insert(2, "gold", self.gold[rows].texts())
        return frame

    def names(self) -> "pd.DataFrame":
        frame: pd.DataFrame = pa.table(
            {"id": self.ids, "track": pa.array(self.tracks).take(self.track.codes)}
        ).to_pandas()
        return frame

    def places(self, other: "Sample") -> Ints:
        """For each of another sample's cases on the same tracks, its row here; -1 if it has none."""
        return self.index.rows_of(other.index.keys).astype(np.int64)

    def wording(self, rows: Ints) -> tuple[list[str | None], list[str | None]]:
        """The question as it was put, and the text, of the given rows."""
        found = self._texts(rows)
        return found["instructions"].to_pylist(), found["text"].to_pylist()

    def _texts(self, rows: Ints) -> pa.Table:
        shown = pa.table({"part": self.track.codes[rows], "id": self.ids.take(rows), "position": np.arange(len(rows))})
        return self._views.read(queries.texts(self.scope), shown=shown)

    def digest(self, *columns: np.ndarray[Any, Any]) -> str:
        """A fingerprint of the cases, their gold and the given per-case arrays."""
        names = (self.track.codes, self.id_hashes, self.gold.codes)
        return fingerprint(f"{self.tracks}{self.gold.names}", *(own for own in names if own is not None), *columns)

    def earlier_digest(self, *columns: np.ndarray[Any, Any]) -> str:
        """As policies before version 3 recorded it."""
        cases = self.cached("digest", lambda: self.read(queries.DIGEST)["digest"][0].as_py())
        return fingerprint(f"{self.tracks}{cases}", *columns)

    def read(self, query: str) -> pa.Table:
        """Query the workspace's views and `sample`: row, part, track, id, question, type, positive, gold, gold_alt."""
        return self.index.read(query)


def sample_in(views: Views, scope: Scope, *, labelled: bool) -> Sample:
    return CACHE.get((views.key, scope, labelled), lambda: Sample(views, scope, labelled=labelled))


def _stray_gold(stray: Coded) -> tuple[Notice, ...]:
    if not stray.names:
        return ()
    count, examples = np.count_nonzero(stray.codes >= 0), ", ".join(map(repr, stray.names[:5]))
    message = f"{count:,} cases are left out because their gold matches no option of the question: {examples}."
    return (Notice("gold_not_an_option", message),)
