"""The controls that say what a rule should achieve."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from cutline.rules.goals import CONFIDENCE, FORMS, Goal
from cutline.rules.preset import Preset
from cutline.store.cases import Cases
from cutline.ui import url_state

_CAPTIONS = {
    "miss": "A miss budget",
    "false_alarm": "A false-alarm budget",
    "floors": "Precision and recall floors",
    "f1": "The best F1",
    "costs": "The costs of errors",
    "error": "An error budget",
    "capacity": "A daily capacity",
}
_FORM_HELP = (
    "How the recommended threshold is chosen. An error budget accepts confident answers and holds back the rest; "
    "the others flag the positive class. You can always drag the slider somewhere else."
)
_COSTS = (("miss_cost", "Cost of a miss", 10), ("false_alarm_cost", "Of a false alarm", 1))
#: The Agent steps page has URL parameters of its own, so that it leaves the other pages' goal as it is.
STEP_NAMES = {"max_error": "step_error", "max_task_error": "task_error", "confidence": "task_confidence"}
_CONTROLS = (
    *(
        "goal",
        "band_goal",
        "certify",
        "on_average",
        "confidence",
        "searched",
        "tune_on",
        "way",
        "steps_split",
        *STEP_NAMES.values(),
    ),
    *(name for names in FORMS.values() for name in names),
)


def pick_form(
    saved: Sequence[Goal],
    *,
    has_positive: bool,
    timed: bool = False,
    labelled: bool = True,
    limits_only: bool = False,
    on_score: bool = False,
) -> str:
    """Which of the goals for one threshold to aim for. It opens on the first saved one that is offered."""
    forms = _CAPTIONS if has_positive else {"error": _CAPTIONS["error"]}
    left_out = ["capacity"] * (not timed) + ["f1", "costs"] * limits_only + ["error"] * on_score
    forms = {form: caption for form, caption in forms.items() if form not in left_out}
    default = next((goal.form for goal in saved if goal.form in forms), None if labelled else "capacity")
    return url_state.choice("Aim for", forms, "goal", default=default, help=_FORM_HELP, width=230)


def pick_goal(
    kind: type[Preset[Any]],
    form: str,
    saved: Goal | None,
    *,
    searched: int | None,
    certify: bool | None = None,
    opens_certified: bool = True,
    names: Mapping[str, str] | None = None,
) -> tuple[Goal, Any]:
    """The goal, opening on the saved one, and a popover for the page's own rarer controls.

    The form `limits` has all the kind's own. `searched` is the fewest candidates that a certificate must allow for.
    `certify` replaces the toggle.
    """
    known, names = saved.target if saved and saved.form == form else {}, names or {}
    values: dict[str, Any] = {"best_f1": True} if form == "f1" else {}
    limited = [metric for metric in kind.limited if metric.limit in FORMS.get(form, [metric.limit])]
    for metric in limited:
        usual = known.get(metric.limit, 0 if known else metric.usual)
        help = metric.meaning + " 0 for no floor." * metric.higher_is_better
        values[metric.limit] = url_state.percentage(
            metric.prompt, names.get(metric.limit, metric.limit), usual, help=help, width=140
        )
    for name, label, cost in _COSTS if form == "costs" else ():
        values[name] = url_state.number(label, name, known.get(name, cost), low=1e-9, high=1e12, step=1, width=140)
    if form == "capacity":
        [name] = FORMS[form]
        values[name] = url_state.number(
            "Flagged a day", name, known.get(name, 100), low=0.01, high=1e12, step=10, width=140
        )
        help = "Off: the capacity holds on 19 days in 20. On: only on the mean day, so busy days pass it."
        values["on_average"] = url_state.toggle(
            "On average", "on_average", default=known.get("on_average", False), help=help
        )
    if certify is None and limited:
        help = "Recommend a threshold that keeps the target on new cases, not only on these. It is more cautious."
        certify = url_state.toggle(
            "Certify",
            "certify",
            default=opens_certified,
            help=help,
        )
    with (more := popover()):
        if certify:
            help = "The share of labelled samples for which the certified threshold really keeps the target."
            values["confidence"] = url_state.percentage(
                "Confidence",
                names.get("confidence", "confidence"),
                known.get("confidence", CONFIDENCE),
                low=0.5,
                high=0.9999,
                help=help,
            )
        if certify and searched is not None:
            values["searched"] = _searched(searched, saved.shares if saved else 1)
    return Goal(**values, certify=bool(certify)), more


def popover() -> Any:
    return st.popover("More", icon=":material/settings:", key="more")


def _searched(least: int, saved: int) -> int:
    help = "Picking the best of several on the same cases spends confidence on each. Count every model you looked at."
    label = "Models you are choosing among"
    return int(url_state.number(label, "searched", max(least, saved), low=least, high=1000, step=1, help=help))


def looked_at(page: str, cases: Cases, models: Iterable[str]) -> int:
    """The models that answered these cases, or the set-ups that this page has shown for them if those are more."""
    record = st.session_state.setdefault("_looked_at", {})
    seen, most = record.get(key := (page, cases.tracks, cases.selection.question), (frozenset(), 1))
    seen = seen.union(models)
    record[key] = seen, max(most, cases.count_models(), len(seen))
    return int(record[key][1])


def asked_for() -> dict[str, list[str]]:
    """The controls that the user has set. Defaults move when a rule is saved, and the sliders must not."""
    return {name: wish for name in _CONTROLS if (wish := url_state.get(name)) is not None}
