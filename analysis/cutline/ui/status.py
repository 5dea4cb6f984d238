"""A saved rule's status, shown the same way on every page."""

import re
from dataclasses import replace
from typing import Any

from cutline.rules.saved.status import NEEDS_ATTENTION, OUTDATED, Status, saved_status
from cutline.store.workspace import Workspace
from cutline.ui.rule.editor import RuleEditor
from cutline.ui.slider import Slider
from cutline.ui.text import plain

_COLOURS = {"broken": "red", "lapsed": "orange", "tuned": "blue"}


def badge(status: Status) -> str:
    """Markdown. Only a sound certificate is green."""
    colour = "green" if status.sound else "orange" if status.caveat else _COLOURS.get(status.status, "gray")
    return f":{colour}-badge[{plain(str(status).capitalize())}]"


def about_saved(status: Status) -> str:
    """For a page to lead with."""
    return re.sub("^It ", "The saved rule ", status.summary)


def overruling(editor: RuleEditor[Any]) -> Status | None:
    """The saved rule's status, where it says more than the labels in view can, so that they must not speak over it.

    An audit's or a queue's labels are never in view. After a break or an alarm, the same labels certify no other stop.
    """
    if editor.saved is None or (status := saved_status(Workspace(editor.kind.cases.root), editor.saved)) is None:
        return None
    as_saved = editor.choice.thresholds == editor.saved.thresholds
    if status.status == "broken" or status.caveat in (NEEDS_ATTENTION, OUTDATED):
        same_cases = set(editor.kind.cases.selection.without("split").where) <= set(editor.saved.where)
        return status if as_saved or same_cases else None
    return status if as_saved and (status.status == "lapsed" or "queue" in editor.saved.data) else None


def under_status(editor: RuleEditor[Any], slider: Slider) -> Slider:
    """Without its own word on what is certified, where the saved rule's status overrules it."""
    return replace(slider, certified=None, value_certified=None) if overruling(editor) else slider
