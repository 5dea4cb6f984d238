"""When a language model's labels hold too little of its first token's probability to be read as an answer."""

from cutline.schema.tables import QuestionType
from cutline.scoring.kinds import LEAST_LABEL_MASS
from cutline.scoring.messages import Answer


def too_little(type: QuestionType, mass: float, *, least: float = LEAST_LABEL_MASS, top: str | None = None) -> Answer:
    """The unscored answer. It keeps the mass, and names the token that the model preferred."""
    instead = f", and the model begins with {top.strip()[:40]!r}" if top and top.strip() else ""
    return Answer(
        type, confidence=mass, error=f"the possible answers hold under {100 * least:g}% of the probability{instead}"
    )
