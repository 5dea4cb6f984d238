"""The Python API: the workspace and the studies. `docs/api.md` describes it."""

from cutline.figures.report import write_report
from cutline.importers.count_query import count_query
from cutline.importers.importing import ImportResult, import_files, import_frame
from cutline.importers.plans import ImportPlan, plan_import
from cutline.importers.previews import Preview, preview
from cutline.labelling.auditing import start_audit
from cutline.labelling.batches import add_labels, next_cases
from cutline.labelling.certifying import save_queue_rule
from cutline.labelling.fixing import start_fix
from cutline.labelling.starting import start_queue
from cutline.labelling.status import QueueStatus, queue_status
from cutline.notebook.arrays import Threshold, threshold
from cutline.policy import Calibrator, Decision, Policy, PolicyError, Rule
from cutline.rules.assumptions import Assumptions, set_assumptions
from cutline.rules.certificates import Certificate
from cutline.rules.choice import OutOfReach
from cutline.rules.goals import Goal
from cutline.rules.presets.any_of import AnyFigures
from cutline.rules.presets.band import BandFigures
from cutline.rules.presets.cascade_results import Cascade
from cutline.rules.presets.gate import Gate
from cutline.rules.presets.guard_results import GuardFigures
from cutline.rules.presets.review_results import Review
from cutline.rules.presets.single import Evaluation
from cutline.rules.presets.sliced import Sliced
from cutline.rules.run.cascade_search import search_cascades
from cutline.rules.run.combined import any_of, band, tune_by
from cutline.rules.run.pipelines import cascade, gate, review
from cutline.rules.run.recommendation import Recommendation
from cutline.rules.run.recommending import recommend
from cutline.rules.run.search_results import CascadeSearch
from cutline.rules.run.single import Tuning, choose, evaluate, tune
from cutline.rules.run.whole_policy import DraftPolicy, carry_over, tune_all
from cutline.rules.saved.export import export, restore
from cutline.rules.saved.saving import remove_rule, rename_rule
from cutline.rules.saved.status import Status as RuleStatus
from cutline.rules.saved.status import statuses
from cutline.rules.scale import Scale
from cutline.rules.steps.preset import StepGate
from cutline.rules.steps.run import agent_steps, certify_steps, tune_steps
from cutline.schema.errors import CutlineError
from cutline.schema.prices import Price
from cutline.schema.results import Notice, Rate, as_json
from cutline.schema.selection import Selection
from cutline.scoring.models import Models, add_model, edit_model
from cutline.scoring.plan import Plan as ScoringPlan
from cutline.scoring.score import Jobs, cancel_job, job_status, list_jobs, plan_scoring, resume_job, score
from cutline.scoring.setups import ModelSetup, function_model
from cutline.scoring.status import Status as JobStatus
from cutline.scoring.trial import Trial, try_case
from cutline.store.demo import demo_workspace
from cutline.store.recovery import Recovery, recover
from cutline.store.settings import TrackSettings
from cutline.store.workspace import Workspace
from cutline.studies.applying import Applied, apply
from cutline.studies.audit.label_issues import LabelIssues, doubtful_labels
from cutline.studies.audit.labels import LabelAgreement, labels
from cutline.studies.audit.robustness import Robustness, robustness
from cutline.studies.audit.slices import Slices, slices
from cutline.studies.calibration.confidence_signals import SignalComparison, confidence_signals
from cutline.studies.calibration.reliability import Calibration, calibration
from cutline.studies.comparison.compare import Comparison, compare
from cutline.studies.from_files import from_files
from cutline.studies.inventory import Inventory, inventory
from cutline.studies.monitoring.changes import Difference, diff
from cutline.studies.monitoring.check import Check, check
from cutline.studies.monitoring.periods import Monitoring, monitor
from cutline.studies.monitoring.report import Report
from cutline.studies.overview import Overview, overview
from cutline.studies.plan import Plan, plan
from cutline.studies.tidying import Changed, redo_import, remove, rename, undo_import
from cutline.studies.tracks import configure_track

__all__ = [
    "AnyFigures",
    "Applied",
    "Assumptions",
    "BandFigures",
    "Calibration",
    "Calibrator",
    "Cascade",
    "CascadeSearch",
    "Certificate",
    "Changed",
    "Check",
    "Comparison",
    "CutlineError",
    "Decision",
    "Difference",
    "DraftPolicy",
    "Evaluation",
    "Gate",
    "Goal",
    "GuardFigures",
    "ImportPlan",
    "ImportResult",
    "Inventory",
    "JobStatus",
    "Jobs",
    "LabelAgreement",
    "LabelIssues",
    "ModelSetup",
    "Models",
    "Monitoring",
    "Notice",
    "OutOfReach",
    "Overview",
    "Plan",
    "Policy",
    "PolicyError",
    "Preview",
    "Price",
    "QueueStatus",
    "Rate",
    "Recommendation",
    "Recovery",
    "Report",
    "Review",
    "Robustness",
    "Rule",
    "RuleStatus",
    "Scale",
    "ScoringPlan",
    "Selection",
    "SignalComparison",
    "Sliced",
    "Slices",
    "StepGate",
    "Threshold",
    "TrackSettings",
    "Trial",
    "Tuning",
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
    "count_query",
    "demo_workspace",
    "diff",
    "doubtful_labels",
    "edit_model",
    "evaluate",
    "export",
    "from_files",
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
    "start_audit",
    "start_fix",
    "start_queue",
    "statuses",
    "threshold",
    "try_case",
    "tune",
    "tune_all",
    "tune_by",
    "tune_steps",
    "undo_import",
    "write_report",
]
