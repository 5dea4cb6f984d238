"""Let Cutline pick the cases to label, and certify a threshold from their labels."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cutline.cli.case_lists import list_content
from cutline.cli.options import Model
from cutline.labelling.auditing import start_audit
from cutline.labelling.batches import add_labels, check_batch_path, next_cases
from cutline.labelling.certifying import save_queue_rule
from cutline.labelling.fixing import start_fix
from cutline.labelling.queue import all_queues
from cutline.labelling.starting import start_queue
from cutline.labelling.status import QueueStatus, queue_status, status_of
from cutline.rules.goals import Goal
from cutline.rules.saved.export import saved_policy
from cutline.schema.errors import InputError
from cutline.schema.selection import SINCE, Selection
from cutline.schema.wording import plural
from cutline.store.catalog import one_of
from cutline.store.workspace import Workspace

Number = Annotated[int | None, typer.Option("--queue", help="Its number. Default: the newest.")]
Track = Annotated[str | None, typer.Option(help="Take the newest queue of this track.")]
Labeller = Annotated[str, typer.Option(help="Who labels. Different names get different cases.")]


def status(workspace: Workspace, queue: Number = None, track: Track = None) -> QueueStatus:
    """Show what is certified so far, and what more labels would buy."""
    return queue_status(workspace, queue, track=track)


def start(
    workspace: Workspace,
    selection: Selection,
    rule: Annotated[str | None, typer.Argument(help="For --audit or --fix, where several rules are saved.")] = None,
    audit: Annotated[bool, typer.Option("--audit", help="Draw the new cases whose labels test a saved rule.")] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Retune a saved rule on the recent traffic.")] = False,
    model: Model = None,
    min_precision: Annotated[float | None, typer.Option(help="Share of flagged cases that must be positive.")] = None,
    max_error: Annotated[float | None, typer.Option(help="Share of accepted answers that may be wrong.")] = None,
    max_miss: Annotated[float | None, typer.Option(help="Share of positives that may be missed. Costly.")] = None,
    min_recall: Annotated[float | None, typer.Option(help="The same, as a floor.")] = None,
    above: Annotated[float | None, typer.Option(help="Narrow the miss budget to scores from this one.")] = None,
    max_misses_per_request: Annotated[float | None, typer.Option(help="Missed positives over all requests.")] = None,
    max_loss: Annotated[float | None, typer.Option(help="Accuracy that a cascade may lose.")] = None,
    fallback: Annotated[str | None, typer.Option(help="The cascade's last model.")] = None,
    confidence: Annotated[float, typer.Option(help="Of the certificate.")] = 0.95,
    searched: Annotated[
        int | None, typer.Option(min=1, help="How many models share the risk. Default: those that answered.")
    ] = None,
    start: Annotated[float | None, typer.Option(help="The least share of traffic worth flagging or accepting.")] = None,
    survey: Annotated[int | None, typer.Option(help="In place of a goal: estimate from this many labels.")] = None,
) -> QueueStatus:
    """Freeze the traffic, and draw the cases for one goal, or for the audit or the fix of a saved rule."""
    limits = {
        "min_precision": min_precision,
        "max_error": max_error,
        "max_miss": max_miss,
        "min_recall": min_recall,
        "max_misses_per_request": max_misses_per_request,
        "max_loss": max_loss,
    }
    stated: dict[str, Any] = {name: value for name, value in limits.items() if value is not None}
    if rule is not None or audit or fix:
        others = (model, above, fallback, searched, start, survey, selection.labels, selection.positive)
        if (
            audit == fix
            or stated
            or confidence != 0.95
            or selection.without(SINCE).where
            or any(given is not None for given in others)
        ):
            raise InputError(
                "A saved rule brings its own goal and cases.",
                remedy="Give either --audit or --fix, with at most the rule's name, --track, --question and --since.",
            )
        name, since = rule or _rule_of(workspace, selection), dict(selection.where).get(SINCE)
        return (start_audit if audit else start_fix)(workspace, name, since=since)
    goal = Goal(**stated, confidence=confidence, searched=searched) if stated else None
    return start_queue(
        workspace, selection, goal, model=model, fallback=fallback, above=above, start=start, survey=survey
    )


def _rule_of(workspace: Workspace, selection: Selection) -> str:
    rules = saved_policy(workspace).matching(question=selection.question)
    return one_of("saved rule", None, [rule.name for rule in rules if set(selection.tracks) <= set(rule.tracks)])


def next_batch(
    workspace: Workspace,
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")],
    n: Annotated[int, typer.Option("-n", min=1, max=100_000, help="How many cases.")] = 30,
    queue: Number = None,
    track: Track = None,
    labeller: Labeller = "",
    skipped: Annotated[bool, typer.Option("--skipped", help="Give the skipped cases again.")] = False,
) -> dict[str, object]:
    """Write the next cases, without their scores. Fill in `gold`, or write `skip`."""
    check_batch_path(workspace, output)
    cases = next_cases(workspace, n, queue=queue, track=track, labeller=labeller, skipped=skipped)
    output.write_bytes(list_content(cases, output))
    summary = f"Wrote {len(cases):,} cases to {output}. Fill in `gold`, then run `cutline queue add {output}`."
    return {
        "summary": summary if len(cases) else "There is nothing left to label.",
        "n": len(cases),
        "file": output,
        "done": cases.empty,
    }


def add(
    workspace: Workspace,
    file: Path,
    queue: Number = None,
    track: Track = None,
    labeller: Labeller = "",
    correct: Annotated[bool, typer.Option("--correct", help="Replace earlier labels that differ.")] = False,
) -> QueueStatus:
    """Read a batch back."""
    return add_labels(workspace, file, queue=queue, track=track, labeller=labeller, correct=correct)


def save(workspace: Workspace, queue: Number = None, track: Track = None) -> QueueStatus:
    """Record the best certified threshold as the track's rule, for `export`."""
    return save_queue_rule(workspace, queue, track=track)


def show_all(workspace: Workspace) -> dict[str, object]:
    """List the queues, oldest first."""
    rows = [
        {"queue": own.number, "track": own.plan.track, "status": status_of(own).summary}
        for own in all_queues(workspace)
    ]
    return {"summary": f"The workspace has {plural(len(rows), 'queue')}.", "queues": rows}


SUBCOMMANDS = {"status": status, "start": start, "next": next_batch, "add": add, "save": save, "list": show_all}
