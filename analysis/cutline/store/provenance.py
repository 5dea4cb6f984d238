"""What the imports behind a sample say against its cases: that they repeat, or that their labels were corrected."""

from collections.abc import Iterator
from typing import Any

from cutline.schema.engine import literal
from cutline.schema.results import Notice
from cutline.stats.splits import group_count
from cutline.store.labelled import Labelled

#: Groups are taken to tie the repeats together once they are this few beside the cases. A stray copy of a text is not.
_TIED = 0.8


def repeat_notices(sample: Labelled) -> tuple[Notice, ...]:
    """Repeats of one case that no group ties together count as independent, and so overstate the evidence."""
    reason = next((file["repeats"] for file in _files(sample) if file.get("repeats")), None)
    if reason is None or (sample.groups is not None and group_count(sample.groups) <= _TIED * len(sample.groups)):
        return ()
    effect = "Counted as separate cases, they make every interval too sure, and certify nothing"
    return (Notice("repeated_cases", f"Rows look like repeats of one case. {effect}: {reason}"),)


def corrected_labels(sample: Labelled) -> int:
    """How many of the sample's labels were changed on a list of the cases where models disagreed with them."""
    spans = [file["sequences"] for file in _files(sample) if file.get("corrections")]
    if not spans:
        return 0
    arrived = " OR ".join(f"sequence BETWEEN {first:d} AND {last:d}" for first, last in spans)
    own = " OR ".join(f"(track = {literal(p.track)} AND label_set = {literal(p.labels)})" for p in sample.scope.parts)
    query = f"SELECT id FROM labels SEMI JOIN sample USING (track, id, question) WHERE ({own}) AND ({arrived})"
    return len(sample.read(query))


def _files(sample: Labelled) -> Iterator[dict[str, Any]]:
    """Answers that came before their cases are listed under their file's name, so they are found by their model."""
    for record in sample.imports:
        waited = any(part.loose for part in record.parts)
        for file in () if record.undone else record.files:
            if set(file["tracks"]) & set(sample.tracks) or (waited and set(file["models"]) & set(sample.models)):
                yield file
