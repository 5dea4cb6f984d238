"""Sliders and charts as the JSON that the browser reads. Mistakes in a spec are raised here, where tests see them."""

import base64
import math
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from string import Formatter
from typing import Any, get_args

import numpy as np

from cutline.schema.arrays import Floats, Ints
from cutline.stats.decimals import shortest
from cutline.stats.wilson import Rates
from cutline.ui.slider.spec import Chart, Column, Format, Line, Note, Point, Range, Readout, Slider, Total
from cutline.ui.wording import worded

Json = dict[str, Any]

_RATE_PARTS = {"low": "percent", "high": "percent", "count": "count", "total": "count"}


def board_payload(
    sliders: Sequence[Slider], charts: Sequence[Chart], *, joint: bool, totals: Sequence[Total] = ()
) -> Json:
    """All that does not depend on where the sliders stand."""
    ids = [slider.id for slider in sliders]
    if not ids or len(set(ids)) < len(ids):
        raise ValueError(f"A board needs at least one slider, each with an id of its own; got {ids}.")
    tables = {slider.id: _Table(slider) for slider in sliders}
    for table, total in product(tables.values(), totals):
        for name in filter(table.has, filter(None, (total.column, total.of))):
            table.use(name)
    return {
        "joint": joint,
        "totals": list(map(vars, totals)),
        "sliders": [
            _slider(slider, tables[slider.id], sliders[0] if joint and not _has_panel(slider) else slider)
            for slider in sliders
        ],
        "charts": [_chart(chart, tables, joint=joint) for chart in charts],
    }


def standing(slider: Slider) -> Json:
    """The slider's value, its row among the ascending stops (None if no row holds it), and whether it is certified."""
    thresholds, order = _ascending(slider)
    value = None if slider.value is None or math.isnan(slider.value) else float(slider.value)
    level = np.nan if value is None else slider.sign * value
    row = int(np.searchsorted(thresholds, level))
    if row == len(thresholds):
        return {"value": value, "row": None, "certified": False}
    certified = slider.value_certified
    if certified is None and slider.certified is not None:
        first = row if value is None or thresholds[row] == level else max(row - 1, 0)
        certified = np.asarray(slider.certified, dtype=bool)[order][first : row + 1].all().item()
    return {"value": value, "row": row, "certified": bool(certified)}


def _ascending(slider: Slider) -> tuple[Floats, Ints]:
    """The stops along the rail, times the slider's sign."""
    thresholds = slider.sign * np.asarray(slider.thresholds, dtype=float)
    if thresholds.ndim != 1 or not len(thresholds) or np.isinf(thresholds).any() or np.isnan(thresholds).sum() > 1:
        raise ValueError(f"Slider {slider.id!r} needs a list of finite thresholds, with at most one NaN.")
    distinct, order = np.unique(thresholds, return_index=True)
    return distinct, order


class _Table:
    """A slider's columns in ascending order of threshold. Only those that something shows are sent."""

    def __init__(self, slider: Slider) -> None:
        self.slider = slider
        self.thresholds, self.order = _ascending(slider)
        self.sent: Json = {}

    def has(self, name: str) -> bool:
        return name == "threshold" or name in self.slider.columns or self._rate_part(name) is not None

    def is_rate(self, name: str) -> bool:
        return isinstance(self.slider.columns.get(name), Rates)

    def use(self, name: str) -> str:
        """Send a column, and give its default format."""
        if name == "threshold":
            return "threshold"
        if not self.has(name):
            raise ValueError(f"Slider {self.slider.id!r} has no column {name!r}; it has {sorted(self.slider.columns)}.")
        column = self.slider.columns[name] if name in self.slider.columns else self._rate_part(name)
        values = np.asarray(column.value if isinstance(column, Rates) else column)
        if name not in self.sent:
            self.sent[name] = self.encode(name, values)
        if isinstance(column, Rates):
            return "percent"
        if name not in self.slider.columns:
            return _RATE_PARTS[name.rpartition(".")[2]]
        return "count" if values.dtype.kind in "iu" else "text" if "texts" in self.sent[name] else "number"

    def encode(self, name: str, values: np.ndarray) -> Json:
        """Numbers travel as base64 doubles, which keeps NaN and every digit and is far quicker than JSON."""
        if values.ndim and values.shape != np.shape(np.asarray(self.slider.thresholds)):
            raise ValueError(f"Column {name!r} of slider {self.slider.id!r} needs one entry per threshold.")
        values = values[self.order] if values.ndim else values.reshape(1)
        if values.dtype.kind == "U" or (values.dtype.kind == "O" and any(isinstance(v, str) for v in values)):
            texts: dict[str | None, int] = {}
            codes = [texts.setdefault(v if isinstance(v, str) else None, len(texts)) for v in values.tolist()]
            return {"texts": list(texts), "numbers": _doubles(np.array(codes))}
        return {"numbers": _doubles(values)}

    def _rate_part(self, name: str) -> Column:
        parent, _, part = name.rpartition(".")
        return getattr(self.slider.columns[parent], part) if self.is_rate(parent) and part in _RATE_PARTS else None

    def field(self, name: str, format: str | None) -> Json:
        default = self.use(name)
        if format and format not in get_args(Format):
            raise ValueError(f"Unknown format {format!r} for column {name!r}; use one of {get_args(Format)}.")
        if format == "rate":
            self.use(f"{name}.low")
            self.use(f"{name}.high")
        return {"column": name, "format": format or default}

    def template(self, template: str) -> list[str | Json]:
        parts: list[str | Json] = []
        for text, name, format, _ in Formatter().parse(template):
            if text:
                parts.append(worded(text))
            if name is not None:
                parts.append(self.field(name, format))
        return parts


