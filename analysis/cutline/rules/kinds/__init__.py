"""The kinds of rule, a file each. `docs/architecture.md` says how to add one."""

from typing import Any

from cutline.rules.kind import RuleKind
from cutline.rules.kinds.accept import AcceptRule
from cutline.rules.kinds.any_of import AnyRule
from cutline.rules.kinds.band import BandRule
from cutline.rules.kinds.cascade import CascadeRule
from cutline.rules.kinds.flag import FlagRule
from cutline.rules.kinds.gate import GateRule
from cutline.rules.kinds.review import ReviewRule
from cutline.rules.kinds.sliced import SlicedAcceptRule, SlicedFlagRule
from cutline.rules.kinds.steps import StepsRule

KINDS: dict[str, type[RuleKind[Any]]] = {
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
    )
}
