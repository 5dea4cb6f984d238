"""Score new cases: read them, see what that would cost, and run it as a job."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cutline.importers.files import stem
from cutline.importers.options import ImportOptions
from cutline.schema.engine import path_literal
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.schema.tables import BASE_VARIANT, DEFAULT_QUESTION
from cutline.schema.wording import plural
from cutline.scoring.cases import Cases, cases_from_file, collect
from cutline.scoring.jobs import Job, Status, all_jobs, job_for
from cutline.scoring.keys import find_key
from cutline.scoring.messages import ScoringError
from cutline.scoring.plan import Plan, check_limits, plan_job
from cutline.scoring.runner import run_job
from cutline.scoring.setups import ModelSetup, saved_setup, saved_setups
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
    positive: str | None = None,
) -> Cases:
    """System One cases from a JSON Lines file or from dicts; or, with `ask`, a table's texts under that question."""
    if ask is None and (options or levels or text or gold or positive):
        raise InputError(
            "Options, levels and columns belong to a question typed here.", remedy=f"Give it with {Option('ask')}."
        )
    if not isinstance(source, str | Path):
        if ask is not None:
            raise InputError("A typed question needs a table's file.", remedy="Or give each dict its own `questions`.")
        return collect(((None, case) for case in source), name=name or "cases", track=track, limit=limit)
    if ask is None:
        return cases_from_file(Path(source), name=name, track=track, limit=limit)
    questions = {question or DEFAULT_QUESTION: typed_question(ask, options=options, levels=levels)}
    columns = [text] if isinstance(text, str) else text
    return cases_from_table(
        Path(source), questions, name=name, text=columns, gold=gold, positive=positive, track=track, limit=limit
    )


def plan_scoring(
    workspace: Workspace,
    cases: Cases | str | Path | Iterable[Mapping[str, Any]],
    *,
    model: str | ModelSetup,
    variants: Iterable[str] = (),
    wordings: Mapping[str, str] | None = None,
    question: str | None = None,
    max_cost: float | None = None,
    scheduler: str | None = None,
) -> Plan:
    """Count cached and new requests and estimate their cost. `wordings` maps a variant's name to other instructions."""
    cases = cases if isinstance(cases, Cases) else read_cases(cases)
    setup = saved_setup(workspace.settings, model) if isinstance(model, str) else model
    chosen = choose_variants(variants, wordings, question=question)
    clashes = _clashes(workspace, cases, is_base=chosen[0].name == BASE_VARIANT)
    plan = plan_job(workspace, cases, setup, chosen, max_cost=max_cost, scheduler=scheduler)
    return replace(plan, warnings=(*plan.warnings, *clashes))


def start_scoring(workspace: Workspace, plan: Plan, *, background: bool = False, watch: Watch | None = None) -> Status:
    """Import the cases, then run the job: here, or in the `background` in a process that outlives this one."""
    if plan.new:
        find_key(plan.setup)
    imported = _import_cases(workspace, plan.cases) if plan.variants[0].name == BASE_VARIANT else ()
    status = _run(job_for(workspace.root, plan), background=background, watch=watch)
    return replace(status, warnings=(*plan.warnings, *imported, *status.warnings))


def score(
    workspace: Workspace,
    cases: Cases | str | Path | Iterable[Mapping[str, Any]],
    *,
    model: str | ModelSetup,
    background: bool = False,
    **options: Any,
) -> Status:
    """`plan_scoring` with these options, then `start_scoring`."""
    return start_scoring(workspace, plan_scoring(workspace, cases, model=model, **options), background=background)


@dataclass(frozen=True)
class Jobs:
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
    background: bool = False,
    watch: Watch | None = None,
) -> Status:
    """Go on from the cache, retrying failures. The cap, old or new, covers all the job's runs."""
    job = Job(workspace.root, number)
    order = job.order()
    saved = saved_setups(workspace.settings).get(order.setup.name)
    setup = saved if saved and saved.identity() == order.setup.identity() else order.setup  # a corrected key variable
    order = replace(order, setup=setup, max_cost=order.max_cost if max_cost is None else max_cost)
    check_limits(setup, workspace.settings.price(setup.name), max_cost=order.max_cost, scheduler=order.scheduler)
    job.amend(order)
    return _run(job, background=background, watch=watch)


