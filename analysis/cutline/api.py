"""The Python API: the workspace and the studies. `docs/api.md` describes it."""

from cutline.figures.report import write_report
from cutline.importers.importing import import_files, import_frame
from cutline.importers.plans import plan_import
from cutline.importers.previews import preview
from cutline.labelling.batches import add_labels, next_cases
from cutline.labelling.certifying import save_queue_rule
from cutline.labelling.starting import start_queue
from cutline.labelling.status import queue_status
from cutline.policy import Calibrator, Policy, PolicyError
from cutline.rules.agent import agent_steps, certify_steps, tune_steps
from cutline.rules.assumptions import Assumptions, set_assumptions
from cutline.rules.cascade_search import search_cascades
from cutline.rules.combined import any_of, band, tune_by
from cutline.rules.export import export, restore
from cutline.rules.goals import Goal
from cutline.rules.pipelines import cascade, gate, review
from cutline.rules.recommending import recommend
from cutline.rules.saving import remove_rule, rename_rule
from cutline.rules.scale import Scale
from cutline.rules.status import statuses
from cutline.rules.tune import choose, evaluate, tune
from cutline.rules.whole_policy import carry_over, tune_all
from cutline.schema.errors import CutlineError
from cutline.schema.prices import Price
from cutline.schema.results import as_json
from cutline.schema.selection import Selection
from cutline.scoring.models import add_model, edit_model
from cutline.scoring.score import cancel_job, job_status, list_jobs, plan_scoring, resume_job, score
from cutline.scoring.setups import function_model
from cutline.scoring.trial import try_case
from cutline.store.demo import demo_workspace
from cutline.store.recovery import recover
from cutline.store.workspace import Workspace
from cutline.studies.applying import apply
from cutline.studies.audit.label_issues import doubtful_labels
from cutline.studies.audit.labels import labels
from cutline.studies.audit.robustness import robustness
from cutline.studies.audit.slices import slices
from cutline.studies.calibration.confidence_signals import confidence_signals
from cutline.studies.calibration.reliability import calibration
from cutline.studies.comparison.compare import compare
from cutline.studies.inventory import inventory
from cutline.studies.monitoring.changes import diff
from cutline.studies.monitoring.check import check
from cutline.studies.monitoring.periods import monitor
from cutline.studies.overview import overview
from cutline.studies.plan import plan
from cutline.studies.tidying import redo_import, remove, rename, undo_import
from cutline.studies.tracks import configure_track

__all__ = [
    "Assumptions",
    "Calibrator",
    "CutlineError",
    "Goal",
    "Policy",
    "PolicyError",
    "Price",
    "Scale",
    "Selection",
    "Workspace",
    "add_labels",
    "add_model",
    "agent_steps",
    "any_of",
    "apply",
    "as_json",
    "band",
    "calibration",
    "cancel_job",
    "carry_over",
    "cascade",
    "certify_steps",
    "check",
    "choose",
    "compare",
    "confidence_signals",
    "configure_track",
    "demo_workspace",
    "diff",
    "doubtful_labels",
    "edit_model",
    "evaluate",
    "export",
    "function_model",
    "gate",
    "import_files",
    "import_frame",
    "inventory",
    "job_status",
    "labels",
    "list_jobs",
    "monitor",
    "next_cases",
    "overview",
    "plan",
    "plan_import",
    "plan_scoring",
    "preview",
    "queue_status",
    "recommend",
    "recover",
    "redo_import",
    "remove",
    "remove_rule",
    "rename",
    "rename_rule",
    "restore",
    "resume_job",
    "review",
    "robustness",
    "save_queue_rule",
    "score",
    "search_cascades",
    "set_assumptions",
    "slices",
    "start_queue",
    "statuses",
    "try_case",
    "tune",
    "tune_all",
    "tune_by",
    "tune_steps",
    "undo_import",
    "write_report",
]
