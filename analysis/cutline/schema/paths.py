"""Paths as users type them."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from cutline.schema.errors import InputError


def typed_path(text: str | Path) -> Path:
    """With `~` expanded. The path need not exist, but asking whether it does will not raise."""
    try:
        path = Path(text).expanduser()
        path.exists()
    except (RuntimeError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it names no user's home folder"
        raise InputError(
            f"Cannot use the path {str(text)[:200]}: {cause}.", remedy="Check how it is written."
        ) from None
    return path


def check_output(path: Path, is_earlier_output: Callable[[Path], bool], *, inputs: Iterable[Path] = ()) -> None:
    """Refuse to write over an input, or over any file with content that is not the same command's earlier output."""
    if not path.is_file():
        return
    if any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError("The output would overwrite the input.", remedy="Give it another name.", file=str(path))
    if path.stat().st_size and not is_earlier_output(path):
        raise InputError(
            "This file is not an earlier output of this command, or has been edited since. It is left as it is.",
            remedy="Give the output another name, or delete the file first.",
            file=str(path),
        )


def opens_with(pattern: str) -> Callable[[Path], bool]:
    """For `check_output`: whether a file's text starts with a match of `pattern`."""

    def matches(path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return re.match(pattern, file.read(4096), re.DOTALL) is not None

    return matches


is_policy = opens_with(r'\s*\{.*"cutline-policy"')
