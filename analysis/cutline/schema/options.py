"""Options and actions that a message refers to, so that each surface can word them in its own way.

In a message they stand in their Python form, between backticks. The command line turns them into flags and commands
with `reword`, and the dashboard into the names of controls and pages.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

#: The options whose values are pairs, as in ROLE=COLUMN.
_PAIRS = ("map", "only", "parameters", "settings", "skip", "where")
_MENTION = re.compile(
    r'`(?:(?P<option>[a-z][a-z0-9_]*)=(?P<value>False|"[^`]*"|\{"[^`]*"\})?|(?P<action>[a-z_.]+)\(\))`'
)


@dataclass(frozen=True)
class Option:
    """A parameter, with a suggested value or a placeholder in capitals. The value "False" turns a switch off."""

    name: str
    value: str = ""

    def __str__(self) -> str:
        key, equals, rest = self.value.partition("=")
        value = {key: rest} if equals and self.name in _PAIRS else self.value
        if self.value == "False":
            return f"`{self.name}=False`"
        written = json.dumps(value, ensure_ascii=False).replace("`", "\\u0060") if value else ""
        return f"`{self.name}={written}`"


class Action(Enum):
    """Something that a user can do, by the name of its function."""

    ADD_MODEL = "add_model"
    AUDIT = "start_audit"
    CONFIGURE_TRACK = "configure_track"
    EDIT_MODEL = "edit_model"
    EVALUATE = "evaluate"
    FIX = "start_fix"
    IMPORT = "import_files"
    JOBS = "list_jobs"
    LABEL = "start_queue"
    PRICE = "settings.set_price"
    RECOVER = "recover"
    RENAME = "rename"
    STATUS = "inventory"
    STEPS = "agent_steps"
    TUNE = "tune"
    UNDO = "undo_import"

    def __str__(self) -> str:
        return f"`{self.value}()`"


def mentions(message: str) -> tuple[Option | Action, ...]:
    return tuple(filter(None, map(_mentioned, _MENTION.finditer(message))))


def reword(message: str, word: Callable[[Option | Action], str]) -> str:
    return _MENTION.sub(lambda match: word(found) if (found := _mentioned(match)) else match[0], message)


def _mentioned(match: re.Match[str]) -> Option | Action | None:
    try:
        if match["action"]:
            return Action(match["action"])
        value = "False" if match["value"] == "False" else json.loads(match["value"] or '""')
    except ValueError:  # a user's text that only looks like one
        return None
    return Option(match["option"], value if isinstance(value, str) else "{}={}".format(*value.popitem()))
