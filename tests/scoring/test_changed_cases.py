"""A score stands only beside the text and the question that it was given for."""

import pytest

from cutline.scoring.score import score
from tests.scoring.examples import URGENT, cases, rows

SCORED = "SELECT id FROM scored ORDER BY id"


def guard(text, question):
    if "new" in text + question["instructions"]:
        raise ValueError
    return 0.9


@pytest.mark.parametrize("change", [{"state": "new"}, {"questions": {"urgent": URGENT | {"instructions": "new"}}}])
def test_the_old_score_is_withdrawn_though_no_new_one_comes(workspace, change):
    first, second = cases(2)
    score(workspace, [first, second], model=guard)
    score(workspace, [first | change, second], model=guard)
    assert rows(workspace, SCORED) == [("c1",)]
    workspace.undo(3)
    assert rows(workspace, SCORED) == [("c0",), ("c1",)]
    workspace.redo(3)
    score(workspace, [first, second], model=guard)
    assert rows(workspace, SCORED) == [("c0",), ("c1",)]
    assert rows(workspace, "FROM failures") == []


def test_it_stays_withdrawn_when_a_file_is_scored_a_second_time(workspace):
    first, second = cases(2)
    for state in ("old", "new", "newer", "new"):
        score(workspace, [first | {"state": state}, second], model=guard)
    assert rows(workspace, SCORED) == [("c1",)]
