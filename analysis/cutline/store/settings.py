"""`settings.json`: prices, track settings and saved rules. Each change rereads the file under a lock."""

import copy
import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from cutline.policy import Policy, Rule
from cutline.policy.document import read_rule
from cutline.schema.errors import DamagedError, InputError
from cutline.schema.prices import Price
from cutline.store.files import BackedUp, locked, make_folder
from cutline.store.ledger import Ledger


@dataclass(frozen=True)
class TrackSettings:
    note: str = ""
    question: str | None = None  # the one meant when a selection names none
    labels: str | None = None  # likewise, the label set
    positives: dict[str, str] = field(default_factory=dict)  # the positive class, by question
    yes_label: str | None = None  # the user's word for "yes" on a yes/no track, such as "fail"
    no_label: str | None = None
    sampling: str | None = None  # how the labels were drawn: random, by-class or by-score
    sampled_by: str | None = None  # for by-score, whose score


@dataclass(frozen=True)
class _Content:
    document: dict[str, Any]
    rules: tuple[Rule, ...]
    #: Each model's last rule, where another model's has since taken its place.
    runners_up: tuple[Rule, ...]
    exports: tuple[Policy, ...]
    #: What takes this content's place once the ledger names it as `paired`.
    pending: "tuple[str, _Content] | None"


def _content(document: dict[str, Any]) -> _Content:
    rules, runners_up = (tuple(map(read_rule, document.get(key, ()))) for key in ("rules", "runners_up"))
    for kind, section in ((Price, "prices"), (TrackSettings, "tracks")):
        for entry in document.get(section, {}).values():
            kind(**entry)
    exports = tuple(Policy(tuple(map(read_rule, export["rules"]))) for export in document.get("exports", ()))
    pending = document.pop("pending", None)
    return _Content(document, rules, runners_up, exports, pending and (pending["name"], _content(pending["document"])))


def settings_file(root: Path) -> BackedUp[_Content]:
    return BackedUp(root / "settings.json", _content)


