"""The controls that pick cases and models. Draw them inside `with controls():`, a row at the top of a page."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from cutline.policy import Rule
from cutline.rules.saved.reopening import usual_positive, with_usual_positives
from cutline.schema.errors import SelectionError
from cutline.schema.selection import SINCE, UNTIL, Selection, filter_words
from cutline.schema.tables import NO, YES
from cutline.store.catalog import Question, Track
from cutline.store.sample import Sample
from cutline.store.sampling import BY_CLASS, BY_SCORE, RANDOM
from cutline.store.scope import usual_labels
from cutline.store.workspace import Workspace
from cutline.ui import url_state
from cutline.ui.background import run_in_background
from cutline.ui.rule.opening import rules_here
from cutline.ui.text import plain

#: The value of the positive-class control when there is none.
NO_CLASS = "(none)"
#: How many models are shown until the user chooses.
MODELS_SHOWN = 3
#: By field: its URL parameter and its label.
_TIMES = {SINCE: ("since", "From"), UNTIL: ("until", "Before")}
_DRAWN = {
    RANDOM: "at random",
    BY_SCORE: "by score, such as mostly flagged cases",
    BY_CLASS: "by class, so many of each",
}


def controls() -> Any:
    return st.container(horizontal=True, vertical_alignment="bottom")


def pick_cases(
    workspace: Workspace,
    *,
    pooled: bool = False,
    kinds: Sequence[str] = (),
    yes_no_class: bool = True,
    or_traffic: bool = False,
    offer: Callable[[Track], bool] = lambda track: True,
    prefer: Callable[[Track], int] = lambda track: 0,
    needs: str = "labels and a model's answers",
) -> Sample:
    """Track (several if `pooled`), question, positive class, label set and filters.

    Only tracks that pass `offer` are listed; if there is none, the page says that it `needs` one. It opens
    on the first with the highest `prefer`, as that track's rule of one of these `kinds` was saved.
    With `or_traffic`, a track needs no label.
    """
    catalog = workspace.catalog()
    names = [name for name, track in catalog.tracks.items() if _studied(track, or_traffic) and offer(track)]
    if not names:
        remedy = "The Data page shows what each track holds, and imports more."
        raise SelectionError(f"This page needs a track with {needs}.", remedy=remedy)
    usual = max(names, key=lambda name: prefer(catalog.tracks[name]))
    help = "A track is one decision point of your system, such as an injection guard."
    if pooled:
        help += " Several are pooled."
        width = "stretch" if len(url_state.get("track") or ()) > 2 else 380
        names = url_state.choices("Tracks", names, "track", default=[usual], help=help, width=width, wrap=True)
        if not names:
            raise SelectionError("Choose at least one track.")
    else:
        names = [url_state.choice("Track", names, "track", default=usual, help=help, width=230)]
    rules = rules_here(workspace, kinds, names)
    if len(names) > 1:
        questions = [_default_question(workspace, catalog.tracks[name]) for name in names]
        selection = Selection(names, defaults=_pooled_defaults(workspace, names, questions))
        selection = selection if kinds else with_usual_positives(workspace, selection)
        return _filtered(
            workspace, selection, _common(question.label_sets for question in questions), next(iter(rules), None)
        )
    track = catalog.tracks[names[0]]
    question = _default_question(workspace, track, rules, or_traffic)
    if len(offered := _studied(track, or_traffic)) > 1:
        question = track.questions[url_state.choice("Question", offered, "question", default=question.name, width=160)]
    rule = next((rule for rule in rules if rule.question == question.name), None)
    selection = Selection(names, question=question.name, labels=_label_set(workspace, track.name, question) or None)
    if yes_no_class or question.type != "noul":
        selection = selection.replace(positive=_positive(workspace, selection, question, rule))
    return _filtered(workspace, selection, question.label_sets, rule, or_traffic)


def pick_models(
    sample: Sample, *, at_least: int = 1, saved: Sequence[Rule] = (), most: int = MODELS_SHOWN
) -> list[str]:
    """The models of the `saved` rules are always among those shown at first."""
    if len(sample.models) < at_least:
        problem = f"This page needs answers from {at_least} models, and {sample.title} has {len(sample.models)}."
        raise SelectionError(problem, remedy="Import or score another model's answers to the same cases.")
    chosen = {rule.models[0].name for rule in saved if rule.question == sample.selection.question}
    shown = sorted(sample.models, key=lambda model: model not in chosen)[:most]
    models = url_state.choices(
        "Models", sample.models, "model", default=[model for model in sample.models if model in shown]
    )
    if len(models) < at_least:
        raise SelectionError("Choose a model." if at_least == 1 else f"Choose at least {at_least} models.")
    return models


def describe(workspace: Workspace, sample: Sample) -> None:
    """One line under the controls: the cases in view, and the track's note."""
    parts = [f"{sample.n:,} labelled cases"]
    if sample.models_with_traffic:
        parts[0] += (
            f" of {max(sample.traffic(model).requests() for model in sample.models_with_traffic):,} in the traffic"
        )
    if len(sample.tracks) == 1 and len(_label_sets(workspace, sample)) > 1:
        parts.append(f"labels: {sample.selection.labels}")
    parts += filter_words(sample.selection.where, " = ")
    note = workspace.settings.track(sample.tracks[0]).note if len(sample.tracks) == 1 else ""
    st.caption(plain(f"{', '.join(parts)}. {note}"))


def _label_sets(workspace: Workspace, sample: Sample) -> tuple[str, ...]:
    part = sample.scope.parts[0]
    return workspace.catalog().tracks[part.track].questions[part.question].label_sets


