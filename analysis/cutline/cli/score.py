from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from cutline.cli.models import Backend, Preset, Setup
from cutline.cli.options import Encoding, Missing, Sheet
from cutline.cli.output import printable, warn
from cutline.schema.selection import split_pair
from cutline.scoring.models import setup_for
from cutline.scoring.plan import Plan
from cutline.scoring.score import Watch, plan_scoring, read_cases, start_scoring
from cutline.scoring.status import Status
from cutline.scoring.tables import CASE_ROLES
from cutline.store.workspace import Workspace

Background = Annotated[bool, typer.Option("--background", help="Return at once; `cutline jobs` shows the progress.")]
MaxCost = Annotated[float | None, typer.Option(help="Stop once the job has spent this many dollars.")]


def command(
    workspace: Workspace,
    json: bool,
    cases: Annotated[Path, typer.Argument(help="System One cases in JSON Lines; with --ask, a table of texts.")],
    model: Annotated[
        str, typer.Option(help="A model from `cutline models`, or a name for the one --backend describes.")
    ],
    *,
    backend: Backend = None,
    preset: Preset = None,
    setup: Setup,
    track: Annotated[str | None, typer.Option(help="Default: each case's own, else the file's stem.")] = None,
    limit: Annotated[int | None, typer.Option(help="Score only the first so many cases.")] = None,
    ask: Annotated[str | None, typer.Option(help="The question to ask of each row of a table.")] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=TEXT]", help="Makes --ask a choice. Repeat.")
    ] = None,
    level: Annotated[list[str] | None, typer.Option(help="Makes --ask a scale. Repeat, lowest first.")] = None,
    text: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="The table's text. Repeatable.")] = None,
    gold: Annotated[str | None, typer.Option(metavar="COLUMN", help="The table's right answers.")] = None,
    positive: Annotated[str | None, typer.Option(metavar="LABEL", help="The right answer that means yes.")] = None,
    map: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=COLUMN", help=f"Repeat for each of: {', '.join(CASE_ROLES)}.")
    ] = None,
    missing: Missing = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    question: Annotated[str | None, typer.Option(help="The name of the question asked or reworded.")] = None,
    variant: Annotated[
        list[str] | None,
        typer.Option(help="Also score `repeat` or `reversed`. Any other name stores this file as that rewording."),
    ] = None,
    reword: Annotated[
        list[str] | None, typer.Option(metavar="NAME=TEXT", help="Also ask with these instructions. Repeatable.")
    ] = None,
    max_cost: MaxCost = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run a local model on a Dask cluster.")
    ] = None,
    rescore: Annotated[
        bool, typer.Option("--rescore", help="Pay again for the cached replies whose scores are only estimates.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the requests and their cost, and stop.")] = False,
    background: Background = False,
) -> Plan | Status:
    """Score cases with a model. Nothing is paid for twice: run it again to resume, or to retry what failed."""
    model_setup = setup_for(workspace, model, backend=backend, preset=preset, **setup)
    found = read_cases(
        cases,
        track=track,
        limit=limit,
        ask=ask,
        question=question,
        options=option or (),
        levels=level or (),
        text=text or (),
        gold=gold,
        positive=positive,
        map=map,
        missing=missing,
        sheet=sheet,
        encoding=encoding,
    )
    plan = plan_scoring(
        workspace,
        found,
        model=model_setup,
        variants=variant or (),
        wordings=dict(split_pair(pair, form="NAME=TEXT") for pair in reword or ()),
        question=question,
        max_cost=max_cost,
        scheduler=scheduler,
        rescore=rescore,
    )
    if dry_run:
        return plan
    typer.echo(printable(plan.summary), err=True)
    warn(plan.warnings, stderr=True)
    with watching() as watch:
        status = start_scoring(workspace, plan, background=background, watch=watch)
    unseen = tuple(notice for notice in status.warnings if json or notice not in plan.warnings)
    summary = f"Job {status.job} runs in the background." if status.active else status.summary
    return replace(status, summary=summary, warnings=unseen)


@contextmanager
def watching() -> Iterator[Watch]:
    """A bar with the rate and the time left, on a terminal only."""
    console = Console(stderr=True)
    columns = BarColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None)
        yield lambda status: bar.update(
            task,
            description=printable(status.summary),
            completed=status.done,
            total=status.requests or None,
        )
