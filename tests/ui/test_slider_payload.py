import base64
import json

import numpy as np
import pytest

from cutline.figures.theme import new_figure
from cutline.stats.sweep import Sweep
from cutline.stats.wilson import wilson
from cutline.ui.slider import Chart, Point, Readout, Slider, literal
from cutline.ui.slider.payload import board_payload, standing


def slider(**changes):
    columns = {"n": [0, 1, 2, 3], "rate": wilson([0, 1, 1, 2], [0, 1, 2, 3]), "word": [None, "a", "b", "a"], "one": 2.5}
    spec = {"id": "m", "label": "m", "thresholds": [None, 0.9, 0.1 + 0.2, 0.1], "value": 0.5, "columns": columns}
    return Slider(**spec | changes)


def sent(one, *charts):
    return json.loads(json.dumps(board_payload([one], charts, joint=False), allow_nan=False))["sliders"][0]


def doubles(text):
    return np.frombuffer(base64.b64decode(text), "<f8")


def test_columns_travel_in_ascending_order_with_every_digit():
    payload = sent(slider(headline=literal("{m} ") + "{n}{word}{one}", readouts=[Readout("Rate", "rate")]))
    columns = payload["columns"]
    np.testing.assert_array_equal(doubles(payload["thresholds"]), [0.1, 0.1 + 0.2, 0.9, np.nan])
    np.testing.assert_array_equal(doubles(columns["rate"]["numbers"]), [2 / 3, 0.5, 1, np.nan])
    assert [columns["word"]["texts"][int(code)] for code in doubles(columns["word"]["numbers"])] == [
        "a",
        "b",
        "a",
        None,
    ]
    assert list(doubles(columns["one"]["numbers"])) == [2.5]
    parts = payload["panel"]["headline"]
    assert "".join(part for part in parts if isinstance(part, str)) == "{m} "
    assert [part["format"] for part in parts if isinstance(part, dict)] == ["count", "text", "number"]


def test_any_value_finds_its_exact_row_in_a_thinned_table():
    rng = np.random.default_rng(0)
    score = np.round(rng.random(5000), 3)
    sweep = Sweep(score, rng.random(5000) < score)
    for value in [*rng.uniform(-0.1, 1.1, 100), *score[:50], None]:
        stops = sweep.thinned(40, keep=[sweep.stop(value)])
        columns = {"n": sweep.flagged[stops]}
        one = slider(thresholds=sweep.thresholds[stops], value=value, columns=columns, headline="{n}")
        shown = doubles(sent(one)["columns"]["n"]["numbers"])[standing(one)["row"]]
        assert shown == (0 if value is None else (score >= value).sum())


@pytest.mark.parametrize("value", [2, None])
def test_no_row_is_borrowed_for_a_value_beyond_the_table(value):
    assert standing(slider(thresholds=[0.1, 0.2], value=value))["row"] is None


@pytest.mark.parametrize(
    ("value", "override", "expected"),
    [(0.9, None, True), (0.5, None, True), (0.2, None, False), (0.2, True, True), (0.95, None, False)],
)
def test_a_value_between_stops_is_certified_only_if_both_are(value, override, expected):
    one = slider(value=value, certified=[False, True, True, False], value_certified=override)
    assert standing(one)["certified"] is expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"headline": "{absent}"}, "no column 'absent'"),
        ({"headline": "{n:.2f}"}, "Unknown format"),
        ({"headline": "{n}", "columns": {"n": [1, 2]}}, "one entry per threshold"),
        ({"thresholds": [0, np.inf]}, "finite thresholds"),
    ],
)
def test_a_wrong_spec_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        sent(slider(**changes))


def test_a_marker_needs_its_columns():
    with pytest.raises(ValueError, match="No slider has the columns"):
        sent(slider(), Chart(new_figure(), markers=[Point("n", "absent")]))
