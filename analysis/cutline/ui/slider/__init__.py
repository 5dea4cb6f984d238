"""The live slider: Python computes a table of operating points and the browser looks rows up while the mouse is down.

key = f"thresholds|{selection!r}"                  # everything that gives the threshold its meaning
value = position(key, model, default=0.5)          # known before any table is built
stops = sweep.thinned(keep=[sweep.stop(value)])    # the value's own stop must be in the table
slider = Slider(
    id=model,
    label=model,
    colour=colours[model],
    thresholds=sweep.thresholds[stops],
    value=value,
    columns={"miss": sweep.rates(stops, hits=(False, gold), among=(gold, gold)), "flagged": sweep.flagged[stops]},
    headline=literal(model) + " misses {miss:percent} and flags {flagged:count} cases.",
    readouts=[Readout("Miss rate", "miss", help="Positives that are not flagged.")],
    marks=[Mark("saved", 0.31)],
)
live_board(key, [slider], [Chart(figure, "Misses", markers=[Point("flagged", "miss")])])
st.button("Best F1", on_click=move, args=(key, model, best))
"""

from cutline.ui.slider.board import live_board
from cutline.ui.slider.positions import forget, forget_all, move, moved, position
from cutline.ui.slider.spec import (
    Chart,
    Confusion,
    Grid,
    Line,
    Mark,
    Note,
    Point,
    Range,
    Readout,
    Slider,
    Total,
    literal,
)

__all__ = [
    "Chart",
    "Confusion",
    "Grid",
    "Line",
    "Mark",
    "Note",
    "Point",
    "Range",
    "Readout",
    "Slider",
    "Total",
    "forget",
    "forget_all",
    "literal",
    "live_board",
    "move",
    "moved",
    "position",
]
