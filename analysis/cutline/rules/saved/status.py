"""The one status of a saved rule, which every page, command and report shows."""

from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias, get_args

import numpy as np

from cutline.policy import Policy, Rule
from cutline.rules.choice import Choice
from cutline.rules.goals import limits_of
from cutline.rules.holdout import floors_mostly_fail
from cutline.rules.saved.audits import Audit, audits_of, model_audits
from cutline.rules.saved.checking import broken_by, check_targets, count_tests, label_notices
from cutline.rules.saved.drift import tuning_stretch
from cutline.rules.saved.new_data import FLOAT_NOISE, Arrivals, arrivals, is_tuned_on
from cutline.rules.saved.queue_labels import newer_queues
from cutline.rules.saved.reopening import kind_of, reopen_choice, traffic_of
from cutline.rules.saved.saving import as_policy, earlier_saves
from cutline.rules.saved.strays import STRAYED, stray_notices
from cutline.rules.saved.timeline import Timeline
from cutline.rules.search import labels_obstacle
from cutline.schema.display import Shown
from cutline.schema.errors import SelectionError
from cutline.schema.options import Action
from cutline.schema.results import DETAIL, Notice
from cutline.schema.selection import SINCE, UNTIL
from cutline.store.cache import CACHE
from cutline.store.queues import QueueFile, labels_digest, queue_numbers, queues_revision
from cutline.store.sampling import NOT_RANDOM, bias_evidence, counted_bias
from cutline.store.workspace import Workspace

State: TypeAlias = Literal["broken", "lapsed", "certified", "tuned", "manual"]
#: The code of the notice that its latest week has an alarm, and the caveat that goes with it.
ATTENTION, NEEDS_ATTENTION = "needs_attention", "it needs attention"
OUTDATED = "its labels are from before a break"


@dataclass(frozen=True, kw_only=True)
class Status(Shown):
    """The first that applies of `broken`, `lapsed`, `certified`, `tuned` and `manual`."""

    rule: str
    status: State
    #: Bad news that the status alone would hide, such as "flags everything".
    caveat: str = ""
    summary: str
    warnings: tuple[Notice, ...] = ()
    #: The rule for reading only: each threshold is the shortest decimal that treats every known case the same.
    shown: Rule = field(metadata=DETAIL, repr=False, compare=False)

    @property
    def sound(self) -> bool:
        """Whether it may be shown in green."""
        return self.status == "certified" and not self.caveat

    @property
    def urgency(self) -> int:
        """Sorts the bad news first, and leaves the rest in its order."""
        return {"broken": 0, "lapsed": 1}.get(self.status, 2 if self.caveat else 3)

    def __str__(self) -> str:
        return f"{self.status}, but {self.caveat}" if self.caveat else self.status


def statuses(workspace: Workspace, policy: Policy | str | Path | None = None) -> tuple[Status, ...]:
    """The status of each rule of a policy; by default, of the saved rules."""
    rules = workspace.settings.rules() if policy is None else as_policy(policy).rules
    tests = count_tests(rules)
    state: tuple[Hashable, ...] = (
        workspace.root,
        workspace.revision,
        workspace.settings.revision,
        workspace.damage() if rules else (),
    )
    state += queues_revision(workspace.root)
    key = ("statuses", state, None if rules == workspace.settings.rules() else repr(rules))
    return CACHE.get(key, lambda: tuple(_status(workspace, rule, tests, rules) for rule in rules))


def saved_status(workspace: Workspace, rule: Rule | None) -> Status | None:
    """None unless this very rule is among the saved ones."""
    rules = workspace.settings.rules()
    return statuses(workspace)[rules.index(rule)] if rule in rules else None


def status_of_queue(workspace: Workspace, queue: int) -> Status | None:
    """Of the rule that was saved from a queue. That queue's further labels cannot change it, so they cost nothing."""
    for rule in workspace.settings.rules():
        if isinstance(drawn := rule.data.get("queue"), dict) and drawn.get("number") == queue:
            labels = labels_digest(QueueFile(workspace.root, queue).answers(), drawn.get("answers", 0))
            state = (
                workspace.root,
                workspace.revision,
                workspace.settings.revision,
                queues_revision(workspace.root, but=queue),
            )
            return CACHE.get(("status of queue", queue, state, labels), partial(saved_status, workspace, rule))
    return None


