"""Label the cases that Cutline picks, until a threshold is certified."""

from cutline.labelling.queue import all_queues
from cutline.ui import page, url_state
from cutline.ui.labelling.labeller import labelling_view
from cutline.ui.labelling.setup import NEW, start_form
from cutline.ui.selectors import controls

workspace = page.start("Label", "State a goal. Cutline picks the cases whose labels can certify it.")
queues = {str(queue.number): queue for queue in reversed(all_queues(workspace))}
captions = {name: f"{name}. {queue.plan.title}" for name, queue in queues.items()}
row, picked = controls(), NEW
if queues:
    with row:
        picked = url_state.choice("Queue", {**captions, NEW: "Start another"}, "queue", width=420)
if picked == NEW:
    start_form(workspace)
else:
    labelling_view(queues[picked], row)
