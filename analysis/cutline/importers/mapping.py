"""Which column plays which role: what the user said, then what the columns are named."""

import re

from cutline.importers import values
from cutline.importers.columns.case_ids import guess_group, in_key_order, settle_id
from cutline.importers.columns.counts import ask_about_counts, recognise_counts, settle_counts
from cutline.importers.columns.gold_column import rater_column, settle_gold
from cutline.importers.columns.mapping import ALIASES, ALSO_SLICES, Kind, Mapping, holds_objects
from cutline.importers.columns.stated import stated_columns
from cutline.importers.columns.times import first_time, is_count, read_times
from cutline.importers.columns.top_labels import top_label
from cutline.importers.grid import Grid, fold, quoted
from cutline.importers.options import ANSWER_ROLES, ROLES, ImportOptions, mapped
from cutline.policy.signals import VERSION_FIELDS
from cutline.schema.errors import InputError
from cutline.schema.options import Option

#: The first column with one of these names that reads as times is the time.
_TIME_NAMES = (
    *("time", "timestamp", "@timestamp", "datetime", "ts", "event_time", "start_time", "created_at", "created"),
    *("date", "day"),
)
#: Of those, the ones that may as well hold a duration, a counter, a weekday or a flag.
_LOOSE_TIME_NAMES = ("time", "ts", "start_time", "created", "day")
_WEIGHT = re.compile(
    r"weights?|wt|wgt|ipw|(.*\.)?(sampl(e|ing)|case|row|instance|example|importance|survey|traffic|freq(uency)?|"
    r"ip[sw]?|(inverse)?(propensity|probability))(weights?|wt)"
)
_PROBABILITY = ("probability", "probabilities", "prob", "probs", "proba")
_STEP_ROLES = ("track", "model", "split", "state", "version")
_TABLE_ONLY = ("question", "model", "score", "prediction", "top", "options", "confidence")


def map_columns(grid: Grid, options: ImportOptions) -> Mapping:
    stated = {role: stated_columns(grid, role, options.mapped(role)) for role, _ in options.map}
    stated |= {"id": {column: column for column in in_key_order(stated["id"].values())}} if "id" in stated else {}
    mapping = Mapping(grid, "table", {role: columns for role, columns in stated.items() if columns}, frozenset(stated))
    nested = [name for name in grid.columns if name.endswith(".answers")]
    mapping.envelope = nested[0].removesuffix("answers") if nested and not grid.find("answers") else ""
    mapping.kind = _kind(mapping) if not grid.tool else "systemone" if grid.responses else "table"
    _take_preset(mapping, options)
    recognise_counts(mapping)
    settled = {*stated, *mapping.roles}
    for role in ROLES:
        skipped = (
            role in _TABLE_ONLY if mapping.kind == "systemone" else mapping.kind == "steps" and role not in _STEP_ROLES
        )
        if role in ALSO_SLICES and role in mapping.roles and mapping.kind == "steps":
            raise grid.error(f"Agent steps take no {role}.", "Leave it unmapped, and it becomes a slice.")
        if role not in settled and not skipped and role not in ("time", "weight", "rater", "count", "highest"):
            _guess(mapping, role)
    if "time" not in settled and mapping.kind != "steps":
        _guess_time(mapping, options)
    if mapping.roles.keys() & {"count", "highest"}:
        settle_counts(mapping)
        if options.model and "model" in mapping.roles and "model" not in stated:
            mapping.roles.setdefault("version", mapping.roles["model"])
        return mapping
    _settle_guesses(mapping, options, settled)
    if mapping.kind != "steps":
        settle_gold(mapping, options)
        settle_id(mapping, rater_column(mapping))
        if "group" not in {*mapping.roles, *mapping.stated}:
            guess_group(mapping)
        if "weight" not in settled:
            _ask_about_weights(mapping)
        if "count" not in settled:
            ask_about_counts(mapping)
    return mapping


def _take_preset(mapping: Mapping, options: ImportOptions) -> None:
    """The roles that a tool's reader found. An answer column of the user's own takes the place of all the tool's."""
    grid, roles = mapping.grid, mapping.roles
    own = {*ANSWER_ROLES, "metrics", "top"} if roles.keys() & {"score", "options"} else set()
    for role, column in grid.preset.items():
        if role not in mapping.stated | own | {"metrics"}:
            roles[role] = {column: column}
    if "metrics" not in grid.preset:
        return
    prefix = grid.preset["metrics"] + "."
    columns = mapping.columns("score") if own or "score" in mapping.stated else grid.columns
    metrics = {column.removeprefix(prefix): column for column in columns if column.startswith(prefix)}
    if options.question and len(metrics) > 1:
        if options.question not in metrics:
            remedy = f"Give {Option('question')} one of {quoted(metrics, 30)}, or leave it out to import them all."
            raise grid.error(f"There is no metric {options.question!r}.", remedy)
        metrics = {options.question: metrics[options.question]}
    if metrics and (not own or all(column.startswith(prefix) for column in columns)):
        roles["score"] = {options.question or name: column for name, column in metrics.items()}
        mapping.by_metric = True


