"""Whether production does what a rule decides, where its log says what it did."""

from dataclasses import dataclass

import numpy as np

from cutline.policy import Policy, Rule
from cutline.policy.records import action_field
from cutline.rules.measure import Units, share_of
from cutline.rules.saved.timeline import Timeline
from cutline.schema.coded import Coded
from cutline.schema.engine import literal, literals
from cutline.schema.results import Notice, Rate, percent
from cutline.store.cases import Cases
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

DEPARTED = "acts_otherwise"
ADVICE = "Make sure that the service runs the latest export, and does what it decides."
#: A service's own word for an action that the rule calls otherwise.
_SAME = {"allow": "pass", "pass": "allow", "block": "flag", "flag": "block"}
#: Departures need attention once they outnumber this share of the cases on the rule's rarer side.
TOLERATED = 0.01


@dataclass(frozen=True)
class Enforcement:
    """Over the cases of the latest period that came after tuning and have a logged action."""

    start: str
    #: The share that production treated otherwise than the rule would.
    differing: Rate
    #: The share that production flagged, accepted, sent on, kept or ran; and that the rule would have.
    production: Rate
    policy: Rate
    summary: str
    needs_attention: bool

    @property
    def notices(self) -> tuple[Notice, ...]:
        return (Notice(DEPARTED, self.summary),) if self.differing.count else ()


def enforcement(workspace: Workspace, timeline: Timeline, acted: str, policy: Policy) -> Enforcement | None:
    """None where no log says what production did. `acted` is the rule's word for what it does to a case."""
    outcomes, rule = timeline.outcomes, timeline.rule
    if (logged := _logged(workspace, outcomes.cases, rule, policy)) is None:
        return None
    decided = outcomes.actions()
    names = list(decided.names)
    words = [word.strip().lower() for word in logged.names]
    words = [_SAME[word] if word not in names and _SAME.get(word) in names else word for word in words]
    done = np.array([*(names.index(word) if word in names else -1 for word in words), -1])[logged.codes]
    known = (done >= 0) & outcomes.asked & (outcomes.arrived > rule.data.get("sequence", -1))
    latest = next(((start, rows) for start, rows in reversed(timeline.members) if known[rows].any()), None)
    if latest is None:
        return None
    among = np.zeros(len(done), dtype=bool)
    among[latest[1]] = True
    # A failed request has no sequence of its own, so it goes with the period's answers.
    among &= known | ((done >= 0) & ~outcomes.answered)
    cautious, unseen = names.index(outcomes.cautious_action), np.zeros(len(done), dtype=bool)
    for model in rule.models:
        if model.versions and model.name in (versions := outcomes.versions()):
            served = versions[model.name][0]
            unseen |= np.isin(served.codes, [p for p, name in enumerate(served.names) if name not in model.versions])
    # For a version not seen in tuning, the runtime is cautious unless it was told to decide as usual.
    expected = np.where(unseen & (done == cautious), cautious, decided.codes)
    units, idle = Units(outcomes.cases.groups, outcomes.cases.traffic_weights), _idle(rule, names)
    differs = among & (done != expected)
    differing, production, by_rule = (share_of(units, own, among) for own in (differs, done != idle, expected != idle))
    when, logs = f"In the {timeline.by} of {latest[0]}", f"{among.sum():,} logged {outcomes.cases.unit}s"
    summary = f"{when}, production acted as the rule would on all {logs}."
    if differs.any():
        would, did = divmod(int(np.bincount(expected[differs] * len(names) + done[differs]).argmax()), len(names))
        summary = (
            f"{when}, production acted otherwise than the rule would on {differs.sum():,} of {logs}, most often "
            f"{names[did]!r} in place of {names[would]!r}: {percent(production.value)} were {acted}, where the rule "
            f"gives {percent(by_rule.value)}."
        )
    # A rule that acts on few cases can be switched off with few departures, so they count against the rarer side.
    rarer = min(by_rule.value or 0, 1 - (by_rule.value or 0))
    return Enforcement(latest[0], differing, production, by_rule, summary, (differing.value or 0) > TOLERATED * rarer)


def _idle(rule: Rule, actions: list[str]) -> int:
    """The action of the cases that the rule does not act on."""
    return actions.index(rule.table.stages[0].otherwise if rule.table else "hold")


def _logged(workspace: Workspace, cases: Cases, rule: Rule, policy: Policy) -> Coded | None:
    """A decision log's action for this rule; else a plain column `action`, if the rule is its tracks' only one."""
    field = action_field(rule.kind, rule.question)
    if isinstance(cases, Sample):
        alone = all(own is rule or set(own.tracks).isdisjoint(rule.tracks) for own in policy.rules)
        names = (name for name in (field, *["action"] * alone) if name in cases.filters)
        return next(map(cases.field, names), None)
    if field not in cases.filters:
        return None
    query = f"""SELECT track, task || ':' || step AS id, slices[{literal(field)}] AS action FROM steps
        WHERE track IN ({literals(cases.tracks)}) AND model = {literal(rule.models[0].name)}"""
    with workspace.connect() as connection:
        codes, actions = cases.names().merge(connection.execute(query).df(), how="left")["action"].factorize()
    return Coded(codes.astype(np.int32), tuple(actions))
