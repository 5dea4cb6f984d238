"""Whether production does what a rule decides, where its log says what it did."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cutline.policy import Policy, Rule
from cutline.policy.records import action_field
from cutline.rules.measure import Units, share_of
from cutline.rules.preset import Outcomes
from cutline.rules.saved.timeline import Timeline
from cutline.schema.arrays import Bools
from cutline.schema.coded import Coded
from cutline.schema.engine import literal, literals
from cutline.schema.results import Notice, Rate, percent
from cutline.stats.weights import UNWEIGHTED
from cutline.store.cases import Cases
from cutline.store.sample import Sample
from cutline.store.workspace import Workspace

DEPARTED, PLAIN_FIELD = "acts_otherwise", "action"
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
    field, logged = _logged(workspace, outcomes.cases, rule, policy)
    if logged is None:
        return None
    decided = outcomes.actions()
    words = [_in_the_rules_words(word, decided.names) for word in logged.names]
    names = list(dict.fromkeys([*decided.names, *words]))
    done = np.array([*map(names.index, words), -1])[logged.codes]
    stated = (done >= 0) & outcomes.asked
    if field == PLAIN_FIELD:  # it may mean something else, or be the outcome after a later stage
        stated &= done < len(decided.names)
        if rule.table and rule.table.stages[1:] and (handed := rule.table.stages[0].hands_on) not in words:
            stated &= ~decided.equals(str(handed))
    new = stated & (outcomes.arrived > rule.data.get("sequence", -1))
    latest = next(((start, rows) for start, rows in reversed(timeline.members) if new[rows].any()), None)
    if latest is None:
        return None
    among = np.zeros(len(done), dtype=bool)
    among[latest[1]] = True
    among &= new | (stated & ~outcomes.answered)  # a failed request has no sequence, and goes with its period
    # For a version not seen in tuning, the runtime is cautious unless it was told to decide as usual.
    cautious = names.index(outcomes.cautious_action)
    expected = np.where(_new_versions(outcomes, rule) & (done == cautious), cautious, decided.codes)
    idle = names.index(rule.table.stages[0].otherwise if rule.table else "hold")
    weights, requests = outcomes.cases.traffic_weights, np.ones(len(done), dtype=np.int64)
    if weights.counts is not None and weights.counts[among].any():
        requests, among = np.rint(weights.counts).astype(np.int64), among & (weights.counts > 0)
    elif weights.counts is not None:  # the counts do not say what production did, and the single cases do
        weights = UNWEIGHTED
    units, differs = Units(outcomes.cases.groups, weights), among & (done != expected)
    differing, by_rule = share_of(units, differs, among), share_of(units, expected != idle, among)
    production = share_of(units, done != idle, among)
    shares = f": {percent(production.value)} were {acted}, where the rule gives {percent(by_rule.value)}."
    if (done[among] >= len(decided.names)).any():
        production = Rate.undefined("the log has actions that the rule lacks")
        shares = f". Log each action in the rule's words: {', '.join(decided.names)}."
    when, logs = f"In the {timeline.by} of {latest[0]}", f"{requests[among].sum():,} logged {outcomes.cases.unit}s"
    summary = f"{when}, production acted as the rule would on all {logs}."
    if differs.any():
        pairs, pair = np.unique(expected[differs] * len(names) + done[differs], return_inverse=True)
        would, did = divmod(int(pairs[np.bincount(pair, requests[differs]).argmax()]), len(names))
        summary = f"{when}, production acted otherwise than the rule would on {requests[differs].sum():,} of {logs}, "
        summary += f"most often {names[did]!r} in place of {names[would]!r}{shares}"
    # A rule that acts on few cases can be switched off with few departures, so they count against the rarer side.
    rarer = min(by_rule.value or 0, 1 - (by_rule.value or 0))
    return Enforcement(latest[0], differing, production, by_rule, summary, (differing.value or 0) > TOLERATED * rarer)


def _in_the_rules_words(action: str, actions: Sequence[str]) -> str:
    word = action.strip().lower()
    return _SAME[word] if word not in actions and _SAME.get(word) in actions else word


def _new_versions(outcomes: Outcomes, rule: Rule) -> Bools:
    unseen, versions = np.zeros(outcomes.cases.n, dtype=bool), outcomes.versions()
    for model in (model for model in rule.models if model.versions and model.name in versions):
        served = versions[model.name][0]
        unseen |= np.isin(served.codes, [code for code, name in enumerate(served.names) if name not in model.versions])
    return unseen


def _logged(workspace: Workspace, cases: Cases, rule: Rule, policy: Policy) -> tuple[str, Coded | None]:
    """A decision log's field for this rule, or the plain one for a track's only rule; and its values."""
    field = action_field(rule.kind, rule.question)
    if isinstance(cases, Sample):
        alone = all(own is rule or set(own.tracks).isdisjoint(rule.tracks) for own in policy.rules)
        field = PLAIN_FIELD if alone and field not in cases.filters else field
        return field, cases.field(field) if field in cases.filters else None
    if field not in cases.filters:
        return field, None
    query = f"""SELECT track, task || ':' || step AS id, slices[{literal(field)}] AS action FROM steps
        WHERE track IN ({literals(cases.tracks)}) AND model = {literal(rule.models[0].name)}"""
    with workspace.connect() as connection:
        codes, actions = cases.names().merge(connection.execute(query).df(), how="left")["action"].factorize()
    return field, Coded(codes.astype(np.int32), tuple(actions))
