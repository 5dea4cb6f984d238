"""The errors a user can cause or cure. Every surface shows them without a traceback."""

import re

from cutline.schema.options import Action, Option, mentions

_LOGIN = re.compile(r"(\b[a-z][\w+]+://?[^\s:/@]*):\S*@", re.IGNORECASE)
_SETTING = re.compile(
    r"(\b\w*(?:password|pwd)|[?&][\w-]*(?:secret|token|signature|key))\s*=\s*('[^']*'|[^\s&']+)", re.IGNORECASE
)


def without_secrets(text: str) -> str:
    """Without the passwords of any addresses in it, which a user may give wherever a path is taken."""
    return _SETTING.sub(r"\1=***", _LOGIN.sub(r"\1@", text))


class CutlineError(Exception):
    """Something is wrong with the input or the request; the message says what to do."""

    def __init__(self, problem: str, *, remedy: str = "", file: str | None = None, line: int | None = None) -> None:
        problem, file = without_secrets(problem), file and without_secrets(file)
        self.problem, self.remedy, self.file, self.line = problem, remedy, file, line
        place = ", ".join(part for part in (file, line and f"line {line}") if part)
        super().__init__(f"{place + ': ' if place else ''}{problem} {remedy}".strip())

    @property
    def options(self) -> tuple[Option | Action, ...]:
        """The options and actions that the message refers to."""
        return mentions(str(self))


class InputError(CutlineError):
    """A file or an option cannot be read as given."""


class SelectionError(CutlineError):
    """The selected tracks, models or cases cannot answer the question asked."""


class WorkspaceError(CutlineError):
    """The workspace cannot be read or written."""


class DamagedError(WorkspaceError):
    """One of the workspace's own files is damaged or missing."""
