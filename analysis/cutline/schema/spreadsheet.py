"""Tables as CSV, with nothing in them that a spreadsheet would run."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cutline.schema.formulas import FORMULA, NUMBER
from cutline.schema.results import Rate


def as_csv(frame: pd.DataFrame) -> bytes:
    """UTF-8 CSV in which any cell or header that would open as a formula starts with an apostrophe."""
    rates = rate_columns(frame)
    headers, columns = [], []
    for header, cells in frame.reset_index(drop=True).items():
        if header in rates:
            for part, suffix in (("value", ""), ("low", " low"), ("high", " high")):
                headers.append(f"{header}{suffix}")
                columns.append(pd.Series([getattr(cell, part, None) for cell in cells], dtype=float))
        else:
            headers.append(str(header))
            columns.append(cells if pd.api.types.is_numeric_dtype(cells) else _inert(cells))
    if not columns:
        return b""
    safe = pd.concat(columns, axis=1)
    return safe.to_csv(index=False, header=list(_inert(pd.Series(headers))), lineterminator="\r\n").encode("utf-8-sig")


def _inert(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return pd.Series(
            _inert(pd.Series(cells.cat.categories)).array.take(cells.cat.codes.to_numpy(), allow_fill=True)
        )
    text = cells.astype("string")
    array = pa.array(text)
    number, formula = (pc.match_substring_regex(array, pattern) for pattern in (f"^{NUMBER}$", FORMULA))
    risky = pc.and_not(formula, number).fill_null(False).to_numpy(zero_copy_only=False)
    return text.mask(risky, "'" + text) if risky.any() else text


def rate_columns(frame: pd.DataFrame) -> list[Any]:
    filled = ((header, cells.dropna()) for header, cells in frame.items() if cells.dtype == object)
    return [header for header, cells in filled if len(cells) and isinstance(cells.iloc[0], Rate)]
