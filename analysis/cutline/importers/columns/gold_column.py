"""Finds the gold in a column named `label` or `target`, and the raters who gave it."""

import re

from cutline.importers import values
from cutline.importers.cells import as_list, constant
from cutline.importers.columns.mapping import HINTS, Mapping
from cutline.importers.grid import fold, quoted
from cutline.importers.options import ANSWER_ROLES, ImportOptions, mapped
from cutline.schema.engine import literal

_NAMES = ("label", "target")
_RATER = "(annotator|rater|labell?er|coder|worker|reviewer|grader|assessor|human)"
_WHO = re.compile(rf"{_RATER}(id|name|email)?|(annotated|labell?ed|rated|reviewed|completed)by")
_OWN_LABEL = re.compile(rf"{_RATER}[ _.-]?(\d+|[a-z])([ _.-]label)?", re.IGNORECASE)
NAMED_FOR_GOLD = re.compile("gold|label|truth|annotat|human", re.IGNORECASE)
#: A column with more words than this is a text or a name; beside one score, with more than the first.
_MOST_BESIDE_A_SCORE, _MOST_LABELS = 20, 1000


def settle_gold(mapping: Mapping, options: ImportOptions) -> None:
    roles, grid = mapping.roles, mapping.grid
    if options.gold is not None:
        grid.columns["gold (stated)"] = f"{literal(options.gold)}::VARCHAR"
        roles["gold"] = {"gold": "gold (stated)"}
    if mapping.kind != "table":
        return
    if "gold" not in {*roles, *mapping.stated} and len(mapping.columns("rater")) < 2:
        _guess_gold(mapping, options)
    if "gold" not in {*roles, *mapping.stated} and "rater" not in {*roles, *mapping.stated}:
        own = [name for name in mapping.unused() if _OWN_LABEL.fullmatch(name) and _is_labels(mapping, name, 10)]
        roles |= {"rater": dict(zip(own, own, strict=True))} if len(own) > 1 else {}
    if "rater" in roles and "gold" not in roles and ("rater" in mapping.stated or len(roles["rater"]) > 1):
        roles["gold"] = {column: column for column in roles.pop("rater").values()}
        mapping.by_rater = True
    elif len(roles.get("rater", ())) > 1:
        problem = "A column for each rater takes the place of the gold column."
        raise grid.error(problem, f"Add {mapped('gold')} (no column), or leave the raters unmapped.")


def rater_column(mapping: Mapping) -> str | None:
    """The column that may say who gave each row's gold."""
    if "gold" not in mapping.roles or mapping.by_rater or {"rater", "label_set"} & {*mapping.roles, *mapping.stated}:
        return None
    return next((name for name in mapping.unused() if _WHO.fullmatch(fold(name))), None)


def _guess_gold(mapping: Mapping, options: ImportOptions) -> None:
    roles, free = mapping.roles, {fold(name): name for name in mapping.unused()}
    most = _MOST_BESIDE_A_SCORE if "score" in roles else _MOST_LABELS
    found = [free[name] for name in _NAMES if name in free and _is_labels(mapping, free[name], most)]
    if not found:
        return
    if not roles.keys() & set(ANSWER_ROLES):
        # Beside a model's name, its tokens or its likely score, a label may well be its answer.
        hinted = any(re.fullmatch(HINTS["score"], name, re.I) for name in free.values())
        by_people = NAMED_FOR_GOLD.search(mapping.grid.stem) or any(map(_WHO.fullmatch, free))
        if (
            hinted
            or (options.model and not by_people)
            or roles.keys() & {"model", "confidence", "input_tokens", "cost", "latency_ms"}
        ):
            return
    likely = [name for name in found if "prediction" in roles or not _follows_the_answer(mapping, name, options)]
    if len(likely) != 1:
        problem = (
            f"Either of {quoted(found)} could be the gold."
            if likely
            else f"{found[0]!r} agrees with the scores in every row, so it could be the model's own verdict."
        )
        remedy = f"If it is the right answer, add {mapped('gold', found[0])}. If not, add {mapped('gold')} (no column)."
        raise mapping.grid.error(problem, remedy)
    roles["gold"] = {likely[0]: likely[0]}


def _is_labels(mapping: Mapping, column: str, most: int) -> bool:
    """Few words, lists of them, or shares of raters."""
    words = mapping.grid.distinct(mapping.cell(column), most=most + 1)
    shares = all(re.fullmatch(r"[01]?([.,]\d+)?|\[.*\]", word) for word in words)
    return bool(words) and (shares or len(words) <= most) and not any(word.startswith("{") for word in words)


def _follows_the_answer(mapping: Mapping, column: str, options: ImportOptions) -> bool:
    """Whether thresholds on some score, or the top option, would give just these labels. A gap speaks for a person."""
    grid, label = mapping.grid, mapping.cell(column)
    if grid.fetch("1", rf"WHERE row <= 1000 AND regexp_matches({label}, '^0?[.,]\d*[1-9]|^\[') LIMIT 1"):
        return False  # a share of raters, or a list
    if columns := mapping.roles.get("options"):
        cells = [grid.columns[name] for name in columns.values()]
        names, texts = (constant(columns), as_list(cells)) if len(cells) > 1 else values.entries(cells[0])
        numbers = f"list_transform({texts}, lambda cell: {values.number('cell')})"
        return not grid.count(f"{label} <> ({names})[list_position({numbers}, list_max({numbers}))]")
    for name in mapping.columns("score")[:10]:
        text = values.unless_among(grid.columns[name], options.missing_score)
        score = values.scaled(values.level_number(text, options.levels) if options.levels else text, options.scale)
        by = ", ".join(map(mapping.text, ("track", "question", "model")))
        ranges = f"""SELECT hash({by}) AS subject, {label} AS label, min({score}) AS low, max({score}) AS high
            FROM {grid.relation} WHERE {score} IS NOT NULL"""
        before = "PARTITION BY subject ORDER BY low, high ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW"
        overlaps = f"SELECT *, low <= max(high) OVER ({before}) AS overlaps_"
        queries = (  # the first rows nearly always settle it
            f"SELECT bool_or(label IS NULL OR overlaps_) FROM ({overlaps} FROM ({ranges} {rows} GROUP BY ALL))"
            for rows in ("AND row <= 2000", "")
        )
        if not any(grid.connection.execute(query).fetchall()[0][0] for query in queries):
            return True
    return False