def _kind(mapping: Mapping) -> Kind:
    grid = mapping.grid
    if any(role in mapping.roles for role in ANSWER_ROLES):
        return "table"
    if grid.find("picks"):
        return "steps"
    if mapping.envelope or (grid.answers and grid.fetch("1", f"WHERE {grid.answers} IS NOT NULL LIMIT 1")):
        return "systemone"
    if holds_objects(grid, grid.get("answers")) or holds_objects(grid, grid.get("questions")):
        return "systemone"
    if any(grid.find(role) for role in ANSWER_ROLES):
        return "table"
    gold = mapping.raw("gold") if "gold" in mapping.roles else grid.get("gold", *ALIASES["gold"])
    all_failed = grid.find("answers") and not grid.count(f"{grid.get('answers')} IS NOT NULL")
    return "systemone" if all_failed or holds_objects(grid, gold) else "table"


def _guess(mapping: Mapping, role: str) -> None:
    taken = {column for other in mapping.roles for column in mapping.columns(other)}
    answered = role in ANSWER_ROLES and mapping.roles.keys() & set(ANSWER_ROLES)
    if answered and mapping.grid.tool:
        return
    # `y_pred` beside a score adds nothing, and `y_score` beside mapped answers is not wanted.
    names = [role, *(() if answered else ALIASES.get(role, ()))]
    is_response = mapping.kind == "systemone"
    if is_response and role == "version":
        names = [place + name for name in VERSION_FIELDS for place in dict.fromkeys((mapping.envelope, ""))]
    elif mapping.envelope and role not in ("id", "track", "state"):
        names += [mapping.envelope + name for name in names]
    found = [
        column for name in names if (column := mapping.grid.find(name)) and column not in taken | mapping.grid.hidden
    ]
    if found:
        several = ("input_tokens", "output_tokens", "latency_ms", "version", *(("ok", "error") if is_response else ()))
        spellings = found if role in several else found[:1]
        mapping.roles[role] = {column: column for column in spellings}


def _guess_time(mapping: Mapping, options: ImportOptions) -> None:
    """A column that is named for time and cannot be read is refused, unless a later one can."""
    grid, free, unread = mapping.grid, {fold(column): column for column in mapping.unused()}, []
    for name in _TIME_NAMES:
        if not (column := free.get(fold(name))) or not (first := first_time(grid, mapping.cell(column))):
            continue
        if name in _LOOSE_TIME_NAMES and (is_count(first) or re.fullmatch(r"\D*|[\d.]+ ?[a-zµ]{1,3}", first)):
            continue
        try:
            read_times(grid, mapping.cell(column), column, options.time_format)
        except InputError as error:
            unread.append(error)
        else:
            mapping.roles["time"] = {column: column}
            return
    if unread:
        raise unread[0]


def _ask_about_weights(mapping: Mapping) -> None:
    """Sampling weights that are left out give wrong figures, and so does a parcel's weight that is taken for one."""
    for column, text in mapping.unused().items():
        if _WEIGHT.fullmatch(fold(column)):
            [(lowest, highest)] = mapping.grid.fetch(f"min({values.number(text)}), max({values.number(text)})")
            if lowest != highest:
                raise mapping.grid.error(
                    f"{column!r} runs from {lowest:g} to {highest:g}, and could say how many cases of the traffic "
                    "each row stands for.",
                    f"If it does, add {mapped('weight', column)}. If not, add {mapped('weight')} (no column).",
                )


