"""Set up the models that `cutline score` can use."""

from typing import Annotated

import typer

from cutline.schema.prices import Price
from cutline.schema.selection import split_pair
from cutline.schema.tables import DEFAULT_QUESTION
from cutline.scoring.models import Models, Trial, add_model, list_models, remove_model, try_case
from cutline.scoring.setups import DEFAULT_CONCURRENCY, KINDS
from cutline.scoring.tables import typed_question
from cutline.store.workspace import Workspace

BACKEND = typer.Option(metavar="|".join(KINDS), help="How the model is reached.")
Url = Annotated[str | None, typer.Option(help="The full address that requests are posted to.")]
Source = Annotated[str | None, typer.Option(help="The host's id for the model, or a local model's hub name or folder.")]
KeyEnv = Annotated[str | None, typer.Option(metavar="VARIABLE", help="The variable or secret that holds the key.")]
Concurrency = Annotated[int | None, typer.Option(help=f"HTTP requests at once. Default: {DEFAULT_CONCURRENCY}.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="One of those in `cutline models backends`.")
]


def named(settings: list[str] | None) -> dict[str, str]:
    return dict(split_pair(pair, form="NAME=VALUE") for pair in settings or ())


def show_all(workspace: Workspace) -> Models:
    """List the models that are set up."""
    return list_models(workspace)


def add(
    workspace: Workspace,
    name: str,
    backend: Annotated[str, BACKEND],
    source: Source = None,
    url: Url = None,
    key_env: KeyEnv = None,
    concurrency: Concurrency = None,
    settings: Settings = None,
    input: Annotated[float | None, typer.Option(help="Dollars per million input tokens.")] = None,
    output: Annotated[float | None, typer.Option(help="Dollars per million output tokens.")] = None,
    per_call: Annotated[float | None, typer.Option(help="Dollars per request; 0 for a free model.")] = None,
) -> Models:
    """Set a model up under a name of your choice, or replace that set-up."""
    return add_model(
        workspace,
        name,
        backend=backend,
        source=source,
        url=url,
        key_variable=key_env,
        concurrency=concurrency,
        settings=named(settings),
        price=Price(input=input, output=output, per_call=per_call),
    )


def remove(workspace: Workspace, name: str) -> Models:
    """Forget a set-up. The model's answers stay."""
    return remove_model(workspace, name)


def try_one(
    workspace: Workspace,
    name: str,
    text: str,
    ask: Annotated[str, typer.Option(help="The question.")],
    option: Annotated[list[str] | None, typer.Option(metavar="NAME[=TEXT]", help="Makes it a choice. Repeat.")] = None,
    level: Annotated[list[str] | None, typer.Option(help="Makes it a scale. Repeat, lowest first.")] = None,
    track: Annotated[str | None, typer.Option(help="Also apply this track's saved threshold.")] = None,
    question: Annotated[str | None, typer.Option(help="The question's name on that track.")] = None,
) -> Trial:
    """Score one text, without storing it."""
    saved = (rule.question for rule in workspace.settings.rules() if track in rule.tracks and rule.question)
    asked = typed_question(ask, options=option or (), levels=level or ())
    return try_case(workspace, name, text, {question or next(saved, DEFAULT_QUESTION): asked}, track=track)


def backends() -> dict[str, object]:
    """List the back ends and their settings."""
    return {
        "backends": [{"backend": name, "what": kind.title, "source": kind.source} for name, kind in KINDS.items()],
        "settings": [
            {"backend": name, "setting": key, "default": setting.default, "meaning": setting.help}
            for name, kind in KINDS.items()
            for key, setting in kind.settings.items()
        ],
    }


SUBCOMMANDS = {"list": show_all, "add": add, "remove": remove, "try": try_one, "backends": backends}
