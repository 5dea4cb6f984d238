import streamlit as st

from cutline.scoring.models import list_models
from cutline.ui import page, url_state
from cutline.ui.score.cases import score_cases
from cutline.ui.score.jobs import show_jobs
from cutline.ui.score.models import manage_models
from cutline.ui.score.setup_form import announce_saved, set_up_model
from cutline.ui.score.trial import try_one_case
from cutline.ui.text import answer, plain

workspace = page.start(
    "Score", "Run a model over your cases. Replies are cached, so a rerun pays only for what is new.", own=True
)
st.secrets.load_if_toml_exists()  # which also puts them in the environment that a job inherits
models = {model.name: model for model in list_models(workspace).models}
with st.container():  # always there, so that a notice does not move the tabs and reset them
    saved = announce_saved()
if saved:
    url_state.remember("scorer", [saved])

work, jobs = st.columns([3, 2], gap="medium")
with work:
    if not models:
        answer("First set up a model. You do that once; after that, drop in cases and see the cost before you start.")
        set_up_model(workspace)
    else:
        model = models[url_state.choice("Model", list(models), "scorer", width=320)]
        if model.problem:
            st.warning(plain(model.problem), icon=":material/warning:")
        many, single, setups = st.tabs(["Score cases", "Try one case", "Models"])
        with many, page.explained():
            score_cases(workspace, model)
        with single, page.explained():
            try_one_case(workspace, model)
        with setups, page.explained():
            manage_models(workspace, models)
with jobs:
    show_jobs(workspace)
