"""One editor for the rules with several thresholds: across detectors, for each slice, and with a review band."""

from cutline.ui import page
from cutline.ui.combined.any_of import any_view
from cutline.ui.combined.band import band_view
from cutline.ui.combined.guard import guard_view
from cutline.ui.combined.setup import pick_band_goal, pick_setup
from cutline.ui.combined.slices import slices_view
from cutline.ui.rule.opening import kinds_on, open_on_saved
from cutline.ui.selectors import catches, controls, pick_cases

workspace = page.start("Combined rules", "Several detectors, thresholds for each slice and a review band, in one rule.")
open_on_saved(workspace, kinds_on("combined"))
top, row = controls(), controls()
with top:
    sample = pick_cases(workspace, kinds=kinds_on("combined"), prefer=lambda track: catches(workspace, track))
setup = pick_setup(workspace, sample, top, row)
if setup.banded or (setup.several and setup.by):
    with row:
        goal = pick_band_goal(workspace, sample, setup)
    (guard_view if setup.is_guard(goal) else band_view)(workspace, sample, setup, goal, row)
else:
    (any_view if setup.several else slices_view)(workspace, sample, setup, row)
