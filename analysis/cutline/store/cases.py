"""A selection as aligned arrays: what the rule engine needs of questions' cases and of an agent's steps alike."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from cutline.schema.arrays import Bools, Floats, Ints
from cutline.schema.engine import literals
from cutline.schema.errors import SelectionError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.schema.selection import SINCE, UNTIL, Selection, filter_words
from cutline.stats.weights import UNWEIGHTED, Weights
from cutline.store.cache import Owner
from cutline.store.catalog import one_of
from cutline.store.sampling import RANDOM, Sampling
from cutline.store.views import Views

if TYPE_CHECKING:
    import pandas as pd


class Cases(Owner, ABC):
    """Every array has one entry per case, labelled or not. They are shared: never write into them."""

    #: What one is called, and the view that holds the models' outputs.
    unit: ClassVar[str]
    outputs: ClassVar[str]

    n: int
    #: The selection, with whatever it left open filled in.
    selection: Selection
    #: The questions' type: `noul`, `choice` or `score`; None where there is no one type.
    type: str | None = None
    labelled: Bools

    def __init__(self, views: Views, selection: Selection) -> None:
        self._views, self.selection, self.tracks = views, selection, selection.tracks
        #: Rows with a larger `sequence` arrived after these were read.
        self.sequence = views.ledger.sequence
        #: The imports that the rows came from, with the options that they were read with.
        self.imports = views.ledger.imports
        for name, _ in selection.where:
            if name in (SINCE, UNTIL) and name not in self.filters:
                remedy = f"Import them with {Option('map', 'time=COLUMN')}." * (self.unit == "case")
                raise SelectionError(f"The {self.unit}s of {self.title} have no time to select by.", remedy=remedy)
            one_of("field", name, self.filters, place=" to filter by")

    @property
    @abstractmethod
    def groups(self) -> Ints | None:
        """Group numbers from 0; None if no group repeats."""

    @property
    def declared_groups(self) -> Ints | None:
        """As `groups`, but only those that the user named."""
        return self.groups

    @property
    @abstractmethod
    def keys(self) -> NDArray[np.uint64]:
        """A hash of each case's name, the same in every workspace."""

    @property
    @abstractmethod
    def sampling(self) -> Sampling:
        """How the labelled cases stand to the traffic."""

    @property
    def weights(self) -> Weights:
        """How much of the traffic each case stands for; false if all stand for the same."""
        return self.sampling.weights

    @property
    @abstractmethod
    def warnings(self) -> tuple[Notice, ...]: ...

    @property
    def damage(self) -> tuple[Notice, ...]:
        """The damaged parts that may have held rows of these tracks."""
        return self._views.notices()

    @abstractmethod
    def count_models(self) -> int:
        """How many models answered these cases, and so could have been picked."""

    @property
    @abstractmethod
    def id_hashes(self) -> NDArray[np.uint64] | None:
        """As `keys`, but whatever the track is called; None where cases have no ids."""

    @property
    @abstractmethod
    def filters(self) -> tuple[str, ...]:
        """The fields that a selection can filter by."""

    @abstractmethod
    def values(self, field: str, *, most: int = 200) -> tuple[str, ...]:
        """A field's commonest values in these tracks, whatever the filter."""

    @abstractmethod
    def sources(self, models: Sequence[str]) -> list[tuple[str, str, int]]:
        """Track, model and number of each import that these models' probabilities came from."""

    @abstractmethod
    def cases(self, rows: Ints) -> "pd.DataFrame":
        """The given rows, in that order, for showing to a person. It starts with their track and id."""

    def names(self) -> "pd.DataFrame":
        """The id and track of every case."""
        return self.cases(np.arange(self.n))[["id", "track"]]

    @property
    def root(self) -> Path:
        """The folder of the workspace that they were read from."""
        return self._views.ledger.root

    @property
    def title(self) -> str:
        return f"track {self.tracks[0]!r}" if len(self.tracks) == 1 else f"these {len(self.tracks)} tracks"

    @property
    def declared_sampling(self) -> str:
        """How the user says that the labels were drawn."""
        return RANDOM

    @property
    def times(self) -> Floats | None:
        """Seconds since 1970, NaN for a case with none; None if no case has one."""
        return None

    @property
    def traffic_weights(self) -> Weights:
        """Weights on only some cases say how those were drawn from the rest, and do not weigh the traffic."""
        return UNWEIGHTED

    def requests(self, rows: Bools | Ints | None = None) -> int:
        """How many requests these rows are: one each, unless the traffic was imported as counts."""
        if (counts := self.traffic_weights.counts) is not None:
            return round(float(counts[slice(None) if rows is None else rows].sum()))
        return self.n if rows is None else int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)

    def rounded(self, values: Floats) -> Floats:
        """A signal of each case, as coarse as in the counts, so that cases and counts can be compared."""
        return values

    def import_times(self) -> Floats:
        """By sequence, when the rows were imported, as in `times`."""
        when = {record.number: datetime.fromisoformat(record.at).timestamp() for record in self.imports}
        found = np.full(self.sequence + 1, np.nan)
        query = f"SELECT DISTINCT sequence, import FROM {self.outputs} WHERE track IN ({literals(self.tracks)})"
        for sequence, number in self._rows(query):
            found[sequence] = when[number]
        return found

    def latest_outputs(self) -> dict[str, int]:
        """For every model in these tracks, the sequence at which its newest output arrived."""
        query = f"SELECT model, max(sequence) FROM {self.outputs} WHERE track IN ({literals(self.tracks)}) GROUP BY 1"
        return self.cached("latest", lambda: dict(self._rows(query)))

    def _rows(self, query: str) -> list[Any]:
        return [tuple(row.values()) for row in self._views.read(query).to_pylist()]

    def _column(self, query: str) -> tuple[str, ...]:
        return tuple(self._views.read(query).column(0).to_pylist())

    def _nothing_matches(self, subject: str) -> SelectionError:
        names = dict.fromkeys(name for name, _ in self.selection.where if name not in (SINCE, UNTIL))
        values = " ".join(f"{name} takes: {', '.join(self.values(name, most=20))}." for name in names)
        shown = " and ".join(filter_words(self.selection.where))
        return SelectionError(
            f"No {subject} {'has' if names or not shown else 'is from'} {shown or f'any {self.unit}'}.", remedy=values
        )


def fingerprint(start: str, *columns: np.ndarray[Any, Any]) -> str:
    """Saved rules hold it, so what goes into it must not change."""
    digest = hashlib.sha256(start.encode())
    for column in columns:
        digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()
