"""What a job is given: a table's ids and gold, and provider parameters."""

import pytest

from cutline.schema.errors import InputError
from cutline.scoring.parameters import checked_parameters
from cutline.scoring.score import read_cases


def test_an_id_of_two_columns_is_the_one_that_an_import_gives(tmp_path):
    (path := tmp_path / "r.csv").write_text("query_id,doc_id,text\nq1,d1,a\nq1,d2,b\nq2,d1,c\n")
    assert [case["id"] for case in read_cases(path, ask="Relevant?").first(3)] == ["q1/d1", "q1/d2", "q2/d1"]


@pytest.mark.parametrize(("positive", "yes", "no"), [("spam", "spam", "ham"), (">=3", "4", "2")])
def test_the_preview_reads_gold_as_the_import_does(tmp_path, positive, yes, no):
    (path := tmp_path / "r.csv").write_text(f"text,gold\na,{yes}\nb,{no}\nc,unsure\nd,\n")
    shown = read_cases(path, ask="Spam?", positive=positive).first(4)
    assert [case["gold"] for case in shown] == ["true", "false", "", ""]


@pytest.mark.parametrize("given", [{"fallbacks": [[{"api_key": "dummy"}]]}, {"a": {"b c": 1, "token": "dummy"}}])
def test_a_credential_is_refused_at_any_depth(given):
    with pytest.raises(InputError, match="credential"):
        checked_parameters(given)
    assert checked_parameters({"tools": [{"properties": {"key": {"type": "string"}}}]})
