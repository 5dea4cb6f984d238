"""The workspace: a folder that any number of processes may read and write at once."""

import os
import shutil
import uuid
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from cutline.schema.engine import Connection, connect, literal, path_literal
from cutline.schema.errors import InputError, WorkspaceError
from cutline.schema.results import Notice
from cutline.schema.selection import Selection
from cutline.store.batch import Batch
from cutline.store.cache import CACHE
from cutline.store.catalog import Catalog
from cutline.store.files import SCRATCH, locked, make_folder, unwritable
from cutline.store.ledger import Import, Ledger
from cutline.store.packs import repack
from cutline.store.renaming import follow_renames
from cutline.store.scope import resolve
from cutline.store.settings import Settings
from cutline.store.views import Views

if TYPE_CHECKING:
    import pandas as pd

    from cutline.store.sample import Sample


def workspace_folder(root: str | Path | None = None) -> Path:
    return Path(root or os.environ.get("CUTLINE_WORKSPACE") or ".cutline").expanduser().resolve()


class Workspace:
    """The folder `root`; by default `CUTLINE_WORKSPACE`, else `./.cutline`. It is created by the first write."""

    def __init__(self, root: str | Path | None = None) -> None:
        self.root = workspace_folder(root)
        if self.root.is_file():
            raise WorkspaceError(f"The workspace {self.root} is a file.", remedy="Name a folder.")
        self.settings = Settings(self.root)
        self.ledger()

    def ledger(self) -> Ledger:
        return Ledger.read(self.root)

    @property
    def revision(self) -> str:
        """Changes whenever the data does."""
        return self.ledger().revision

    def imports(self) -> tuple[Import, ...]:
        return self.ledger().imports

    def imported(self, digest: str) -> Import | None:
        """The import in force with this digest, unless it is damaged and so worth repeating."""
        ledger = self.ledger()
        same = (record for record in ledger.imports if record.digest == digest and not record.undone)
        return next((record for record in same if all(map(ledger.intact, record.parts))), None)

    def damage(self) -> tuple[Notice, ...]:
        """One notice for each part that fails its checksum. Such a part is left out of every view."""
        return Views(self.ledger()).notices()

    def catalog(self) -> Catalog:
        views = Views(self.ledger())
        return CACHE.get(("catalog", views.key), lambda: Catalog.of(views))

    def sample(self, selection: Selection, *, labelled: bool = True, or_traffic: bool = False) -> "Sample":
        """The labelled cases of a selection; with `labelled=False`, every case that has a label or an answer.

        With `or_traffic` it may hold no case, so long as a model has answered unlabelled ones.
        """
        from cutline.store.sample import sample_in  # importing a file needs none of the statistics

        scope = resolve(selection, self.catalog(), self.settings, labelled=labelled and not or_traffic)
        sample = sample_in(Views(self.ledger(), scope.tracks), scope, labelled=labelled)
        return sample.require_cases(or_traffic=or_traffic)

    def connect(self, tracks: Collection[str] = ()) -> Connection:
        """A DuckDB connection with the documented views as they stand now. Name `tracks` to read fewer files."""
        return Views(self.ledger(), tracks).connect()

    def sql(self, query: str, parameters: Sequence[object] = ()) -> "pd.DataFrame":
        """Run one SELECT over the views. It can read no other file and write none.

        Where a damaged part makes the result short, it issues a `RuntimeWarning`.
        """
        for notice in self.damage():
            warnings.warn(notice.message, RuntimeWarning, stacklevel=2)
        with self.connect() as connection:
            try:
                statements = connection.extract_statements(query)
                if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                    raise InputError("Give one SELECT statement.", remedy="The views are read-only.")
                parts = self.root / "parts"
                connection.execute(f"SET allowed_directories = [{literal(str(parts))}, {path_literal(parts)}]")
                connection.execute("SET enable_external_access = false")
                return connection.execute(query, parameters).df()
            except duckdb.Error as error:
                remedy = (
                    "\nThe views are cases, questions, labels, answers, scored, failures, requests, counts and steps."
                )
                raise InputError(str(error), remedy=remedy) from error

    @contextmanager
    def importing(
        self, *, name: str = "", digest: str = "", details: dict[str, Any] | None = None, extend: int | None = None
    ) -> Iterator[Batch]:
        """Add rows, all or nothing, as a new import or to the import numbered `extend`. Other writers wait."""
        with self._writing() as scratch, connect() as connection:
            before = ledger = replace(self.ledger(), verdicts={})
            if extend is None:
                record = _next_entry(ledger, name, digest, details or {})
                for damaged in ledger.imports:
                    if digest and damaged.digest == digest and not all(map(ledger.intact, damaged.parts)):
                        ledger = ledger.holding(replace(damaged, parts=(), undone=True))
            else:
                record = ledger.live(extend)
            batch = Batch(ledger.holding(record), record, connection, scratch)
            yield batch
            if (after := batch.ledger.holding(batch.record)).imports != before.imports:
                self._commit_with_settings(after, {name: own for name, own in batch.track_settings.items() if own})

    @contextmanager
    def changing(self) -> Iterator["Workspace"]:
        """A draft of this workspace. What is done to its rows and its settings is saved together, or not at all."""
        with self._writing(), self.settings.drafting() as settings:
            draft = _Draft(self.root, before := self.ledger(), settings)
            yield draft
            settings.commit(None if draft.ledger() is before else draft.ledger())

    def note(self, name: str, details: dict[str, Any]) -> None:
        """Add an entry that brings no rows."""
        with self._writing():
            ledger = self.ledger()
            self._commit(ledger.holding(_next_entry(ledger, name, "", details)))

    def compact(self, number: int) -> None:
        """Merge an import's parts, one for each table."""
        with self.importing(extend=number) as batch:
            batch.compact()

    def undo(self, number: int | None = None) -> Import:
        """Take back an import's rows, by default the last's. Whatever it superseded returns."""
        with self.changing() as draft:
            ledger = draft.ledger()
            last = max((record.number for record in ledger.imports if not record.undone), default=1)
            number = last if number is None else number
            draft._go_to(ledger.undoing(number))
            return draft.imports()[number - 1]

    def redoable(self) -> tuple[Import, ...]:
        """What was undone and can still come back, in the order in which it was undone."""
        return self.ledger().redoable()

    def redo(self, number: int) -> Import:
        with self.changing() as draft:
            draft._go_to(draft.ledger().redoing(number))
            return draft.imports()[number - 1]

    def _go_to(self, ledger: Ledger) -> None:
        """Rows that return with this ledger follow the renames that they were away for."""
        returned = ledger.returned_since(self.ledger())
        self._commit(ledger)
        for number, last_seen in returned.items():
            if ledger.changes_after(last_seen):
                with self.importing(extend=number) as batch:
                    follow_renames(batch, last_seen)

    @contextmanager
    def _writing(self) -> Iterator[Path]:
        """Hold the data lock, and give an empty folder for temporary files."""
        make_folder(self.root)
        with locked(self.root / "workspace.lock"):
            scratch = self.root / SCRATCH
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                yield scratch
                repack(self.ledger(), scratch)
            except duckdb.IOException as error:
                raise unwritable(self.root, str(error)) from error
            finally:
                shutil.rmtree(scratch, ignore_errors=True)

    def _commit(self, ledger: Ledger) -> None:
        ledger.commit()

    def _commit_with_settings(self, ledger: Ledger, tracks: dict[str, dict[str, Any]]) -> None:
        if not tracks:
            return self._commit(ledger)
        with self.settings.drafting() as settings:
            for track, changes in tracks.items():
                settings.set_track(track, **changes)
            return settings.commit(ledger)


class _Draft(Workspace):
    """Keeps its ledger and settings in memory, and its new parts in the scratch folder. Its maker holds the locks."""

    def __init__(self, root: Path, ledger: Ledger, settings: Settings) -> None:
        self.root, self._ledger, self.settings = root, ledger, settings

    def ledger(self) -> Ledger:
        return self._ledger

    @contextmanager
    def changing(self) -> Iterator[Workspace]:
        yield self

    @contextmanager
    def _writing(self) -> Iterator[Path]:
        yield self.root / SCRATCH

    def _commit(self, ledger: Ledger) -> None:
        self._ledger = replace(ledger, revision=uuid.uuid4().hex)

    def _commit_with_settings(self, ledger: Ledger, tracks: dict[str, dict[str, Any]]) -> None:
        for track, changes in tracks.items():
            self.settings.set_track(track, **changes)
        self._commit(ledger)


def _next_entry(ledger: Ledger, name: str, digest: str, details: dict[str, Any]) -> Import:
    return Import(len(ledger.imports) + 1, name, digest, datetime.now(UTC).isoformat(timespec="seconds"), details)
