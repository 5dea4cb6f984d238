"""What tables and System One files share: a row's case, its request, and keeping each key to one row."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from cutline.importers import values
from cutline.importers.cells import WIDE, as_list
from cutline.importers.columns.float32 import respelled_text
from cutline.importers.columns.mapping import Mapping
from cutline.importers.columns.times import read_times
from cutline.importers.grid import Check, Grid, quoted, stage
from cutline.importers.options import ImportOptions, mapped
from cutline.importers.values import ABSENT, NULL
from cutline.schema.engine import identifier
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.tables import BASE_VARIANT, DEFAULT_LABELS, KEYS

_PAYLOADS = {
    "answers": "p, raw, choice, options, probabilities",
    "labels": "gold, gold_alt",
    "questions": "type, options",
    "steps": "action, picks, correct, risk, fallback_correct",
}
_UNITS = dict.fromkeys(("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens"), "tokens")
_UNITS |= {"cost": r"\$|usd", "latency_ms": "ms"}


class Rows:
    """SQL fragments over a grid. `checks` gathers what must hold before any of them is trusted."""

    def __init__(self, mapping: Mapping, options: ImportOptions, scratch: Path) -> None:
        self.mapping, self.options, self.scratch, self.grid = mapping, options, scratch, mapping.grid
        self.checks: list[Check] = []
        self.constants: dict[str, str] = {}
        #: SELECTs of `row`, `model` and `written`: the text of each of the answers' numbers.
        self.numbers: list[str] = []
        self.numbered = "id" not in mapping.roles
        self.track = mapping.named("track", options.track, None)
        self.id = "row::VARCHAR" if self.numbered else mapping.text("id")
        self.key = f"row, {self.track}::VARCHAR AS track, {self.id} AS id"
        self.label_set = self.named("label_set", options.labels, DEFAULT_LABELS, option="labels")
        self.lower = str(options.lower_is_positive) if options.scale == "raw" else ABSENT
        if not self.numbered:
            self.require("id", f"Give every row an id, or number the rows with {Option('map', 'id=')} (no column).")
            self._check_rounding()

    def _check_rounding(self) -> None:
        """A spreadsheet shows a long number as 1.29964E+18, and saves what it shows."""
        cut_short = rf"row <= 1000 AND regexp_full_match({self.id}, '\d\.\d{{1,9}}E\+(1[1-9]|2\d)')"
        if self.grid.trimmed and (
            found := self.grid.fetch(f"row, {self.id}", f"WHERE {cut_short} ORDER BY row LIMIT 1")
        ):
            problem = f"The id {found[0][1]!r} was rounded by a spreadsheet, and no longer names one case."
            remedy = "Make the file again from the original, with the ids' column opened as text."
            raise self.grid.error(problem, remedy, row=found[0][0])

    @cached_property
    def one_row_a_case(self) -> bool:
        """Then no key of any table can repeat."""
        return self.numbered or not repeats(self.grid, f"SELECT {self.key} FROM {self.grid.relation}", "track, id")

    def named(self, role: str, stated: str | None, default: str, *, option: str = "") -> str:
        """As `Mapping.named`, noting the roles that have one value throughout."""
        if stated is not None or role not in self.mapping.roles:
            self.constants[role] = default if stated is None else stated
        return self.mapping.named(role, stated, default, option=option)

    def require(self, role: str, remedy: str) -> None:
        self.checks.append(Check(f"{self.mapping.text(role)} IS NULL", "''", f"The row has no {role}.", remedy))

    def model(self) -> str:
        if "model" in self.mapping.roles and not self.options.model:
            self.require("model", f"Name the model in every row, or for the whole file with {Option('model')}.")
        return self.named("model", self.options.model, self.grid.stem)

    def request(self, *, fractions: list[str]) -> str:
        """The request's own columns. `fractions` are columns whose decimal mark is beyond doubt."""
        mapping = self.mapping
        amounts = [mapping.raw(role) for role in _UNITS if role in mapping.roles]
        comma = self.grid.trimmed and values.uses_decimal_comma(self.grid, fractions=fractions, amounts=amounts)
        columns = {
            role: values.amount(mapping.raw(role), role, self.checks, decimal_comma=comma, unit=unit)
            for role, unit in _UNITS.items()
            if role in mapping.roles
        }
        columns |= {
            "variant": self.named("variant", self.options.variant, BASE_VARIANT),
            "version": mapping.text("version") if "version" in mapping.roles else ABSENT,
            "request": "row",
        }
        return ", ".join(f"{sql} AS {name}" for name, sql in columns.items())

    def score_text(self, cell: str, *, missing: str = "NULL") -> str:
        """A score's cell as the text of a number, where the options say how. `missing` stands for no score."""
        text = values.unless_among(cell, self.options.missing_score, missing)
        if self.options.levels:
            return values.level_number(text, self.options.levels)
        return respelled_text(text, self.options.float32)

    def score_checks(self, text: str, name: str, *, value: str = "") -> list[Check]:
        """For a `score_text`."""
        if not (levels := self.options.levels):
            return values.probability_checks(text, name, self.options.scale, value=value)
        odd = f"starts_with({text}, '{values.NO_LEVEL}')"
        remedy = f"Add it to {Option('levels')} or, if it stands for no score, add {Option('missing_score', 'VALUE')}."
        return [Check(odd, f"({text})[2:]", f"{name} is {{}}, which is none of {quoted(levels)}.", remedy)]

    def gold(self, text: str) -> str:
        """Null where the user says that a value means no label."""
        missing = self.options.missing
        return f"CASE WHEN NOT {values.among(text, missing)} THEN {text} END" if missing else text

    def cases(self, slices: dict[str, str], *, declared: bool) -> str | None:
        """One row a case. A field that differs among a case's rows belongs to the answers, and is no slice."""
        fields = {name: self.mapping.text(name) for name in ("group", "split")} | {"state": self.mapping.raw("state")}
        typed = self._time_and_weight()
        slices = self.grid.having(slices, "{} IS NOT NULL".format)
        present = [sql for sql in (*fields.values(), *map(self.mapping.raw, typed)) if sql != NULL]
        if not present and not slices:
            return None
        filled = f"list_count({as_list([*present, *slices.values()])}) > 0"
        if len(slices) <= WIDE:
            filled = f"coalesce({', '.join([*present, *slices.values()])}) IS NOT NULL"
        source, row, cells = f"{self.grid.relation} WHERE {filled}", self.key, ""
        if not self.one_row_a_case:
            slices = self._steady(fields | typed, slices)
            fields = {name: f"any_value({sql})" for name, sql in fields.items()}
            typed = {name: f"min({sql})" for name, sql in typed.items()}
            if len(slices) > WIDE:  # the fullest row stands for all
                cells = f"arg_max({as_list(slices.values())}, list_count({as_list(slices.values())}))"
            else:
                slices = {name: f"any_value({sql})" for name, sql in slices.items()}
            source, row = f"{source} GROUP BY 2, 3", f"min(row) AS {self.key}"
        listed = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in (fields | typed).items())
        return f"SELECT {row}, {declared} AS declared, {listed}, {values.slices(slices, cells)} AS slices FROM {source}"

    def _time_and_weight(self) -> dict[str, str]:
        """Those of the two that the file has. A case with several rows takes its earliest time."""
        mapping, found = self.mapping, {}
        if "time" in mapping.roles:
            found["time"] = read_times(
                self.grid, mapping.text("time"), mapping.columns("time")[0], self.options.time_format
            )
        if "weight" in mapping.roles:
            text, column, checks = mapping.raw("weight"), mapping.columns("weight")[0], list[Check]()
            scores = [self.grid.columns[name] for name in mapping.columns("score")]
            comma = self.grid.trimmed and values.uses_decimal_comma(self.grid, fractions=scores, amounts=[text])
            found["weight"] = values.amount(text, column, checks, decimal_comma=comma, unit="")
            remedy = "Give every row a weight of 0 or more; 1 is an ordinary case."
            empty = Check(values.is_missing(text), "''", f"The row has no weight in {column}.", remedy)
            self.grid.refuse([empty, replace(checks[0], remedy=remedy)])
        return found

    def _steady(self, fields: dict[str, str], slices: dict[str, str]) -> dict[str, str]:
        watched = [fields["group"], fields["split"], fields.get("weight", NULL)]
        watched += slices.values() if len(slices) <= WIDE else ()
        hashed = [f"hash({sql})) FILTER ({sql} IS NOT NULL)" for sql in watched]
        varies = ", ".join(f"min({h} <> max({h} AS v{index}" for index, h in enumerate(hashed))
        per_case = (
            f"SELECT {self.track}, {self.id}, min(row) AS first, {varies} FROM {self.grid.relation} GROUP BY 1, 2"
        )
        firsts = ", ".join(f"min(first) FILTER (v{index})" for index in range(len(watched)))
        group, split, weight, *others = self.grid.connection.execute(f"SELECT {firsts} FROM ({per_case})").fetchall()[0]
        for role, row in (("group", group), ("split", split), ("weight", weight)):
            if row:
                remedy = f"Give each case its own id, or leave the column out with {mapped(role)} (no column)."
                raise self.grid.error(f"This case has another {role} in a later row.", remedy, row=row)
        if len(slices) > WIDE:
            listed = as_list(slices.values())
            cells = f"SELECT {self.key}, unnest({listed}) AS cell, unnest(range({len(slices)})) AS place"
            query = f"FROM ({cells} FROM {self.grid.relation}) GROUP BY track, id, place HAVING min(cell) <> max(cell)"
            places = {place for (place,) in self.grid.connection.execute(f"SELECT DISTINCT place {query}").fetchall()}
            others = [place in places for place in range(len(slices))]
        if varying := dict.fromkeys(name for name, differs in zip(slices, others, strict=True) if differs):
            self.grid.note("not_a_slice", f"left out {quoted(varying)}, which differ among the rows of one case.")
        return {name: sql for name, sql in slices.items() if name not in varying}

    def staged(self, select: str) -> str:
        """Work a SELECT out once, where it would otherwise be repeated by each later step."""
        inner = stage(self.grid.connection, self.scratch, f"SELECT * RENAME (row AS source_row) FROM ({select})")
        return f"SELECT * EXCLUDE (row) RENAME (source_row AS row) FROM {inner}"