def _studied(track: Track, or_traffic: bool = False) -> list[str]:
    """The questions with answers; those with labels first."""
    answered = sorted(
        (question for question in track.questions.values() if question.models),
        key=lambda question: not question.label_sets,
    )
    return [question.name for question in answered if question.label_sets or or_traffic]


def _default_question(
    workspace: Workspace, track: Track, rules: Sequence[Rule] = (), or_traffic: bool = False
) -> Question:
    wishes, offered = (
        (workspace.settings.track(track.name).question, *(rule.question for rule in rules)),
        _studied(track, or_traffic),
    )
    return track.questions[next((name for name in wishes if name and name in offered), offered[0])]


def _label_set(workspace: Workspace, track: str, question: Question) -> str:
    return usual_labels(question, workspace.settings.track(track)) or next(iter(question.label_sets), "")


def _pooled_defaults(
    workspace: Workspace, tracks: Sequence[str], questions: Sequence[Question]
) -> list[tuple[str, str, str, str | None]]:
    return [(t, q.name, _label_set(workspace, t, q), None) for t, q in zip(tracks, questions, strict=True)]


def _common(groups: Iterable[Sequence[str]]) -> list[str]:
    first, *others = groups
    return [name for name in first if all(name in other for other in others)]


def _positive(workspace: Workspace, selection: Selection, question: Question, rule: Rule | None) -> str:
    settings = workspace.settings.track(selection.tracks[0])
    default = usual_positive(workspace, selection.tracks[0], question.name)
    if rule and (rule.positive or len(rule.models) > 1):  # one model's confidence means the same with any class
        default = rule.positive or NO_CLASS
    if question.type == "noul":
        options = {YES: settings.yes_label or "yes", NO: settings.no_label or "no"}
        help = "The answer you want to catch. A case is flagged when the probability of it reaches the threshold."
    else:
        known = workspace.sample(selection.replace(positive=""), or_traffic=True).options()
        options = {NO_CLASS: "none: judge every answer", **{option: option for option in known}}
        help = "Pick an option to catch it against all the rest, or none to accept only confident answers."
    width = 130 if question.type == "noul" else 210
    picked = url_state.choice("Positive class", options, "positive", default=default, help=help, width=width)
    return "" if picked == NO_CLASS else picked


def _filtered(
    workspace: Workspace, selection: Selection, label_sets: Sequence[str], rule: Rule | None, or_traffic: bool = False
) -> Sample:
    saved = {f"{name}={value}": (name, value) for name, value in (rule.where if rule else ()) if name not in _TIMES}
    bounds = {name: value for name, value in (rule.where if rule else ()) if name in _TIMES}
    asked = url_state.get("where")
    requested = list(saved) if asked is None else [test for test in asked if "=" in test]
    active = len(requested) + sum(any(url_state.get(key) or [bounds.get(name)]) for name, (key, _) in _TIMES.items())
    with st.popover(f"Filter ({active})" if active else "Filter", icon=":material/filter_list:", key="filter"):
        if len(label_sets) > 1:
            help = "The set of gold answers to judge by."
            usual = rule.labels if rule and rule.labels in label_sets else selection.labels
            labels = url_state.choice("Label set", label_sets, "labels", default=usual, help=help)
            selection = selection.replace(labels=labels)
        whole = workspace.sample(selection, or_traffic=or_traffic)
        tests = run_in_background(whole, "filter values", "Listing the values", lambda _: _tests(whole)) or {}
        tests = tests | {text: test for text, test in saved.items() if test[0] in whole.filters}
        help = "Values of one field are alternatives; different fields must all match. Type FIELD=VALUE for any other."
        wish = [test for test in requested if test.partition("=")[0] in whole.filters]
        offered = list(dict.fromkeys([*tests, *wish]))
        picked = url_state.choices(
            "Keep only",
            offered,
            "where",
            default=[text for text in saved if text in tests],
            help=help,
            accept_new_options=True,
            width=340,
        )
        where = [tests.get(test) or test.partition("=")[::2] for test in picked]
        where += time_range(bounds) if SINCE in whole.filters else []
        if len(whole.tracks) == 1 and whole.n:
            _sampling(workspace, whole.tracks[0])
    return workspace.sample(selection.replace(where=where), or_traffic=or_traffic) if where else whole


def time_range(saved: Mapping[str, str]) -> list[tuple[str, str]]:
    with st.container(horizontal=True):
        typed = {
            name: url_state.text(
                label,
                key,
                default=saved.get(name, ""),
                placeholder="any time",
                help="Such as 2026-03-09, or 2026-03-09T14:30. It is in UTC.",
                width=160,
            )
            for name, (key, label) in _TIMES.items()
        }
    return [(name, time) for name, time in typed.items() if time]


def _sampling(workspace: Workspace, track: str) -> None:
    key = f"sampling-{track}"
    st.session_state[key] = workspace.settings.track(track).sampling or RANDOM
    st.selectbox(
        "Labels were drawn",
        _DRAWN,
        format_func=_DRAWN.__getitem__,
        key=key,
        on_change=lambda: workspace.settings.set_track(track, sampling=st.session_state[key]),
        help="It is saved with the track. Labels drawn by score or by class are reweighted to the traffic.",
    )


def _tests(sample: Sample) -> dict[str, tuple[str, str]]:
    return {f"{f}={v}": (f, v) for f in (*sample.fields, "version") for v in sample.values(f, most=50)}


def catches(workspace: Workspace, track: Track) -> int:
    """For `prefer`: a track with a positive class comes first, and among those one with a second model."""
    question = _default_question(workspace, track)
    has_class = question.type == "noul" or usual_positive(workspace, track.name, question.name)
    return 2 * bool(has_class) + (len(question.models) > 1)