def _run(job: Job, *, background: bool, watch: Watch | None) -> Status:
    if background:
        return job.launch()
    status = run_job(job, watch=watch)
    if status.state == "failed":
        kept = f"Job {job.number} keeps its {status.scored + status.cached:,} replies; run it again to go on."
        raise ScoringError(str(status.error), remedy=kept if status.scored + status.cached else "")
    return status


def _import_cases(workspace: Workspace, cases: Cases) -> tuple[Notice, ...]:
    """As an import of their own, so that undoing one model's job leaves the cases for the others."""
    from cutline.importers.importing import Upload, import_uploads

    upload = Upload(cases.path, ImportOptions(positive=cases.positive), f"{stem(cases.name)}.jsonl")
    replaced = bool(_clashes(workspace, cases, is_base=True))  # other texts or questions have taken these ids
    try:
        return import_uploads(workspace, [upload], name=cases.name, again=replaced).warnings
    except InputError as error:  # its line is one of the copy, which has a case a line
        place = f"{cases.name}, case {error.line}" if error.line else cases.name
        raise InputError(error.problem, remedy=error.remedy, file=place) from None


def _clashes(workspace: Workspace, cases: Cases, *, is_base: bool) -> list[Notice]:
    """Ids are what joins answers to cases, so an id that now means another text would corrupt every comparison."""
    columns = "{track: 'VARCHAR', id: 'VARCHAR', state: 'VARCHAR'}"
    tidy = "CASE WHEN json_valid({0}) THEN json({0})::VARCHAR ELSE trim({0}) END"
    query = f"""
        SELECT count(held.id), count(*) FILTER ({tidy.format("held.state")} <> {tidy.format("given.state")})
        FROM read_json({path_literal(cases.path)}, columns = {columns}, format = 'newline_delimited') given
        LEFT JOIN cases held USING (track, id)"""
    with workspace.connect(cases.tracks) as connection:
        [(held, changed)] = connection.execute(query).fetchall()
    if not is_base:
        message = f"{plural(cases.n - held, 'case')} in this rewording match no case held. Score the base cases too."
        return [Notice("no_base", message)] if held < cases.n else []
    if changed and cases.numbered:
        raise InputError(
            f"These cases have no ids, and {changed:,} of their row numbers stand for other texts on that track.",
            remedy="Add an id column, or name another track.",
            file=cases.name,
        )
    message = (
        f"The text of {plural(changed, 'case')} differs from that held under the same id, and will replace "
        "it. Other models' answers to the old text stay until scored again. For a rewording, name a variant."
    )
    return [Notice("text_changed", message)] if changed else _changed_questions(workspace, cases)


def _changed_questions(workspace: Workspace, cases: Cases) -> list[Notice]:
    asked = "MAP(VARCHAR, STRUCT(type VARCHAR, instructions VARCHAR))"
    columns = f"{{track: 'VARCHAR', id: 'VARCHAR', questions: '{asked}'}}"
    query = f"""
        SELECT min(held.question), count(DISTINCT (track, id))
        FROM read_json({path_literal(cases.path)}, columns = {columns}, format = 'newline_delimited') given
        JOIN questions held USING (track, id)
        WHERE given.questions[held.question].type <> held.type
           OR trim(given.questions[held.question].instructions) <> trim(held.instructions)"""
    with workspace.connect(cases.tracks) as connection:
        [(name, changed)] = connection.execute(query).fetchall()
    message = (
        f"For {plural(changed, 'case')}, the workspace holds the question {name!r} in other words. This model's "
        "answers will be replaced, but other models' and any saved threshold belong to the old question. For a "
        "different question, name another track; for a rewording, use a variant."
    )
    return [Notice("question_changed", message)] if changed else []
