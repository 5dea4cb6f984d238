"""The workspace as it stood when an earlier batch of rows had arrived. Undone imports are gone from it too."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

from cutline.schema.engine import connect, literals
from cutline.schema.selection import Selection
from cutline.store.ledger import Part
from cutline.store.sample import Sample, sample_in
from cutline.store.scope import resolve
from cutline.store.steps import Steps, load_steps, steps_in
from cutline.store.views import Views
from cutline.store.workspace import Workspace


class _Earlier(Views):
    """The rows up to the ledger's sequence, with those that later rows superseded back in place."""

    @property
    def key(self) -> Hashable:
        return super().key, self.ledger.sequence

    def scan(self, table: str, parts: Sequence[Part]) -> str:
        rows = super().scan(table, parts)
        return f"{rows} WHERE sequence <= {self.ledger.sequence:d}" if parts else rows


def sample_as_of(
    workspace: Workspace, selection: Selection, sequence: int | None, *, labelled: bool = True, or_traffic: bool = False
) -> Sample:
    """`workspace.sample` at `sequence`; None is now."""
    if (views := _views(workspace, selection.tracks, sequence)) is None:
        return workspace.sample(selection, labelled=labelled, or_traffic=or_traffic)
    scope = resolve(selection, workspace.catalog(), workspace.settings, labelled=labelled and not or_traffic)
    return sample_in(views, scope, labelled=labelled).require_cases(or_traffic=or_traffic)


def steps_as_of(
    workspace: Workspace, selection: Selection, model: str, sequence: int | None, *, labelled: bool = True
) -> Steps:
    if (views := _views(workspace, selection.tracks, sequence)) is None:
        return load_steps(workspace, selection, model, labelled=labelled)
    return steps_in(views, selection, model, labelled=labelled)


def _views(workspace: Workspace, tracks: Collection[str], sequence: int | None) -> Views | None:
    ledger = workspace.ledger()
    if sequence is None or sequence >= ledger.sequence:
        return None
    return _Earlier(replace(ledger, sequence=sequence), tracks)


def import_ends(workspace: Workspace, tracks: Collection[str]) -> list[int]:
    """The sequence at the end of each import that brought rows for these tracks, oldest first."""
    views = Views(workspace.ledger(), tracks)
    rows = " UNION ALL ".join(
        f"SELECT track, import, sequence FROM ({views.rows(table, views.of(table))})"
        for table in ("cases", "labels", "answers", "counts", "steps")
    )
    query = f"""
        SELECT max(sequence) FROM ({rows}) GROUP BY import HAVING bool_or(track IN ({literals(tracks)})) ORDER BY 1"""
    with connect() as connection:
        return [sequence for (sequence,) in connection.execute(query).fetchall()]
