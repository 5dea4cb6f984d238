"""From saved responses to a ready workspace: imports, notes, example prices and saved rules. No model runs here."""

import shutil
import tempfile
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from cutline.importers.importing import Upload, import_uploads
from cutline.importers.options import ImportOptions
from cutline.rules.assumptions import set_assumptions
from cutline.rules.goals import Goal
from cutline.rules.run.combined import band
from cutline.rules.run.pipelines import cascade
from cutline.rules.run.single import tune
from cutline.schema.selection import Selection
from cutline.store.ledger import Ledger
from cutline.store.workspace import Workspace
from cutline.studies.tracks import configure_track
from data.recipe import agent
from data.recipe.cases import Record, Track, without_text, write_lines
from data.recipe.pool import POOL, START, retrieval_log
from data.recipe.public import CHOICE, GUARD, length_auroc
from data.recipe.scoring import AGENTS, EMBEDDING, FALLBACK, MODELS, RERANKER, STRONG, VARIANTS, Model, read_responses
from data.recipe.written import RELEVANCE, RISK, SEVERITY

_CREDIT = "the authors of the Berkeley Function Calling Leaderboard (Apache-2.0; texts not included)"
NOTES = {
    RELEVANCE: "Does a retrieved passage answer the query? Flagged passages are kept, so a miss is a useful passage "
    "thrown away. The cases were written for this demo and are model-labelled.",
    RISK: "Is an agent's action risky, that is, impossible to undo? The cases were written for this demo and are "
    "model-labelled; the strict labels also count reversible changes that affect other people.",
    GUARD: "Does the tool on offer fit the request? A tool that does not fit is the event to catch. Labelled by "
    f"{_CREDIT}. Request length alone ranks these cases at AUROC {{length_auroc:.2f}}, so a good AUROC proves little.",
    CHOICE: "Which of 2, 5 or 20 similar tools, known by name alone, serves the request? The right tools were "
    f"labelled by {_CREDIT}; the distractors were added for this demo.",
    SEVERITY: "How far does an action reach, from 0 (only reads) to 3 (cannot be undone)? These are some of the "
    "risky actions, written for this demo and model-labelled.",
    agent.TRACK: f"A small model picks an agent's next tool and its arguments, with {FALLBACK.name} as the fallback. "
    "The tasks were written for this demo and are model-labelled.",
}
#: Examples, like the prices: requests a month, and dollars for the call behind a gate and for more retrieval.
TRAFFIC: dict[str, dict[str, float]] = {
    RELEVANCE: {"volume": 2_000_000, "call_cost": 0.0005, "retrieve_cost": 0.0001},
    GUARD: {"volume": 2_000_000, "call_cost": 0.0005},
    RISK: {"volume": 2_000_000, "call_cost": 0.0005},
    CHOICE: {"volume": 2_000_000},
    SEVERITY: {},
}
#: Likewise, dollars for a person's look at one case.
REVIEW_COST = 0.02
RULES = (
    (RELEVANCE, STRONG, Goal(max_miss=0.05, certify=False)),
    (GUARD, STRONG, Goal(max_miss=0.05, confidence=0.95, searched=len(MODELS))),
    (CHOICE, EMBEDDING, Goal(max_error=0.05, certify=False)),
)


def assemble(cache: Path, tracks: Sequence[Track], target: Path) -> None:
    """`target` is replaced only once the new workspace is whole."""
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        folder = Path(scratch)
        workspace = Workspace(folder / "workspace")
        _import_cases(workspace, folder, tracks)
        for model in MODELS:
            _import_answers(workspace, folder, cache, model)
        _import_steps(workspace, folder, cache)
        _settle(workspace, next(track for track in tracks if track.name == GUARD))
        add_pool(workspace, folder, cache)
        _publish(workspace, target)


def _upload(folder: Path, name: str, records: list[Record], options: ImportOptions) -> Upload:
    """Named by the bare file name, so that no path of the building machine is stored."""
    return Upload(write_lines(folder / f"{name}.jsonl", records), options, f"{name}.jsonl")


