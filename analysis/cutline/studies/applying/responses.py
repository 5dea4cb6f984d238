"""Runs the runtime itself over raw responses in JSON Lines, as production would."""

import gc
import gzip
import json
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from cutline.importers.files import undamaged
from cutline.policy import Policy, Rule
from cutline.policy.deciding import decide
from cutline.policy.decision import Decision, Request, field_of, is_among
from cutline.policy.served import Unusable
from cutline.policy.signals import unwrap
from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.studies.applying.output import Draft
from cutline.studies.applying.tally import Tally, outside_words

#: Lines are decided about so many bytes at a time. A file of at least so many bytes is shared among processes.
CHUNK_BYTES, SHARED_BYTES = 500_000, 50_000_000
COLUMNS = ("line", "id", "track", *Decision._fields)
#: The number of its first line, and some whole lines.
_Chunk = tuple[int, bytes]


@dataclass(frozen=True)
class Decider:
    policy: Policy
    rules: list[Rule]
    file: str
    model: str | None
    track: str | None
    #: Whether a response's own `track` counts.
    read_tracks: bool
    allow_new_versions: bool
    draft: Draft | None

    def __call__(self, chunk: _Chunk) -> tuple[Tally, bytes]:
        tally, rows, outcomes = Tally(), [], []
        by_track: dict[str | None, tuple[list[Rule], dict[str, str]]] = {}
        for line, response in _parsed(chunk, self.file):
            if not self.read_tracks:
                response.pop("track", None)
            track = field_of(response, "track") or self.track
            if track not in by_track:
                by_track[track] = self._rules_for(track, line), self._questions(track)
            rules, questions = by_track[track]
            request = Request(response, track, self.model, self.allow_new_versions)
            not_asked = _not_asked(questions, response) if len(questions) > 1 else ()
            actions: tuple[str, ...] = ()
            cautious = False
            for rule in rules:
                if rule.name in not_asked or (rule.where and not _covers(rule, response, tally)):
                    continue
                decision = decide(rule, request)
                actions += (decision.action,)
                if decision.cautious:
                    tally.reasons[decision.reason] += 1
                    cautious = True
                if self.draft:
                    rows.append((line, response.get("id", response.get("case_id")), track, *decision))
            outcomes.append(actions)
            if cautious:
                tally.counts["cautious"] += 1
            if not rules and track is not None:
                tally.other_tracks[track] += 1
        for actions, count in Counter(outcomes).items():
            tally.add_responses(actions, count)
        return tally, self.draft.encoded(COLUMNS, rows) if self.draft else b""

    def _rules_for(self, track: str | None, line: int) -> list[Rule]:
        if self.track not in (None, track):
            return []
        if track is None and len({rule.tracks for rule in self.rules}) > 1:
            problem = "This response names no track, and the policy has rules for several."
            remedy = f"Say which with {Option('track')} or {Option('rule')}."
            raise InputError(problem, remedy=remedy, file=self.file, line=line)
        return [rule for rule in self.rules if track is None or track in rule.tracks]

    def _questions(self, track: str | None) -> dict[str, str]:
        """By name, the question of each of the policy's rules for this track."""
        found = {
            rule.name: rule.options.get("by_track", {}).get(track, {"question": rule.question})["question"]
            for rule in self.policy.rules
            if track is None or track in rule.tracks
        }
        return {name: question for name, question in found.items() if question}


def decide_lines(
    policy: Policy,
    rules: list[Rule],
    path: Path,
    *,
    model: str | None,
    track: str | None,
    read_tracks: bool,
    allow_new_versions: bool,
    draft: Draft | None,
) -> Tally:
    decider = Decider(policy, rules, str(path), model, track, read_tracks, allow_new_versions, draft)
    chunks, total = _chunks(path), Tally()
    if draft:
        draft.start(COLUMNS)
    shared = path.is_file() and path.stat().st_size >= SHARED_BYTES
    for tally, rows in _in_processes(decider, chunks) if shared else map(decider, chunks):
        total.add(tally)
        if draft:
            draft.append(rows)
    return total


def _in_processes(decider: Decider, chunks: Iterable[_Chunk]) -> Iterator[tuple[Tally, bytes]]:
    """In order, with only a few chunks in memory. Deciding makes no cycles, so the workers need no collector."""
    workers = min(os.cpu_count() or 1, 8)
    with ProcessPoolExecutor(workers, mp_context=get_context("spawn"), initializer=gc.disable) as pool:
        waiting = deque[Any]()
        for chunk in chunks:
            waiting.append(pool.submit(decider, chunk))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def opened(path: Path) -> Any:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def _chunks(path: Path) -> Iterator[_Chunk]:
    first = 1
    with opened(path) as file:
        for lines in undamaged(iter(lambda: file.read(CHUNK_BYTES) + file.readline(), b""), str(path)):
            yield first, lines
            first += lines.count(b"\n")


def _parsed(chunk: _Chunk, file: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """`json.loads` would spend as long on each line's encoding and blanks as on its JSON."""
    decode = json.JSONDecoder().raw_decode
    for line, written in enumerate(chunk[1].split(b"\n"), chunk[0]):
        try:
            if not (text := written.decode().strip("\ufeff \t\r\f\v")):
                continue
            response, end = decode(text)
            response = response if end == len(text) else None
        except (ValueError, RecursionError):
            response = None
        if not isinstance(response, dict):
            remedy = "Give JSON Lines in UTF-8, one raw response on each line."
            raise InputError("This is not a JSON object.", remedy=remedy, file=file, line=line)
        yield line, response


def _covers(rule: Rule, response: dict[str, Any], tally: Tally) -> bool:
    """False where the response shows that it is outside the rule's filter."""
    stated = {field: field_of(response, field) for field in rule.scope}
    for field, value in stated.items():
        if value is not None and not is_among(field, value, rule.scope[field]):
            tally.outside[outside_words(rule, field)] += 1
            return False
    tally.unchecked.update(outside_words(rule, field) for field in stated if stated[field] is None)
    return True


def _not_asked(asked: dict[str, str], response: object) -> set[str]:
    """The rules whose question is absent from a response that answers another rule's."""
    try:
        answers = unwrap(response).get("answers")
    except Unusable:
        return set()
    absent = {name for name, question in asked.items() if not isinstance(answers, dict) or question not in answers}
    return absent if len(absent) < len(asked) else set()
