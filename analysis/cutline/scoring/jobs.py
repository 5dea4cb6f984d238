"""A job on disk: `jobs/N/` holds its cases, what was asked and how far it got. Any process can watch or cancel it.

The process that runs a job holds its lock, which the system releases however that process ends.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cutline.importers.files import file_digest
from cutline.schema.errors import InputError
from cutline.schema.options import Action
from cutline.schema.results import Notice
from cutline.scoring.job_names import JobNames
from cutline.scoring.messages import ScoringError
from cutline.scoring.plan import Plan
from cutline.scoring.setups import ModelSetup
from cutline.scoring.status import Status
from cutline.scoring.variants import Variant
from cutline.store.files import locked, read_document, write_document
from cutline.store.ledger import Ledger
from cutline.store.upgrades import job_names

_START_SECONDS = 120


@dataclass(frozen=True)
class Order:
    """What a job was asked to do, as stored in its `order.json`."""

    file: str
    digest: str
    names: JobNames
    tracks: tuple[str, ...]  # under today's names, as is the set-up
    setup: ModelSetup
    variants: tuple[Variant, ...]
    max_cost: float | None
    scheduler: str | None
    receipt: str  # the digest of the import that its answers go into
    one_off: bool = False  # the set-up was described for this job, in place of the model's saved one
    rescore: bool = False

    def with_setup(self, setup: ModelSetup, job: "Job") -> "Order":
        """Another set-up's answers are a new import."""
        digest = _digest(file_digest(job.cases), setup, self.variants)
        return replace(self, setup=setup, digest=digest, receipt=uuid.uuid4().hex, one_off=False)


