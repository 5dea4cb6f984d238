"""Results on a terminal: one JSON object, or the answer followed by its figures. Users' text is never markup."""

import json as json_module
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from itertools import zip_longest
from typing import Any

import typer

from cutline.cli.wording import worded, worded_json
from cutline.schema.display import figure_text
from cutline.schema.results import Notice, Progress, Rate, as_json

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
#: A result with more figures than this prints only its headline ones, unless all are asked for.
_FEW = 12
#: A table with more rows is printed without wrapping, since Rich lays out only a few hundred rows a second.
_LONG = 200
_HEADLINE = (
    *("model", "threshold", "allow_below", "block_from", "certified", "n", "miss_rate", "false_alarm_rate"),
    *("precision", "flag_rate", "coverage", "error_rate", "review_rate", "call_rate", "local_share", "local_error"),
    *("accuracy", "ece", "saving", "cost_per_million", "labels_needed", "labels_used", "labels_to_next", "saved"),
    *("verdict", "labels_at_most", "fix.before.threshold", "fix.before.share", "fix.after.share", "fix.recall_ratio"),
    "advice",
)


def show(result: object, *, json: bool, verbose: bool = False) -> None:
    if json:
        print(json_module.dumps(worded_json(as_json(result)), allow_nan=False))
        return
    record = _record(result) or {}
    if summary := record.pop("summary", None):
        typer.echo(_styled(summary, bold=True))
    warnings = record.pop("warnings", ())
    figures, tables = {}, {}
    for name, value in _flat(record):
        if _is_table(value):
            tables[name] = value
        elif text := _cell(name, value):
            figures[name] = text
    if figures and summary:
        typer.echo()
    _show_figures(figures, brief=bool(summary) and not verbose and len(figures) > _FEW)
    for title, items in tables.items():
        typer.echo(f"\n{_styled(title, dim=True)}\n{_table(items, verbose=verbose)}")
    warn(warnings)


def _show_figures(figures: Mapping[str, str], *, brief: bool) -> None:
    shown = _headline(figures) if brief else figures
    width = max(map(len, shown), default=0) + 2
    for name, text in shown.items():
        typer.echo(_styled(name.ljust(width), dim=True) + printable(text).replace("\n", "\n" + " " * width))
    if len(shown) < len(figures):
        typer.echo(_styled(f"--verbose prints all {len(figures)} figures.", dim=True))


def _headline(figures: Mapping[str, str]) -> dict[str, str]:
    """Those of the result itself, and not of its baselines or its parts."""
    found = {name: text for name, text in figures.items() if name.startswith("thresholds.")}
    for figure in _HEADLINE:
        if name := next((name for name in (figure, f"in_sample.{figure}") if name in figures), None):
            found[figure] = figures[name]
        if (name := f"measured.{figure}") in figures and figure.endswith("_rate"):
            found[name] = figures[name]
    return found


def warn(warnings: Iterable[Notice], *, stderr: bool = False) -> None:
    for warning in warnings:
        typer.echo(_styled(f"Warning: {warning.message}", fg="yellow"), err=stderr)


def complain(message: str, *, json: bool) -> None:
    typer.echo(_styled(f"Error: {message}", fg="red"), err=True)
    if json:
        print(json_module.dumps({"error": worded(message)}))


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A bar on standard error that vanishes when done; nothing at all off a terminal."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda share: bar.update(task, total=1, completed=share)


def _record(value: object) -> dict[str, Any] | None:
    if is_dataclass(value) and not isinstance(value, Rate):
        return {f.name: getattr(value, f.name) for f in fields(value) if not f.metadata.get("detail")}
    return dict(value) if isinstance(value, Mapping) else None


def _is_table(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and _record(value[0]) is not None


def _flat(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if (inner := _record(value)) is not None:
            yield from _flat({k: v for k, v in inner.items() if k not in ("summary", "warnings")}, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _table(items: Sequence[object], *, verbose: bool) -> str:
    """The columns that hold something, under their names. Only on a terminal are long cells wrapped.

    Unless `verbose`, a table within a row is left out, and so are the parts of a row that has many.
    """
    flat = [dict(_flat(_record(item) or {})) for item in items]
    records = [{name: _cell(name, value) for name, value in row.items()} for row in flat]
    names = list(dict.fromkeys(name for record in records for name, text in record.items() if text))
    if not verbose:
        names = [name for name in names if name == "warnings" or not any(_is_table(row.get(name)) for row in flat)]
        names = [name for name in names if len(names) <= _FEW or "." not in name or name.startswith("thresholds.")]
    header = list(map(printable, names))
    rows = [[printable(record.get(name, "")) for name in names] for record in records]
    lines = _wrapped(header, rows) if sys.stdout.isatty() and len(rows) <= _LONG else _aligned([header, *rows])
    return "\n".join(line.rstrip() for line in lines)


def _aligned(rows: list[list[str]]) -> list[str]:
    from rich.cells import cell_len, set_cell_size

    lines = [line for row in rows for line in zip_longest(*(cell.split("\n") for cell in row), fillvalue="")]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return [" " + "  ".join(map(set_cell_size, line, widths)) for line in lines]


def _wrapped(header: list[str], rows: list[list[str]]) -> list[str]:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(name), overflow="fold") for name in header), box=None)
    for row in rows:
        table.add_row(*map(Text, row))
    with (console := Console(color_system=None)).capture() as printed:
        console.print(table)
    return printed.get().splitlines()


def _cell(name: str, value: object) -> str:
    if isinstance(value, float):
        return figure_text(name, value)
    if isinstance(value, list | tuple):
        cells = [_cell(name, item) for item in value]
        return ("\n" if any(cell.endswith(".") for cell in cells) else ", ").join(cells)
    if (record := _record(value)) is not None:
        return str(record.get("message") or " ".join(f"{key}={_cell(str(key), item)}" for key, item in record.items()))
    return "" if value is None else str(value)


def _styled(text: str, **style: Any) -> str:
    """`typer.echo` drops the style off a terminal."""
    return printable(text) if os.environ.get("NO_COLOR") else typer.style(printable(text), **style)


def printable(text: str) -> str:
    """With options worded as flags, and with no control character that a terminal would act on."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", worded(text))