class Settings:
    def __init__(self, root: Path) -> None:
        self._root, self._file = root, settings_file(root)

    @property
    def revision(self) -> str:
        """Changes whenever a setting does."""
        return str(self._read().document.get("revision", 0))

    def section(self, section: str) -> dict[str, Any]:
        return copy.deepcopy(dict(self._read().document.get(section, {})))

    def get(self, section: str, name: str) -> Any:
        return copy.deepcopy(self._read().document.get(section, {}).get(name))

    def put(self, section: str, name: str, value: Any) -> None:
        """Store a JSON value; None removes the entry."""
        with self._editing() as document:
            entries = document.setdefault(section, {})
            entries[name] = value
            if value is None:
                del entries[name]

    def price(self, model: str) -> Price:
        return Price(**(self.get("prices", model) or {}))

    def set_price(self, model: str, price: Price) -> None:
        self.put("prices", model, asdict(price) if price.known else None)

    def track(self, track: str) -> TrackSettings:
        return TrackSettings(**(self.get("tracks", track) or {}))

    def set_track(self, track: str, **changes: Any) -> None:
        """Change the given fields of `TrackSettings`, and keep the rest."""
        with self._editing() as document:
            tracks = document.setdefault("tracks", {})
            tracks[track] = asdict(TrackSettings(**tracks.get(track, {}) | changes))

    def rules(self) -> tuple[Rule, ...]:
        """The saved choices: what an export holds."""
        return self._read().rules

    def runners_up(self) -> tuple[Rule, ...]:
        return self._read().runners_up

    def put_rules(self, rules: Iterable[Rule], runners_up: Iterable[Rule]) -> None:
        """Replace all the saved rules at once."""
        with self._editing() as document:
            document["rules"] = [rule.to_json() for rule in rules]
            document["runners_up"] = [rule.to_json() for rule in runners_up]

    def rule_for(self, kind: str, tracks: tuple[str, ...], question: str | None, model: str) -> Rule | None:
        """The last rule saved for this model here, even if another model's has since replaced it."""
        content, slot = self._read(), (kind, tracks, question)
        candidates = (*content.rules, *content.runners_up)
        return next((rule for rule in candidates if rule.slot == slot and rule.models[0].name == model), None)

    def save(self, *rules: Rule) -> None:
        """Each rule replaces the one of the same kind, tracks and question. No two may share a name."""
        with self._editing() as document:
            saved = {rule.slot: rule for rule in self.rules()}
            others = {(rule.slot, rule.models[0].name): rule for rule in self._read().runners_up}
            for rule in rules:
                if old := saved.get(rule.slot):
                    others[old.slot, old.models[0].name] = old
                others.pop((rule.slot, rule.models[0].name), None)
                saved[rule.slot] = rule
            names = [rule.name for rule in saved.values()]
            if taken := next((rule.name for rule in rules if names.count(rule.name) > 1), None):
                raise InputError(f"Another rule is already named {taken!r}.", remedy="Give each its own name.")
            document["rules"] = [rule.to_json() for rule in saved.values()]
            document["runners_up"] = [rule.to_json() for rule in others.values()]

    def remove(self, rule: Rule) -> None:
        """Forget the rule, and the other models' earlier rules in its place."""
        with self._editing() as document:
            content = self._read()
            for key, rules in (("rules", content.rules), ("runners_up", content.runners_up)):
                document[key] = [kept.to_json() for kept in rules if kept.slot != rule.slot]

    def exports(self) -> tuple[Policy, ...]:
        """The last two different policies exported, oldest first."""
        return self._read().exports

    def record_export(self, policy: Policy) -> None:
        with self._editing() as document:
            earlier = [other for other in self.exports() if other.rules != policy.rules]
            document["exports"] = [export.to_json() for export in (*earlier[-1:], policy)]

    def _read(self) -> _Content:
        file = self._file
        if (content := file.read()) is None and file.backup.exists() and (content := file.read()) is None:
            remedy = f"{file.remedy} To start with no prices or rules instead, delete {file.backup.name} too."
            raise DamagedError("This is missing.", remedy=remedy, file=str(file.path))
        if content and content.pending and content.pending[0] == Ledger.read(self._root).paired:
            return content.pending[1]
        return content or _content({})

    @contextmanager
    def _locked(self) -> Iterator[None]:
        make_folder(self._root)
        with locked(self._file.path.with_suffix(".lock")):
            yield

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Any]]:
        with self._locked():
            document = copy.deepcopy(self._read().document)
            yield document
            self._file.write(_next_revision(document))

    @contextmanager
    def drafting(self) -> Iterator["DraftSettings"]:
        """A copy to change in memory. Other writers wait."""
        with self._locked():
            yield DraftSettings(self._root, self._read())


class DraftSettings(Settings):
    def __init__(self, root: Path, content: _Content) -> None:
        super().__init__(root)
        self._before = self._content = content

    @property
    def revision(self) -> str:
        """Never the same twice, so that nothing worked out from a draft is taken for the saved settings'."""
        return uuid.uuid4().hex

    def commit(self, ledger: Ledger | None) -> None:
        """Save the draft. With a `ledger`, both are saved or neither is: writing the ledger commits the two."""
        before, after = self._before.document, _next_revision(self._content.document)
        if self._content.document == before:
            if ledger:
                ledger.commit()
        elif ledger is None:
            self._file.write(after)
        else:
            name = uuid.uuid4().hex
            self._file.write(before | {"pending": {"name": name, "document": after}})
            replace(ledger, paired=name).commit()
            with suppress(OSError):  # readers already take the pending document, and the next write stores it
                self._file.write(after)

    def _read(self) -> _Content:
        return self._content

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Any]]:
        document = copy.deepcopy(self._content.document)
        yield document
        self._content = _content(json.loads(json.dumps(document)))


def _next_revision(document: dict[str, Any]) -> dict[str, Any]:
    return document | {"revision": document.get("revision", 0) + 1}
