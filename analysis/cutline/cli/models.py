"""Set up the models that `cutline score` can use."""

from typing import Annotated

import typer

from cutline.cli.price import CachedInput, CacheWrite
from cutline.schema.prices import Price
from cutline.schema.selection import split_pair
from cutline.scoring.kinds import KINDS
from cutline.scoring.models import Models, add_model, edit_model, list_models, remove_model
from cutline.scoring.parameters import as_pairs
from cutline.scoring.presets import PRESETS
from cutline.scoring.questions import question_name
from cutline.scoring.setups import DEFAULT_CONCURRENCY
from cutline.scoring.tables import typed_question
from cutline.scoring.trial import Trial, try_case
from cutline.store.workspace import Workspace

BACKEND = typer.Option(metavar="|".join(KINDS), help="How the model is reached.")
Preset = Annotated[str | None, typer.Option(metavar="|".join(PRESETS), help="A host of chat models.")]
Url = Annotated[str | None, typer.Option(help="The address that requests are posted to, or its base.")]
Source = Annotated[
    str | None, typer.Option(help="The host's id for the model, a hub name, a folder, or FILE.py:FUNCTION.")
]
KeyEnv = Annotated[str | None, typer.Option(metavar="VARIABLE", help="The variable or secret that holds the key.")]
Concurrency = Annotated[int | None, typer.Option(help=f"HTTP requests at once. Default: {DEFAULT_CONCURRENCY}.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="One of those in `cutline models backends`.")
]
Parameters = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="Sent in every request; null leaves it out. Repeatable.")
]
Input = Annotated[float | None, typer.Option(help="Dollars per million input tokens.")]
Output = Annotated[float | None, typer.Option(help="Dollars per million output tokens.")]
PerCall = Annotated[float | None, typer.Option(help="Dollars per request; 0 for a free model.")]


def named(settings: list[str] | None) -> dict[str, str]:
    return dict(split_pair(pair, form="NAME=VALUE") for pair in settings or ())


def show_all(workspace: Workspace) -> Models:
    """List the models that are set up."""
    return list_models(workspace)


def add(
    workspace: Workspace,
    name: str,
    backend: Annotated[str | None, BACKEND] = None,
    preset: Preset = None,
    source: Source = None,
    url: Url = None,
    key_env: KeyEnv = None,
    concurrency: Concurrency = None,
    settings: Settings = None,
    param: Parameters = None,
    input: Input = None,
    output: Output = None,
    per_call: PerCall = None,
    cached_input: CachedInput = None,
    cache_write: CacheWrite = None,
) -> Models:
    """Set a model up under a name of your choice, or replace that set-up."""
    return add_model(
        workspace,
        name,
        backend=backend,
        preset=preset,
        source=source,
        url=url,
        key_variable=key_env,
        concurrency=concurrency,
        settings=named(settings),
        parameters=named(param),
        price=Price(input=input, output=output, per_call=per_call, cached_input=cached_input, cache_write=cache_write),
    )


def edit(
    workspace: Workspace,
    name: str,
    source: Source = None,
    url: Url = None,
    key_env: KeyEnv = None,
    concurrency: Concurrency = None,
    settings: Settings = None,
    param: Parameters = None,
    input: Input = None,
    output: Output = None,
    per_call: PerCall = None,
) -> Models:
    """Change a set-up, and keep the rest of it."""
    price = Price(input=input, output=output, per_call=per_call)
    where = {"source": source, "url": url, "key_variable": key_env, "concurrency": concurrency}
    return edit_model(workspace, name, settings=named(settings), parameters=named(param), price=price, **where)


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
    asked = typed_question(ask, options=option or (), levels=level or ())
    return try_case(workspace, name, text, {question or question_name(workspace, track, asked): asked}, track=track)


def backends() -> dict[str, object]:
    """List the back ends, their settings, and the presets for chat models."""
    return {
        "backends": [{"backend": name, "what": kind.title, "source": kind.source} for name, kind in KINDS.items()],
        "settings": [
            {"backend": name, "setting": key, "default": setting.default, "meaning": setting.help}
            for name, kind in KINDS.items()
            for key, setting in kind.settings.items()
        ],
        "presets": [
            {"preset": name, "url": preset.url, "key": preset.key_variable, "sends": as_pairs(preset.parameters)}
            for name, preset in PRESETS.items()
        ],
    }


SUBCOMMANDS = {"list": show_all, "add": add, "edit": edit, "remove": remove, "try": try_one, "backends": backends}
