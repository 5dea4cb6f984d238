"""Words the options and actions in a message as the controls and pages that a user sees."""

from cutline.schema.options import Action, Option, mentions, reword

#: Where a control's label is not its option's name.
_CONTROLS = {
    "ask": "Question",
    "call_cost": "Dollars a call",
    "concurrency": "Requests at once",
    "labels": "Label set",
    "fit": "Recalibrate",
    "lower_is_positive": "Lower means yes",
    "missing_score": "Means no score",
    "replace": "Replace the earlier import",
    "missing": "Means no label",
    "parameters": "Provider parameters",
    "positive": "Positive label",
    "retrieve_cost": "Dollars to retrieve more",
    "reviewer_cost": "Dollars a review",
    "reviewer_false_alarms": "Its false alarms",
    "reviewer_recall": "Reviewer's recall",
    "sampling": "Filter: Labels were drawn",
    "max_misses_per_request": "Misses per request",
    "scale": "Numbers are",
    "since": "Filter: From",
    "source": "Model id",
    "url": "URL",
}
_PLACES = {
    Action.ADD_MODEL: "the Score page",
    Action.AUDIT: "“Audit this rule”, on the Monitor page",
    Action.CONFIGURE_TRACK: "the Data page",
    Action.EDIT_MODEL: "the Models tab of the Score page",
    Action.EVALUATE: "the Thresholds page",
    Action.FIX: "“Fix this rule”, on the Monitor page",
    Action.IMPORT: "the Data page",
    Action.JOBS: "the Score page",
    Action.LABEL: "the Label page",
    Action.PRICE: "“Prices and traffic” on the Review cost page",
    Action.RECOVER: "the Restore button",
    Action.RENAME: "“Rename or remove”, on the Data page",
    Action.STATUS: "the Data page",
    Action.STEPS: "the Agent steps page",
    Action.TUNE: "the Thresholds page",
    Action.UNDO: "Undo, under History on the Data page",
}


#: The page that has each action, and each control that other pages' messages mention.
_HOMES: dict[Action | str, str] = {
    **dict.fromkeys((Action.ADD_MODEL, Action.EDIT_MODEL, Action.JOBS), "Score"),
    **dict.fromkeys((Action.AUDIT, Action.FIX), "Monitor"),
    **dict.fromkeys((Action.CONFIGURE_TRACK, Action.IMPORT, Action.RENAME, Action.STATUS, Action.UNDO), "Data"),
    **dict.fromkeys(("map", "scale", "missing_score", "lower_is_positive"), "Data"),
    **dict.fromkeys((Action.EVALUATE, Action.TUNE, "sampling", "tune_on", "measure_on"), "Thresholds"),
    **dict.fromkeys((Action.PRICE, "call_cost", "retrieve_cost", "reviewer_threshold"), "Review cost"),
    Action.LABEL: "Label",
    Action.STEPS: "Agent steps",
    "fit": "Calibration",
}


def pages_for(message: str) -> list[str]:
    """The titles of the pages on which its advice can be followed."""
    homes = (_HOMES.get(mention.name if isinstance(mention, Option) else mention) for mention in mentions(message))
    return list(dict.fromkeys(filter(None, homes)))


def worded(message: str) -> str:
    return reword(message, _word)


def _word(mention: Option | Action) -> str:
    if isinstance(mention, Action):
        return _PLACES[mention]
    label, value = _CONTROLS.get(mention.name, mention.name.replace("_", " ").capitalize()), mention.value
    if value == "False":
        return f"“{label}” turned off"
    if mention.name == "map" and value:
        role, _, column = value.partition("=")
        label, value = role, column or "no column"
    if mention.name == "settings" and value:
        label, _, value = value.partition("=")
    return f"“{label}”" if not value or value.split(".")[0].isupper() else f"“{label}” set to {value}"
