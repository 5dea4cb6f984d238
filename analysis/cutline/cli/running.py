"""How a command runs.

A command's module defines `command`, or a dict `SUBCOMMANDS` of such functions whose first entry is the default.
A parameter named `workspace` or `selection` is filled from the shared options, and `folder` with the path of a
workspace that is not to be opened. One that is annotated with an `OptionGroup` stands for that group's options.
Every command gains `--verbose`, and `--json`, which a parameter named `json` receives.
Whatever the function returns is shown, and it exits 1 if `passed` is false or a save came to nothing.
"""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer

from cutline.cli.options import OptionGroup, WorkspaceFolder
from cutline.cli.output import complain, show
from cutline.policy import PolicyError
from cutline.schema.errors import CutlineError, InputError, SelectionError, without_secrets
from cutline.schema.selection import Selection, split_pair
from cutline.store.workspace import Workspace

_EVERYWHERE = {
    "workspace": WorkspaceFolder,
    "json": Annotated[bool, typer.Option("--json", help="Print one JSON object.")],
    "verbose": Annotated[bool, typer.Option("--verbose", help="Print every figure.")],
}
_FILLED = ("workspace", "folder", "selection", "json")
_SELECTING = {
    "track": Annotated[list[str] | None, typer.Option(help="Repeat to pool tracks.")],
    "question": Annotated[str | None, typer.Option(help="Needed where a track has several.")],
    "labels": Annotated[str | None, typer.Option(help="The label set to judge by.")],
    "positive": Annotated[str | None, typer.Option(help="The class to catch: true, false or an option.")],
    "where": Annotated[list[str] | None, typer.Option(metavar="FIELD=VALUE", help="Keep these cases. Repeatable.")],
    "since": Annotated[str | None, typer.Option(metavar="TIME", help="Keep the cases from this date or time (UTC).")],
    "until": Annotated[str | None, typer.Option(metavar="TIME", help="Keep the cases before this date or time.")],
}


def run(name: str, module_name: str, arguments: list[str]) -> None:
    module = importlib.import_module(f"cutline.cli.{module_name}")
    functions = getattr(module, "SUBCOMMANDS", None) or {name: module.command}
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, help=module.__doc__)
    for subcommand, function in functions.items():
        app.command(subcommand)(_with_shared_options(function, arguments))
    if len(functions) > 1 and (not arguments or (arguments[0].startswith("-") and arguments[0] != "--help")):
        arguments = [next(iter(functions)), *arguments]
    app(arguments, prog_name=f"cutline {name}")


def _with_shared_options(function: Callable[..., object], arguments: list[str]) -> Callable[..., None]:
    own = inspect.signature(function).parameters
    marks = ((name, mark) for name, parameter in own.items() for mark in get_args(parameter.annotation))
    groups = {name: mark for name, mark in marks if isinstance(mark, OptionGroup)}
    selecting = {name: kind for name, kind in _SELECTING.items() if name not in own} if "selection" in own else {}
    shared = selecting | _EVERYWHERE

    @functools.wraps(function)
    def wrapped(**values: Any) -> None:
        given = {name: values.pop(name) for name in shared}
        try:
            takes_several = "question" in own and "selection" in own
            if not takes_several and sum(word.partition("=")[0] == "--question" for word in arguments) > 1:
                raise InputError("This takes one question.", remedy="Give --question once, and run it for each.")
            if "workspace" in own:
                values["workspace"] = Workspace(given["workspace"])
            values |= {name: _built(group, values) for name, group in groups.items()}
            if "folder" in own:
                values["folder"] = given["workspace"]
            if "selection" in own:
                values["selection"] = _selection(given)
            result = function(**values, **({"json": given["json"]} if "json" in own else {}))
        except (CutlineError, PolicyError) as error:
            # A model or track that seems to be missing may be in a damaged part.
            damage = values["workspace"].damage() if isinstance(error, SelectionError) and "workspace" in own else ()
            complain(
                " ".join([without_secrets(str(error)), *(notice.message for notice in damage)]), json=given["json"]
            )
            raise typer.Exit(2) from None
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            complain(without_secrets(cause), json=given["json"])
            raise typer.Exit(2) from None
        if result is not None:
            show(result, json=given["json"], verbose=given["verbose"])
        if _failed(result):
            raise typer.Exit(1)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        option.replace(kind=keyword)
        for name, parameter in own.items()
        if name not in _FILLED
        for option in (_options(groups[name]) if name in groups else [parameter])
    ]
    parameters += [
        inspect.Parameter(name, keyword, annotation=kind, default=False if name in ("json", "verbose") else None)
        for name, kind in shared.items()
    ]
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapped


def _failed(result: object) -> bool:
    unsaved = any(notice.code == "not_saved" for notice in getattr(result, "warnings", ()))
    return unsaved or getattr(result, "passed", None) is False


def _options(group: OptionGroup) -> list[inspect.Parameter]:
    return list(inspect.signature(group.build).parameters.values())


def _built(group: OptionGroup, values: dict[str, Any]) -> object:
    """Takes the group's options out of `values`."""
    given = {option.name: values.pop(option.name) for option in _options(group)}
    untouched = all(given[option.name] == option.default for option in _options(group))
    return None if group.optional and untouched else group.build(**given)


def _selection(given: dict[str, Any]) -> Selection:
    where = map(split_pair, given["where"] or ())
    return Selection(
        given["track"] or (),
        question=given.get("question"),
        labels=given["labels"],
        positive=given["positive"],
        where=where,
        since=given["since"],
        until=given["until"],
    )
