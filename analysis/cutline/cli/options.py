"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from cutline.schema.errors import InputError


class OptionGroup(NamedTuple):
    """In a parameter's annotation: `build` makes its value, and the parameters of `build` are the options."""

    build: Callable[..., object]
    optional: bool = False  # the value is None where none of the options is given


WorkspaceFolder = Annotated[Path | None, typer.Option(help="Default: CUTLINE_WORKSPACE, else ./.cutline.")]
Port = Annotated[int | None, typer.Option(min=1, max=65535, help="Port of the dashboard, on 127.0.0.1.")]
Headless = Annotated[bool, typer.Option("--headless", help="Do not open a browser.")]

Model = Annotated[str | None, typer.Option(help="Needed where the selection has several models.")]
Splits = Annotated[int, typer.Option(min=1, max=100_000, help="How many random half-splits to draw.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random splits.")]
Save = Annotated[bool, typer.Option("--save", help="Record this as the track's choice, for `export`.")]
Certify = Annotated[bool, typer.Option(help="Certify a budget or floor for new cases, or tune it plainly on these.")]
Confidence = Annotated[float | None, typer.Option(help="The confidence of the certificate. Default: 0.95.")]
Signal = Annotated[str | None, typer.Option(help="What to threshold: score, confidence, margin, entropy or vendor.")]
Volume = Annotated[float | None, typer.Option(help="Requests a month, for monthly costs.")]
Searched = Annotated[int | None, typer.Option(min=1, help="Models you choose among. Default: all that answered.")]

Table = Annotated[str | None, typer.Option(help="The table of a database.")]
Query = Annotated[str | None, typer.Option(metavar="SQL", help="A SELECT over a database.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
Encoding = Annotated[str | None, typer.Option(help="For text that is not UTF-8, such as cp1250.")]
Missing = Annotated[list[str] | None, typer.Option(metavar="VALUE", help="Gold that means no label.")]
MissingScore = Annotated[list[str] | None, typer.Option(metavar="X", help="A score that means no answer.")]


def named_threshold(text: str, what: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name, float(value)
    except ValueError:
        raise InputError(f"Cannot read {text!r}.", remedy=f"Write it as {what}=0.9.") from None
