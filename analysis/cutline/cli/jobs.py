"""Watch, cancel and resume scoring jobs."""

from typing import Annotated

import typer

from cutline.cli.score import Background, MaxCost, watching
from cutline.scoring.score import Jobs, cancel_job, job_status, list_jobs, remove_job, resume_job
from cutline.scoring.status import Status
from cutline.store.workspace import Workspace


def show_all(workspace: Workspace, json: bool) -> Jobs | dict[str, object]:
    """List the jobs, newest first."""
    return _brief(list_jobs(workspace), json=json)


def show(
    workspace: Workspace,
    number: int,
    wait: Annotated[bool, typer.Option("--wait", help="Return when it ends.")] = False,
) -> Status:
    """Show one job."""
    return job_status(workspace, number, wait=wait)


def cancel(workspace: Workspace, number: int) -> Status:
    """Stop a job, and keep what it has been answered."""
    return cancel_job(workspace, number)


def resume(
    workspace: Workspace,
    number: int,
    max_cost: MaxCost = None,
    setup: Annotated[
        str | None, typer.Option(metavar="current|original", help="Which to use, if the model has been edited since.")
    ] = None,
    background: Background = False,
) -> Status:
    """Go on with a job that stopped, and retry what failed."""
    with watching() as watch:
        return resume_job(workspace, number, max_cost=max_cost, setup=setup, background=background, watch=watch)


def remove(workspace: Workspace, number: int, json: bool) -> Jobs | dict[str, object]:
    """Forget a job and its copy of the cases. Its answers stay."""
    return _brief(remove_job(workspace, number), json=json)


def _brief(jobs: Jobs, *, json: bool) -> Jobs | dict[str, object]:
    rows = [{"job": job.job, "model": job.model, "state": job.state, "progress": job.summary} for job in jobs.jobs]
    return jobs if json else {"summary": jobs.summary, "jobs": rows}


SUBCOMMANDS = {"list": show_all, "show": show, "cancel": cancel, "resume": resume, "remove": remove}
