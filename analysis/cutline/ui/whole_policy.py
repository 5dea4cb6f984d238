"""Tuning every track in a step, and carrying the policy over: a preview, then one save."""

from collections.abc import Callable, Hashable

import pandas as pd
import streamlit as st

from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.run.whole_policy import DraftPolicy, DraftRule, carry_over, save_draft, tune_all
from cutline.rules.saved.saving import rule_name
from cutline.schema.results import Progress, format_threshold
from cutline.schema.spreadsheet import as_csv
from cutline.schema.wording import plural
from cutline.store.workspace import Workspace
from cutline.ui import page, url_state
from cutline.ui.rule.goal import pick_form, pick_goal
from cutline.ui.selectors import controls
from cutline.ui.slider import forget_all
from cutline.ui.tables import table
from cutline.ui.text import notices, plain
from cutline.ui.wording import worded

_BEST = "(best)"


def tune_all_section(workspace: Workspace) -> None:
    with controls():
        form = pick_form([], has_positive=True, timed=True)
        goal, _ = pick_goal(AcceptRule if form == "error" else FlagRule, form, None, searched=None)
        options = {_BEST: "each track's best", **{model: model for model in workspace.catalog().models}}
        model = url_state.choice("Model", options, "all_model", width=190)
        asked = st.button("Preview", key="preview-all", icon=":material/visibility:")
    chosen = None if model == _BEST else model
    _preview(
        workspace,
        "all",
        (goal, model),
        asked,
        lambda progress: tune_all(workspace, goal, model=chosen, progress=progress),
    )


def carry_section(workspace: Workspace) -> None:
    used = list(dict.fromkeys(model.name for rule in workspace.settings.rules() for model in rule.models))
    if not used:
        st.caption("Save a rule first.")
        return
    models = workspace.catalog().models
    with controls():
        old = url_state.choice("Replace", used, "replacing", width=190)
        new = url_state.choice(
            "With", models, "carry_to", default=next((name for name in models if name != old), None), width=190
        )
        version = url_state.text(
            "Version", "carry_version", placeholder="any", help="To carry over to a newly served version.", width=190
        )
        asked = st.button("Preview", key="preview-carry", icon=":material/visibility:")
    _preview(
        workspace,
        "carry",
        (old, new, version),
        asked,
        lambda progress: carry_over(workspace, new, version=version or None, replacing=old, progress=progress),
    )


def _preview(
    workspace: Workspace, name: str, wish: Hashable, asked: bool, propose: Callable[[Progress], DraftPolicy]
) -> None:
    """A preview lasts until its controls, the data or the saved rules change."""
    state, slot = (wish, workspace.revision, workspace.settings.revision), f"_preview-{name}"
    with page.explained():
        if asked:
            bar = st.progress(0.0, "Tuning")

            def report(share: float) -> None:
                bar.progress(share, "Tuning")

            st.session_state[slot] = state, propose(report)
            bar.empty()
        made_for, result = st.session_state.get(slot, (None, None))
        if made_for != state:
            return
        st.markdown(f"**{plain(result.summary)}**")
        notices(result.warnings)
        if result.rules:
            table(pd.DataFrame(map(_row, result.rules)), f"proposed-{name}")
        if result.left_out:
            rows = [
                {"Track": row.track, "Question": row.question, "What it needs": worded(row.summary)}
                for row in result.left_out
            ]
            table(pd.DataFrame(rows), f"left-out-{name}")
        if any(row.effect and row.effect.changed_cases for row in result.rules):
            st.download_button(
                "The cases whose action changes",
                lambda: as_csv(result.changed_cases()),
                "changed-cases.csv",
                on_click="ignore",
                key=f"changed-{name}",
            )
        if result.rules and st.button(
            f"Save {plural(len(result.rules), 'rule')}", key=f"save-{name}", type="primary", icon=":material/save:"
        ):
            with st.spinner("Gathering the evidence"):
                save_draft(workspace, result)
            forget_all()
            st.rerun()


def _row(draft: DraftRule) -> dict[str, object]:
    def described(model: str | None, thresholds: dict[str, float | None] | None) -> str:
        values = list(map(format_threshold, (thresholds or {}).values()))
        return f"{model} at {', '.join(values) if len(values) < 3 else f'{len(values)} thresholds'}"

    old = draft.effect
    return {
        "Rule": old.rule if old else draft.choice and rule_name(*draft.choice.slot),
        "Saved": old and described(old.model_before, old.thresholds_before),
        "Proposed": described(
            draft.model, draft.choice.kind.shortest_thresholds(draft.choice.thresholds) if draft.choice else None
        ),
        "Status": draft.status,
        "Misses or errors, saved": old and old.rate_before,
        "Misses or errors": draft.rate,
        "Acts on, saved": old and old.share_before,
        "Acts on": draft.share,
        "Cases that change": old and old.changed_cases,
    }
