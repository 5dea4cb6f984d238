"""The exported file: a versioned list of named rules."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn

from .deciding import decide
from .decision import Decision, Request
from .fields import PolicyError, only, typed
from .rule import Rule
from .upgrades import upgraded
from .validation import problems, slips

if TYPE_CHECKING:
    from datetime import datetime

FORMAT, VERSION = "cutline-policy", 3


@dataclass(frozen=True)
class Policy:
    rules: tuple[Rule, ...]

    def __post_init__(self) -> None:
        names: set[str] = set()
        for rule in self.rules:
            _refuse(rule, "another rule has its name" if rule.name in names else next(problems(rule), None))
            names.add(rule.name)

    def __repr__(self) -> str:
        names = ", ".join(rule.name for rule in self.rules[:5]) + ", ..." * (len(self.rules) > 5)
        return f"<Policy: {names or 'no rules'}>"

    def decide(
        self,
        response: object,
        *,
        rule: str | None = None,
        track: str | None = None,
        question: str | None = None,
        kind: str | None = None,
        model: str | None = None,
        allow_new_versions: bool = False,
        slice: object = None,
    ) -> Any:
        """The `Decision` of one rule on a parsed response. Give as much of the rule's description as picks it out.

        A list, array or series of scores gives a list of decisions, as `decide_all` does. A response that is missing,
        failed or malformed, or that states a version not seen in tuning, never raises: it gets the cautious action.
        """
        chosen = self.rule(rule, track=track, question=question, kind=kind, model=model)
        if (scores := _as_scores(response)) is None:
            return decide(chosen, Request(response, track, model, allow_new_versions, slice))
        return self.decide_all(
            scores, rule=chosen.name, track=track, model=model, allow_new_versions=allow_new_versions, slice=slice
        )

    def decide_all(
        self,
        responses: Iterable[object],
        *,
        rule: str | None = None,
        track: str | None = None,
        question: str | None = None,
        kind: str | None = None,
        model: str | None = None,
        allow_new_versions: bool = False,
        slice: object = None,
    ) -> list[Decision]:
        """`decide` for each of some responses or scores. `slice` is one value, or one for each."""
        chosen, given = self.rule(rule, track=track, question=question, kind=kind, model=model), list(responses)
        slices = list(slice) if isinstance(slice, Iterable) and not isinstance(slice, str) else [slice] * len(given)
        if len(slices) != len(given):
            raise PolicyError(f"There are {len(given)} responses and {len(slices)} slices.")
        return [
            decide(chosen, Request(response, track, model, allow_new_versions, own))
            for response, own in zip(given, slices, strict=True)
        ]

    def record(
        self,
        response: object,
        *,
        action: str | None = None,
        id: object = None,
        time: "datetime | None" = None,
        fields: Mapping[str, object] | None = None,
        rule: str | None = None,
        track: str | None = None,
        question: str | None = None,
        kind: str | None = None,
        model: str | None = None,
        allow_new_versions: bool = False,
        slice: object = None,
    ) -> dict[str, Any]:
        """What `decide` makes of one response, as a line of JSON for `cutline import`.

        `action` is what the service did, `id` names the case, and `fields` are further columns.
        """
        from .records import record

        chosen = self.rule(rule, track=track, question=question, kind=kind, model=model)
        request = Request(response, track, model, allow_new_versions, slice)
        return record(chosen, request, action=action, id=id, time=time, fields=fields)

    def sql(
        self,
        dialect: str,
        *,
        rule: str | None = None,
        columns: Mapping[str, str] | None = None,
        model: str | None = None,
    ) -> str:
        """One expression that gives a rule's action. `columns` maps what it reads; `model` picks a later stage."""
        from .targets.sql import to_sql

        return to_sql(self.rule(rule, model=model), dialect, columns, model)

    def vectors(self) -> dict[str, Any]:
        """The policy, with cases that test a port of the runtime and the decision for each."""
        from .targets import vectors

        cases = [vector for rule in self.rules for vector in vectors.vectors_of(rule)]
        policy = json.loads(self.dumps(slim=True))
        return {"format": vectors.FORMAT, "version": vectors.VERSION, "policy": policy, "vectors": cases}

    def rule(self, name: str | None = None, **description: str | None) -> Rule:
        """The one rule that `matching` finds."""
        found = self.matching(name, **description)
        if len(found) == 1:
            return found[0]
        asked = ", ".join(f"{key} {value!r}" for key, value in {"name": name, **description}.items() if value)
        names = ", ".join(repr(rule.name) for rule in found or self.rules)
        problem = "Several rules match" if found else "No rule matches"
        raise PolicyError(f"{problem}{asked and ' '}{asked}. Name one of: {names}.")

    def matching(
        self,
        name: str | None = None,
        *,
        track: str | None = None,
        question: str | None = None,
        kind: str | None = None,
        model: str | None = None,
    ) -> list[Rule]:
        return [
            rule
            for rule in self.rules
            if name in (None, rule.name)
            and (track is None or track in rule.tracks)
            and question in (None, rule.question)
            and kind in (None, rule.kind)
            and (model is None or any(model == own.name for own in rule.models))
        ]

    @property
    def version(self) -> int:
        """That of the file format that it is written in."""
        return VERSION

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": self.version, "rules": [rule.to_json() for rule in self.rules]}

    def dumps(self, *, slim: bool = False) -> str:
        """`slim` keeps only what the runtime reads, a line for each field, so that a change is a line of a diff."""
        if slim:
            fields = (
                ",\n".join(
                    f"    {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in rule.slim().items()
                )
                for rule in self.rules
            )
            rules = ", ".join(f"{{\n{lines}\n  }}" for lines in fields)
            return f'{{\n  "format": "{FORMAT}",\n  "version": {self.version},\n  "rules": [{rules}]\n}}\n'
        return json.dumps(self.to_json(), indent=2, allow_nan=False) + "\n"

    @classmethod
    def from_json(cls, document: object) -> "Policy":
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise PolicyError("This is not a Cutline policy. Export one from Cutline.")
        if document.get("version") not in range(1, VERSION + 1):
            found = document.get("version")
            problem = f"This policy has version {found!r}, and this Cutline reads up to {VERSION}."
            raise PolicyError(f"{problem} Upgrade Cutline.")
        only(document, ("format", "version", "rules"), "A policy")
        records = typed(document.get("rules"), list, "rules")
        policy = cls(tuple(map(Rule.from_json if document["version"] == VERSION else read_rule, records)))
        for rule, record in zip(policy.rules, records, strict=True):
            _refuse(rule, next(slips(rule), None))
            if document["version"] == VERSION and record.get("table") != (rule.table and rule.table.to_json()):
                _refuse(
                    rule, "its table is not that of its kind and options, so runtimes would differ. Export it again"
                )
        return policy

    @classmethod
    def loads(cls, text: str | bytes) -> "Policy":
        try:
            document = json.loads(text, parse_constant=_not_strict)
        except (ValueError, RecursionError) as error:
            raise PolicyError(f"This is not a policy in strict JSON: {error}.") from error
        return cls.from_json(document)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Policy":
        try:
            with open(path, "rb") as file:  # noqa: PTH123 (pathlib would double the import time)
                return cls.loads(file.read())
        except OSError as error:
            raise PolicyError(f"{path}: {error.strerror}.") from error
        except PolicyError as error:
            raise PolicyError(f"{path}: {error}") from error


def read_rule(record: object) -> Rule:
    """A rule as any release saved it."""
    rule = Rule.from_json(record)
    return rule if isinstance(record, dict) and "table" in record else upgraded(rule)


def _refuse(rule: Rule, problem: str | None) -> None:
    if problem:
        raise PolicyError(f"Rule {rule.name!r} cannot be run: {problem}.")


def _as_scores(given: Any) -> list[object] | None:
    """The items of a flat sequence of numbers. Any other list is one malformed response."""
    if isinstance(given, dict | Real):
        return None
    if len(shape := getattr(given, "shape", ())) > 1:
        raise PolicyError(f"These scores have the shape {shape}. Give one column, the score of yes.")
    if shape:
        return list(given)
    is_flat = isinstance(given, list | tuple) and all(item is None or isinstance(item, Real) for item in given)
    return list(given) if is_flat and any(item is not None for item in given) else None


def _not_strict(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")
