"""What a cheap model in front of an expensive one really saves."""

from cutline.rules.saved.kinds import KINDS
from cutline.schema.errors import SelectionError
from cutline.ui import page, url_state
from cutline.ui.costs.gate import gate_view
from cutline.ui.costs.review import review_view
from cutline.ui.rule.opening import open_on_saved, saved_rule
from cutline.ui.selectors import catches, controls, pick_cases

USES = {"review": "Pre-screen", "gate": "Skip gate"}

workspace = page.start("Review cost", "What a cheap model in front of an expensive one saves, once it is paid for too.")
open_on_saved(workspace, list(USES))
top, row = controls(), controls()
with top:
    sample = pick_cases(workspace, kinds=list(USES), prefer=lambda track: catches(workspace, track))
if sample.outcome is None:
    raise SelectionError("This page needs an answer to catch.", remedy="Choose a positive class above.")
with row:
    use = url_state.choice(
        "Used as a",
        USES,
        "use",
        default=next((kind for kind in USES if saved_rule(workspace, sample, KINDS[kind])), None),
        style="buttons",
        help="A pre-screen sends likely positives to a reviewer. A skip gate drops a costly call on a low score.",
    )
(review_view if use == "review" else gate_view)(workspace, sample, top, row)