def repeats(grid: Grid, select: str, keys: str) -> bool:
    query = f"SELECT count(*) > count(DISTINCT hash({keys})) FROM ({select})"
    return bool(grid.connection.execute(query).fetchall()[0][0])


def unique(grid: Grid, table: str, select: str) -> str:
    """One row a key: a success replaces a failure, copies collapse, and rows that disagree are refused."""
    keys = ", ".join(map(identifier, KEYS[table]))
    if not repeats(grid, select, keys):
        return select
    usable = "error IS NULL" if table == "answers" else "true"
    repeated = f"hash({keys}) IN (SELECT hash({keys}) FROM ({select}) GROUP BY 1 HAVING count(*) > 1)"
    if table in _PAYLOADS:
        payload = f"hash({_PAYLOADS[table]})"
        clashes = grid.connection.execute(f"""
            SELECT arg_min(row, {payload}), arg_max(row, {payload}), {keys}
            FROM ({select}) WHERE {usable} AND {repeated}
            GROUP BY {keys} HAVING min({payload}) <> max({payload}) ORDER BY min(row) LIMIT 1""").fetchall()
        if clashes:
            raise _clash(grid, table, sorted(clashes[0][:2]), dict(zip(KEYS[table], clashes[0][2:], strict=True)))
    return f"""
        FROM ({select}) WHERE NOT {repeated} UNION ALL
        (FROM ({select}) WHERE {repeated}
         QUALIFY row_number() OVER (PARTITION BY {keys} ORDER BY NOT {usable}, row DESC) = 1)"""


def _clash(grid: Grid, table: str, rows: list[int], key: dict[str, object]) -> InputError:
    what = {"answers": "answers", "labels": "gold labels", "questions": "questions", "steps": "steps"}[table]
    subject = ", ".join(f"{name} {value!r}" for name, value in key.items() if value not in (None, "", "base", "gold"))
    remedies = {
        "answers": (
            f"Keep one, or say what tells them apart: {Option('map', 'model=COLUMN')}, or likewise the question "
            "or, for repeats and epochs, the variant."
        ),
        "labels": (
            f"Keep one or, if several people labelled the case, name their column with {mapped('rater', 'COLUMN')}."
        ),
    }
    places = " and ".join(map(grid.place, rows))
    problem = f"Two different {what} for {subject}, on {places}, are ambiguous."
    return InputError(problem, remedy=remedies.get(table, "Keep one."), file=grid.name)
