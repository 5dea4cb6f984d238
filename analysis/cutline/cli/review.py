from typing import Annotated

import typer

from cutline.cli.costs import Prevalence, Searched, Volume
from cutline.cli.options import Certify, Confidence, Save, Seed, Splits
from cutline.cli.output import progress_bar
from cutline.rules.assumptions import Assumptions
from cutline.rules.choice import OutOfReach
from cutline.rules.kinds.review_results import Review
from cutline.rules.pipelines import review
from cutline.schema.selection import Selection
from cutline.stats.splits import SPLITS
from cutline.store.workspace import Workspace


def command(
    workspace: Workspace,
    selection: Selection,
    screen: Annotated[str | None, typer.Option("--screen", "--model", help="The model that sees every case.")] = None,
    reviewer: Annotated[str | None, typer.Option(help="The model whose saved verdicts are the review.")] = None,
    threshold: Annotated[float | None, typer.Option(help="Review from this score up.")] = None,
    flag_threshold: Annotated[float | None, typer.Option(help="Flag without review from this score up.")] = None,
    max_dropped: Annotated[
        float | None, typer.Option(help="Share of the reviewer's catches that the screen may drop: 0.05.")
    ] = None,
    certify: Certify = True,
    confidence: Confidence = None,
    searched: Searched = None,
    reviewer_threshold: Annotated[float | None, typer.Option(help="On its score; default: its own answer.")] = None,
    reviewer_cost: Annotated[float | None, typer.Option(help="With no --reviewer: dollars a review.")] = None,
    reviewer_recall: Annotated[float | None, typer.Option(help="With no --reviewer: positives it flags.")] = None,
    reviewer_false_alarms: Annotated[float | None, typer.Option(help="With no --reviewer: negatives it flags.")] = None,
    reviewer_ms: Annotated[float | None, typer.Option(help="With no --reviewer: milliseconds a review.")] = None,
    volume: Volume = None,
    prevalence: Prevalence = None,
    splits: Splits = SPLITS,
    seed: Seed = 0,
    save: Save = False,
) -> Review | OutOfReach:
    """Price a pre-screen in front of a reviewer, at a threshold or at the highest one that keeps a budget."""
    assume = Assumptions(
        volume=volume,
        prevalence=prevalence,
        reviewer_cost=reviewer_cost,
        reviewer_recall=reviewer_recall,
        reviewer_false_alarms=reviewer_false_alarms,
        reviewer_ms=reviewer_ms,
    )
    with progress_bar("Splitting") as progress:
        return review(
            workspace,
            selection,
            screen=screen,
            reviewer=reviewer,
            threshold=threshold,
            flag_threshold=flag_threshold,
            reviewer_threshold=reviewer_threshold,
            assume=assume,
            max_dropped=max_dropped,
            certify=certify,
            confidence=confidence,
            searched=searched,
            splits=splits,
            seed=seed,
            save=save,
            progress=progress,
        )
