"""A cheap model answers when it is sure, and escalates when it is not."""

from cutline.rules.presets.abstaining import AbstainingRule
from cutline.rules.presets.cascade import CascadeRule
from cutline.ui import page
from cutline.ui.costs.cascade import board, captions, cascade_editor, pick_abstain, pick_ends, pick_setup
from cutline.ui.costs.cascade_evidence import MOVING, against_each_model, search_section, where_cases_go
from cutline.ui.costs.prices import ask_for_prices, price_editor
from cutline.ui.costs.readouts import show_notices
from cutline.ui.rule.claims import promise_section
from cutline.ui.rule.goal import looked_at, pick_goal
from cutline.ui.rule.guarantee import guarantee_section
from cutline.ui.rule.opening import open_on_saved, saved_goal, saved_rule
from cutline.ui.rule.panel import save_and_describe
from cutline.ui.selectors import controls, pick_cases

workspace = page.start("Cascade", "A cheap model answers when it is sure, and escalates when it is not.")
open_on_saved(workspace, ["cascade"])
with controls():
    sample = pick_cases(
        workspace,
        pooled=True,
        kinds=[CascadeRule.name],
        yes_no_class=False,
        offer=lambda track: len(track.models) > 1,
        needs="labels and two models' answers",
    )
    rule = saved_rule(workspace, sample, CascadeRule)
    ends = pick_ends(workspace, sample, rule)
row = controls()
with row:
    searched = looked_at("cascade", sample, ends[:1])
    abstain = pick_abstain(rule)
    goal, more = pick_goal(AbstainingRule if abstain else CascadeRule, "error", saved_goal(rule), searched=searched)
    price_editor(workspace, sample, sample.models, ["volume"])
    setup = pick_setup(sample, ends, rule, more, abstain=abstain)

editor = cascade_editor(workspace, sample, setup, goal, rule)
system, result = editor.kind, editor.choice.result()
save_and_describe(workspace, editor, row)
ask_for_prices(workspace, sample, system.unpriced)
show_notices((*result.warnings, *editor.warnings), besides=MOVING)
board(editor, result, goal.limits[0].value, page.colours(workspace))

if abstain:
    promise_section(editor)
else:
    against_each_model(result)
    where_cases_go(result)
    search_section(workspace, sample, setup.signal, per_track=setup.per_track)
    guarantee_section([editor], captions(system))
