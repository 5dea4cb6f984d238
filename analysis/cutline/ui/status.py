"""A saved rule's status, shown the same way on every page."""

from cutline.rules.saved.status import Status
from cutline.ui.text import plain

_COLOURS = {"broken": "red", "lapsed": "orange", "tuned": "blue"}


def badge(status: Status) -> str:
    """Markdown. Only a sound certificate is green."""
    colour = "green" if status.sound else "orange" if status.caveat else _COLOURS.get(status.status, "gray")
    return f":{colour}-badge[{plain(str(status).capitalize())}]"