@dataclass(frozen=True)
class Job:
    workspace_root: Path
    number: int

    @property
    def folder(self) -> Path:
        return self.workspace_root / "jobs" / str(self.number)

    @property
    def cases(self) -> Path:
        return self.folder / "cases.jsonl"

    def order(self) -> Order:
        record = read_document(self.folder / "order.json")
        if not record:
            raise InputError(f"There is no job {self.number}.", remedy=f"List them with {Action.JOBS}.")
        variants = tuple(Variant(**variant) for variant in record["variants"])
        ledger = Ledger.read(self.workspace_root)
        stored = record.get("names") or job_names(
            record, read_document(self.folder / "status.json"), (entry.at for entry in ledger.imports)
        )
        names = JobNames(**stored | {"tracks": tuple(stored["tracks"])})
        places = names.now(ledger)
        tracks = tuple(dict.fromkeys(places[track][0] if track in places else track for track in names.tracks))
        models = {model for _, model in places.values()}
        setup = ModelSetup(**record["setup"] | {"name": models.pop() if len(models) == 1 else names.model})
        record.update(names=names, tracks=tracks, setup=setup, variants=variants)
        return Order(**record)

    def amend(self, order: Order) -> None:
        """After a finished run, further answers are a new import, and a cap starts from nothing."""
        self._refuse_if_running()
        if (status := self.status()).state == "done":
            order = replace(order, receipt=uuid.uuid4().hex)
            self.report(replace(status, state="interrupted", spent_before=status.spent))
        write_document(self.folder / "order.json", asdict(order))

    def adapt(self, settings: Mapping[str, Any]) -> None:
        """Keep the limits that its host taught it. Only the process that runs the job may call this."""
        order = self.order()
        setup = replace(order.setup, settings=order.setup.settings | dict(settings))
        write_document(self.folder / "order.json", asdict(replace(order, setup=setup)))

    def status(self) -> Status:
        status = self._reported()
        if status.active and not self._is_running() and (status := self._reported()).active:
            status = replace(status, state="interrupted", per_second=None, seconds_left=None, silent_seconds=None)
        return replace(status, cancelling=status.active and self.cancelled).described()

    def _reported(self) -> Status:
        record, order = read_document(self.folder / "status.json"), self.order()
        if not record:
            return Status(job=self.number, model=order.setup.name, file=order.file, tracks=order.tracks)
        warnings = tuple(Notice(**notice) for notice in record["warnings"])
        record.update(warnings=warnings, model=order.setup.name, tracks=order.tracks)
        return Status(**record)

    def report(self, status: Status) -> None:
        write_document(self.folder / "status.json", asdict(status))

    @contextmanager
    def running(self) -> Iterator[None]:
        lock = FileLock(self.folder / "running.lock")
        try:
            lock.acquire(timeout=2)  # a watcher may be trying the lock this instant
        except Timeout:
            raise self._already_running() from None
        try:
            (self.folder / "cancel").unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    def _is_running(self) -> bool:
        try:
            with FileLock(self.folder / "watching.lock"), FileLock(self.folder / "running.lock", timeout=0):
                return False
        except Timeout:
            return True

    def _refuse_if_running(self) -> None:
        if self._is_running():
            raise self._already_running()

    def _already_running(self) -> InputError:
        return InputError(f"Job {self.number} is doing this now.", remedy="Wait for it, or cancel it.")

    def cancel(self) -> None:
        """Requests in flight have a moment to come back, and are kept if they do."""
        if self.status().active:
            (self.folder / "cancel").touch()

    @property
    def cancelled(self) -> bool:
        return (self.folder / "cancel").exists()

    def remove(self) -> None:
        """Forget the job and its copy of the cases. Its answers and cached replies stay."""
        self.order()
        self._refuse_if_running()
        shutil.rmtree(self.folder)

    def launch(self) -> Status:
        """Run in a process of its own, which outlives this one. Returns once that has taken the job over."""
        self._refuse_if_running()
        before = self._reported().started
        command = [sys.executable, "-P", "-m", "cutline.scoring.runner", str(self.workspace_root), str(self.number)]
        detached: dict[str, Any] = {"start_new_session": True}
        if os.name == "nt":
            detached = {"creationflags": 0x00000208}  # DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP
        with (self.folder / "log.txt").open("ab") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **detached)
        threading.Thread(target=process.wait, daemon=True).start()
        deadline = time.monotonic() + _START_SECONDS
        while self._reported().started == before:
            if (process.returncode is not None or time.monotonic() > deadline) and self._reported().started == before:
                raise ScoringError(f"Job {self.number} did not start.", remedy=f"See {self.folder / 'log.txt'}.")
            time.sleep(0.05)
        return self.status()

    def wait(self) -> Status:
        while (status := self.status()).active:
            time.sleep(0.1)
        return status


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def all_jobs(workspace_root: Path) -> list[Job]:
    """Newest first."""
    names = [path.parent.name for path in workspace_root.glob("jobs/*/order.json")]
    return [Job(workspace_root, number) for number in sorted(map(int, filter(str.isdecimal, names)), reverse=True)]


def _digest(cases: str, setup: ModelSetup, variants: Sequence[Variant]) -> str:
    facts = [cases, setup.name, setup.identity(), [asdict(variant) for variant in variants]]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def job_for(workspace_root: Path, plan: Plan, *, one_off: bool) -> Job:
    """Asking for the same cases, model and variants again takes up the earlier job."""
    digest = _digest(plan.cases.digest, plan.setup, plan.variants)
    terms = plan.setup, plan.variants, plan.max_cost, plan.scheduler
    names = JobNames(tuple(plan.cases.tracks), plan.setup.name, len(Ledger.read(workspace_root).imports))
    order = Order(plan.cases.name, digest, names, names.tracks, *terms, uuid.uuid4().hex, one_off, plan.rescore)
    with locked(workspace_root / "jobs" / "numbering.lock"):
        jobs = all_jobs(workspace_root)
        for job in jobs:
            if (earlier := job.order()).digest == digest:
                job.amend(replace(order, receipt=earlier.receipt))
                return job
        job = Job(workspace_root, jobs[0].number + 1 if jobs else 1)
        job.folder.mkdir(exist_ok=True)
        shutil.copyfile(plan.cases.path, job.cases)
        write_document(job.folder / "order.json", asdict(order))
        return job
