"""Readouts and warnings that the pages about cost share."""

from collections.abc import Iterable, Sequence

import streamlit as st

from cutline.rules.cost import Latency
from cutline.schema.results import Notice
from cutline.ui.slider import Readout
from cutline.ui.text import ms, notices


def latency_readout(alone: Latency, name: str) -> Readout:
    help = f"The mean wait, with its median and 95th percentile. {name} alone: {times(alone)}."
    return Readout(
        "Latency", "mean_ms", "ms", detail="p50 {p50_ms:ms}, p95 {p95_ms:ms}", undefined="not recorded", help=help
    )


def times(latency: Latency) -> str:
    if latency.mean_ms is None:
        return "not recorded"
    return f"{ms(latency.mean_ms)} (p50 {ms(latency.p50_ms)}, p95 {ms(latency.p95_ms)})"


def show_notices(warnings: Iterable[Notice], *, besides: Sequence[str] = ()) -> None:
    """Missing prices are asked for instead."""
    with st.container(gap="xsmall"):
        notices(notice for notice in warnings if notice.code not in ("no_price", *besides))
