import csv
import io
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from cutline.figures import theme
from cutline.schema.spreadsheet import as_csv
from cutline.schema.wording import money
from cutline.stats.wilson import wilson
from cutline.ui import text

CONFIG = tomllib.loads((Path(__file__).parents[2] / ".streamlit" / "config.toml").read_text())


def rows(frame):
    return list(csv.reader(io.StringIO(as_csv(frame).decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("dtype", ["str", object, "category"])
@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "-1\n=2"])
def test_formulas_are_neutralised_in_cells_and_headers(formula, dtype):
    assert rows(pd.DataFrame({formula: pd.Series([formula], dtype=dtype)})) == [[f"'{formula}"]] * 2


def test_numbers_and_ordinary_text_download_unchanged():
    frame = pd.DataFrame({"x": [-0.1 - 0.2, None], "text": ["a=b,\nc", None], "change": ["-4.7%", "+1"]}, index=[7, 7])
    assert rows(frame)[1:] == [["-0.30000000000000004", "a=b,\nc", "-4.7%"], ["", "", "+1"]]


def test_rates_show_with_their_interval_and_download_as_numbers():
    known, undefined = wilson(1, 8).at(0), wilson(0, 0).at(0)
    assert (text.rate(known), text.rate(undefined)) == ("12.5% (2.2 to 47.1)", "undefined (no cases)")
    assert rows(pd.DataFrame({"miss": [None, known, undefined]})) == [
        ["miss", "miss low", "miss high"],
        ["", "", ""],
        ["0.125", repr(known.low), repr(known.high)],
        ["", "", ""],
    ]


def test_money_keeps_small_amounts_and_never_calls_unknown_free():
    amounts = (1234.56, 12.3, 0.00042, 0, -5, None)
    assert list(map(money, amounts)) == ["$1,235", "$12.30", "$0.00042", "$0.00", "-$5.00", "unknown"]


def test_ordinary_sentences_need_no_escapes():
    sentence = "On prompt_injection, gpt-4o misses 4.5% (3 of 67): too many."
    assert text.plain(sentence) == sentence


def luminance(colour):
    channels = [byte / 255 for byte in bytes.fromhex(colour[1:])]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("mode", ["light", "dark"])
def test_every_colour_stands_out_on_both_themes(mode):
    colours = (*theme.PALETTE, theme.POSITIVE, theme.NEGATIVE, theme.NEUTRAL, theme.GOOD)
    assert len(set(colours)) == len(colours)
    assert tuple(CONFIG["theme"]["chartCategoricalColors"]) == theme.PALETTE
    for colour in colours:
        darker, lighter = sorted((luminance(colour), luminance(CONFIG["theme"][mode]["backgroundColor"])))
        assert (lighter + 0.05) / (darker + 0.05) >= 3, colour


def test_a_new_model_does_not_recolour_the_others():
    assert theme.model_colours("ab").items() <= theme.model_colours("abcdefghijk").items()
