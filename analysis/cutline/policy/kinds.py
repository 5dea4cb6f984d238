"""The kinds of rule that this version can run."""

from .combined import ANY, BAND, SLICED_ACCEPT, SLICED_FLAG
from .decision import ACCEPT, FLAG, Kind
from .pipelines import CASCADE, GATE, REVIEW
from .steps import STEPS

KINDS: dict[str, Kind] = {
    "flag": FLAG,
    "accept": ACCEPT,
    "review": REVIEW,
    "gate": GATE,
    "cascade": CASCADE,
    "steps": STEPS,
    "sliced_flag": SLICED_FLAG,
    "sliced_accept": SLICED_ACCEPT,
    "band": BAND,
    "any": ANY,
}