def headline(found: Sequence[Status]) -> str:
    """Such as "3 rules: 1 broken, 2 certified", with the bad news first."""
    ordered = sorted(found, key=lambda status: (status.urgency, get_args(State).index(status.status)))
    if len(found) == 1:
        return f"1 rule, {'which is ' if not found[0].caveat else ''}{found[0]}"
    return f"{len(found)} rules: {'; '.join(f'{count} {words}' for words, count in Counter(map(str, ordered)).items())}"


@dataclass(frozen=True)
class _Finding:
    """What the workspace's data says of a rule. A `state` overrides the one that it was saved with."""

    state: State | None = None
    notice: Notice | None = None


def _status(workspace: Workspace, rule: Rule, tests: int, rules: Sequence[Rule]) -> Status:
    shown = rule
    try:
        choice = reopen_choice(workspace, rule)
        audits, caveat = audits_of(workspace, rule), _extreme(choice)
        caveat = caveat or _outdated(workspace, rule, choice)
        broken = _broken_before(workspace, rule, audits, tests)
        finding = _broken(rule, broken) if broken else _against_data(workspace, rule, choice, tests)
        outside = stray_notices(workspace, choice.kind.cases, rule, rules)
        if finding.state is None and (alarm := _alarm(workspace, rule, audits)):
            outside += (Notice(ATTENTION, alarm),)
        if not rule.certified and limits_of(rule) and choice.kind.cases.weights.unfit:
            caveat, outside = caveat or "its labels are not random", (*choice.kind.cases.sampling.notices, *outside)
        with suppress(SelectionError):  # a later model may have no answers here
            shown = replace(rule, thresholds=choice.kind.shortest_thresholds(rule.thresholds))
    except SelectionError:
        absent = Notice("stale", f"The cases that {rule.name} was tuned on are not in this workspace.")
        finding, caveat, outside = _Finding("lapsed", absent), "", ()
    recorded = as_recorded(rule)
    warnings = [*filter(None, [finding.notice]), *(recorded.warnings if rule.edited or not finding.state else ())]
    state = finding.state or recorded.status
    summary = finding.notice.message if finding.state and finding.notice else recorded.summary
    if not caveat and floors_mostly_fail(rule.evidence.get("held_out")) and any(limits_of(rule)) and not rule.edited:
        caveat = "its floors fail on most unseen folds"
    if state in ("broken", "lapsed"):
        caveat = ""
    elif not caveat and (alarms := [notice.message for notice in outside if notice.code in (ATTENTION, STRAYED)]):
        caveat, summary = NEEDS_ATTENTION, " ".join(["It needs attention.", *alarms])
    elif caveat:
        summary = f"{caveat[0].upper()}{caveat[1:]}. {summary}"
    return Status(
        rule=rule.name, status=state, caveat=caveat, summary=summary, warnings=(*warnings, *outside), shown=shown
    )


_SAID = {
    "certified": "It is certified to keep its target on new cases.",
    "tuned": "It met its goal on the tuning cases, with no promise about new ones.",
    "manual": "It was set by hand, with no target.",
}


def edited_notice(rule: Rule) -> Notice:
    lost = "It is not certified" if rule.certificate else "Its evidence no longer describes it"
    return Notice("edited", f"{rule.name} was edited after it was saved. {lost}; tune or save it again.")


