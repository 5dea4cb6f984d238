"""The preset of each kind of saved rule."""

from typing import Any

from cutline.rules.preset import Preset
from cutline.rules.presets.accept import AcceptRule
from cutline.rules.presets.any_of import AnyRule
from cutline.rules.presets.band import BandRule
from cutline.rules.presets.cascade import CascadeRule
from cutline.rules.presets.flag import FlagRule
from cutline.rules.presets.gate import GateRule
from cutline.rules.presets.guard import GuardRule
from cutline.rules.presets.review import ReviewRule
from cutline.rules.presets.sliced import SlicedAcceptRule, SlicedFlagRule
from cutline.rules.steps.preset import StepsRule

KINDS: dict[str, type[Preset[Any]]] = {
    kind.name: kind
    for kind in (
        FlagRule,
        AcceptRule,
        ReviewRule,
        GateRule,
        CascadeRule,
        StepsRule,
        SlicedFlagRule,
        SlicedAcceptRule,
        BandRule,
        AnyRule,
        GuardRule,
    )
}