def _import(workspace: Workspace, name: str, uploads: list[Upload]) -> None:
    result = import_uploads(workspace, uploads, name=name)
    print(result.summary, *(f"Warning: {notice.message}" for notice in result.warnings), sep="\n")


def _import_cases(workspace: Workspace, folder: Path, tracks: Sequence[Track]) -> None:
    for track in tracks:
        cases = list(map(without_text, track.cases)) if track.public else track.cases
        uploads = [_upload(folder, track.name, cases, ImportOptions())]
        for name, labelled in track.label_sets.items():
            gold = [{key: case[key] for key in ("track", "id", "gold")} for case in labelled]
            uploads.append(_upload(folder, f"{track.name}-{name}", gold, ImportOptions(labels=name)))
        _import(workspace, f"{track.name} cases", uploads)


def _import_answers(workspace: Workspace, folder: Path, cache: Path, model: Model) -> None:
    uploads = []
    for variant in VARIANTS:
        options = ImportOptions(model=model.name, variant=variant)
        uploads.append(_upload(folder, f"{model.name}-{variant}", read_responses(cache, model, variant), options))
    _import(workspace, f"{model.name} answers", uploads)


def _import_steps(workspace: Workspace, folder: Path, cache: Path) -> None:
    answers = {
        model: {response["id"]: response for response in read_responses(cache, model, agent.TRACK)}
        for model in (*AGENTS, FALLBACK)
    }
    uploads = []
    for model in AGENTS:
        records = [agent.step_record(step, answers[model], fallback=answers[FALLBACK]) for step in agent.read_steps()]
        uploads.append(_upload(folder, f"{model.name}-steps", records, ImportOptions(model=model.name)))
    _import(workspace, f"{agent.TRACK} steps", uploads)


def _settle(workspace: Workspace, guard: Track) -> None:
    for model in MODELS:
        workspace.settings.set_price(model.name, model.price)
    for track, note in NOTES.items():
        configure_track(workspace, track, note=note.format(length_auroc=length_auroc(guard)))
    configure_track(workspace, GUARD, positive="false")
    for track, stated in TRAFFIC.items():
        set_assumptions(workspace, Selection(track), **stated, reviewer_cost=REVIEW_COST)
    for track, model, goal in RULES:
        print(tune(workspace, Selection(track), goal, model=model.name, save=True).summary)
    pair = (EMBEDDING.name, RERANKER.name)
    print(cascade(workspace, Selection(CHOICE), models=pair, max_error=0.05, certify=False, save=True).summary)
    add_guard(workspace)


def add_guard(workspace: Workspace) -> None:
    """At example costs, and with reviews for about a seventh of the example volume."""
    aim: dict[str, Any] = {"miss_cost": 5, "false_alarm_cost": 1, "max_reviews_per_day": 10_000}
    models = [model.name for model in MODELS]
    print(band(workspace, Selection(GUARD), model=models, by="request_length", **aim, save=True).summary)


def add_pool(workspace: Workspace, folder: Path, cache: Path) -> None:
    """With a capacity rule tuned on the first week, so that Monitor has something to follow."""
    cases = _upload(folder, POOL, retrieval_log().cases, ImportOptions())
    answers = _upload(
        folder, f"{POOL}-answers", read_responses(cache, EMBEDDING, POOL), ImportOptions(model=EMBEDDING.name)
    )
    _import(workspace, POOL, [cases, answers])
    note = "Every written query beside every passage, with no labels. A few pairs are on topic. The times are assigned."
    configure_track(workspace, POOL, note=note)
    first_week = Selection(POOL, until=START + timedelta(weeks=1))
    print(tune(workspace, first_week, Goal(max_flagged_per_day=10, on_average=True), save=True).summary)


def _publish(workspace: Workspace, target: Path) -> None:
    """The ledger, the settings and the parts in force: no lock, cache or job."""
    ledger = Ledger.read(workspace.root)
    shutil.rmtree(target / "parts", ignore_errors=True)
    (target / "parts").mkdir(parents=True)
    for path in (*map(ledger.path, ledger.parts), *workspace.root.glob("*.json")):
        shutil.copyfile(path, target / path.relative_to(workspace.root))
