from dataclasses import asdict, replace
from typing import Annotated, Any

import typer

from cutline.cli.options import OptionGroup
from cutline.schema.prices import Price
from cutline.schema.results import Notice
from cutline.store.workspace import Workspace


def price_options(
    input: Annotated[float | None, typer.Option(help="Dollars per million input tokens.")] = None,
    output: Annotated[float | None, typer.Option(help="Dollars per million output tokens.")] = None,
    per_call: Annotated[float | None, typer.Option(help="Dollars per request; 0 for a free model.")] = None,
    cached_input: Annotated[
        float | None, typer.Option(help="Dollars per million tokens read from the host's cache.")
    ] = None,
    cache_write: Annotated[
        float | None, typer.Option(help="Dollars per million tokens written to the host's cache.")
    ] = None,
) -> dict[str, Any]:
    """The parts of a price that are given."""
    return {part: value for part, value in dict(locals()).items() if value is not None}


PriceParts = Annotated[dict[str, Any], OptionGroup(price_options)]


def command(
    workspace: Workspace,
    model: str,
    changes: PriceParts,
    clear: Annotated[bool, typer.Option("--clear", help="Forget the price set so far.")] = False,
) -> dict[str, object]:
    """Set or show what a model costs. The parts add up, and a part left out keeps its value."""
    price = Price() if clear else workspace.settings.price(model)
    if changes or clear:
        price = replace(Price() if price.example else price, example=False, **changes)
        workspace.settings.set_price(model, price)
    warnings = []
    if model not in workspace.catalog().models:
        warnings.append(Notice("unknown_model", f"The workspace has no answers from {model!r} yet."))
    if price.lacks_a_token_price:
        message = "Only one token price is set, so a request with the other kind has no cost yet. Give 0 if it is free."
        warnings.append(Notice("half_priced", message))
    summary = f"{model} has {'this price' if price.known else 'no price yet'}."
    return {"summary": summary, "model": model, **asdict(price), "warnings": warnings}
