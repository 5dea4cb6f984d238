"""The exported file: a versioned list of named rules."""

import json
import os
from dataclasses import dataclass
from typing import Any, NoReturn

from .decision import Decision, Request
from .fields import PolicyError, typed
from .kinds import KINDS
from .rule import Rule
from .served import Unusable

FORMAT, VERSION = "cutline-policy", 2


@dataclass(frozen=True)
class Policy:
    rules: tuple[Rule, ...]

    def __post_init__(self) -> None:
        names: set[str] = set()
        for rule in self.rules:
            if rule.kind not in KINDS:
                known = ", ".join(KINDS)
                raise PolicyError(f"Rule {rule.name!r} has the unknown kind {rule.kind!r}. This version runs {known}.")
            problem = "another rule has its name" if rule.name in names else KINDS[rule.kind].problem(rule)
            if problem:
                raise PolicyError(f"Rule {rule.name!r} cannot be run: {problem}.")
            names.add(rule.name)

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
    ) -> Decision:
        """Apply one rule to a parsed response. Give as much of the rule's description as picks it out.

        A response that is missing, failed or malformed, or that states a version not seen in tuning, never raises:
        it gets the rule's cautious action.
        """
        chosen = self.rule(rule, track=track, question=question, kind=kind, model=model)
        runner = KINDS[chosen.kind]
        try:
            return runner.decide(chosen, Request(response, track, model, allow_new_versions))
        except Unusable as cause:
            return Decision(runner.cautious_action, str(cause), chosen.name, cautious=True)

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
        """The oldest version of the format that holds these rules, so that an older runtime refuses only if it must."""
        return max((2 if rule.raw else KINDS[rule.kind].version(rule) for rule in self.rules), default=1)

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": self.version, "rules": [rule.to_json() for rule in self.rules]}

    def dumps(self) -> str:
        return json.dumps(self.to_json(), indent=2, allow_nan=False) + "\n"

    @classmethod
    def from_json(cls, document: object) -> "Policy":
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise PolicyError("This is not a Cutline policy. Export one from Cutline.")
        if document.get("version") not in range(1, VERSION + 1):
            found = document.get("version")
            problem = f"This policy has version {found!r}, and this Cutline reads up to {VERSION}."
            raise PolicyError(f"{problem} Upgrade Cutline.")
        return cls(tuple(map(Rule.from_json, typed(document.get("rules"), list, "rules"))))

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


def _not_strict(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")
