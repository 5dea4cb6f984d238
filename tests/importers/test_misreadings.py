"""Files whose rows or labels are easily lost or turned round."""

import pytest

from cutline.importers.formats.reply_labels import find_label
from cutline.importers.importing import import_files
from cutline.schema.selection import Selection
from cutline.store.steps import steps_in
from cutline.store.views import Views


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Verdict: no\nReason: the answer is true but off topic.", "no"),
        ("Verdict: yes\nThe answer is no different from the reference.", "yes"),
        ("<answer>yes</answer> The answer is no different.", "yes"),
        ("The answer is true but off topic.\nNo", "no"),
        ("Having read both of them, the answer is yes.", "yes"),
        ("<think>Maybe the answer is yes, but wait", None),
    ],
)
def test_an_explanation_does_not_overrule_the_verdict(reply, label):
    assert getattr(find_label(reply, ()), "label", None) == label


def test_files_in_a_tables_plain_subfolder_are_read(bench):
    for number, name in enumerate(("part-00000", "late/part-00000", "late/other", "extra/more")):
        bench.write(f"f/{name}.csv", f"id,gold,score\na{number},1,0.9\n")
    import_files(bench.workspace, bench.folder / "f", model="m")
    assert bench.rows("SELECT id FROM scored") == [("a0",), ("a1",), ("a2",), ("a3",)]


@pytest.mark.parametrize("form", [str, lambda tag: [tag]])
def test_unsure_is_no_label_among_tags(bench, form):
    out = [{"label": "toxic", "score": 0.9}, {"label": "spam", "score": 0.8}]
    bench.load("m.jsonl", [{"id": tag, "gold": form(tag), "out": out} for tag in ("toxic", "none", "Unsure", "skip")])
    assert bench.rows("SELECT id, count(*), count_if(gold = 'true') FROM labels GROUP BY id") == [
        ("none", 2, 0),
        ("toxic", 2, 1),
    ]


def test_a_partition_without_logprobs_leaves_the_others_scored(bench):
    top = [{"token": "yes", "logprob": -0.1}, {"token": "no", "logprob": -2.4}]
    for day, logprobs in enumerate((None, {"content": [top[0] | {"top_logprobs": top}]})):
        body = {"choices": [{"message": {"content": "yes"}, "logprobs": logprobs}]}
        bench.write(f"o/day={day}/x.jsonl", [{"custom_id": f"c{day}", "response": {"body": body}}])
    import_files(bench.workspace, bench.folder / "o", model="m")
    assert bench.rows("SELECT id, round(p, 2) FROM answers") == [("c0", None), ("c1", 0.91)]


def test_one_partition_shows_that_all_hold_a_score_for_each_label(bench):
    for day, (toxic, spam) in enumerate(((0.6, 0.4), (0.9, 0.8))):
        out = [{"label": "toxic", "score": toxic}, {"label": "spam", "score": spam}]
        bench.write(f"h/day={day}/x.jsonl", [{"id": day, "out": out}])
    import_files(bench.workspace, bench.folder / "h", model="m")
    assert bench.rows("SELECT p FROM scored WHERE question = 'spam'") == [(0.4,), (0.8,)]


def test_responses_keep_their_cached_tokens(bench):
    answered = {"answers": {"q": {"type": "noul", "noul": 0.9}}}
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}}
    bench.load("u.jsonl", [answered | {"id": "a"}, answered | {"id": "b", "usage": usage}])
    assert bench.rows("SELECT id, input_tokens, cached_tokens FROM scored") == [("a", None, None), ("b", 1000, 900)]


def test_a_damaged_file_is_no_failed_write_whatever_its_name(bench):
    assert "damaged" in bench.refusal("rewrites.parquet", b"PAR1" + bytes(40))


def test_a_filter_on_steps_matches_any_spelling(bench):
    step = {"step": 0, "effect": "read", "correct": True, "picks": [{"role": "tool", "p": 0.9}]}
    bench.load("s.jsonl", [step | {"task": "a", "paid": True}, step | {"task": "b", "paid": False}], model="m")
    selection = Selection("s", where=(("paid", "True"),))
    assert steps_in(Views(bench.workspace.ledger()), selection, "m", labelled=False).n == 1