def _doubles(values: np.ndarray) -> str:
    doubles = values.astype("<f8")
    return base64.b64encode((doubles[:1] if (doubles == doubles[0]).all() else doubles).tobytes()).decode()


def _has_panel(slider: Slider) -> bool:
    return bool(slider.headline or slider.readouts or slider.confusion or slider.notes)


def _slider(slider: Slider, table: _Table, panel: Slider) -> Json:
    certified = slider.certified
    return {
        "id": slider.id,
        "label": slider.label,
        "link": slider.link,
        "colour": slider.colour,
        "help": slider.help,
        "valueLabel": slider.value_label,
        "noneLabel": slider.none_label,
        "ends": slider.ends,
        "thresholds": _doubles(table.thresholds),
        "shown": None
        if slider.known is None
        else _doubles(shortest(slider.sign * table.thresholds, np.asarray(slider.known), slider.sign)),
        "sign": slider.sign,
        "captions": {name: table.template(text) for name, text in slider.captions.items()},
        "certified": None if certified is None else table.encode("certified", np.asarray(certified, dtype=bool)),
        "certifiedLabel": slider.certified_label,
        "marks": [{"label": mark.label, "value": _finite(mark.value), "help": mark.help} for mark in slider.marks],
        "panel": _panel(panel, table),
        "columns": table.sent,
    }


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _panel(slider: Slider, table: _Table) -> Json:
    notes = [Note(note) if isinstance(note, str) else note for note in slider.notes]
    confusion = slider.confusion
    cells = (confusion.tp, confusion.fp, confusion.fn, confusion.tn) if confusion else ()
    for name in (*cells, *(note.when for note in notes), *(readout.tone for readout in slider.readouts)):
        if name is not None:
            table.use(name)
    return {
        "headline": table.template(slider.headline),
        "noneHeadline": None if slider.none_headline is None else table.template(slider.none_headline),
        "readouts": [_readout(readout, table) for readout in slider.readouts],
        "confusion": asdict(confusion) if confusion else None,
        "grid": slider.grid
        and {
            "columns": [slider.grid.corner, *slider.grid.columns],
            "rows": [[name, list(map(table.template, cells))] for name, cells in slider.grid.rows.items()],
        },
        "notes": [{"parts": table.template(note.template), "when": note.when, "tone": note.tone} for note in notes],
    }


def _readout(readout: Readout, table: _Table) -> Json:
    interval = table.is_rate(readout.column) and readout.detail is None
    for part in _RATE_PARTS if interval else ():
        table.use(f"{readout.column}.{part}")
    tones = table.slider.columns.get(readout.tone or "")
    return {
        **table.field(readout.column, "percent" if readout.format == "rate" else readout.format),
        "label": readout.label,
        "help": worded(readout.help),
        "undefined": getattr(table.slider.columns.get(readout.column), "reason", "") or readout.undefined,
        "tone": readout.tone,
        "falseIsBad": np.asarray(tones).dtype.kind == "b",
        "interval": interval,
        "detail": table.template(readout.detail or ""),
    }


def _chart(chart: Chart, tables: dict[str, _Table], *, joint: bool) -> Json:
    return {
        "figure": chart.figure.to_json(),
        "title": chart.title,
        "caption": chart.caption,
        "help": chart.help,
        "height": chart.height,
        "wide": chart.wide,
        "small": chart.small,
        "name": chart.name,
        "opens": chart.opens,
        "markers": [placed for marker in chart.markers for placed in _markers(marker, tables, joint=joint)],
    }


def _markers(marker: Point | Line | Range, tables: dict[str, _Table], *, joint: bool) -> list[Json]:
    spec = {**asdict(marker), "kind": type(marker).__name__.lower()}
    names = [spec[part] for part in ("x", "y", "low", "high") if part in spec]
    followed = [id for id, table in tables.items() if marker.slider in (None, id) and all(map(table.has, names))]
    if not followed:
        raise ValueError(f"No slider has the columns of {marker}.")
    for id in followed:
        for name in names:
            tables[id].use(name)
    return [spec] if joint else [{**spec, "slider": id} for id in followed]
