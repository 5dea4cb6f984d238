"""The section that says what a rule's certificate promises, what that costs, and what voids it."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from cutline.rules.certificates import Certificate
from cutline.rules.claims import claim
from cutline.rules.preset import Preset
from cutline.rules.search import Candidates, best_thresholds
from cutline.schema.results import percent
from cutline.ui.page import folded
from cutline.ui.rule.editor import RuleEditor
from cutline.ui.tables import table
from cutline.ui.text import plain, points, threshold


def guarantee_section(editors: Sequence[RuleEditor[Any]], captions: Mapping[str, str] | None = None) -> None:
    """A row for each threshold that the goal is tuned on. `captions` names them, where the model's name will not do."""
    with folded("What the certificate promises", "promise") as shown:
        if shown:
            _guarantee(editors, captions)


def _guarantee(editors: Sequence[RuleEditor[Any]], captions: Mapping[str, str] | None) -> None:
    if len(editors) == 1:
        st.markdown(plain(f"As it stands: {_lower(editors[0].choice.claim.summary)}"))
    rows, advice, example = [], [], None
    for editor in editors:
        for name, found in editor.candidates.items():
            caption = (captions or {}).get(name, editor.kind.models[0])
            rows.append({"Threshold of": caption} | _row(editor.kind, name, found))
            advice += [f"{caption}: {found.advice}"] * (found.best is None)
        if example is None and editor.goal and (best := best_thresholds(editor.kind, editor.goal)):
            example = claim(editor.kind, best, editor.goal).certificate
    help = {"Certified": "Keeps the target on new cases.", "Tuned": "Keeps it on these cases, and often only on these."}
    table(pd.DataFrame(rows), "certified-thresholds", help=help)
    for sentence in advice:
        st.info(plain(sentence))
    if example:
        st.markdown(plain(f"At any certified stop of a slider: {_lower(example.covers)}"))
        void_if(example)


def void_if(certificate: Certificate) -> None:
    causes = "".join(f"\n- {plain(cause)}" for cause in certificate.voided_by)
    st.markdown(f"Every other figure is an estimate. The promise is void if:\n{causes}")


def _row(kind: Preset[Any], name: str, found: Candidates) -> dict[str, str]:
    row, shares, traffic = {}, [], kind.traffic.label
    for label, stop in (("Certified", found.best if found.certified else None), ("Tuned", found.plain)):
        shares += [] if stop is None else [kind.share(name, found.at(stop))]
        shown = kind.shortest_threshold(name, found.at(stop))
        row[label] = "none" if stop is None else threshold(shown, none="never reached")
        row[f"{traffic}, {label.lower()}"] = "" if stop is None else percent(shares[-1])
    return row | {"Cost of certainty": f"{points(shares[0] - shares[1])} of traffic" if len(shares) == 2 else ""}


def _lower(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
