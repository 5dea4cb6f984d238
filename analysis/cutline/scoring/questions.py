"""The questions that a model's saved rules were tuned on, and whether a question typed now is one of them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from cutline.policy import Rule
from cutline.policy.decision import asked as asked_by
from cutline.policy.presets import NEED_MORE
from cutline.schema.engine import literal
from cutline.schema.results import Notice
from cutline.schema.tables import BASE_VARIANT, DEFAULT_QUESTION
from cutline.scoring.cases import read_records
from cutline.scoring.jobs import all_jobs
from cutline.scoring.messages import Question, as_text
from cutline.scoring.queries import fetch
from cutline.store.workspace import Workspace

_CASES_SEARCHED = 2000


@dataclass(frozen=True)
class SavedQuestion:
    """A question with a saved threshold, in the words it was last asked in, as far as they are known."""

    track: str
    name: str
    type: str
    instructions: str
    options: str  # one a line, as they are typed


def saved_questions(workspace: Workspace, model: str) -> tuple[SavedQuestion, ...]:
    found = []
    for rule, track, name in _own_rules(workspace, model):
        asked = _last_asked(workspace, track, name) or {"type": rule.question_type or "noul"}
        criteria = asked.get("criteria") if asked["type"] != "noul" else None
        lines = list(map(as_text, criteria)) if isinstance(criteria, list) else []
        if isinstance(criteria, dict):
            lines = [f"{key} = {as_text(text)}" if text else key for key, text in criteria.items()]
        options = "\n".join(" ".join(line.split()) for line in lines)
        found.append(SavedQuestion(track, name, asked["type"], as_text(asked.get("instructions")), options))
    return tuple(dict.fromkeys(found))


def question_name(workspace: Workspace, track: str | None, asked: dict[str, Any]) -> str:
    """The track's name for a question that was typed without one: that of the same words, or its only question."""
    held = workspace.catalog().tracks.get(track or "")
    if held is None:
        return DEFAULT_QUESTION
    question = Question.read(DEFAULT_QUESTION, asked)
    matches = [name for name in held.questions if _matches_stored(workspace, held.name, name, question)]
    return matches[0] if matches else next(iter(held.questions)) if len(held.questions) == 1 else DEFAULT_QUESTION


def rules_for(
    workspace: Workspace, model: str, track: str, questions: dict[str, Question]
) -> tuple[list[tuple[Rule, str]], list[Notice]]:
    """Each rule that was tuned on one of these questions, with that question's name; and why others do not apply."""
    rules, warnings = [], []
    for rule, own_track, name in _own_rules(workspace, model):
        if own_track != track or name not in questions:
            continue
        same_type = asked_by(rule, track)[1] in (None, questions[name].type)
        same = same_type and _matches_stored(workspace, track, name, questions[name])
        if same is False:
            message = f"The rule {rule.name} was tuned on another question, so it is not applied to this one."
            warnings.append(Notice("other_question", message))
            continue
        if same is None:
            message = (
                f"The rule {rule.name} holds only if this is the question {name!r}, which has no one wording here."
            )
            warnings.append(Notice("wording_unknown", message))
        rules.append((rule, name))
    if not rules:
        warnings.append(Notice("no_rule", f"No threshold is saved for {model} on this question of {track}."))
    return rules, warnings


def _own_rules(workspace: Workspace, model: str) -> Iterator[tuple[Rule, str, str]]:
    """The saved rules that decide from this model's response alone, with each track and its question."""
    slots = [rule.slot for rule in workspace.settings.rules() if rule.kind not in NEED_MORE]
    for rule in filter(None, (workspace.settings.rule_for(*slot, model) for slot in slots)):
        for track in rule.tracks:
            yield rule, track, asked_by(rule, track)[0] or DEFAULT_QUESTION


def _matches_stored(workspace: Workspace, track: str, name: str, question: Question) -> bool | None:
    """None where the track's wording is unknown, or differs from case to case. Options count if all cases agree."""
    query = f"""
        SELECT list(DISTINCT instructions) FILTER (instructions <> ''),
               list(DISTINCT list_sort(options)) FILTER (options IS NOT NULL)
        FROM questions WHERE track = {literal(track)} AND question = {literal(name)}"""
    [(wordings, option_sets)] = fetch(workspace, [track], query)
    if len(option_sets or ()) == 1 and option_sets[0] != sorted(question.options):
        return False
    known = {_words(wording) for wording in wordings or ()}
    return True if _words(question.instructions) in known else False if len(known) == 1 else None


def _words(text: str) -> str:
    """Instructions that are JSON are held as its text."""
    with suppress(ValueError, RecursionError):
        text = as_text(json.loads(text))
    return " ".join(text.split())


def _last_asked(workspace: Workspace, track: str, name: str) -> dict[str, Any] | None:
    """A job's copy of the cases has the options' descriptions, which the workspace's tables do not keep."""
    for job in all_jobs(workspace.root):
        if track in (order := job.order()).tracks and order.variants[0].name == BASE_VARIANT:
            ordered = [then for then, (now, _) in order.names.now(workspace.ledger()).items() if now == track]
            for case in islice(read_records(job.cases), _CASES_SEARCHED):
                if case["track"] in ordered and name in case["questions"]:
                    return dict(case["questions"][name])
    query = f"""
        SELECT type, instructions, options FROM questions
        WHERE track = {literal(track)} AND question = {literal(name)} AND type NOTNULL LIMIT 1"""
    rows = fetch(workspace, [track], query)
    return dict(zip(("type", "instructions", "criteria"), rows[0], strict=True)) if rows else None
