"""Batches of a queue's cases, out to a spreadsheet and back."""

import hashlib
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from cutline.importers.formats.columnar import write_frame
from cutline.importers.loading import load_grid
from cutline.importers.options import ImportOptions
from cutline.labelling.queue import Added, Queue, QueueCase, open_queue
from cutline.labelling.status import QueueStatus, status_of
from cutline.schema.engine import connect
from cutline.schema.errors import CutlineError, InputError
from cutline.schema.options import Option
from cutline.schema.paths import check_output, opens_with
from cutline.schema.results import Notice
from cutline.schema.wording import plural
from cutline.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

#: A batch is kept from other labellers this long.
HOLD_SECONDS = 86_400
#: A spreadsheet may rewrite an id such as 007 or 1e5. It leaves this reference alone: the queue, the case's position in
#: it, and a digest of the case, which batches from workspace format 1 lack.
_REFERENCE = re.compile(r"q(\d+)_(\d+)(?:_([0-9a-f]+))?")
_COLUMNS = ["id", "question", "text", "gold", "reference"]


def next_cases(
    workspace: Workspace,
    n: int = 30,
    *,
    queue: int | None = None,
    track: str | None = None,
    labeller: str = "",
    skipped: bool = False,
) -> "pd.DataFrame":
    """The cases to label next: `id`, `text`, an empty `gold` and a reference. It is empty when the queue is done.

    One `labeller` gets the same cases until they come back, and others get different ones.
    """
    import pandas as pd

    if n < 1:
        raise InputError(f"A batch cannot hold {n} cases.", remedy="Give 1 or more.")
    opened = open_queue(workspace, queue, track)
    is_over = status_of(opened).done and not skipped
    cases = [] if is_over else opened.next(n, labeller=labeller, hold=HOLD_SECONDS, skipped=skipped)
    rows = [(case.id, case.question, case.text or "", "", _reference(opened, case)) for case in cases]
    batch = pd.DataFrame(rows, columns=_COLUMNS, dtype=object)
    return batch if batch["question"].notna().any() else batch.drop(columns="question")


def add_labels(
    workspace: Workspace,
    labels: "str | Path | pd.DataFrame | Mapping[str, object]",
    *,
    queue: int | None = None,
    track: str | None = None,
    labeller: str = "",
    correct: bool = False,
    name: str | None = None,
) -> QueueStatus:
    """Take labels from a returned batch, in any format that can be imported, or by id. All are stored, or none.

    Blank rows stay unasked. A case's first label stands unless `correct` is set.
    """
    rows, source = _rows(labels, name), name or (str(labels) if isinstance(labels, str | Path) else None)
    opened = _queue_of(workspace, rows, queue, track, source)
    given, returned = _labels_in(opened, rows, source)
    added = opened.add(given, labeller=labeller, correct=correct)
    opened.file.release(returned)
    return _status_after(opened, added, blank=len(set(returned) - set(given)))


def check_batch_path(workspace: Workspace, path: Path) -> None:
    """A new batch may only replace an earlier one, and only once that one's labels have been added."""

    def is_spent_batch(path: Path) -> bool:
        if opens_with(r"(id,text,gold,reference)?\s*\Z")(path):
            return True
        try:
            rows = _rows(path, None)
            if not all(_REFERENCE.fullmatch(row.reference) and not row.has_notes for row in rows):
                return False
            if not any(row.gold for row in rows):
                return True
            opened = _queue_of(workspace, rows, None, None, None)
            given, _ = _labels_in(opened, rows, None)
        except CutlineError:
            return False
        if waiting := given.items() - {(answer.position, answer.gold) for answer in opened.file.answers()}:
            raise InputError(
                f"This batch has {plural(len(waiting), 'label')} not yet added. It is left as it is.",
                remedy=f"Run `cutline queue add {path}` first, or give the new batch another name.",
                file=str(path),
            )
        return True

    check_output(path, is_spent_batch)


@dataclass(frozen=True)
class _Row:
    number: int
    id: str
    gold: str
    reference: str = ""
    text: str = ""
    has_notes: bool = False  # something is written in a column that no batch has


def _reference(queue: Queue, case: QueueCase) -> str:
    facts = repr((queue.plan.started, case.id, queue.cases[case.position].value, case.question, case.text))
    return f"q{queue.number}_{case.position}_{hashlib.sha256(facts.encode()).hexdigest()[:8]}"


def _queue_of(
    workspace: Workspace, rows: Sequence[_Row], queue: int | None, track: str | None, source: str | None
) -> Queue:
    numbers = {int(match[1]) for row in rows if (match := _REFERENCE.fullmatch(row.reference))}
    if len(numbers | ({queue} if queue else set())) > 1:
        raise InputError(
            "These rows belong to another queue, or to several.", remedy="Return each batch to its own.", file=source
        )
    return open_queue(workspace, next(iter(numbers), queue), track)


