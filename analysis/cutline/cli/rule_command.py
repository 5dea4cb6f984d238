"""Makes the command of a preset from its Python function and its metrics."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from cutline.cli.goal import OptionalGoal
from cutline.cli.options import Certify, Confidence, Model, Save, Searched, Seed, Splits, Volume
from cutline.cli.output import progress_bar
from cutline.rules.assumptions import Assumptions
from cutline.rules.preset import Preset


def number(help: str) -> Any:
    return Annotated[float | None, typer.Option(help=help)]


_SHARED = {
    "goal": OptionalGoal,
    "model": Model,
    "at_least": Annotated[int, typer.Option(min=1, help="How many of the detectors must fire.")],
    "certify": Certify,
    "confidence": Confidence,
    "searched": Searched,
    "splits": Splits,
    "seed": Seed,
    "save": Save,
    "volume": Volume,
    "prevalence": number("Share of positives in real traffic; default: the cases' own."),
}


def rule_command(
    function: Callable[..., object], preset: type[Preset[Any]], summary: str, *, assume: Sequence[str] = (), **own: Any
) -> Callable[..., object]:
    """Each parameter of the function is an option, and so is each of the assumptions in `assume`.

    `own` annotates those that are neither shared nor a limit on one of the preset's metrics. A plural, such as
    `models`, may be annotated under its singular, which is then the option to repeat. None leaves a parameter out.
    """
    limits = {
        metric.limit: number(
            f"{metric.meaning} At {'least' if metric.higher_is_better else 'most'} this, such as {metric.usual}."
        )
        for metric in preset.limited
    }
    annotations, taken = _SHARED | limits | own, inspect.signature(function).parameters
    plural = {name: f"{name}s" for name in own if f"{name}s" in taken}

    def command(**values: Any) -> object:
        stated = {"assume": Assumptions(**{name: values.pop(name) for name in assume})} if assume else {}
        repeated = {name: values.pop(option) or () for option, name in plural.items()}
        with progress_bar("Splitting") as progress:
            return function(**values, **stated, **repeated, progress=progress)

    def options(parameter: inspect.Parameter) -> list[inspect.Parameter]:
        if parameter.name in ("workspace", "selection"):
            return [parameter]
        if parameter.name in annotations:
            return [parameter.replace(annotation=kind) for kind in [annotations[parameter.name]] if kind is not None]
        names = {"assume": assume, "progress": ()}.get(parameter.name, [parameter.name.removesuffix("s")])
        return [parameter.replace(name=name, annotation=annotations[name], default=None) for name in names]

    command.__doc__ = summary
    parameters = [option for parameter in taken.values() for option in options(parameter)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command
