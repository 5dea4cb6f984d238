"""The Score page's list of models, and the form that sets one up."""

import pandas as pd
import streamlit as st

from cutline.schema.prices import Price
from cutline.scoring.models import ModelInfo, add_model, remove_model
from cutline.scoring.setups import DEFAULT_CONCURRENCY, KINDS, MAX_CONCURRENCY, Setting
from cutline.store.workspace import Workspace
from cutline.ui.page import explained, on_loopback
from cutline.ui.tables import table
from cutline.ui.text import money, notices, plain

_ADVICE = {
    "systemone": "A decision model behind a URL. It answers every question of a case in one request.",
    "decisions": "Any one answer can be a refusal, which is stored as unscored.",
    "chat": "Any host that returns log-probabilities. One call a question, and up to 20 options.",
    "laya": "One Laya checkpoint, run on this machine. It is downloaded on first use.",
    "embedding": "The fastest. It measures how alike the text and the question are, and does not follow instructions.",
    "cross-encoder": "Reads the text and the question together, to judge relevance or entailment.",
    "instruct": "Slower, but it reads the question. Encoder-decoder and causal models both work.",
}


def show_models(workspace: Workspace, models: tuple[ModelInfo, ...]) -> None:
    columns = ["Model", "Back end", "Source", "URL", "Key variable", "Price", "Ready"]
    rows = [
        (m.name, m.backend, m.source, m.url or "", m.key_variable or "", _price(m.price), m.problem or "yes")
        for m in models
    ]
    table(pd.DataFrame(rows, columns=columns), "models")
    if on_loopback():
        with st.popover("Remove a model", icon=":material/delete:"):
            name = st.selectbox("Model to remove", [model.name for model in models])
            if st.button("Remove", help="Its answers, price and cached replies stay."):
                remove_model(workspace, name)
                st.rerun()


def _price(price: Price) -> str:
    parts = (("per million in", price.input), ("per million out", price.output), ("a request", price.per_call))
    return ", ".join(f"{money(amount)} {unit}" for unit, amount in parts if amount is not None) or "unknown"


def set_up_model(workspace: Workspace) -> None:
    """A set-up names folders, addresses and keys, so it is offered only when nobody else can reach the page."""
    if not on_loopback():
        st.info(
            "Other machines can reach this dashboard, so models are set up on the server, with `cutline models add`."
        )
        return
    backend = st.selectbox("Kind of model", list(KINDS), format_func=lambda name: KINDS[name].title, key="score-kind")
    kind = KINDS[backend]
    st.caption(_ADVICE[backend])
    with st.form(f"score-setup-{backend}", border=False):
        left, right = st.columns(2)
        name = left.text_input("Name", help="Answers are stored under it. A name in use replaces that set-up.")
        source_help = (
            "The id that the host knows the model by. Left empty, the name is sent (`jev-latest` to TypeSafe)."
        )
        url = key_variable = concurrency = None
        if kind.url:
            source = right.text_input("Model id", help=source_help)
            left, right = st.columns(2)
            url = left.text_input("URL", kind.url, help="The full address that requests are posted to.")
            key_variable = right.text_input(
                "Variable that holds the key",
                placeholder=f"{kind.key_variable} for the default URL",
                help="The **name** of an environment variable or Streamlit secret, never the key. Its value goes "
                "to this URL only. Leave it empty for a server of your own that needs no key.",
            )
        else:
            source = right.text_input("Hub name or folder", kind.source)
        price = _price_inputs(backend)
        with st.expander("More settings"):
            if kind.url:
                concurrency = st.number_input("Requests at once", 1, MAX_CONCURRENCY, DEFAULT_CONCURRENCY)
            values = {key: _setting_input(backend, key, setting) for key, setting in kind.settings.items()}
        if st.form_submit_button("Save model", type="primary"):
            with explained():
                saved = add_model(
                    workspace,
                    name,
                    backend=backend,
                    source=source.strip(),
                    url=url,
                    key_variable=key_variable and key_variable.strip(),
                    concurrency=concurrency,
                    settings={key: value for key, value in values.items() if value != kind.settings[key].default},
                    price=price,
                )
                st.session_state["score-saved"] = saved
                st.rerun()


def announce_saved() -> str | None:
    """Say what the form saved on the run before, and give the model's name."""
    saved = st.session_state.pop("score-saved", None)
    if saved is None:
        return None
    st.toast(plain(saved.summary), icon=":material/check:")
    notices(notice for notice in saved.warnings if notice.code != "not_ready")
    return str(saved.models[0].name)


def _price_inputs(backend: str) -> Price:
    labels = ("Dollars per million input tokens", "Dollars per million output tokens", "Dollars per request")
    help = "Prices give estimates, caps and the cost pages. Empty means unknown; type 0 for free."
    amounts = [
        column.number_input(label, min_value=0.0, value=None, format="%g", help=help, key=f"score-{backend}-{label}")
        for column, label in zip(st.columns(3, vertical_alignment="bottom"), labels, strict=True)
    ]
    return Price(input=amounts[0], output=amounts[1], per_call=amounts[2])


def _setting_input(backend: str, name: str, setting: Setting) -> object:
    label, key = plain(f"{name}: {setting.help}"), f"score-{backend}-{name}"
    if setting.choices:
        return st.selectbox(label, setting.choices, key=key)
    if isinstance(setting.default, str):
        return st.text_input(label, setting.default, key=key)
    return st.number_input(label, value=setting.default, key=key)