def _labels_in(queue: Queue, rows: Sequence[_Row], source: str | None) -> tuple[dict[int, str | None], list[int]]:
    """The labels by position, and the positions of all the rows, blank ones included."""
    by_id, given, returned = {case.id: case.position for case in queue.cases}, dict[int, str | None](), []
    positions = [
        int(match[2])
        if (match := _REFERENCE.fullmatch(row.reference))
        else by_id.get(row.id, by_id.get(row.id.removeprefix("'"), len(by_id)))
        for row in rows
    ]
    cases = {case.position: case for case in queue.shown([at for at in positions if at < len(queue.cases)])}
    for row, position in zip(rows, positions, strict=True):
        try:
            if problem := _mismatch(queue, row, cases.get(position), by_id):
                if not row.gold:
                    continue
                raise problem
            returned.append(position)
            if row.gold and given.setdefault(position, gold := queue.meaning(row.gold)) != gold:
                raise InputError(f"The case {row.id!r} has two different labels.", remedy="Keep one.")
        except InputError as error:
            raise InputError(
                f"Row {row.number}: {error.problem}", remedy=f"{error.remedy} Nothing was added.", file=source
            ) from None
    return given, returned


def _mismatch(queue: Queue, row: _Row, case: QueueCase | None, by_id: Mapping[str, int]) -> InputError | None:
    """Why the row is not about `case`, the one that its reference or its id points at."""
    match = _REFERENCE.fullmatch(row.reference)
    if match and match[3]:
        foreign = case is None or row.reference != _reference(queue, case)
    else:
        foreign = case is not None and not _could_be(row, case)
    if foreign:
        return InputError(
            f"The case {row.id!r} is not the one that queue {queue.number} has here, so this batch is from another "
            "workspace or queue.",
            remedy=f"Add it where it came from, with {Option('workspace')}.",
        )
    if case is None or by_id.get(row.id, case.position) != case.position:
        return InputError(
            f"The case {row.id!r} is not in queue {queue.number}, or not with this reference.",
            remedy="Sort whole rows, and add none.",
        )
    return None


def _could_be(row: _Row, case: QueueCase) -> bool:
    """For a row with no digest. A spreadsheet rewrites numbers and dates, cuts long texts and garbles accents."""

    def letters(text: str) -> str:
        return re.sub("[^a-z]", "", text.lower())[:200]

    if row.id == case.id and not row.text:
        return True
    rewritable = re.fullmatch(r"[^a-z]*(e[+-]?\d+)?|\w+[-/ ]\d+|true|false", case.id.lower())
    same_id = not row.id or case.id in (row.id, row.id.removeprefix("'")) or bool(rewritable)
    words = letters(case.text or "")
    return same_id and (not row.text or len(words) < 10 or letters(row.text) == words)


def _rows(labels: "str | Path | pd.DataFrame | Mapping[str, object]", name: str | None) -> list[_Row]:
    if isinstance(labels, Mapping):
        return [_Row(number, str(id), _text(gold)) for number, (id, gold) in enumerate(labels.items(), 1)]
    with tempfile.TemporaryDirectory() as folder, connect() as connection:
        path = Path(labels) if isinstance(labels, str | Path) else write_frame(labels, Path(folder), name="labels")
        grid = load_grid(connection, Path(folder), path, ImportOptions(), name=name or str(path))
        columns = {header.strip().lower(): sql for header, sql in grid.columns.items()}
        if "gold" not in columns or not {"id", "reference"} & set(columns):
            raise InputError(
                "It needs the columns `id` and `gold`.", remedy="Keep the batch's headings.", file=name or str(path)
            )
        picked = [columns.get(header, "NULL") for header in ("id", "gold", "reference", "text")]
        picked += [sql for header, sql in columns.items() if header not in _COLUMNS]
        cells = (list(map(_text, row)) for row in grid.fetch(", ".join(picked), "ORDER BY row"))
        return [
            _Row(number, id, gold, reference, text, any(notes))
            for number, (id, gold, reference, text, *notes) in enumerate(cells, 1)
        ]


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _status_after(queue: Queue, added: Added, *, blank: int) -> QueueStatus:
    status = status_of(queue)
    counts = {
        "skipped": added.skips,
        "already known": added.repeats,
        "corrected": added.corrections,
        "left blank": blank,
    }
    rest = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    warnings = status.warnings
    if added.conflicts:
        message = f"Earlier labels disagree for {plural(len(added.conflicts), 'case')}, such as {added.conflicts[0]!r}."
        warnings = (Notice("conflicting_labels", f"{message} To replace those, use {Option('correct')}."), *warnings)
    summary = f"Added {plural(added.labels, 'label')}{rest and f' ({rest})'}. {status.summary}"
    return replace(status, summary=summary, warnings=warnings)
