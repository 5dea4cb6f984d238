"""The Score page's list of models, and the way to edit or remove one."""

import pandas as pd
import streamlit as st

from cutline.schema.prices import Price
from cutline.schema.wording import money
from cutline.scoring.models import ModelInfo, remove_model
from cutline.store.workspace import Workspace
from cutline.ui.page import on_loopback
from cutline.ui.score.setup_form import set_up_model
from cutline.ui.tables import table
from cutline.ui.wording import worded


def manage_models(workspace: Workspace, models: dict[str, ModelInfo]) -> None:
    columns = ["Model", "Back end", "Source", "URL", "Key variable", "Price", "Ready"]
    rows = [
        (m.name, m.backend, m.source, m.url or "", m.key_variable or "", _price(m.price), worded(m.problem or "yes"))
        for m in models.values()
    ]
    table(pd.DataFrame(rows, columns=columns), "models")
    name = None
    if on_loopback():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.selectbox(
                "Add or edit",
                ["", *models],
                format_func=lambda name: f"Edit {name}" if name else "Add a model",
                key="score-edited",
                width=320,
            )
            if name and st.button("Remove", icon=":material/delete:", help="Its answers, price and cache stay."):
                remove_model(workspace, name)
                st.rerun()
    set_up_model(workspace, models.get(name or ""))


def _price(price: Price) -> str:
    parts = (("per million in", price.input), ("per million out", price.output), ("a request", price.per_call))
    return ", ".join(f"{money(amount)} {unit}" for unit, amount in parts if amount is not None) or "unknown"
