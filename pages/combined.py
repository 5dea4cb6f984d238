"""Rules with several thresholds: for each slice, in a band, or across detectors."""

from cutline.ui import page, url_state
from cutline.ui.combined.any_of import any_view
from cutline.ui.combined.band import band_view
from cutline.ui.combined.slices import slices_view
from cutline.ui.rule.opening import kinds_on
from cutline.ui.selectors import catches, controls, pick_cases

VIEWS = {"slices": ("Per slice", slices_view), "band": ("Allow, review, block", band_view), "any": ("Any of", any_view)}

workspace = page.start("Combined rules", "When one threshold is not enough.")
top, row = controls(), controls()
with top:
    captions = {name: caption for name, (caption, _) in VIEWS.items()}
    view = url_state.choice("Rule", captions, "combine", style="buttons")
    sample = pick_cases(workspace, kinds=kinds_on("combined"), prefer=lambda track: catches(workspace, track))
VIEWS[view][1](workspace, sample, top, row)
