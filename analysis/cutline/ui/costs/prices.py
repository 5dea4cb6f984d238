"""The editor of prices and traffic. What is missing is asked for on the page itself."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from cutline.rules.assumptions import assumed, set_assumptions
from cutline.schema.errors import InputError
from cutline.schema.prices import Price
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui.page import explained
from cutline.ui.text import plain

_PARTS = {
    "per_call": ("Dollars a call", "0 for a free model. The three parts add up."),
    "input": ("Per M tokens in", "Dollars per million input tokens. Each answer is charged for its own tokens."),
    "output": ("Per M tokens out", "Dollars per million output tokens."),
}
#: Field of `Assumptions`: (label, help).
_STATED = {
    "volume": ("Requests a month", "For monthly costs."),
    "prevalence": ("Positives in traffic (%)", "Leave it empty to use the labelled cases' own share."),
    "call_cost": (
        "Dollars per gated call",
        "What one call behind the gate costs, such as an answer from a large model.",
    ),
    "retrieve_cost": ("Dollars to retrieve more", "What one more round of retrieval costs."),
    "reviewer_cost": ("Dollars a review", "What the assumed reviewer costs for one case."),
    "reviewer_recall": ("Reviewer's recall (%)", "The share of positives that it flags."),
    "reviewer_false_alarms": ("Its false alarms (%)", "The share of negatives that it flags."),
    "reviewer_ms": ("Milliseconds a review", "For latency. It may be left empty."),
}
_ASKED = {"call_cost": "What does the call behind the gate cost?", "retrieve_cost": "What does more retrieval cost?"}
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_PERCENT = ("prevalence", "reviewer_recall", "reviewer_false_alarms")


def price_editor(workspace: Workspace, sample: Sample, models: Sequence[str], stated: Sequence[str]) -> None:
    popover = st.popover("Prices and traffic", icon=":material/sell:", key="prices")
    with popover, st.form("prices-form", border=False, enter_to_submit=False):
        prices = {}
        for model in models:
            with st.container(horizontal=True, vertical_alignment="bottom", width=640):
                example = " (example price)" * workspace.settings.price(model).example
                st.markdown(f"**{plain(model)}**{example}", width=160)
                prices[model] = _price_inputs(workspace, model, "edit")
        with st.container(horizontal=True, width=640):
            values = _stated_inputs(workspace, sample, stated, "edit")
        st.caption("A model with no price is never taken as free. A cost recorded in its answers is used instead.")
        if st.form_submit_button("Save prices and traffic", type="primary"):
            _save(workspace, sample, prices, values)


def ask_for_prices(workspace: Workspace, sample: Sample, models: Sequence[str], stated: Sequence[str] = ()) -> None:
    """One row for each of `models`, whose costs are unknown, and one for those of `stated` that are still empty."""
    have = assumed(workspace, sample).stated
    missing = [name for name in stated if name not in have]
    if not models and not missing:
        return
    with st.form("ask-form", enter_to_submit=False), st.container(horizontal=True, vertical_alignment="bottom"):
        prices, values = {}, {}
        with st.container(gap="xsmall"):
            for model in models:
                with st.container(horizontal=True, vertical_alignment="bottom"):
                    st.markdown(plain(_question(workspace.settings.price(model), model)), width=300)
                    prices[model] = _price_inputs(workspace, model, "ask")
            if missing:
                with st.container(horizontal=True, vertical_alignment="bottom"):
                    st.markdown(_ASKED.get(missing[0], "What does the reviewer cost, and how good is it?"), width=300)
                    values = _stated_inputs(workspace, sample, missing, "ask")
        if st.form_submit_button("Save", type="primary"):
            _save(workspace, sample, prices, values)


def _question(price: Price, model: str) -> str:
    if not price.known:
        return f"What does {model} cost? Until you say, costs are unknown."
    if (price.input is None) != (price.output is None):
        return f"{model} has only one token price. Give the other; 0 if it is free."
    return f"Answers of {model} lack token counts. Price it per call instead."


def _price_inputs(workspace: Workspace, model: str, form: str) -> dict[str, str]:
    price = workspace.settings.price(model)
    return {
        part: _field(label, getattr(price, part), (form, workspace.root, model, part), help=help, width=140)
        for part, (label, help) in _PARTS.items()
    }


def _stated_inputs(workspace: Workspace, sample: Sample, names: Sequence[str], form: str) -> dict[str, str]:
    have, typed = assumed(workspace, sample).stated, {}
    for name in names:
        label, help = _STATED[name]
        shown = round(have[name] * 100, 12) if name in have and name in _PERCENT else have.get(name)
        typed[name] = _field(label, shown, (form, workspace.root, sample.selection, name), help=help, width=190)
    return typed


def _field(label: str, value: float | None, place: object, **widget: Any) -> str:
    """Text, because a number input with a default cannot be emptied. A change made elsewhere gives it a new key."""
    shown = "" if value is None else np.format_float_positional(float(value), trim="-")
    return str(st.text_input(label, shown, key=f"amount-{place!r}-{shown}", **widget))


def read_amount(text: str, label: str, *, percent: bool = False) -> float | None:
    """None if it is empty. Commas may only separate thousands, so that 0,005 is never read as 5."""
    bare = text.strip().removesuffix("%") if percent else text.strip().removeprefix("$")
    if not bare:
        return None
    try:
        value = float(bare.replace(",", "") if _GROUPED.fullmatch(bare) else bare)
    except ValueError:
        value = math.nan
    if not 0 <= value <= (100 if percent else 1e15):
        remedy = "Give a number from 0 to 100." if percent else "Give a number, 0 or more, such as 0.005."
        raise InputError(f"{label}: cannot use {text!r}.", remedy=f"{remedy} Nothing was saved.")
    return round(value / 100, 15) if percent else value


def _save(workspace: Workspace, sample: Sample, prices: dict[str, dict[str, str]], stated: dict[str, str]) -> None:
    with explained():
        values = {name: read_amount(text, _STATED[name][0], percent=name in _PERCENT) for name, text in stated.items()}
        parts: dict[str, dict[str, Any]] = {
            model: {part: read_amount(text, _PARTS[part][0]) for part, text in typed.items()}
            for model, typed in prices.items()
        }
        for model, given in parts.items():
            held = replace(workspace.settings.price(model), example=False)
            price = Price(**given) if given["input"] is None else replace(held, **given)  # keeps the cache's prices
            if price != held:
                workspace.settings.set_price(model, price)
        if values:
            set_assumptions(workspace, sample.selection, **values)
        st.rerun()
