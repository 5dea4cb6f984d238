"""The parts of the Export page."""

import streamlit as st

from cutline.policy import Policy, Rule
from cutline.rules.reading import scale_notices
from cutline.rules.saved.export import headline_figures, policy_schema, remember_export, restore, to_ship
from cutline.rules.saved.facts import held_out_sentence
from cutline.rules.saved.reopening import kind_of
from cutline.rules.saved.saving import remove_rule, rename_rule
from cutline.rules.saved.status import Status
from cutline.schema.results import percent
from cutline.schema.selection import filter_words
from cutline.schema.tables import NO, YES
from cutline.schema.wording import plural
from cutline.store.workspace import Workspace
from cutline.ui import url_state
from cutline.ui.page import explained
from cutline.ui.rule.opening import open_rule
from cutline.ui.slider import forget_all
from cutline.ui.status import badge
from cutline.ui.text import notices, plain


def downloads(workspace: Workspace, policy: Policy) -> None:
    st.download_button(
        "Download policy",
        to_ship(workspace, policy).dumps(),
        "policy.json",
        "application/json",
        type="primary",
        icon=":material/download:",
        on_click=remember_export,
        args=(workspace, policy),
    )
    help = "Only what the runtime needs, a line for each field: no goal, evidence or certificate."
    st.download_button(
        "Slim policy",
        policy.dumps(slim=True),
        "policy.json",
        on_click=remember_export,
        args=(workspace, policy),
        help=help,
    )
    help = "For validating a policy file in any language."
    st.download_button("JSON Schema", policy_schema(), "policy.schema.json", on_click="ignore", help=help)


def loader(workspace: Workspace) -> None:
    with st.popover("Load a policy", icon=":material/upload:", key="load"), explained():
        st.caption(
            "Its rules replace the saved ones of the same kind, tracks and question, and the sliders move to them."
        )
        file = st.file_uploader("A policy file", type="json", max_upload_size=20)
        if file is not None:
            policy = Policy.loads(file.getvalue())
            if st.button(f"Load {plural(len(policy.rules), 'rule')}", type="primary"):
                warnings = restore(workspace, policy)
                forget_all()
                url_state.leave_track()
                st.success("Loaded.")
                notices(warnings)


def rule_card(workspace: Workspace, rule: Rule, status: Status) -> None:
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"{badge(status)} **{plain(rule.name)}**", width="content")
            st.space("stretch")
            if st.button(
                "Open", key=f"open-{rule.name}", type="tertiary", help="Edit it on its page, as it was saved."
            ):
                open_rule(rule)
            with st.popover("Rename", type="tertiary", key=f"rename-{rule.name}"), explained():
                name = st.text_input("The name that your code asks for", rule.name, key=f"name-{rule.name}")
                if name != rule.name:
                    rename_rule(workspace, rule.name, name)
                    st.rerun()
            with st.popover("Remove", type="tertiary", key=f"remove-{rule.name}"):
                if st.button("Remove this rule", key=f"gone-{rule.name}", help="History, on the Data page, undoes it."):
                    remove_rule(workspace, rule.name)
                    st.rerun()
        st.markdown(plain(_does(workspace, status.shown)))
        if figures := headline_figures(rule):
            shown = " · ".join(f"{plain(label)} **{percent(value)}**" for label, value in figures.items())
            st.markdown(f":gray[In tuning:] {shown}")
        warnings = [*status.warnings, *scale_notices([rule])]
        notices(warnings if status.urgency < 3 else ())
        folded = warnings * (status.urgency == 3)
        with st.expander("Details" + f", with {plural(len(folded), 'warning')}" * bool(folded), type="compact"):
            notices(folded)
            _details(rule, status)


def _details(rule: Rule, status: Status) -> None:
    in_sample = rule.evidence.get("in_sample")
    for label, sentence in (
        ("On the tuning cases", in_sample.get("summary") if isinstance(in_sample, dict) else ""),
        ("On unseen cases", held_out_sentence(rule)),
        ("Promise", (rule.certificate or {}).get("covers") if status.status == "certified" else ""),
    ):
        if sentence:
            st.caption(f"{label}: {plain(sentence)}")


def _positive(workspace: Workspace, rule: Rule) -> str | None:
    """The positive class in the user's own word."""
    words = workspace.settings.track(rule.tracks[0])
    yes_no = {YES: words.yes_label or "yes", NO: words.no_label or "no"} if rule.question_type == "noul" else {}
    return yes_no.get(rule.positive or "", rule.positive)


def _does(workspace: Workspace, rule: Rule) -> str:
    sentence = f"{kind_of(rule).describe(rule, _positive(workspace, rule))}."
    tuned_on = filter_words(rule.where, " = ")
    return f"{sentence} Tuned only on {', '.join(tuned_on)}." if tuned_on else sentence