def _against_data(workspace: Workspace, rule: Rule, choice: Choice, tests: int) -> _Finding:
    same = is_tuned_on(choice.kind, rule)
    sampling, queued = choice.kind.cases.sampling, "queue" in rule.data
    unfit = labels_obstacle(choice.kind, choice.goal) if choice.goal and rule.certified and not queued else ""
    # Labels that passed the test once are not refuted by the traffic that came later: Monitor reports that as drift.
    drifted = sampling.drawn == NOT_RANDOM and (rule.certificate or {}).get("labels_drawn") == "tested-random"
    lapse = _queue_lapse(workspace, rule, choice) if queued else None
    if unfit and not drifted:
        message = f"{rule.name} is no longer certified. {unfit}"
        if sampling.drawn == NOT_RANDOM and choice.kind.cases.times is None:
            message += (
                f" Or the traffic has drifted, which cases with no time cannot show: test it with {Action.AUDIT}."
            )
        lapse = Notice("labels_not_random", message)
    # Certificates from before version 3 of the policy were not tested for copies, drift or faulty scores.
    if same and rule.certified and not (queued or unfit or "tuning_cases" in rule.data or choice.claim.certificate):
        lapse = Notice("not_certified_now", f"Today {rule.name} would not be certified on its own cases. Tune again.")
    # Cases outside the tuning split or version may be new even where the tuning cases are the same.
    narrowed = choice.kind.split or any(name in ("split", "version", SINCE, UNTIL) for name, _ in rule.where)
    maybe_later = bool(unfit and lapse and sampling.drawn == NOT_RANDOM)
    if same and not narrowed and not maybe_later and not newer_queues(workspace, rule):
        return _Finding("lapsed" if lapse else None, lapse)
    new = arrivals(workspace, rule)
    checked = check_targets(workspace, new, rule, tests)
    if broken := [target.summary for target in checked if target.verdict == "broken"]:
        return _broken(rule, broken)
    if lapse and not (maybe_later and _tuned_on_random_labels(new)):
        return _Finding("lapsed", lapse)
    untested = next(iter(label_notices(checked)), None)
    if same or queued or ((drifted or not rule.data.get("cases")) and (new.intact or not rule.data.get("cases"))):
        return _Finding(None, untested)
    if new.elsewhere and not any(saved.data == rule.data for saved in workspace.settings.rules()):
        return _Finding(None, untested or new.warnings[0])
    changed = f"The data has changed since {rule.name} was saved"
    if not new.intact:
        message = f"{changed}: the cases that it was tuned on are altered or gone. Check it, or save it again."
        return _Finding("lapsed", Notice("stale", message))
    return _Finding(
        None, untested or Notice("stale", f"Cases were added since {rule.name} was saved; its evidence is from before.")
    )


def _tuned_on_random_labels(new: Arrivals) -> bool:
    """Biased labels that came later say nothing against those that a rule was tuned on, nor does later traffic."""
    if counted := new.among_counts(new.seen, new=False):
        traffic, labelled, pool = counted
        return not counted_bias(traffic.cases, traffic.values, labelled, pool)
    rows, groups, times = new.now.answered, new.now.cases.groups, new.now.cases.times
    if times is not None and new.seen.any():
        rows = rows & ~(new.answers & (times > times[new.seen].max()))
    return not bias_evidence(new.now.values[rows], new.seen[rows], None if groups is None else groups[rows])


def _queue_lapse(workspace: Workspace, rule: Rule, choice: Choice) -> Notice | None:
    """A queue's certificate stands while its labels do, and the scores that they were read beside."""
    drawn = rule.data["queue"] if isinstance(rule.data["queue"], dict) else {}
    file = QueueFile(workspace.root, drawn.get("number", 0))
    if drawn.get("number") not in queue_numbers(workspace.root) or file.plan()["started"] != drawn.get("started"):
        return Notice("stale", f"The labelling queue that certified {rule.name} is not in this workspace.")
    answers, cases = file.answers(), file.cases()
    if labels_digest(answers, drawn.get("answers", 0)) != drawn.get("digest"):
        return Notice(
            "stale", f"Labels that certified {rule.name} were undone or corrected. Save it from its queue again."
        )
    frozen = {cases[answer.position].id: cases[answer.position].value for answer in answers[:200]}
    selection = choice.kind.cases.selection.without("id")
    selection = selection.replace(where=[*selection.where, *(("id", id) for id in frozen)])
    now = kind_of(rule).load(workspace, rule, selection, at=None, labelled=False).outcomes(rule.thresholds)
    if frozen and not (
        len(now.values) == len(frozen)
        and np.allclose(np.sort(now.values), sorted(frozen.values()), rtol=FLOAT_NOISE, atol=0)
    ):
        return Notice("stale", f"The scores that {rule.name} was certified on have changed or gone. Start a new queue.")
    return None


