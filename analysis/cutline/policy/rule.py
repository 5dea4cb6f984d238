"""One saved choice, and its JSON form."""

import json
import zlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from .calibrator import Calibrator
from .fields import PolicyError, number, only, text_or_none, texts, typed
from .presets import PRESETS, Shape
from .served import FULL, SCALES, SHORT
from .signals import SIGNALS, Reading
from .table import Table

#: In JSON, the threshold that nothing reaches: flag nothing, accept nothing. In Python it is None.
NEVER = "never"
#: In `options.reading`, which raw scores mean yes.
DIRECTIONS = {"higher": 1, "lower": -1}
_SLIM_FIELDS = (
    *("name", "kind", "tracks", "question", "question_type", "where", "models"),
    *("positive", "signal", "calibrator", "thresholds", "options", "table"),
)
#: A filter on one of these says which cases a rule was tuned on, and not where it applies.
_TUNING_FILTERS = ("split", "version", "@since", "@until")
#: No decision reads these.
TUNING_OPTIONS = ("assumptions", "searched", "scope_from")


@dataclass(frozen=True)
class Model:
    name: str
    versions: tuple[str, ...] = ()  # the served versions seen in tuning


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What to decide (`kind` to `options`), and why (`target` to `data`). `docs/policy.md` describes each field."""

    name: str
    kind: str
    tracks: tuple[str, ...]
    question: str | None = None  # None: the response's only answer
    question_type: str | None = None
    labels: str | None = None
    where: tuple[tuple[str, str], ...] = ()
    models: tuple[Model, ...]
    positive: str | None = None
    signal: str = "score"
    calibrator: Calibrator | None = None
    thresholds: dict[str, float | None]
    options: dict[str, Any] = field(default_factory=dict)
    target: dict[str, Any] = field(default_factory=dict)
    evidence: dict[str, Any] = field(default_factory=dict)
    certificate: dict[str, Any] | None = None
    data: dict[str, Any] = field(default_factory=dict)

    @property
    def slot(self) -> tuple[str, tuple[str, ...], str | None]:
        """A policy holds one rule for each slot."""
        return self.kind, self.tracks, self.question

    @cached_property
    def table(self) -> Table | None:
        """What it does, in the terms that a runtime reads; None for an agent's steps."""
        preset, models = PRESETS.get(self.kind), tuple(model.name for model in self.models)
        return preset.table(Shape(models, self.thresholds, self.options)) if preset else None

    @cached_property
    def detectors(self) -> tuple["Rule", ...]:
        """Each of `options.parts`, as a flag rule of its own."""
        return tuple(
            replace(
                self,
                kind="flag",
                question=part["question"],
                question_type=part["question_type"],
                positive=part["positive"],
                models=tuple(model for model in self.models if model.name == part["model"]),
                thresholds={"flag": self.thresholds.get(part["name"])},
                options={"reading": part.get("reading", {})},
            )
            for part in self.options.get("parts", ())
        )

    def is_raw(self, threshold: str) -> bool:
        """Whether the threshold of this name is in a raw score's own units."""
        if self.table is None or self.calibrator or not any(cut.uses(threshold) for cut in self.table.cuts):
            return False
        cut = self.table.cut_of(threshold)
        reader = self if cut.detector is None else self.detectors[cut.detector]
        return any(model == self.models[cut.model].name for model, _ in reader.raw)

    @cached_property
    def scope(self) -> dict[str, list[str]]:
        """By field, the values that a case must have for the rule to apply."""
        scope: dict[str, list[str]] = {}
        for name, value in self.where:
            if name not in _TUNING_FILTERS:
                scope.setdefault(name, []).append(value)
        return scope

    @cached_property
    def applies_to(self) -> dict[str, list[str]]:
        """`scope`, after the tracks."""
        return {"track": list(self.tracks)} | self.scope

    @cached_property
    def readings(self) -> dict[tuple[str | None, str], Reading]:
        """By track and model; and under no track, where all the tracks read the model alike."""
        facts, readings = self.options.get("reading", {}), dict[tuple[str | None, str], Reading]()
        for model in self.models:
            own = {track: Reading.of(facts.get(track, {}), model.name) for track in self.tracks}
            readings |= {(track, model.name): reading for track, reading in own.items()}
            if len(set(own.values())) == 1:
                readings[None, model.name] = own[self.tracks[0]]
        return readings

    @property
    def raw(self) -> list[tuple[str, str]]:
        """The models whose scores are in their own units, each with the direction that means yes."""
        stated = (facts.get("raw", {}) for facts in self.options.get("reading", {}).values())
        return sorted({pair for by_model in stated for pair in by_model.items()})

    @property
    def fingerprint(self) -> str:
        """A checksum of what the rule does and promises. It shows an edit; it is no defence against forgery."""
        numbers = [
            {name: float(value) if isinstance(value, int | float) else value for name, value in named.items()}
            for named in (self.thresholds, self.target)
        ]
        calibrator, models = self.calibrator and self.calibrator.to_json(), [model.name for model in self.models]
        decisive = [self.kind, self.question, models, self.positive, self.signal, calibrator, *numbers, *self.raw]
        decisive += [self.options[key] for key in ("by", "parts", "at_least") if key in self.options]
        return f"{zlib.crc32(json.dumps(decisive, sort_keys=True).encode()):08x}"

    @property
    def edited(self) -> bool:
        """Whether it was changed after its evidence was gathered. Files that record neither fact cannot tell."""
        covered, recorded = (self.certificate or {}).get("thresholds"), self.data.get("fingerprint")
        return covered not in (None, self.thresholds) or recorded not in (None, self.fingerprint)

    @property
    def certified(self) -> bool:
        """Whether it has a certificate for exactly what it does. Only a workspace can tell if that still stands."""
        return self.certificate is not None and not self.edited and "withdrawn" not in self.certificate

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "tracks": list(self.tracks),
            "where": [{"field": name, "value": value} for name, value in self.where],
            "models": [{"name": model.name, "versions": list(model.versions)} for model in self.models],
            "calibrator": self.calibrator and self.calibrator.to_json(),
            "thresholds": {name: NEVER if value is None else value for name, value in self.thresholds.items()},
            "table": self.table and self.table.to_json(),
            "certified": self.certified,
        }

    def slim(self) -> dict[str, Any]:
        """`to_json` without the goal, the evidence and the defaults."""
        options = {key: value for key, value in self.options.items() if key not in TUNING_OPTIONS}
        where = [{"field": name, "value": value} for name, value in self.where if name in self.scope]
        record = self.to_json() | {"options": options, "where": where}
        return {key: record[key] for key in _SLIM_FIELDS if record[key] and (key, record[key]) != ("signal", "score")}

    @classmethod
    def from_json(cls, value: object) -> "Rule":
        record = typed(value, dict, "Each rule")
        only(record, (*(field.name for field in fields(cls)), "table", "certified"), "A rule")
        models = [typed(model, dict, "Each model") for model in typed(record.get("models"), list, "models")]
        where = [typed(test, dict, "Each filter") for test in typed(record.get("where", []), list, "where")]
        for model in models:
            only(model, ("name", "versions"), "A model")
        calibrator, certificate = record.get("calibrator"), record.get("certificate")
        rule = cls(
            name=typed(record.get("name"), str, "name"),
            kind=typed(record.get("kind"), str, "kind"),
            tracks=tuple(sorted(texts(record.get("tracks"), "tracks"))),
            question=text_or_none(record, "question"),
            question_type=text_or_none(record, "question_type"),
            labels=text_or_none(record, "labels"),
            where=tuple((typed(t.get("field"), str, "field"), typed(t.get("value"), str, "value")) for t in where),
            models=tuple(
                Model(typed(m.get("name"), str, "A model's name"), texts(m.get("versions", []), "versions"))
                for m in models
            ),
            positive=text_or_none(record, "positive"),
            signal=typed(record.get("signal", "score"), str, "signal"),
            calibrator=None if calibrator is None else Calibrator.from_json(calibrator),
            thresholds={
                name: None if threshold == NEVER else number(threshold, f"Threshold {name!r}")
                for name, threshold in typed(record.get("thresholds"), dict, "thresholds").items()
            },
            options=typed(record.get("options", {}), dict, "options"),
            target=typed(record.get("target", {}), dict, "target"),
            evidence=typed(record.get("evidence", {}), dict, "evidence"),
            certificate=None if certificate is None else typed(certificate, dict, "certificate"),
            data=typed(record.get("data", {}), dict, "data"),
        )
        if not rule.models or not rule.tracks:
            raise PolicyError(f"Rule {rule.name!r} needs at least one model and one track.")
        for part in typed(rule.options.get("by_track", {}), dict, "options.by_track").values():
            if {"question", "question_type", "labels", "positive"} - set(typed(part, dict, "Each of by_track")):
                raise PolicyError(f"Rule {rule.name!r} has an incomplete entry in options.by_track.")
        for facts in typed(rule.options.get("reading", {}), dict, "options.reading").values():
            _check_reading(typed(facts, dict, "Each of options.reading"), rule.name)
        if rule.signal not in SIGNALS:
            raise PolicyError(f"Rule {rule.name!r} has the unknown signal {rule.signal!r}. Upgrade Cutline.")
        return rule


def _check_reading(facts: dict[str, Any], name: str) -> None:
    for word in ("yes", "no"):
        text_or_none(facts, word)
    if len(texts(facts.get("two_options", []), "two_options")) not in (0, 2):
        raise PolicyError(f"Rule {name!r} must list two options in two_options.")
    if any(word not in tuple(DIRECTIONS) for word in typed(facts.get("raw", {}), dict, "raw").values()):
        raise PolicyError(f"Rule {name!r} must give each raw score's direction as {' or '.join(DIRECTIONS)}.")
    typed(facts.get("mixed_scales", {}), dict, "mixed_scales")
    for fact in ("levels", "classes", "missing_scores"):
        for names in typed(facts.get(fact, {}), dict, fact).values():
            texts(names, fact)
    if any(word not in (SHORT, FULL) for word in typed(facts.get("float32", {}), dict, "float32").values()):
        raise PolicyError(f"Rule {name!r} must give each float32 spelling as {SHORT} or {FULL}.")
    for scale in typed(facts.get("scales", {}), dict, "scales").values():
        if scale not in SCALES:
            raise PolicyError(f"Rule {name!r} has the unknown scale {scale!r}. Upgrade Cutline.")
