"""The roles that a file's columns have, and the names that mean a role."""

from dataclasses import dataclass, field
from typing import Literal

from cutline.importers.grid import Grid, fold, quoted
from cutline.importers.options import ROLES
from cutline.importers.values import NULL, trimmed
from cutline.schema.engine import literal
from cutline.schema.options import Option

Kind = Literal["table", "systemone", "steps"]

#: Other names that can only mean one role.
ALIASES = {
    "id": ("case_id",),
    "gold": ("expect", "gold_label", "ground_truth", "true_label", "y_true", "y_test"),
    "score": ("y_score", "y_scores", "y_prob", "y_proba", "y_pred_proba", "y_pred_prob"),
    "prediction": ("y_pred",),
    "input_tokens": ("usage.input_tokens", "usage.prompt_tokens", "prompt_tokens"),
    "output_tokens": ("usage.output_tokens", "usage.completion_tokens", "completion_tokens"),
    "cached_tokens": ("usage.prompt_tokens_details.cached_tokens",),
    "cost": ("usage.cost",),
    "latency_ms": ("ms",),
    "state": ("text",),
}
#: Names that often mean a role, but not always. They are suggested.
HINTS = {
    "gold": r"gold|label|labels|target|truth|ground_truth|relevance|actual|expected\w*|outcome|y|class|human\w*|is_\w+",
    "score": r"p|prob\w*|p_(yes|true|pos\w*)|\w+[._](score|prob|proba|probability|p)",
    "prediction": r"pred|predicted|pred(icted)?[_ ](label|class)|y_pred|verdict|choice|answer",
    "model": r"system|model[_ ]name",
    "state": r"prompt|input|content|message",
}
#: Roles whose columns stay slices as well.
ALSO_SLICES = ("time", "weight")
#: Folded names that mark a header row.
KNOWN_NAMES = {fold(name) for name in (*ROLES, *(alias for names in ALIASES.values() for alias in names), "label")}


@dataclass
class Mapping:
    """`roles` gives each role's columns, under the name that a pattern's star or the column itself gives them."""

    grid: Grid
    kind: Kind
    roles: dict[str, dict[str, str]] = field(default_factory=dict)
    stated: frozenset[str] = frozenset()  # the roles that were not guessed
    guessed_id: str | None = None  # a column such as `ticket_id`, which stays a slice as well; several are joined by +
    guessed_group: bool = False  # from a column such as `user_id`, which stays a slice as well
    by_metric: bool = False  # the score columns are a tool's metrics, each a question
    by_rater: bool = False  # the gold columns are one question's, each from a rater
    envelope: str = ""  # what stands before `answers`, where each response is nested in its record

    def columns(self, role: str) -> list[str]:
        return list(self.roles.get(role, {}).values())

    def raw(self, role: str) -> str:
        """SQL for the role's text; a role with several spellings takes the first that has a value."""
        return _first_present([self.grid.columns[column] for column in self.columns(role)])

    def text(self, role: str) -> str:
        """As `raw`, without blanks around it."""
        if role == "id" and len(self.columns(role)) > 1:
            return self.key(self.columns(role))
        return _first_present([self.cell(column) for column in self.columns(role)])

    def key(self, columns: list[str]) -> str:
        """SQL for the id that several columns give together. A long text stands as its digest."""
        short = (f"CASE WHEN length({c}) > 64 THEN left(md5({c}), 16) ELSE {c} END" for c in map(self.cell, columns))
        return "(" + " || '/' || ".join(short) + ")"

    def cell(self, column: str) -> str:
        """SQL for one column's text, without blanks around it."""
        return self.grid.columns[column] if self.grid.trimmed else trimmed(self.grid.columns[column])

    def named(self, role: str, stated: str | None, default: str | None, *, option: str = "") -> str:
        """A flag wins over the column, and the column over the default."""
        if stated is None:
            return f"coalesce({self.text(role)}, {literal(default)})"
        if role in self.roles and len(found := self.grid.distinct(self.text(role), most=9)) > 1:
            self.grid.note(
                "overridden", f"{Option(option or role, stated)} applies to all rows, which name {quoted(found)}."
            )
        return literal(stated)

    def unused(self, *also_used: str) -> dict[str, str]:
        """The columns left over, which become slices. An object is represented by its fields."""
        used = {column for role in self.roles if role not in ALSO_SLICES for column in self.columns(role)}
        used -= set(self.columns("group") if self.guessed_group else ())
        used = (
            (used - set(self.columns("id") if self.guessed_id or len(self.columns("id")) > 1 else ()))
            | self.grid.hidden
            | set(self.grid.preset.values())
        )
        taken = tuple(f"{column}." for column in used)
        parents = {column.rpartition(".")[0] for column in self.grid.columns}
        own = {fold(self.envelope + name) for name in also_used}
        return {
            name: sql
            for name, sql in self.grid.columns.items()
            if name not in used and name not in parents and not name.startswith(taken)
            if not own or not {fold(name), fold(name.rpartition(".")[0])} & own
        }


def _first_present(texts: list[str]) -> str:
    return f"coalesce({', '.join(texts)})" if len(texts) > 1 else next(iter(texts), NULL)


def holds_objects(grid: Grid, text: str) -> bool:
    return text != NULL and bool(grid.fetch("1", f"WHERE starts_with({text}, '{{') AND json_valid({text}) LIMIT 1"))
