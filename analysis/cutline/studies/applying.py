"""Runs a policy over raw responses."""

import gzip
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cutline.policy import Decision, Policy, Rule
from cutline.policy.served import Unusable
from cutline.policy.signals import unwrap
from cutline.rules.export import write_file
from cutline.rules.reading import scale_notices
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice


@dataclass(frozen=True)
class Applied:
    summary: str
    n: int  # the responses that some rule applies to
    flagged: int  # those that some rule flags
    cautious: int  # those that some rule could not read, and so gave its safe action
    skipped: int  # the responses of tracks or questions with no rule
    actions: dict[str, int]  # counted once for each rule that applies
    warnings: tuple[Notice, ...]


def apply(
    policy: Policy,
    responses: str | Path,
    *,
    model: str | None = None,
    track: str | None = None,
    rule: str | None = None,
    allow_new_versions: bool = False,
    output: str | Path | None = None,
) -> Applied:
    """Decide each line of a JSON Lines file by the rules of its track; `output` gets one line for each decision."""
    rules = policy.matching(rule, track=track, model=model) or [policy.rule(rule, track=track, model=model)]
    counts, actions, reasons, lines = Counter[str](), Counter[str](), Counter[str](), []
    rows, renamed = _rows(Path(responses), track)
    questions = {rule.name: _questions(rule) for rule in policy.rules}
    for line, response in rows:
        own_track = track if renamed else _own_track(response) or track
        counts["renamed"] += renamed and _own_track(response) is not None
        elsewhere = _not_asked(questions, own_track, response)
        decisions: list[Decision] = [
            policy.decide(response, rule=r.name, track=own_track, model=model, allow_new_versions=allow_new_versions)
            for r in _rules_for(rules, own_track, str(responses), line)
            if track in (None, own_track) and r.name not in elsewhere
        ]
        counts["n" if decisions else "skipped"] += 1
        counts["flagged"] += any(decision.action == "flag" for decision in decisions)
        counts["cautious"] += any(decision.cautious for decision in decisions)
        actions.update(decision.action for decision in decisions)
        reasons.update(decision.reason for decision in decisions if decision.cautious)
        if output is not None:
            place = {"line": line, "id": response.get("id", response.get("case_id")), "track": own_track}
            lines += [json.dumps(place | decision._asdict()) + "\n" for decision in decisions]
    if output is not None:
        write_file(Path(output), "".join(lines))
    counted = ", ".join(f"{action} {count:,}" for action, count in actions.most_common())
    warnings = [Notice("cautious", f"{n:,} took the safe action: {why}.") for why, n in reasons.most_common(5)]
    if counts["renamed"]:
        message = (
            f"No response names the track {track!r}, so {counts['renamed']:,} that name another were taken for it."
        )
        warnings.append(Notice("track_renamed", message))
    return Applied(
        f"Decided {counts['n']:,} responses: {counted}." if actions else "No rule applies to any of these responses.",
        **{name: counts[name] for name in ("n", "flagged", "cautious", "skipped")},
        actions=dict(actions),
        warnings=(*warnings, *scale_notices(rules)),
    )


def _own_track(response: dict[str, Any]) -> str | None:
    return None if response.get("track") is None else str(response["track"]).strip() or None


def _rows(path: Path, track: str | None) -> tuple[Iterable[tuple[int, dict[str, Any]]], bool]:
    """The responses, and whether `track` stands for them all because none names it."""
    if track is None:
        return _responses(path), False
    piped = None if path.is_file() else list(_responses(path))  # a pipe can be read only once
    named = any(_own_track(response) == track for _, response in (_responses(path) if piped is None else piped))
    return _responses(path) if piped is None else piped, not named


def _questions(rule: Rule) -> dict[str | None, str | None]:
    """The rule's question on each of its tracks; under None, on a response that names no track."""
    own = rule.options.get("by_track", {})
    return {None: rule.question} | {t: own[t]["question"] if t in own else rule.question for t in rule.tracks}


def _not_asked(questions: dict[str, dict[str | None, str | None]], track: str | None, response: object) -> set[str]:
    """The rules whose question is absent from a response that answers another rule's."""
    asked = {name: question for name, own in questions.items() if (question := own.get(track))}
    try:
        answers = unwrap(response).get("answers") if len(asked) > 1 else None
    except Unusable:
        return set()
    absent = {name for name, question in asked.items() if not isinstance(answers, dict) or question not in answers}
    return absent if len(absent) < len(asked) else set()


def _rules_for(rules: list[Rule], track: str | None, file: str, line: int) -> list[Rule]:
    if track is None and len({rule.tracks for rule in rules}) > 1:
        problem = "This response names no track, and the policy has rules for several."
        raise InputError(problem, remedy=f"Say which with {Option('track')} or {Option('rule')}.", file=file, line=line)
    return [rule for rule in rules if track is None or track in rule.tracks]


def _responses(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        for line, text in enumerate(file, 1):
            if not text.strip():
                continue
            try:
                response = json.loads(text)
            except (ValueError, RecursionError):
                response = None
            if not isinstance(response, dict):
                remedy = "Give JSON Lines in UTF-8, one raw response on each line."
                raise InputError("This is not a JSON object.", remedy=remedy, file=str(path), line=line)
            yield line, response
