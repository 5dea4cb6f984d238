"""What stands under the Cascade page's board: the paired test, the tracks and the search."""

import pandas as pd
import streamlit as st

from cutline.rules.choice import finished
from cutline.rules.presets.cascade_results import Alone, Cascade
from cutline.rules.run.cascade_search import search_cascades
from cutline.rules.run.search_results import CascadeSearch, describe
from cutline.schema.results import percent
from cutline.schema.wording import money
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace
from cutline.ui import url_state
from cutline.ui.background import SMALL, run_in_background
from cutline.ui.costs.cascade import board_key
from cutline.ui.costs.readouts import times
from cutline.ui.page import explained, folded
from cutline.ui.rule.editor import keep_sliders
from cutline.ui.selectors import controls
from cutline.ui.slider import move
from cutline.ui.tables import table
from cutline.ui.text import notices, plain, threshold

#: Warnings that change with the threshold, and so are kept from shifting the board.
MOVING = ("worse_fallback", "worse_fallback_on_track")


def against_each_model(result: Cascade) -> None:
    st.subheader("Against each model alone", anchor=False)
    test, last = result.against_last, result.last_only.model
    verdict = "That is a clear difference" if test.clear else "That could be chance, which does not make them equal"
    cases = result.system.cases
    name = "permutation test over whole groups" if cases.groups is not None else "exact McNemar test"
    name = "weighted test" if cases.weights else name
    differ = (
        ""
        if cases.weights
        else f"Where they differ, the cascade wins {test.only_a:,} and {last} wins {test.only_b:,}: "
    )
    st.markdown(
        plain(f"{differ or f'The cascade against {last}: '}{test}. {verdict} (p = {test.p_value:.2g}, {name}).")
    )
    notices(notice for notice in result.warnings if notice.code in MOVING)
    systems: dict[str, Cascade | Alone] = {
        "Cascade": result,
        **{f"{system.model} alone": system for system in result.alone},
    }
    rows = [
        {
            "System": name,
            "Accuracy": system.accuracy,
            "Per million": money(system.cost_per_million),
            "Per month": money(system.cost_per_month),
            "Latency": times(system.latency),
        }
        for name, system in systems.items()
    ]
    table(pd.DataFrame(rows), "cascade-against-each-model")


def where_cases_go(result: Cascade) -> None:
    st.subheader("Where the cases go", anchor=False)
    stages = [
        {
            "Model": stage.model,
            "Is asked": stage.asked,
            "Gives the answer": stage.answered,
            "Right on those": stage.accuracy,
            "Per million": money(stage.cost_per_million),
        }
        for stage in result.stages
    ]
    table(pd.DataFrame(stages), "cascade-stages", help={"Per million": "Its part of the cost of a million requests."})
    tracks = [
        {
            "Track": figures.track,
            "Threshold": threshold(result.system.shortest_threshold("first", figures.threshold), none="escalate all"),
            "Kept local": figures.local_share,
            "Accuracy": figures.accuracy,
            "Fallback alone": figures.last_only_accuracy,
            "Per million": money(figures.cost_per_million),
        }
        for figures in result.by_track
    ]
    if tracks:
        table(pd.DataFrame(tracks), "cascade-by-track")


def search_section(workspace: Workspace, sample: Sample, signal: str, *, per_track: bool = False) -> None:
    asked = url_state.get("search") == ["1"] or bool(url_state.get("within"))
    with folded("The cheapest within reach of the best model", "search", unfolded=asked) as shown:
        if shown:
            _search(workspace, sample, signal, per_track)


def _search(workspace: Workspace, sample: Sample, signal: str, per_track: bool) -> None:
    if per_track:
        st.caption("The search tries one threshold for all the tracks. It does not use the per-track ones above.")
    with controls():
        help = "How much accuracy you would give up against the most accurate model."
        points = url_state.number("Within (points)", "within", 1, low=0, high=100, step=0.5, help=help, width=150)
        help = "Offer only a route that is shown to keep the margin on new cases. It is more cautious."
        certify = url_state.toggle("Certify the margin", "certify_margin", default=True, help=help)
        help = "Tries every model, order and threshold on some of the cases, and tests the winner on the rest."
        wanted = url_state.toggle("Search", "search", default=sample.n <= SMALL, help=help)
    if not wanted:
        return
    within, prices = round(points / 100, 12), tuple(map(workspace.settings.price, sample.models))
    with explained():
        found = run_in_background(
            sample,
            ("cascade search", within, signal, certify, prices),
            "Searching",
            lambda report: search_cascades(
                workspace, sample.selection, within=within, signal=signal, certify=certify, progress=report
            ),
        )
        if found is not None:
            _show_search(workspace, found, sample, signal)


def _show_search(workspace: Workspace, found: CascadeSearch, sample: Sample, signal: str) -> None:
    st.markdown(plain(found.summary))
    if found.cascade is not None:
        st.caption(plain(f"On the unseen cases the difference is {found.held_out.against_best}."))
        help = "Sets the models and thresholds above, where only the error budget can be certified."
        if found.certified and st.button("Save the winner", help="With the certificate of its margin."):
            notices(finished(workspace, found.cascade, save=True).warnings[len(found.cascade.warnings) :])
            st.success("Saved, with its certificate.")
        st.button("Put the winner on the sliders", on_click=_load, args=(found, sample, signal), help=help)
    notices(found.warnings)
    rows = [
        {
            "Route": describe(candidate),
            "Accuracy on the searched cases": percent(candidate.accuracy),
            "Per million": money(candidate.cost_per_million),
        }
        for candidate in found.candidates
    ]
    help_ = {"Accuracy on the searched cases": "It overstates: the sentence above gives the unseen cases."}
    table(pd.DataFrame(rows), "cascade-search", help=help_)


def _load(found: CascadeSearch, sample: Sample, signal: str) -> None:
    models = found.winner.models
    wishes = {"first": models[0], "last": models[-1], "per_track": 0, "abstain": 0, "searched": len(found.searched)}
    for name, value in wishes.items():
        url_state.remember(name, [str(value)])
    url_state.remember("middle", models[1:-1])
    keep_sliders()
    for stage, value in found.winner.by_name.items():
        move(board_key(sample, models, signal), stage, value)
