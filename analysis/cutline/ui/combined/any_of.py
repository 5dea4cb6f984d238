"""The panel of a rule that flags a case when any detector fires."""

from typing import Any

from cutline.rules.metrics import FALSE_ALARM_RATE, FLAG_RATE, MISS_RATE, PRECISION
from cutline.rules.presets.any_of import AnyFigures, AnyRule
from cutline.rules.run.combined import any_rule
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import page
from cutline.ui.combined.evidence import detector_table, held_out_sentence
from cutline.ui.combined.setup import Setup
from cutline.ui.rule.claims import claim_notes, promise_section, standing
from cutline.ui.rule.editor import RuleEditor, edit
from cutline.ui.rule.goal import looked_at, pick_form, pick_goal
from cutline.ui.rule.opening import saved_goal
from cutline.ui.rule.panel import curve_of, readout, rule_slider, save_and_describe
from cutline.ui.slider import Readout, Slider, live_board
from cutline.ui.text import notices


def any_view(workspace: Workspace, sample: Sample, setup: Setup, row: Any) -> None:
    rule, questions, models = setup.saved(AnyRule.name), setup.questions, setup.models
    with row:
        form = pick_form([goal] if (goal := saved_goal(rule)) else [], has_positive=True, on_score=True)
        goal, _ = pick_goal(
            AnyRule, form, saved_goal(rule), searched=looked_at("any", sample, [repr((questions, models))])
        )
    kind = any_rule(workspace, sample.selection, questions, models, goal, setup.at_least)
    rule = rule if rule and set(rule.thresholds) == set(kind.detectors) else None
    editor = edit(
        kind,
        goal,
        key=f"any|{sample.selection!r}|{questions}|{models}|{setup.at_least}",
        saved=rule,
        defaults=dict.fromkeys(kind.detectors, 0.5),
    )
    result: AnyFigures = editor.choice.result()
    save_and_describe(workspace, editor, row)
    notices((*result.warnings, *editor.warnings))
    colours = page.colours(workspace)
    live_board(
        editor.key, [_slider(editor, name, colours[own.model]) for name, own in kind.detectors.items()], joint=True
    )
    detector_table(result.detectors)
    held_out_sentence(kind, goal)
    promise_section(editor)


def _slider(editor: RuleEditor[AnyRule], name: str, colour: str) -> Slider:
    alone = f"only_catches_{list(editor.kind.detectors).index(name)}"
    return rule_slider(
        editor,
        name,
        label=name,
        colour=colour,
        curve=curve_of(editor, name, most=800),
        columns=lambda curve: {"alone": getattr(curve, alone).count, **standing(editor, name, curve)},
        headline="Together they miss {miss_rate} of positives and flag {flag_rate} of cases.",
        readouts=[
            *map(readout, (MISS_RATE, FLAG_RATE, FALSE_ALARM_RATE, PRECISION)),
            Readout(f"Only {name} catches", "alone", "count"),
        ],
        notes=claim_notes(editor),
    )
