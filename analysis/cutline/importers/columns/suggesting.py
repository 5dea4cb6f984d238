"""Columns that have no role, and look as if they should."""

import re
from collections import Counter

from cutline.importers.columns.mapping import HINTS, Mapping
from cutline.importers.columns.top_labels import top_label
from cutline.importers.options import ANSWER_ROLES

_SHARE = r"0?[.,]\d+|\d(\.\d+)?e-\d+|[01]([.,]0)?"
#: The part of a name that varies among columns of one kind, and what the rest must hold: `logit_*`, then `*_score`.
_FAMILIES = (
    (r"(?<=[_.])[^_.]+$|\d+", r"logit|prob|^p[_.]|score"),
    (r"^.+(?=[_. ][^_. ]+$)", r"^\*.(score|prob|proba|probability|p)$"),
)


def suggestions(mapping: Mapping) -> dict[str, str]:
    """A likely column, or pattern, for each role that has none."""
    if mapping.kind != "table":
        return {}
    free, found = list(mapping.unused()), dict[str, str]()
    answered = any(role in mapping.roles for role in ANSWER_ROLES)
    scored = bool(mapping.roles.keys() & {"score", "top", "options"})
    for varying, form in _FAMILIES:
        families = [re.sub(varying, "*", name, count=1) for name in free]
        for family, size in Counter(families).items():
            if not (scored or found) and size > 1 and re.search(form, family, re.I):
                found["score" if family[0] == "*" or "score" in family.lower() else "options"] = family
                free, answered = [name for name, other in zip(free, families, strict=True) if other != family], True
    for role, pattern in HINTS.items():
        matches = [name for name in free if re.fullmatch(pattern, name, re.I)]
        matches += [name for name in free if role == "gold" and re.fullmatch(rf".+\.({pattern})", name, re.I)]
        if matches and role not in mapping.roles and not (role in ANSWER_ROLES and answered):
            found[role], answered = matches[0], answered or role in ANSWER_ROLES
            free.remove(matches[0])
    if "prediction" in found and _holding(mapping, [found["prediction"]], _SHARE, 3):
        found["score"] = found.pop("prediction")
    single = found.get("score") in mapping.grid.columns and "prediction" not in mapping.roles
    if single and (top := top_label(mapping, found["score"], "probability")) and top.certain:
        found = {role: column for role, column in found.items() if column != top.column}
        found |= {"prediction": top.column, "top": found.pop("score")}
    if "prediction" in mapping.roles | found and not {"top", "score", "options"} & {*mapping.roles, *found}:
        likely = mapping.columns("confidence") + [name for name in free if re.fullmatch(HINTS["score"], name, re.I)]
        found |= {"top": likely[0]} if likely else {}
    elif not answered and (mapping.grid.headless or "gold" in mapping.roles | found):
        likely = _holding(mapping, free, _SHARE, 3)
        found |= {"score": likely[0]} if likely else {}
    if mapping.grid.headless and "gold" not in mapping.roles:
        found |= {"gold": likely[-1]} if (likely := _holding(mapping, free, "(?i)[01]|true|false|yes|no", 1)) else {}
    return {role: column for role, column in found.items() if role not in mapping.stated}


def _holding(mapping: Mapping, columns: list[str], pattern: str, fewest: int) -> list[str]:
    """The columns whose first values all have this form, and are not too much alike."""
    rows = mapping.grid.fetch(", ".join(map(mapping.cell, columns[:50])), "WHERE row <= 200") if columns else []
    cells = {name: set(filter(None, own)) for name, own in zip(columns, zip(*rows, strict=True), strict=False)}
    return [
        name
        for name, own in cells.items()
        if len(own) >= min(fewest, len(rows)) and all(re.fullmatch(pattern, cell) for cell in own)
        if fewest == 1 or not own <= {"0", "1"}
    ]
