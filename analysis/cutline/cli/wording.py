"""Words the options and actions in a message as flags and commands."""

import shlex
from typing import Any

from cutline.schema.options import Action, Option, reword

_COMMANDS = {
    Action.ADD_MODEL: "models add",
    Action.AUDIT: "queue start --audit",
    Action.CONFIGURE_TRACK: "track",
    Action.EDIT_MODEL: "models edit",
    Action.FIX: "queue start --fix",
    Action.IMPORT: "import FILE",
    Action.JOBS: "jobs",
    Action.LABEL: "queue start",
    Action.PRICE: "price",
    Action.STATUS: "status",
    Action.STEPS: "steps",
    Action.TUNE: "tune ... --save",
    Action.UNDO: "undo",
}
#: Where a flag is not its parameter's name.
_FLAGS = {"key_variable": "key-env", "parameters": "param", "settings": "set"}
#: The keys of a JSON result that hold Cutline's own sentences. Others may hold users' data, which stays as it is.
_SENTENCES = ("summary", "message", "problem", "advice")


def worded(message: str) -> str:
    return reword(message, _word)


def worded_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(worded_json, value))
    if not isinstance(value, dict) or ("columns" in value and "rows" in value):
        return value
    return {
        key: worded(item) if key in _SENTENCES and isinstance(item, str) else worded_json(item)
        for key, item in value.items()
    }


def _word(mention: Option | Action) -> str:
    if isinstance(mention, Action):
        return f"`cutline {_COMMANDS.get(mention, mention.value)}`"
    flag = _FLAGS.get(mention.name, mention.name.replace("_", "-"))
    if mention.value == "False":
        return f"--no-{flag}"
    return f"--{flag}{f' {shlex.quote(mention.value)}' if mention.value else ''}"
