"""Tells a source's address from a path."""

import re
from pathlib import Path

from cutline.schema.errors import InputError
from cutline.schema.paths import typed_path

STANDARD_INPUT, STANDARD_INPUT_NAME = "-", "stdin"
POSTGRES, S3 = "postgresql://", "s3://"
#: With one slash, it has been through `Path`.
_SCHEMES = {POSTGRES: r"postgres(ql)?(\+\w+)?://?", S3: r"s3[an]?://?"}


def path_or_address(text: str | Path) -> Path | str:
    """An address stays text, under its usual scheme."""
    if text == STANDARD_INPUT:
        return STANDARD_INPUT
    for scheme, spellings in _SCHEMES.items():
        if written := re.match(spellings, str(text).strip(), re.IGNORECASE):
            return scheme + str(text).strip()[written.end() :]
    if re.match(r"[a-z][\w+:]+://", str(text), re.IGNORECASE):
        remedy = f"Give a path, {POSTGRES}USER@HOST/DATABASE or {S3}BUCKET/KEY; or pipe the rows in, and give a dash."
        raise InputError("Cutline does not read this kind of address.", remedy=remedy, file=str(text))
    return typed_path(text)
