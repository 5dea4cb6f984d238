from typing import Annotated

import typer

from cutline.cli.options import Certify, Confidence, Model, Save, Searched, Seed, Splits
from cutline.cli.output import progress_bar
from cutline.policy.rule import NEVER
from cutline.rules.steps.figures import PERSON_SECONDS
from cutline.rules.steps.preset import StepGate
from cutline.rules.steps.run import agent_steps, certify_steps, tune_steps
from cutline.schema.errors import InputError
from cutline.schema.selection import Selection
from cutline.stats.splits import SPLITS
from cutline.store.workspace import Workspace

_Pick = Annotated[str | None, typer.Option(metavar="X", help="Each such pick's p must reach this; `never` holds all.")]


def command(
    workspace: Workspace,
    selection: Selection,
    model: Model = None,
    tool: _Pick = None,
    argument: _Pick = None,
    stop: _Pick = None,
    risk: Annotated[str | None, typer.Option(metavar="X", help="Hold reads this risky; `never` holds none.")] = None,
    max_error: Annotated[float | None, typer.Option(help="Tune for this error among automatic steps.")] = None,
    tune_on: Annotated[str | None, typer.Option(help="The split to tune on. Default: dev, or the like.")] = None,
    measure_on: Annotated[str | None, typer.Option(help="The split to report on. Default: all the others.")] = None,
    max_task_error: Annotated[
        float | None, typer.Option(help="Certify this share of tasks with any wrong automatic step.")
    ] = None,
    certify: Certify = True,
    confidence: Confidence = None,
    searched: Searched = None,
    person_seconds: Annotated[float, typer.Option(help="Assumed time a person takes over a step.")] = PERSON_SECONDS,
    task: Annotated[str | None, typer.Option(help="Also show this task's steps in order.")] = None,
    splits: Splits = SPLITS,
    seed: Seed = 0,
    save: Save = False,
) -> StepGate:
    """See which agent steps can run unattended. A threshold left out is the saved rule's, else 0.5."""
    typed = {"tool": tool, "argument": argument, "stop": stop, "risk": risk}
    given = {name: _threshold(name, text) for name, text in typed.items() if text is not None}
    if bool(given) + (max_error is not None) + (max_task_error is not None) > 1:
        raise InputError("Give thresholds, --max-error or --max-task-error, but only one of the three.")
    if confidence is not None and max_task_error is None:
        problem = "Only the share of tasks with a wrong automatic step can be certified, not four free thresholds."
        raise InputError(problem, remedy="Give --max-task-error with --confidence.")
    if (tune_on or measure_on) and max_error is None:
        raise InputError("--tune-on and --measure-on go with --max-error.", remedy="Filter with --where split=NAME.")
    if max_task_error is not None:
        return certify_steps(
            workspace,
            selection,
            max_task_error=max_task_error,
            certify=certify,
            confidence=confidence,
            searched=searched,
            model=model,
            person_seconds=person_seconds,
            task=task,
            save=save,
        )
    if max_error is None:
        return agent_steps(
            workspace, selection, thresholds=given, model=model, person_seconds=person_seconds, task=task, save=save
        )
    with progress_bar("Half-splits") as progress:
        return tune_steps(
            workspace,
            selection,
            max_error=max_error,
            certify=certify,
            model=model,
            tune_on=tune_on,
            measure_on=measure_on,
            splits=splits,
            seed=seed,
            person_seconds=person_seconds,
            task=task,
            save=save,
            progress=progress,
        )


def _threshold(name: str, text: str) -> float | None:
    try:
        return None if text == NEVER else float(text)
    except ValueError:
        raise InputError(f"Cannot read --{name} {text!r}.", remedy=f"Give a number from 0 to 1, or {NEVER}.") from None