def _extreme(choice: Choice) -> str:
    outcomes = choice.kind.traffic_outcomes(choice.thresholds)
    acted = outcomes.acted[outcomes.answered]
    words = "" if not len(acted) else choice.kind.on_all if acted.all() else "" if acted.any() else choice.kind.on_none
    return f"it {words}" if words else ""


def _alarm(workspace: Workspace, rule: Rule, audits: Sequence[Audit]) -> str:
    """What Monitor warns of in the rule's latest week."""
    outcomes = kind_of(rule).load_traffic(workspace, rule, traffic_of(rule)).traffic_outcomes(rule.thresholds)
    if outcomes.cases.times is None and outcomes.arrived.max(initial=0) <= _tuned_at(rule):
        return ""
    return Timeline(outcomes, rule, audits=audits).alarm


def _outdated(workspace: Workspace, rule: Rule, choice: Choice) -> str:
    """Moving a broken rule's threshold a little, on the labels from before the break, mends nothing."""
    for audit in model_audits(workspace, rule) if rule.certified else ():
        audited = audit.plan["audit"]
        if audit.verdict == "broken" and (audited["rule"] == rule.name or audit.plan["sequence"] <= _tuned_at(rule)):
            outcomes = choice.kind.traffic_outcomes if "queue" in rule.data else choice.kind.outcomes
            tuned_on = outcomes(rule.thresholds)
            if (tuned_on.answered & tuning_stretch(tuned_on, rule) & (tuned_on.arrived <= audited["tuned_at"])).any():
                return OUTDATED
    return ""


def as_recorded(rule: Rule) -> Status:
    """What a policy file alone says of a rule."""
    if rule.edited:
        notice = edited_notice(rule)
        state: State = "lapsed" if rule.certificate else "manual"
        return Status(rule=rule.name, status=state, summary=notice.message, warnings=(notice,), shown=rule)
    if isinstance(withdrawn := (rule.certificate or {}).get("withdrawn"), dict):
        state = "broken" if withdrawn.get("status") == "broken" else "lapsed"
        notice = Notice(state, str(withdrawn.get("reason")))
        return Status(rule=rule.name, status=state, summary=notice.message, warnings=(notice,), shown=rule)
    state = "certified" if rule.certified else "tuned" if rule.target else "manual"
    return Status(rule=rule.name, status=state, summary=_SAID[state], shown=rule)


def _tuned_at(rule: Rule) -> int:
    return sequence if isinstance(sequence := rule.data.get("sequence"), int) else 0


def _broken_before(workspace: Workspace, rule: Rule, audits: Sequence[Audit], tests: int) -> list[str]:
    """What the audits show, and what showed it broken before it was saved again unchanged. A looser target mends it."""
    found, own = broken_by(audits, limits_of(rule)), {limit.metric: limit.budget for limit in limits_of(rule)}
    saved_here = any(saved.data == rule.data for saved in workspace.settings.rules())
    for save in earlier_saves(rule) if saved_here and not found else ():
        then = replace(rule, target=save["target"])
        loosened = {limit.metric.limit for limit in limits_of(then) if own.get(limit.metric, 0) > limit.budget}
        then = replace(then, target={name: value for name, value in then.target.items() if name not in loosened})
        checked = check_targets(workspace, arrivals(workspace, then, since=save["sequence"]), then, max(tests, 1))
        if broken := [target.summary for target in checked if target.verdict == "broken"]:
            return [*broken, "Saving it again unchanged does not mend it."]
    return found


def _broken(rule: Rule, reasons: Sequence[str]) -> _Finding:
    return _Finding("broken", Notice("broken", f"Newer cases show {rule.name} broken. {' '.join(reasons)}"))
