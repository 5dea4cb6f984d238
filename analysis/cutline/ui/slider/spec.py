"""What a live board shows. All text here is plain: it is never read as Markdown or HTML, so do not escape it.

A *column* is named by its key in `Slider.columns`. A `Rates` column `miss` also gives `miss.low`, `miss.high`,
`miss.count` and `miss.total`. Every slider has the column `threshold`: the value shown.

A *template* is a sentence with `{column:format}` fields, such as `"Misses {miss.count:count} ({miss:percent})."`.
Pass users' names through `literal` first. Without a format, a `Rates` is a percentage, integers are counts, other
numbers are numbers and strings are text.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from numpy.typing import ArrayLike

from cutline.stats.wilson import Rates

#: 12.3% | 12.3% (10.1 to 14.9), for a `Rates` | +1.2 points, from a share | 1,234 | 0.123 | $1.23 | 85 ms | as given
Format = Literal["percent", "rate", "points", "count", "number", "money", "ms", "text"]
Tone = Literal["good", "bad", "warn", ""]

#: One entry per stop (NaN or None where undefined), or a single number or string that holds at every stop.
Column = Rates | ArrayLike | Sequence[float | str | None] | None


def literal(text: str) -> str:
    """`text` made safe to join into a template."""
    return text.replace("{", "{{").replace("}", "}}")


@dataclass(frozen=True)
class Readout:
    """One live figure. A `Rates` column also shows its interval and "k of n"."""

    label: str
    column: str
    format: Format | None = None
    _: KW_ONLY
    help: str = ""
    #: Why the figure is missing where the column is NaN, such as "nothing flagged".
    undefined: str = "undefined"
    #: A column of "good", "bad", "warn" or ""; or of numbers (above 0 is good, below is bad); or of booleans.
    tone: str | None = None
    #: A template for the small print, in place of the interval and "k of n".
    detail: str | None = None


@dataclass(frozen=True)
class Note:
    """A live line under the readouts. It is hidden where the column `when` is false, 0, empty or undefined."""

    template: str
    _: KW_ONLY
    when: str | None = None
    tone: Tone = ""


@dataclass(frozen=True)
class Confusion:
    """The columns of a live 2x2 table, and its headings."""

    tp: str = "tp"
    fp: str = "fp"
    fn: str = "fn"
    tn: str = "tn"
    _: KW_ONLY
    rows: tuple[str, str] = ("Positive", "Negative")
    columns: tuple[str, str] = ("Flagged", "Not flagged")
    #: A word for each cell, in the order tp, fp, fn, tn.
    names: tuple[str, str, str, str] = ("caught", "false alarms", "missed", "passed")


@dataclass(frozen=True)
class Grid:
    """A live table under the readouts: its headings, and for each row's heading a template for each column."""

    corner: str
    columns: Sequence[str]
    rows: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Mark:
    """A labelled threshold on the rail. Clicking it commits exactly `value` (None: the "flag nothing" stop)."""

    label: str
    value: float | None
    _: KW_ONLY
    help: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Slider:
    """A threshold and its table of operating points, about 2,000 at most.

    `thresholds` may come in any order. One may be NaN or None: the "flag nothing" stop, drawn past the high end.

    `value` comes from `position` and may be any number, since users type them. **The table must hold its exact row**:
    either `value` is one of `thresholds`, or the rule is `score >= threshold` and the table holds the lowest score at
    or above it, as `sweep.thinned(keep=[sweep.stop(value)])` does. Above every threshold, the NaN row is used.
    """

    id: str
    label: str
    thresholds: ArrayLike | Sequence[float | None]
    value: float | None
    columns: Mapping[str, Column]
    #: -1 where the rule is `score <= threshold`. The rail then runs from high to low, and all else is mirrored.
    sign: int = 1
    #: Every known case's rising score, times `sign`. A stop then shows as the shortest decimal that treats them alike.
    known: ArrayLike | None = None
    #: By `Chart.name`, a template that is shown under that chart while this slider is the last one moved.
    captions: Mapping[str, str] = field(default_factory=dict)
    #: An address that its label leads to.
    link: str = ""
    #: What stands beside the number field.
    value_label: str = "Threshold"
    #: A CSS colour; the theme's primary colour by default.
    colour: str | None = None
    help: str = ""
    #: A template. On a joint board, a slider with no headline, readouts, confusion or notes uses the first slider's.
    headline: str = ""
    readouts: Sequence[Readout] = ()
    confusion: Confusion | None = None
    grid: Grid | None = None
    notes: Sequence[Note | str] = ()
    marks: Sequence[Mark] = ()
    #: The name of the NaN stop, and a template to use there in place of `headline`.
    none_label: str = "flag nothing"
    none_headline: str | None = None
    #: What the low and high ends of the rail mean, such as ("flag more", "flag less").
    ends: tuple[str, str] | None = None
    #: A bool per stop; there may be gaps. A value between two stops is certified only if both are, unless
    #: `value_certified` says otherwise for `value`.
    certified: ArrayLike | None = None
    value_certified: bool | None = None
    #: The legend of the certified band, such as "at most 5% missed, at 95% confidence".
    certified_label: str = "certified thresholds"


@dataclass(frozen=True)
class Total:
    """A column summed over all the sliders that have it; with `of`, as a share of another's sum."""

    label: str
    column: str
    format: Format
    of: str | None = None


@dataclass(frozen=True)
class _Marker:
    _: KW_ONLY
    #: The id of the slider to follow. By default: every slider that has the columns, or on a joint board the one moved.
    slider: str | None = None
    #: The slider's colour by default.
    colour: str | None = None
    #: Plotly's names for the axes, where the figure has several: ("x", "y2").
    axes: tuple[str, str] = ("x", "y")


@dataclass(frozen=True)
class Point(_Marker):
    """A dot at two columns."""

    x: str
    y: str


@dataclass(frozen=True)
class Line(_Marker):
    """A vertical line at a column."""

    x: str = "threshold"


@dataclass(frozen=True)
class Range(_Marker):
    """A dot with a bar from `low` to `high`: `Range("threshold", "miss", "miss.low", "miss.high")`."""

    x: str
    y: str
    low: str
    high: str
    _: KW_ONLY
    along: Literal["x", "y"] = "y"


@dataclass(frozen=True, eq=False)
class Chart:
    """A Plotly figure (start from `figures.theme.new_figure`), drawn once, with markers that follow the sliders.

    Keep the current threshold out of the figure, so that a release does not redraw it. Markers do not widen the axes.
    """

    figure: Any
    title: str = ""
    _: KW_ONLY
    caption: str = ""
    help: str = ""
    markers: Sequence[Point | Line | Range] = ()
    height: int = 260
    #: Take a whole row of the grid.
    wide: bool = False
    #: Stand in a first row of narrow charts.
    small: bool = False
    name: str = ""
    #: Its title is a button, whose press `live_board` returns.
    opens: bool = False
