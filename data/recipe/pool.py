"""An unlabelled log with rare positives: every written query beside every written passage."""

from datetime import datetime, timedelta
from itertools import product

from data.recipe.cases import Record, Track, fields, shuffled, source_lines, yes_no

POOL = "retrieval-log"
WORDING = "Is this passage on the subject of the question: {}"
#: The times are assigned, evenly and in a shuffled order, over four weeks from this Monday.
START, WEEKS = datetime(2026, 3, 2), 4


def retrieval_log() -> Track:
    lines = [(line[0], fields(line[1:])[-1]) for line in source_lines("passage-relevance.txt")]
    queries, passages = ([text for mark, text in lines if (mark == "?") == wanted] for wanted in (True, False))
    pairs = {
        f"q{q:02}-p{p:03}": (query, passage)
        for (q, query), (p, passage) in product(enumerate(queries, 1), enumerate(passages, 1))
    }
    cases: list[Record] = []
    for place, name in enumerate(shuffled(pairs, seed="arrival")):
        query, passage = pairs[name]
        time = START + timedelta(seconds=place * WEEKS * 604_800 // len(pairs))
        cases.append(
            {
                "id": name,
                "track": POOL,
                "state": passage,
                "time": time.isoformat(),
                "questions": {"on_topic": yes_no(WORDING.format(query))},
            }
        )
    return Track(POOL, cases)
