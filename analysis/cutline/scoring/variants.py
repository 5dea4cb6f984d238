"""The ways a case can be asked: as written, again, with its options reversed, or in other words."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.prices import Price
from cutline.schema.tables import BASE_VARIANT
from cutline.scoring.cache import cache_key
from cutline.scoring.cases import Record, read_records
from cutline.scoring.messages import Request
from cutline.scoring.spending import guessed_cost

REVERSED = "reversed"


@dataclass(frozen=True)
class Variant:
    """With `instructions`, a rewording of `question` (or of a case's only question)."""

    name: str
    instructions: str | None = None
    question: str | None = None

    @property
    def is_repeat(self) -> bool:
        return re.fullmatch(r"repeat(-\d+)?", self.name) is not None

    @property
    def is_built_in(self) -> bool:
        return self.is_repeat or self.name in (BASE_VARIANT, REVERSED)

    def request(self, case: Record) -> Request | None:
        """None where the variant would change nothing, and so would only overstate the model's stability."""
        questions = case["questions"]
        if self.name == REVERSED:
            changed = {
                name: asked | {"criteria": dict(reversed(asked["criteria"].items()))}
                for name, asked in questions.items()
                if asked["type"] == "choice"
            }
        elif self.instructions is not None:
            if self.question is None and len(questions) > 1:
                raise InputError(
                    f"Case {case['id']!r} has several questions.",
                    remedy=f"Name the one to reword with {Option('question')}.",
                )
            name = self.question or next(iter(questions))
            changed = {name: questions[name] | {"instructions": self.instructions}} if name in questions else {}
        else:
            return Request(case["state"], questions)
        return Request(case["state"], questions | changed) if changed else None


def choose_variants(
    names: Iterable[str] = (), wordings: Mapping[str, str] | None = None, *, question: str | None = None
) -> tuple[Variant, ...]:
    """The base and whatever else is asked for. A name of the user's own says that the file is itself a rewording."""
    named = [Variant(name.strip()) for name in dict.fromkeys(names)]
    reworded = [Variant(name.strip(), text, question) for name, text in (wordings or {}).items()]
    if any(not variant.name for variant in named + reworded):
        raise InputError("A variant has no name.", remedy="Use repeat, reversed or a name of your own.")
    for variant in reworded:
        if variant.is_built_in or not (variant.instructions or "").strip():
            raise InputError(f"Cannot reword as {variant.name!r}.", remedy="Give a name of its own, and the new words.")
    if own := [variant for variant in named if not variant.is_built_in]:
        if len(named + reworded) > 1:
            problem = f"The variant {own[0].name!r} says that this file is another wording of cases already held."
            raise InputError(problem, remedy="Score it by itself. The built-in variants are repeat and reversed.")
        return tuple(own)
    return tuple(dict.fromkeys([Variant(BASE_VARIANT), *named, *reworded]))


class Item(NamedTuple):
    """One request to make, and where its answers belong."""

    track: str
    id: str
    variant: str
    request: Request
    key: bytes
    characters: int

    @classmethod
    def of(cls, request: Request, identity: str, *, place: tuple[str, str, str], draw: str = "") -> "Item":
        text = request.text()
        return cls(*place, request, cache_key(identity, text, draw=draw), len(text))

    @property
    def place(self) -> tuple[str, str, str]:
        return self.track, self.id, self.variant

    def estimated_cost(self, price: Price) -> float | None:
        return guessed_cost(price, characters=self.characters, questions=len(self.request.questions))


def items(cases: Path, variants: Sequence[Variant], identity: str) -> Iterator[Item]:
    """A variant at a time, so that a job that stops early has finished the base first."""
    for variant in variants:
        draw = variant.name if variant.is_repeat else ""
        for case in read_records(cases):
            if request := variant.request(case):
                yield Item.of(request, identity, place=(case["track"], case["id"], variant.name), draw=draw)
