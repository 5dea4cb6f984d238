"""`workspace.json`: the list of imports and their parts. Replacing this one file is what commits a change."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cutline.schema.errors import DamagedError, WorkspaceError
from cutline.store.files import SCRATCH, BackedUp, is_intact, sync

#: A part that has left the ledger stays on disk this long, for readers that started before the change.
GRACE_SECONDS = 900
#: One that an undo or a redo could bring back stays this long.
KEEP_SECONDS = 7 * 86_400
#: In an import's details: the parts that it no longer lists, and when each left.
_RETIRED = "retired"
#: ... the parts that it had when it was undone, and when that was; the imports that it took back;
#: and for a rename or a removal, how it found each import that it changed.
_SHELVED, _UNDONE_AT, _REPLACED, _BEFORE = "shelved", "undone_at", "replaced", "before"
#: ... how many entries the ledger had when it was undone; and for a change to saved rules, the rules before and after.
_UNDONE_AFTER, RULES = "undone_after", "rules"


class Content(NamedTuple):
    """One combination found in a part. `name` is the model or the label set."""

    track: str
    question: str | None
    type: str | None
    name: str | None
    variant: str | None


@dataclass(frozen=True)
class Part:
    file: str
    table: str
    rows: int
    crc: int
    contents: tuple[Content, ...]
    loose: bool  # its rows named no track, and attach to the first case with their id
    overlaps: bool  # it may repeat keys of older parts

    def subjects(self, *, any_track: bool = False) -> frozenset[tuple[str | None, ...]]:
        """What its rows are about. Only parts that share a subject can share a key."""
        return frozenset((self.table, None if any_track else c.track, c.name, c.variant) for c in self.contents)


@dataclass(frozen=True)
class Import:
    number: int
    name: str
    digest: str
    at: str
    details: dict[str, Any] = field(default_factory=dict)
    parts: tuple[Part, ...] = field(default=(), metadata={"detail": True})
    rows: dict[str, int] = field(default_factory=dict)
    superseded: dict[str, int] = field(default_factory=dict)
    undone: bool = False

    @property
    def files(self) -> list[dict[str, Any]]:
        return [file for file in self.details.get("files", ()) if isinstance(file, dict)]

    @property
    def change(self) -> dict[str, Any] | None:
        """What it renamed or removed, if it did that and brought no rows."""
        return self.details.get("change")

    @property
    def changes_rules(self) -> bool:
        """Whether it replaced, renamed or removed saved rules, and did nothing else."""
        return RULES in self.details

    @property
    def shelved(self) -> tuple[Part, ...]:
        return tuple(map(_part, self.details.get(_SHELVED, ())))

    def earlier_state(self, after: "Import") -> dict[str, Any]:
        """What `Ledger.undoing` needs to turn `after` back into this."""
        details = {name: self.details.get(name) for name in after.details if name != _RETIRED}
        parts = {"parts": list(map(asdict, self.parts)), "after": [part.file for part in after.parts]}
        return {"number": self.number, "digest": self.digest, "details": details} | parts

    def plus(self, part: Part, superseded: int) -> "Import":
        return replace(
            self,
            parts=(*self.parts, part),
            rows=dict(Counter(self.rows) + Counter({part.table: part.rows})),
            superseded=dict(Counter(self.superseded) + Counter({part.table: superseded})),
        )


@dataclass(frozen=True)
class Ledger:
    root: Path
    revision: str = ""  # changes with every change to the data
    sequence: int = 0  # counts the batches of rows ever added; each row carries its own
    imports: tuple[Import, ...] = ()
    paired: str = ""  # names the last change to the settings that was committed together with this file

    #: The parts of an import in the making. They wait in `drafts_folder`, so that a killed import leaves none behind.
    drafts: frozenset[str] = frozenset()
    #: For the length of one import, which asks dozens of times: by file, whether a part is intact.
    verdicts: dict[str, bool] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def read(cls, root: Path) -> "Ledger":
        file = ledger_file(root)
        if (content := file.read()) is None and any(root.glob("parts/*.parquet")):
            content = file.read()  # the first import may have finished in between
            if content is None:
                own = "To start again instead, move the folder `parts` away: its files are plain Parquet."
                problem = "This is missing, but the workspace's parts are still there. None was deleted."
                raise DamagedError(problem, remedy=f"{file.remedy} {own}", file=str(file.path))
        return cls(root, **(content or {}))

    def commit(self) -> None:
        """Call with the data lock held. The only parts ever deleted are those that an earlier commit retired."""
        before, now = Ledger.read(self.root), time.time()
        if not before.revision:  # so that parts never exist without a ledger, even if this process is killed
            before._write()
        listed = {part.file for part in self.parts}
        kept = self._restorable()
        imports = tuple(self._retiring(record, before, listed, kept, now) for record in self.imports)
        moved = [self.root / "parts" / file for file in self.drafts & (listed | kept)]
        try:
            for path in moved:
                path.parent.mkdir(exist_ok=True)
                (self.drafts_folder / path.name).rename(path)
            if moved:
                sync(self.root / "parts")
            replace(self, imports=imports)._write()
        except OSError:
            if Ledger.read(self.root).parts == before.parts:
                for path in moved:
                    path.unlink(missing_ok=True)
            raise

    def _retiring(self, record: Import, before: "Ledger", listed: set[str], kept: set[str], now: float) -> Import:
        """`record`, noting when each of its parts left the ledger. Those past their grace are deleted."""
        earlier = before.imports[record.number - 1] if record.number <= len(before.imports) else record
        retired = {file: since for file, since in earlier.details.get(_RETIRED, {}).items() if file not in listed}
        retired |= {part.file: now for part in earlier.parts if part.file not in listed}
        retired |= {file: now for file in (self.drafts & kept) - listed if file.startswith(f"{record.number:04}-")}
        for file in [
            file for file, since in retired.items() if now - since > (KEEP_SECONDS if file in kept else GRACE_SECONDS)
        ]:
            (self.root / "parts" / Path(file).name).unlink(missing_ok=True)
            del retired[file]
        details = {name: value for name, value in record.details.items() if name != _RETIRED}
        if details.get(RULES) and now - datetime.fromisoformat(record.at).timestamp() > KEEP_SECONDS:
            details[RULES] = {}
        return replace(record, details=details | ({_RETIRED: retired} if retired else {}))

    def _restorable(self) -> set[str]:
        states = (state for record in self.imports if not record.undone for state in record.details.get(_BEFORE, ()))
        shelved = {part.file for record in self.imports for part in record.shelved}
        return shelved | {part["file"] for state in states for part in state["parts"]}

    def _write(self) -> None:
        content = {"revision": f"{time.time_ns():x}", "sequence": self.sequence, "paired": self.paired}
        ledger_file(self.root).write(
            content | {"imports": [vars(record) | {"parts": list(map(vars, record.parts))} for record in self.imports]}
        )

    @property
    def drafts_folder(self) -> Path:
        return self.root / SCRATCH / "parts"

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        return tuple(part for record in self.imports for part in record.parts)

    @property
    def numbered(self) -> set[str]:
        """The tracks whose ids are row numbers, which say nothing about the ids of another file."""
        return {track for record in self.imports if not record.undone for track in record.details.get("numbered", ())}

    @property
    def any_raw(self) -> bool:
        """Whether some import has brought raw scores."""
        return any(file.get("options", {}).get("scale") == "raw" for record in self.imports for file in record.files)

    def path(self, part: Part) -> Path:
        return (self.drafts_folder if part.file in self.drafts else self.root / "parts") / part.file

    def intact(self, part: Part) -> bool:
        verdicts = {} if self.verdicts is None else self.verdicts
        if part.file not in verdicts:
            folder = self.drafts_folder if part.file in self.drafts else f"{self.root}/parts"
            verdicts[part.file] = is_intact(f"{folder}/{part.file}", part.crc)
        return verdicts[part.file]

    def live(self, number: int) -> Import:
        live = {record.number: record for record in self.imports if not record.undone}
        if number not in live:
            remedy = f"The imports in force are {', '.join(map(str, live))}." if live else "Nothing is imported."
            raise WorkspaceError(f"There is no import {number}, or it has been undone.", remedy=remedy)
        return live[number]

    def changes_after(self, number: int) -> list[Import]:
        """The renames and removals in force that came after this entry, oldest first."""
        return [record for record in self.imports[number:] if record.change and not record.undone]

    def returned_since(self, earlier: "Ledger") -> dict[int, int]:
        """For each import whose rows have come back since `earlier`, the last entry that they were there for."""
        returned = {}
        for then, now in zip(earlier.imports, self.imports, strict=False):
            if then.undone and not now.undone:
                returned[now.number] = then.details[_UNDONE_AFTER]
            elif now.undone and not then.undone and then.change and not then.change["new"]:
                returned |= {state["number"]: then.number for state in then.details[_BEFORE]}
        return {number: last for number, last in returned.items() if not self.imports[number - 1].undone}

    def holding(self, record: Import) -> "Ledger":
        """This ledger with `record` added, or put in place of the import with its number."""
        imports = {other.number: other for other in (*self.imports, record)}
        return replace(self, imports=tuple(imports.values()))

    def undoing(self, number: int) -> "Ledger":
        """This ledger without an import, and with whatever that import replaced, renamed or removed as it was."""
        record, ledger = self.live(number), self
        touched = {state["number"] for state in record.details.get(_BEFORE, ())}
        for later in (other for other in reversed(self.imports[number:]) if not other.undone):
            if touched & {state["number"] for state in later.details.get(_BEFORE, ())}:
                problem = f"The rows that change {number} is about were changed again by {later.number} ({later.name})."
                raise WorkspaceError(problem, remedy=f"Undo {later.number} first.")
        for state in record.details.get(_BEFORE, ()):
            ledger = ledger._restored(state, number)
        for replaced in record.details.get(_REPLACED, ()):
            earlier = ledger.imports[replaced - 1]
            if earlier.undone and all(map(ledger.intact, earlier.shelved)):
                ledger = ledger._unshelved(earlier)
        return ledger._shelved(record)

    def redoing(self, number: int) -> "Ledger":
        """This ledger with an undone import back in its place. Rows that arrived after it still supersede its own."""
        record, ledger = self.imports[number - 1], self
        if record not in self.redoable():
            problem = f"The rows of import {number} ({record.name}) are no longer kept."
            raise WorkspaceError(problem, remedy="Import its files again.")
        for replaced in (self.imports[other - 1] for other in record.details.get(_REPLACED, ())):
            if not replaced.undone:
                ledger = ledger._shelved(replaced)
        return ledger._unshelved(record)

    def redoable(self) -> tuple[Import, ...]:
        """The undone imports whose rows are still kept, apart from those that another has taken the place of."""
        live = [record for record in self.imports if not record.undone]
        taken = {number for record in live for number in record.details.get(_REPLACED, ())}
        taken |= {record.details.get("redoes") for record in self.imports}
        digests = {record.digest for record in live if record.digest}
        kept = (record for record in self.imports if record.undone and _SHELVED in record.details)
        found = (
            r for r in kept if r.number not in taken and r.digest not in digests and all(map(self.intact, r.shelved))
        )
        return tuple(sorted(found, key=lambda record: record.details[_UNDONE_AT]))

    def overlapping(self, parts: Collection[Part]) -> "Ledger":
        """With these parts, and all others about the same things, marked as parts that may repeat older keys."""
        mine = {subject for part in parts for subject in part.subjects()}
        counts = Counter(subject for part in self.parts for subject in part.subjects() & mine)

        def marked(part: Part) -> Part:
            return replace(part, overlaps=True) if any(counts[subject] > 1 for subject in part.subjects()) else part

        return replace(self, imports=tuple(replace(r, parts=tuple(map(marked, r.parts))) for r in self.imports))

    def _shelved(self, record: Import) -> "Ledger":
        when = {_UNDONE_AT: time.time(), _UNDONE_AFTER: len(self.imports)}
        details = when | record.details | {_SHELVED: list(map(asdict, record.parts))}
        return self.holding(replace(record, parts=(), undone=True, details=details))

    def _unshelved(self, record: Import) -> "Ledger":
        of_undoing = (_SHELVED, _UNDONE_AT, _UNDONE_AFTER)
        details = {name: value for name, value in record.details.items() if name not in of_undoing}
        return self.holding(replace(record, parts=record.shelved, undone=False, details=details)).overlapping(
            record.shelved
        )

    def _restored(self, state: dict[str, Any], change: int) -> "Ledger":
        record, before = self.imports[state["number"] - 1], tuple(map(_part, state["parts"]))
        now: Sequence[Part] = record.shelved if record.undone else record.parts
        if not record.undone and not (set(state["after"]) <= {p.file for p in now} and all(map(self.intact, before))):
            problem = f"Change {change} can no longer be undone: the earlier rows of import {record.number} are gone."
            raise WorkspaceError(problem, remedy="Rename it back, or import its files again.")
        parts = (*before, *(part for part in now if part.file not in state["after"]))
        details = {name: value for name, value in (record.details | state["details"]).items() if value is not None}
        restored = replace(record, parts=parts, digest=state["digest"], details=details)
        return self._shelved(restored) if record.undone else self.holding(restored).overlapping(parts)


def ledger_file(root: Path) -> BackedUp[dict[str, Any]]:
    return BackedUp(root / "workspace.json", _content)


def _content(document: dict[str, Any]) -> dict[str, Any]:
    return {
        "revision": str(document["revision"]),
        "sequence": int(document["sequence"]),
        "imports": tuple(map(_import, document["imports"])),
        "paired": str(document.get("paired", "")),
    }


def _import(record: dict[str, Any]) -> Import:
    return Import(**{**record, "parts": tuple(map(_part, record["parts"]))})


def _part(part: dict[str, Any]) -> Part:
    return Part(**{**part, "contents": tuple(Content(*content) for content in part["contents"])})
