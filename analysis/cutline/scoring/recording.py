"""From replies to the workspace's rows. All of a job's answers are one import, which grows as the job runs."""

import hashlib
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pyarrow as pa

from cutline.schema.engine import literal, literals
from cutline.schema.options import Action, Option
from cutline.schema.results import Notice
from cutline.schema.wording import plural
from cutline.scoring.job_names import JobNames
from cutline.scoring.messages import Reply
from cutline.scoring.queries import fetch
from cutline.scoring.variants import Item
from cutline.store.batch import Batch
from cutline.store.views import keys
from cutline.store.workspace import Workspace

_TEXT = ("track", "id", "question", "model", "variant", "type", "choice", "error", "version")
_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
_NUMBERS = ("p", "confidence", *_TOKENS, "cost", "latency_ms")
_SCHEMA = pa.schema(
    [(name, pa.string()) for name in _TEXT]
    + [(name, pa.float64()) for name in _NUMBERS]
    + [("options", pa.list_(pa.string())), ("probabilities", pa.list_(pa.float64()))]
    + [("request", pa.int64()), ("truncated", pa.bool_()), ("withdraws", pa.bool_())]
)


def request_number(item: Item, reply: Reply) -> int:
    """The same whenever this reply is stored for this case, which is how a rerun knows what is already held."""
    facts = repr((item.track, item.id, item.variant, reply.error, reply.latency_ms)).encode() + item.key
    facts += (reply.reread or "").encode()
    return int.from_bytes(hashlib.blake2b(facts, digest_size=8).digest()) >> 1


class Recorder:
    def __init__(self, workspace: Workspace, names: JobNames, *, name: str, digest: str) -> None:
        self._workspace, self._names, self._name, self._digest = workspace, names, name, digest
        self._places = names.required(workspace.ledger())
        self._rows: list[dict[str, Any]] = []
        self._withdrawn = 0
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        earlier = workspace.imported(digest)
        self.number = earlier.number if earlier else None
        own = " OR ".join(f"(track = {literal(t)} AND model = {literal(m)})" for t, m in self._places.values())
        query = f"SELECT DISTINCT request FROM answers WHERE ({own}) AND request IS NOT NULL"
        self._held = {number for (number,) in fetch(workspace, [track for track, _ in self._places.values()], query)}

    @property
    def waiting(self) -> int:
        return len(self._rows)

    def add(self, item: Item, reply: Reply) -> None:
        if (number := request_number(item, reply)) not in self._held:
            self._rows += self._answers(item, reply, number)

    def flush(self) -> None:
        """Start a write on another thread, so that the job goes on sending; unless the last is still under way."""
        if self._writing and not self._writing.done():
            return
        self._await_write()
        rows, self._rows = self._rows, []
        self._writing = self._writer.submit(self._write, rows)

    def _await_write(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, answers: list[dict[str, Any]]) -> None:
        if not answers:
            return
        opening = {"scored_by": self._names.model}
        with self._workspace.importing(
            name=self._name, digest=self._digest, details=opening, extend=self.number
        ) as batch:
            self._places = self._names.required(batch.ledger)  # under the lock, so that no rename comes between
            for answer in answers:
                answer["track"], answer["model"] = self._places[answer["track"]]
            withdrawn = _count_withdrawn(batch, answers)
            _add(batch, answers, withdrawing=bool(withdrawn))
        self._withdrawn += withdrawn
        self.number = batch.record.number

    def finish(self) -> None:
        self._writer.shutdown()
        self._await_write()
        self._write(self._rows)
        if self.number is not None and (record := self._workspace.imported(self._digest)) and len(record.parts) > 1:
            self._workspace.compact(self.number)

    def withdrawal_notices(self) -> list[Notice]:
        message = (
            f"The model now leaves {plural(self._withdrawn, 'answer')} unscored that the workspace had a score for. "
            f"Those scores no longer count; taking this job's import back with {Action.UNDO} restores them."
        )
        return [Notice("scores_withdrawn", message)] if self._withdrawn else []

    def _answers(self, item: Item, reply: Reply, number: int) -> Iterator[dict[str, Any]]:
        shared = vars(reply) | {"track": item.track, "id": item.id, "variant": item.variant, "request": number}
        if reply.error:
            yield shared
        for question, answer in reply.answers.items():
            shares = answer.probabilities
            listed = {"options": list(shares), "probabilities": list(shares.values())} if shares else {}
            yield shared | vars(answer) | {"question": question, "withdraws": bool(answer.error) or None} | listed


def withdraw(batch: Batch, answers: list[dict[str, str]], *, reason: str) -> None:
    """Leave the answers with these keys unscored."""
    _add(batch, [answer | {"error": reason, "withdraws": True} for answer in answers], withdrawing=True)


def _add(batch: Batch, answers: list[dict[str, Any]], *, withdrawing: bool) -> None:
    batch.add("answers", pa.Table.from_pylist(answers, _SCHEMA))
    if withdrawing:
        *earlier, part = batch.record.parts
        batch.record = replace(batch.record, parts=(*earlier, replace(part, overlaps=True)))


def _count_withdrawn(batch: Batch, answers: list[dict[str, Any]]) -> int:
    """How many standing scores these answers leave unscored."""
    if not (unscored := [answer for answer in answers if answer.get("withdraws")]):
        return 0
    batch.database.register("unscored", pa.Table.from_pylist(unscored, _SCHEMA))
    return int(batch.fetch(f"SELECT count(*) FROM scored SEMI JOIN unscored USING ({keys('answers')})")[0][0])


def version_notices(workspace: Workspace, model: str, tracks: Collection[str]) -> list[Notice]:
    """Over all that the workspace holds from this model, so a change between two jobs shows too."""
    query = f"""
        SELECT track, string_agg(format('{{}} ({{:,}})', version, n), ', ' ORDER BY first, version)
        FROM (SELECT track, version, count(*) AS n, min(sequence) AS first FROM scored
              WHERE model = {literal(model)} AND version IS NOT NULL AND track IN ({literals(tracks)}) GROUP BY ALL)
        GROUP BY track HAVING count(*) > 1 ORDER BY track"""
    return [
        Notice(
            "version_changed",
            f"On {track}, the answers of {model} come from more than one version: {versions}. A threshold tuned on "
            "the mixture may fit neither. Set the model up with one fixed version, and score the track again."
            + f" To keep to one provider, add {Option('parameters', 'provider.only=[NAME]')}."
            * (" via " in versions),
        )
        for track, versions in fetch(workspace, tracks, query)
    ]
