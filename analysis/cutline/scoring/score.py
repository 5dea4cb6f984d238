"""Score new cases: read them, see what that would cost, and run it as a job."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cutline.importers.options import GivenPairs, ImportOptions
from cutline.schema.display import Shown
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.schema.tables import BASE_VARIANT, DEFAULT_QUESTION
from cutline.schema.wording import plural
from cutline.scoring.cases import Cases, cases_from_file, collect
from cutline.scoring.clashes import clashes, import_cases, in_earlier_track
from cutline.scoring.functions import is_in_memory
from cutline.scoring.jobs import Job, all_jobs, job_for
from cutline.scoring.keys import find_key
from cutline.scoring.messages import ScoringError
from cutline.scoring.plan import Plan, check_limits, plan_job
from cutline.scoring.resuming import order_to_resume
from cutline.scoring.runner import run_job
from cutline.scoring.setups import ModelSetup, function_model, saved_setup, saved_setups
from cutline.scoring.status import Status
from cutline.scoring.tables import cases_from_table, typed_question
from cutline.scoring.variants import choose_variants
from cutline.store.workspace import Workspace

Watch = Callable[[Status], None]


def read_cases(
    source: str | Path | Iterable[Mapping[str, Any]],
    *,
    name: str | None = None,
    track: str | None = None,
    limit: int | None = None,
    ask: str | None = None,
    question: str | None = None,
    options: Sequence[str] = (),
    levels: Sequence[str] = (),
    text: Sequence[str] = (),
    gold: str | None = None,
    positive: str | Sequence[str] | None = None,
    map: GivenPairs | None = None,
    missing: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    table: str | None = None,
    query: str | None = None,
) -> Cases:
    """System One cases from a JSON Lines file or from dicts; or, with `ask`, a table's texts under that question.

    `map` and the options after it are those of `import_files`. An empty `gold` means that there is none.
    """
    importing = ImportOptions.of(map=map)
    columns_mapped = {role for role, _ in importing.map} - {"time", "weight", "group"}
    if ask is None and (
        options or levels or text or gold or positive or columns_mapped or missing or sheet or table or query
    ):
        raise InputError(
            "Options, levels and columns belong to a question typed here.", remedy=f"Give it with {Option('ask')}."
        )
    if not isinstance(source, str | Path):
        if ask is not None:
            raise InputError("A typed question needs a table's file.", remedy="Or give each dict its own `questions`.")
        return collect(
            ((None, case) for case in source), name=name or "cases", track=track, limit=limit, importing=importing
        )
    if ask is None:
        return cases_from_file(
            Path(source), name=name, track=track, limit=limit, encoding=encoding, importing=importing
        )
    questions = {question or DEFAULT_QUESTION: typed_question(ask, options=options, levels=levels)}
    columns = [text] if isinstance(text, str) else text
    opening = {"sheet": sheet, "encoding": encoding, "table": table, "query": query}
    given = ImportOptions.of(track=track or None, positive=positive or None, map=map, missing=missing, **opening)
    given = given if gold is None else replace(given, map=(*given.map, ("gold", gold)))
    return cases_from_table(Path(source), questions, given, name=name, text=columns, limit=limit)


def plan_scoring(
    workspace: Workspace,
    cases: Cases | str | Path | Iterable[Mapping[str, Any]],
    *,
    model: str | ModelSetup | Callable[..., Any],
    variants: Iterable[str] = (),
    wordings: Mapping[str, str] | None = None,
    question: str | None = None,
    max_cost: float | None = None,
    scheduler: str | None = None,
    rescore: bool = False,
) -> Plan:
    """Count cached and new requests and estimate their cost. `wordings` maps a variant's name to other instructions.

    With `rescore`, the cached requests that the warning `scores_estimated` counts are asked again.
    """
    cases = cases if isinstance(cases, Cases) else read_cases(cases)
    cases, continues = in_earlier_track(workspace, cases)
    setup = saved_setup(workspace.settings, model) if isinstance(model, str) else model
    setup = setup if isinstance(setup, ModelSetup) else function_model(setup)
    chosen = choose_variants(variants, wordings, question=question)
    warnings = clashes(workspace, cases, model=setup.name, is_base=chosen[0].name == BASE_VARIANT)
    plan = plan_job(workspace, cases, setup, chosen, max_cost=max_cost, scheduler=scheduler, rescore=rescore)
    return replace(plan, warnings=(*plan.warnings, *continues, *warnings))


def start_scoring(workspace: Workspace, plan: Plan, *, background: bool = False, watch: Watch | None = None) -> Status:
    """Import the cases, then run the job: here, or in the `background` in a process that outlives this one."""
    if is_in_memory(plan.setup.source) and (background or plan.scheduler):
        remedy = "Run the job here, or set the model up from its file, as path/to/guard.py:function."
        raise InputError("Another process cannot call a function of this one.", remedy=remedy)
    if plan.new:
        find_key(plan.setup)
    imported = import_cases(workspace, plan.cases, model=plan.model) if plan.variants[0].name == BASE_VARIANT else ()
    saved = saved_setups(workspace.settings).get(plan.model)
    one_off = saved is not None and saved.identity() != plan.setup.identity()
    status = _run(job_for(workspace.root, plan, one_off=one_off), background=background, watch=watch)
    return replace(status, warnings=(*plan.warnings, *imported, *status.warnings))


def score(
    workspace: Workspace,
    cases: Cases | str | Path | Iterable[Mapping[str, Any]],
    *,
    model: str | ModelSetup | Callable[..., Any],
    background: bool = False,
    **options: Any,
) -> Status:
    """`plan_scoring` with these options, then `start_scoring`."""
    return start_scoring(workspace, plan_scoring(workspace, cases, model=model, **options), background=background)


@dataclass(frozen=True)
class Jobs(Shown):
    summary: str
    jobs: tuple[Status, ...]
    warnings: tuple[Notice, ...] = ()


def list_jobs(workspace: Workspace, *, most: int | None = None) -> Jobs:
    """Newest first."""
    jobs = tuple(job.status() for job in all_jobs(workspace.root)[:most])
    summary = f"{plural(len(jobs), 'job')}, {sum(job.active for job in jobs)} running."
    return Jobs(summary if jobs else "No scoring job has run yet.", jobs)


def job_status(workspace: Workspace, number: int, *, wait: bool = False) -> Status:
    job = Job(workspace.root, number)
    return job.wait() if wait else job.status()


def cancel_job(workspace: Workspace, number: int, *, wait: bool = True) -> Status:
    Job(workspace.root, number).cancel()
    return job_status(workspace, number, wait=wait)


def remove_job(workspace: Workspace, number: int) -> Jobs:
    Job(workspace.root, number).remove()
    return replace(list_jobs(workspace), summary=f"Job {number} is forgotten. Its answers and cached replies stay.")


def resume_job(
    workspace: Workspace,
    number: int,
    *,
    max_cost: float | None = None,
    setup: str | None = None,
    background: bool = False,
    watch: Watch | None = None,
) -> Status:
    """Go on from the cache, retrying failures. The cap, old or new, covers all the job's runs until it finishes.

    If the model has been edited since, `setup` chooses its "current" set-up or the job's "original" one.
    """
    job = Job(workspace.root, number)
    job.order().names.required(workspace.ledger())
    order, changed = order_to_resume(workspace, job, setup)
    order = replace(order, max_cost=order.max_cost if max_cost is None else max_cost)
    price = workspace.settings.price(order.setup.name)
    check_limits(order.setup, price, max_cost=order.max_cost, scheduler=order.scheduler)
    job.amend(order)
    status = _run(job, background=background, watch=watch)
    return replace(status, warnings=(*changed, *status.warnings))


def _run(job: Job, *, background: bool, watch: Watch | None) -> Status:
    if background:
        return job.launch()
    status = run_job(job, watch=watch)
    if status.state == "failed":
        kept = f"Job {job.number} keeps its {status.scored + status.cached:,} replies; run it again to go on."
        raise ScoringError(str(status.error), remedy=kept if status.has_answers else "")
    return status
