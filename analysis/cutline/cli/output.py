"""Results on a terminal: one JSON object, or the answer followed by its figures. Users' text is never markup."""

import json as json_module
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cutline.cli.wording import worded, worded_json
from cutline.schema.results import Notice, Progress, Rate, as_json

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
#: The width to assume when the output is a file or a pipe, so that rows are not wrapped.
_PIPE_WIDTH = 200
#: A result with more figures than this prints only its headline ones, unless all are asked for.
_FEW = 12
#: A table with more rows is printed without wrapping, since Rich lays out only a few hundred rows a second.
_LONG = 200
_HEADLINE = (
    *("model", "threshold", "allow_below", "block_from", "certified", "n", "miss_rate", "false_alarm_rate"),
    *("precision", "flag_rate", "coverage", "error_rate", "review_rate", "call_rate", "local_share", "local_error"),
    *("accuracy", "ece", "saving", "cost_per_million", "labels_needed", "labels_used", "labels_to_next", "saved"),
)


def show(result: object, *, json: bool, verbose: bool = False) -> None:
    if json:
        print(json_module.dumps(worded_json(as_json(result)), allow_nan=False))
        return
    console = Console(width=None if Console().is_terminal else _PIPE_WIDTH)
    record = _record(result) or {}
    if summary := record.pop("summary", None):
        console.print(_text(summary, "bold"), soft_wrap=True)
    warnings = record.pop("warnings", ())
    figures, tables = {}, []
    for name, value in _flat(record):
        if isinstance(value, list | tuple) and value and _record(value[0]) is not None:
            tables.append(_table(name, value))
        elif text := _cell(value, exact="threshold" in name):
            figures[name] = text
    every = len(figures)
    if summary and not verbose and every > _FEW:
        figures = _headline(figures)
    if figures and summary:
        console.print()
    width = max(map(len, figures), default=0) + 2
    for name, text in figures.items():
        console.print(_text(name.ljust(width), "dim") + _text(text.replace("\n", "\n" + " " * width)), soft_wrap=True)
    if len(figures) < every:
        console.print(_text(f"--verbose prints all {every} figures.", "dim"))
    for table in tables:
        console.print()
        (print if isinstance(table, str) else console.print)(table)
    warn(warnings)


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
        Console(stderr=stderr).print(_text(f"Warning: {warning.message}", "yellow"), soft_wrap=True)


def complain(message: str, *, json: bool) -> None:
    Console(stderr=True).print(_text(f"Error: {message}", "red"), soft_wrap=True)
    if json:
        print(json_module.dumps({"error": worded(message)}))


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A bar on standard error that vanishes when done; nothing at all off a terminal."""
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda share: bar.update(task, total=1, completed=share)


def _record(value: object) -> dict[str, Any] | None:
    if is_dataclass(value) and not isinstance(value, Rate):
        return {f.name: getattr(value, f.name) for f in fields(value) if not f.metadata.get("detail")}
    return dict(value) if isinstance(value, Mapping) else None


def _flat(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if (inner := _record(value)) is not None:
            yield from _flat({k: v for k, v in inner.items() if k not in ("summary", "warnings")}, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _table(title: str, items: Sequence[object]) -> Table | str:
    rows = [dict(_flat(_record(item) or {})) for item in items]
    columns = dict.fromkeys(name for row in rows for name, value in row.items() if _cell(value))
    if len(rows) > _LONG:
        return _plain_table(
            title,
            [list(columns), *([_cell(row.get(name), exact="threshold" in name) for name in columns] for row in rows)],
        )
    table = Table(box=None, title=_text(title, "dim"), title_justify="left")
    for name in columns:
        table.add_column(_text(name), overflow="fold")
    for row in rows:
        table.add_row(*(_text(_cell(row.get(name), exact="threshold" in name)) for name in columns))
    return table


def _plain_table(title: str, rows: list[list[str]]) -> str:
    cells = [[_safe(cell.replace("\n", " ")) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join([title, *(" " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)])


def _cell(value: object, *, exact: bool = False) -> str:
    if isinstance(value, float) and not exact:
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    if isinstance(value, list | tuple):
        cells = [_cell(item, exact=exact) for item in value]
        return ("\n" if any(cell.endswith(".") for cell in cells) else ", ").join(cells)
    if (record := _record(value)) is not None:
        return str(record.get("message") or " ".join(f"{name}={_cell(item)}" for name, item in record.items()))
    return "" if value is None else str(value)


def _text(text: str, style: str = "") -> Text:
    return Text(_safe(text), style)


def _safe(text: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", worded(text))
