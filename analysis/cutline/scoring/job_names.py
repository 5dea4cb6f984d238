"""Where a job's answers belong, after the renames that have come since it was ordered."""

from collections.abc import Iterable
from dataclasses import dataclass

from cutline.schema.errors import InputError
from cutline.schema.options import Action
from cutline.store.ledger import Ledger
from cutline.store.renaming import Change


@dataclass(frozen=True)
class JobNames:
    """A job's tracks and model as they were ordered, when the ledger had `since` entries."""

    tracks: tuple[str, ...]
    model: str
    since: int

    def now(self, ledger: Ledger) -> dict[str, tuple[str, str]]:
        """By ordered track, today's track and model. A track that has been removed is left out."""
        changes = [Change.of(record) for record in ledger.changes_after(self.since)]
        return {track: place for track in self.tracks if (place := _followed(changes, track, self.model))}

    def required(self, ledger: Ledger) -> dict[str, tuple[str, str]]:
        places = self.now(ledger)
        for track in (track for track in self.tracks if track not in places):
            raise InputError(
                f"This job's track {track!r} has been removed. The replies so far stay in the cache.",
                remedy=f"Take the removal back with {Action.UNDO}, or score the file again.",
            )
        return places


def _followed(changes: Iterable[Change], track: str, model: str) -> tuple[str, str] | None:
    for change in changes:
        if change.what == "track" and change.old == track:
            if change.new is None:
                return None
            track = change.new
        elif change.what == "model" and change.old == model and change.track in (None, track):
            model = change.new or model
    return track, model
