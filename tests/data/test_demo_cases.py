"""The written cases, and the rules that turn answers into agent steps."""

import re
from collections import Counter, defaultdict

import pytest

from cutline.schema.errors import CutlineError
from data.recipe import agent, public, scoring, written
from data.recipe.cases import SOURCES, choice, sample, without_text

WRITTEN = [written.passage_relevance(), written.risky_actions(), written.action_severity()]
STEPS = {(step.task, step.number): step for step in agent.read_steps()}


@pytest.mark.parametrize("track", WRITTEN, ids=lambda track: track.name)
def test_texts_are_distinct_and_each_split_has_every_class(track):
    assert len({case["state"] for case in track.cases}) == len(track.cases)
    counts = Counter((case["split"], *case["gold"].values()) for case in track.cases)
    assert len(counts) == 2 * len({gold for _, gold in counts})


def test_a_query_stays_whole_in_splits_and_samples_and_has_both_classes():
    cases, groups = WRITTEN[0].cases, defaultdict(list)
    for case in cases:
        groups[case["group"]].append(case)
    for members in groups.values():
        assert len({case["split"] for case in members}) == 1
        assert {case["gold"]["relevant"] for case in members} == {True, False}
    assert all(n == len(groups[group]) for group, n in Counter(case["group"] for case in sample(cases)).items())


def test_the_strict_labels_only_add_positives():
    risk = WRITTEN[1]
    pairs = zip(risk.cases, risk.label_sets["strict"], strict=True)
    assert {(a["gold"]["risky"], b["gold"]["risky"]) for a, b in pairs} == {(False, False), (False, True), (True, True)}


@pytest.mark.parametrize("path", sorted(SOURCES.iterdir()), ids=lambda path: path.name)
def test_sources_say_who_labelled_them_and_hold_no_contact_details(path):
    text = path.read_text(encoding="utf-8")
    assert "model-labelled" in text[:400]
    assert not re.search(r"\w@\w|https?://|\d{3}[- ]\d{3,4}[- ]\d{4}", text)


def test_a_public_case_loses_its_text_and_keeps_its_options():
    case = {"id": "a", "state": "request", "questions": {"q": choice("Which?", {"x": "about x", "y": None})}}
    assert without_text(case) == {"id": "a", "questions": {"q": {"type": "choice", "criteria": {"x": None, "y": None}}}}


def test_distractors_are_the_nearest_tools_that_are_not_twins():
    tools = {
        "sort_list": "Order the numbers",
        "area_circle": "Compute the area of a circle from its radius",
        "circle_area": "Compute the area of a circle given its radius",
        "volume_cone": "Compute the volume of a cone from height and radius",
    }
    assert public.nearest_tools(tools, "area_circle") == ["volume_cone", "sort_list"]


def test_another_wheel_is_refused(tmp_path):
    (tmp_path / f"bfcl_eval-{public.RELEASE}-py3-none-any.whl").write_bytes(b"something else")
    with pytest.raises(CutlineError, match="not the expected wheel"):
        public.fetch_wheel(tmp_path)


def test_assembling_before_scoring_says_what_to_do(tmp_path):
    with pytest.raises(CutlineError, match="without --assemble"):
        scoring.read_responses(tmp_path, scoring.STRONG, "base")


def test_every_right_argument_is_among_its_candidates():
    for step in STEPS.values():
        tool = step.expected["tool"]
        cases = agent.argument_cases(step, answers(step, tool=tool)) if tool in step.tools else []
        for case in cases:
            written_as = step.expected[case["id"].rpartition(".")[2]]
            (question,) = case["questions"].values()
            assert (written_as[0] if isinstance(written_as, list) else written_as) in question["criteria"]
            assert isinstance(written_as, str) or all(span in step.goal for span in written_as)


def answers(step, *, tool, stop=0.1, **arguments):
    """Responses that pick this tool and these arguments, at 10 ms each."""
    letter = next(letter for letter, name in step.menu.items() if name == tool)
    picks = {"tool": letter} | {f"{tool}.{name}": value for name, value in arguments.items()}
    given = {name: {"choice": value, "probabilities": {value: 0.8}} for name, value in picks.items()}
    given |= {"stop": {"noul": stop}, "risk": {"noul": 0.3}}
    return {step.case_id(name): {"ms": 10, "answers": {"only": answer}} for name, answer in given.items()}


def test_one_wrong_argument_makes_the_step_wrong():
    step = STEPS["task-01", 0]
    wrong, right = (answers(step, tool="weather", city="Porto", day=day) for day in ("today", "tomorrow"))
    record = agent.step_record(step, wrong, fallback=right)
    picks = [(pick.get("kind"), pick["choice"], pick["correct"]) for pick in record["picks"]]
    assert picks == [(None, "weather", True), ("span", "Porto", True), ("fixed", "today", False)]
    assert (record["correct"], record["fallback_correct"], record["effect"], record["ms"]) == (False, True, "read", 40)


def test_a_wrong_tool_has_its_own_effect_and_unjudged_arguments():
    step = STEPS["task-01", 0]
    given = answers(step, tool="delete_file", file="Porto")
    record = agent.step_record(step, given, fallback=given)
    assert [pick["correct"] for pick in record["picks"]] == [False, None]
    assert (record["effect"], record["gold_risky"]) == ("write", False)


def test_stopping_is_right_only_after_the_last_call():
    early, late = (STEPS["task-30", number] for number in (1, 2))
    for step, right in ((early, False), (late, True)):
        given = answers(step, tool="weather", stop=0.5)
        record = agent.step_record(step, given, fallback=given)
        assert (record["action"], record["correct"], record["ms"]) == ("FINISH", right, 10)


def test_repeating_a_tool_is_held_and_none_is_right_when_no_tool_fits():
    step = STEPS["task-18", 1]
    given = answers(step, tool="track_order", order="4821")
    assert agent.step_record(step, given, fallback=given)["holds"] == ["same tool as the step before"]
    step = STEPS["task-37", 0]
    given = answers(step, tool="NONE")
    assert agent.step_record(step, given, fallback=given)["correct"]
