"""When each request's outcome reached the workspace, whether that was an answer or a failure."""

import numpy as np

from cutline.schema.arrays import Ints
from cutline.schema.engine import literal
from cutline.schema.tables import BASE_VARIANT
from cutline.store.queries import over_tracks, own
from cutline.store.sample import Sample
from cutline.store.scope import TrackScope


def arrival(sample: Sample, model: str) -> Ints:
    """By case, a sequence as in `Answers.sequence`. It is 0 if it was never asked, or if it failed among counts."""
    answers = sample.answers(model)

    def failures(code: int, part: TrackScope) -> str:
        return f"""SELECT {code} AS part, id, max(sequence)::BIGINT AS sequence FROM failures a
            WHERE a.track = {literal(part.track)} AND coalesce({own(part, "a")}, true)
            AND model = {literal(model)} AND variant = {literal(BASE_VARIANT)} GROUP BY id"""

    def make() -> Ints:
        failed = sample.index.align(over_tracks(sample.scope, failures))
        return np.where(answers.sequence, answers.sequence, failed.spread(failed.table["sequence"].to_numpy(), 0))

    if sample.counted or not (answers.asked & ~answers.usable).any():
        return answers.sequence
    return sample.cached(("arrival", model), make)