def _guess_probability(mapping: Mapping) -> None:
    """A `probability` for each class, in a list or as `proba_0` and `proba_1`; or one beside a yes/no prediction."""
    grid, roles, free = mapping.grid, mapping.roles, {fold(column): column for column in mapping.unused()}
    column = next((free[name] for name in _PROBABILITY if name in free), None)
    if grid.tool or {*roles, *mapping.stated} & {"score", "top", "options"}:
        return
    pairs = ([free.get(f"{name}{place}") for place in range(3)] for name in (*_PROBABILITY, "p"))
    second = next((one for zero, one, two in pairs if zero and one and not two), None)
    if not (column := column or second):
        return
    first = grid.distinct(f"CASE WHEN row <= 200 THEN {mapping.cell(column)} END", most=200)
    predictions = mapping.columns("prediction")
    labels = [
        mapping.cell(name) for name in (*predictions, *mapping.columns("gold"), *filter(None, [free.get("label")]))
    ]
    two_sided = all(values.is_yes_no(word) for text in labels for word in grid.distinct(text, most=5))
    if column == second:
        roles |= {"score": {column: column}} if two_sided else {}
    elif first and all(re.fullmatch(r"\[\s*[-+\d.e]+([\s,]+[-+\d.e]+)+\s*\]", text) for text in first):
        if "," not in first[0]:  # as NumPy prints a vector
            spaced = f"trim({grid.columns[column]}, '[] ')"
            grid.columns[column] = rf"to_json(TRY_CAST(regexp_split_to_array({spaced}, '\s+') AS DOUBLE[]))::VARCHAR"
        if two_sided and all(len(re.findall(r"[-+\d.e]+", text)) == 2 for text in first):
            grid.open_path(place := f"{column}.1")
            roles["score"] = {place: place}
        else:
            roles["options"] = {column: column}
    elif len(predictions) == 1 and two_sided and first:
        number, said_no = values.scaled(mapping.cell(column), "probability"), f"{values.yes_no(labels[0])} = 'false'"
        [(lowest, highest, noes)] = grid.fetch(f"min({number}), max({number}), count(*) FILTER ({said_no})")
        if lowest is not None and 0 <= lowest <= highest <= 1:
            roles["top" if lowest >= 0.5 and noes else "score"] = {column: column}


def _settle_guesses(mapping: Mapping, options: ImportOptions, stated: set[str]) -> None:
    """Take back the guesses that the rest of the file speaks against."""
    roles, grid = mapping.roles, mapping.grid

    def drop(role: str) -> dict[str, str]:
        return roles.pop(role, {}) if role not in stated else {}

    if mapping.kind != "table":
        return
    if "options" in roles and "options" not in stated and not holds_objects(grid, mapping.raw("options")):
        drop("options")  # the names of the options, not their probabilities
    if stated & {"options", "top"} & roles.keys() or len(mapping.columns("prediction")) > 1:
        drop("score")
    if "score" in stated and "score" in roles:
        drop("options")
        drop("prediction")
    if "ok" in roles and "error" not in roles and not roles.keys() & set(ANSWER_ROLES):
        drop("ok")
    if "qrel" in grid.stem.lower() and "gold" not in {*roles, *stated} and (judged := drop("score")):
        roles["gold"] = judged  # BEIR's judgements call the relevance `score`
    _guess_probability(mapping)
    if "question" in roles and "question" not in stated and _is_text(mapping):
        columns = drop("question")
        roles.setdefault("state", columns)
        grid.note("question_text", f"{quoted(columns)} differs from row to row, so it is read as the cases' text.")
    if (
        len(roles.get("score", ())) == 1
        and not (grid.tool or mapping.by_metric)
        and not roles.keys() & {"prediction", "top", "options"}
    ):
        _settle_top_label(mapping, options)
    if options.model and "model" in roles and "version" not in roles and "model" not in stated:
        roles["version"] = roles["model"]


def _is_text(mapping: Mapping) -> bool:
    """A `question` column names questions if a case has several, or many cases share each. Else it is their text."""
    text, case = mapping.raw("question"), mapping.text("id") if "id" in mapping.roles else "row"
    worded = f"length({text}) > 40 OR regexp_matches({text}, '\\S+ +\\S+ +\\S|[?\uff1f]\\s*$')"
    [(count, cases, pairs, prose)] = mapping.grid.fetch(
        f"count(DISTINCT {text}), count(DISTINCT {case}), count(DISTINCT hash({case}, {text})), avg(({worded})::INT)"
    )
    if count > 200:
        return True
    if count < 2 or pairs > cases:
        return False
    return bool((count > 10 or cases < 30 * count) if prose > 0.5 else count == cases >= 10)


def _settle_top_label(mapping: Mapping, options: ImportOptions) -> None:
    """A score that belongs to the predicted label is read as such where that is plain, and otherwise refused."""
    grid, score = mapping.grid, mapping.columns("score")[0]
    if "prediction" in mapping.stated or not (top := top_label(mapping, score, options.scale)):
        return
    as_top, as_score = f"{mapped('prediction', top.column)} {mapped('top', score)}", mapped("score", score)
    found = f"{score!r} looks like the probability of the label in {top.column!r}, not of yes"
    if "score" in mapping.stated:
        grid.note("top_label", f"{found}. If it is, use {as_top} instead.")
    elif top.certain:
        mapping.roles["prediction"], mapping.roles["top"] = {top.column: top.column}, mapping.roles.pop("score")
        grid.note("top_label", f"{found}, and is read as that. If it is the probability of yes, add {as_score}.")
    else:
        raise grid.error(f"{found}.", f"If it is, add {as_top}. If it is the probability of yes, add {as_score}.")
