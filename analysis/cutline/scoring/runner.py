"""Running a job: look each request up, send the rest through bounded lanes, cache and record what comes back."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from heapq import nsmallest
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cutline.schema.errors import CutlineError
from cutline.schema.options import Option
from cutline.scoring.backends import Backend, backend_class, open_backend
from cutline.scoring.cache import Cache
from cutline.scoring.cluster import Cluster
from cutline.scoring.functions import is_in_memory
from cutline.scoring.health import MOST_CALLS, TRIAL, Health
from cutline.scoring.jobs import Job, now
from cutline.scoring.lanes import Lanes
from cutline.scoring.messages import Reply, ScoringError, StoppedError
from cutline.scoring.model_cache import ModelCache
from cutline.scoring.plan import chunks, count_requests
from cutline.scoring.recording import Recorder, version_notices
from cutline.scoring.setups import remember_limits
from cutline.scoring.spending import Budget, Savings, actual_cost
from cutline.scoring.status import State, Status
from cutline.scoring.tally import Tally
from cutline.scoring.variants import Item, items
from cutline.store.workspace import Workspace

_REPORT_SECONDS = 0.25
#: Answers reach the workspace this often at first, and less often as the job goes on, to keep its parts few.
_FIRST_FLUSH_SECONDS, _LAST_FLUSH_SECONDS, _FLUSH_ROWS = 3.0, 300.0, 100_000
#: A host that says nothing for this long is shown as being waited for.
_SILENCE_SECONDS = 3.0
#: A cancelled job waits this long for the requests in flight.
_GRACE_SECONDS = 0.75


class _CancelledError(Exception):
    pass


def run_job(job: Job, *, watch: Callable[[Status], None] | None = None) -> Status:
    """Run to the end in this process. Whatever stops it, the status says so and what was answered is kept."""
    with job.running():
        return _Run(job, watch).run()


class _Run:
    def __init__(self, job: Job, watch: Callable[[Status], None] | None) -> None:
        self.job, self.watch, self.order = job, watch, job.order()
        self.workspace, self.setup = Workspace(job.workspace_root), self.order.setup
        self.price, earlier = self.workspace.settings.price(self.setup.name), job.status()
        self.budget = Budget(self.order.max_cost, spent=earlier.spent, uncapped=earlier.spent_before)
        self.status = Status(job=job.number, model=self.setup.name, file=self.order.file, tracks=self.order.tracks)
        self.status = replace(self.status, spent_before=earlier.spent_before, max_cost=self.order.max_cost)
        self.tally, self.health, self.pool = Tally(self.setup), Health(self.setup), Lanes()
        self.savings = Savings(self.price)
        self.known: dict[bytes, Reply] = {}  # replies for the chunk in hand
        self.waiting: dict[bytes, list[Item]] = {}  # for each request not yet answered, the items that need it
        self.in_flight: dict[Future[list[Reply]], list[Item]] = {}
        self.batch: list[Item] = []
        self.sample: dict[object, Item] = {}  # by place: new requests from all over the job, not yet reached
        self.taken_early: set[object] = set()
        self.backend: Backend | None = None
        self.recorder: Recorder | None = None
        self.capped, self.new, self.most_in_flight = False, 0, 1
        self.began = self.last_report = self.last_flush = self.last_reply = time.monotonic()

    def run(self) -> Status:
        try:
            self._report(state="loading", started=now())
            with self._model_lock(), ExitStack() as self.resources:
                self._score_all()
            if error := self.tally.total_failure():
                raise error
            return self._end("capped" if self.capped else "done")
        except (_CancelledError, KeyboardInterrupt):
            return self._end("cancelled")
        except CutlineError as error:
            return self._end("failed", str(error))
        except Exception as error:
            self._end("failed", f"Unexpected {type(error).__name__}: {error}")
            raise

    @contextmanager
    def _model_lock(self) -> Iterator[None]:
        """One job a model at a time, so that two never pay for one request or double the load on a host."""
        lock = FileLock(self.job.folder.parent / f"model-{self.setup.identity()[:16]}.lock")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=_REPORT_SECONDS)
            except Timeout:
                self._report(state="waiting")
                self._check_cancelled()
        try:
            yield
        finally:
            lock.release()

    def _score_all(self) -> None:
        order = self.order
        self.resources.callback(self.pool.close)
        opened = self.resources.enter_context(Cache(self.workspace.root))
        self.cache = ModelCache(opened, self.setup, rescore=order.rescore)
        count = count_requests(self.cache, self.job.cases, order.variants, self.price, pause=self._check_cancelled)
        self.new, self.budget.ratio, self.health.answered = count.new, count.ratio, count.answered
        self.sample = {item.place: item for item in count.sample}
        self._report(state="loading", requests=count.total)
        name = f"{order.file} scored by {self.setup.name}"
        self.recorder = Recorder(self.workspace, order.names, name=name, digest=order.receipt)
        size = backend_class(self.setup).batch_size
        if self.new:
            self._open()
        if count.answered:
            self._check_unchanged()
        self._report(state="running")
        for chunk in chunks(items(self.job.cases, order.variants, self.cache.identity)):
            self.known = self.cache.find(chunk)
            for item in chunk:
                if self.batch and self.batch[0].variant != item.variant:  # a repeat must share no work with its base
                    self._send()
                self.sample.pop(item.place, None)
                if item.place in self.taken_early:
                    continue
                if not (self.batch or self.capped or item.key in self.known):
                    self._wait_for_capacity()
                self._take(item)
                if len(self.batch) >= size:
                    self._send()
            self._tick()
        self._drain()

    def _check_unchanged(self) -> None:
        """Where a model can change under the same identity, it has to give a few of its cached answers again."""
        if not (wanted := backend_class(self.setup).spot_checks(self.setup)):
            return
        held: list[tuple[Item, Reply]] = []
        for chunk in chunks(items(self.job.cases, self.order.variants[:1], self.cache.identity)):
            found = self.cache.find(chunk)
            held += [(item, found[item.key]) for item in chunk if item.key in found]
            held = nsmallest(wanted, held, key=lambda pair: pair[0].key)
        if self.backend is None:
            self._open()
        assert self.backend
        for item, cached in held:
            self._check_cancelled()
            [fresh] = self.backend.answer([item.request])
            if not fresh.error and not fresh.agrees_with(cached):
                in_memory = is_in_memory(self.setup.source)
                how = 'function_model(function, version="TEXT")' if in_memory else Option("settings", "version=TEXT")
                raise ScoringError(
                    f"{self.setup.name} no longer gives its cached answer for the case {item.id!r}, though its own "
                    "code is the same. Something that it uses has changed, or it is random.",
                    remedy=f"Score afresh with {how}, which also ends this check.",
                )

    def _open(self) -> None:
        """On a thread of the pool, so that a slow download can be cancelled."""
        scheduler = self.order.scheduler
        self.pool.widen(1)
        opening = self.pool.submit(lambda: Cluster(self.setup, scheduler) if scheduler else open_backend(self.setup))
        while not wait([opening], timeout=_REPORT_SECONDS).done:
            self._check_cancelled()
        self.backend = opening.result()
        self.resources.callback(self.backend.close)
        self.resources.push(self._stop_sending)
        self._resize_pool()
        self.began = time.monotonic()

    def _resize_pool(self) -> None:
        """A cluster's concurrency follows its workers. Elsewhere a second set of calls waits, so no thread idles."""
        if self.backend:
            threads = self.backend.lanes()
            self.pool.widen(threads)
            self.most_in_flight = threads if self.order.scheduler else 2 * threads

    def _wait_for_capacity(self) -> None:
        while self.health.in_doubt or len(self.in_flight) >= self.health.room(self.most_in_flight):
            if self.in_flight:
                self._collect()
            else:
                self._probe()
                if self.capped:
                    return

    def _probe(self) -> None:
        """After a run of failures, find out whether the cases are at fault. If the set-up is, stop the job."""
        assert self.backend
        if control := self.health.answered:
            if self._reserve_cost(control):
                self.batch.append(control)  # nothing waits for it, so it is not recorded again
                self._drain()
        else:
            round_of_calls = self.backend.calls
            while self.sample and self.health.in_doubt and self.backend.calls + round_of_calls <= MOST_CALLS:
                for place in list(self.sample)[:TRIAL]:
                    self.taken_early.add(place)
                    self._take(self.sample.pop(place))
                    self._send()
                self._drain()
        if self.health.in_doubt and not self.capped:
            raise self.health.verdict()

    def _take(self, item: Item) -> None:
        if item.key in self.known:
            self._deliver(item, self.known[item.key], "cached")
        elif item.key in self.waiting:
            self.waiting[item.key].append(item)
        elif not self.capped and self._reserve_cost(item):
            self.waiting[item.key] = [item]
            self.batch.append(item)

    def _estimated_cost(self, item: Item) -> float | None:
        return item.estimated_cost(self.price) if self.price.known else None

    def _reserve_cost(self, item: Item) -> bool:
        guess = self._estimated_cost(item) or 0.0
        while not self.budget.allows(guess, idle=not self.waiting):
            if not self.waiting:
                self.capped = True
                return False
            self._send()
            self._collect()
        self.budget.reserve(guess)
        return True

    def _send(self) -> None:
        if not self.batch:
            return
        if self.backend is None:
            self._open()
        if not self.in_flight:
            self.last_reply = time.monotonic()
        batch, self.batch = self.batch, []
        self.in_flight[self.pool.submit(partial(self._answer, batch))] = batch

    def _answer(self, batch: list[Item]) -> list[Reply]:
        """On a thread of the pool. A reply is cached before its thread takes another request."""
        assert self.backend
        if self.backend.stopping.is_set():
            return []
        try:
            replies = self.backend.answer([item.request for item in batch])
            self.cache.keep(batch, replies)
        except StoppedError:
            return []
        except BaseException:
            self.backend.stopping.set()
            raise
        return replies

    def _drain(self) -> None:
        self._send()
        while self.in_flight:
            self._collect()

    def _collect(self) -> None:
        finished, _ = wait(self.in_flight, timeout=_REPORT_SECONDS, return_when=FIRST_COMPLETED)
        for call in [call for call in self.in_flight if call in finished]:
            self.last_reply = time.monotonic()
            self._record_replies(self.in_flight.pop(call), call.result())
        if finished and self.budget.cap is not None:
            self._report()  # so that a resumed job knows what was spent
        self._tick()

    def _stop_sending(self, stopped_by: type[BaseException] | None, *_: object) -> None:
        """Start nothing more, and keep what the requests in flight bring back. A cancelled job waits only briefly."""
        assert self.backend
        self.backend.stopping.set()
        started = [call for call in self.in_flight if not call.cancel()]
        with suppress(_CancelledError, KeyboardInterrupt):
            while stopped_by is not KeyboardInterrupt and wait(started, timeout=0).not_done:
                self._check_cancelled()
                wait(started, timeout=_REPORT_SECONDS)
                self._report()
        finished, hanging = wait(started, timeout=None if self.backend.finishes_its_pass else _GRACE_SECONDS)
        self.tally.abandoned = 0 if self.setup.is_local else len(hanging)
        for call in finished:
            if call.exception() is None:
                self._record_replies(self.in_flight[call], call.result())

    def _record_replies(self, batch: list[Item], replies: list[Reply]) -> None:
        assert self.backend
        for item, reply in zip(batch, replies, strict=False):
            requesters = self.waiting.pop(item.key, [])
            if reply.error and self.backend.stopping.is_set():
                continue
            billed = not reply.error or not (self.setup.is_local or reply.error.startswith("HTTP "))
            self.budget.settle(self._estimated_cost(item), actual_cost(self.price, reply), billed=billed)
            self.health.note(item, reply)
            self.tally.sent += bool(requesters)
            for index, duplicate in enumerate(requesters):
                self._deliver(duplicate, reply, "cached" if index else "scored")
            if requesters and not reply.error:
                self.known[item.key] = reply

    def _deliver(self, item: Item, reply: Reply, outcome: str) -> None:
        assert self.recorder
        self.recorder.add(item, reply)
        self.tally.add(reply, outcome)
        if outcome == "cached" and not reply.error:
            self.savings.add(reply)

    def _check_cancelled(self) -> None:
        if self.job.cancelled:
            raise _CancelledError

    def _tick(self) -> None:
        assert self.recorder
        moment = time.monotonic()
        if moment - self.last_report < _REPORT_SECONDS and self.budget.cap is None:
            return
        self._check_cancelled()
        interval = min(max(_FIRST_FLUSH_SECONDS, (moment - self.began) / 10), _LAST_FLUSH_SECONDS)
        if moment - self.last_flush > interval or self.recorder.waiting >= _FLUSH_ROWS:
            self.recorder.flush()
            self.last_flush = time.monotonic()
            self._resize_pool()
        if moment - self.last_report >= _REPORT_SECONDS:
            self._report()

    def _report(self, **changes: Any) -> Status:
        self.last_report = time.monotonic()
        sent, silence = self.tally.sent, self.last_report - self.last_reply
        rate = sent / (self.last_report - self.began) if sent else None
        kept_waiting = bool(self.in_flight) and not self.setup.is_local and silence > _SILENCE_SECONDS
        figures: dict[str, Any] = {
            "spent": self.budget.spent,
            "saved": self.savings.total(),
            "per_second": rate,
            "seconds_left": max(self.new - sent, 0) / rate if rate else None,
            "import_number": self.recorder.number if self.recorder else None,
            "failures": dict(self.tally.failures.most_common()),
            "silent_seconds": silence if kept_waiting else None,
            "trouble": self.backend.trouble if self.backend and kept_waiting else None,
        }
        figures |= self.tally.counts
        self.status = replace(self.status, **figures | changes).described()
        self.job.report(self.status)
        if self.watch:
            self.watch(self.status)
        return self.status

    def _end(self, state: State, error: str | None = None) -> Status:
        self.in_flight.clear()
        warnings = list(self.tally.notices(failed=state == "failed"))
        try:
            if self.recorder:
                self.recorder.finish()
                warnings += self.recorder.withdrawal_notices()
                order = self.job.order()
                if self.backend and self.backend.adapted:
                    self.job.adapt(self.backend.adapted)
                    warnings += remember_limits(self.workspace.settings, order.setup, self.backend.adapted)
                warnings += version_notices(self.workspace, order.setup.name, order.tracks)
        except CutlineError as unsaved:
            state, error = "failed", error or str(unsaved)
        return self._report(state=state, error=error, seconds_left=None, warnings=tuple(warnings))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_job(Job(Path(sys.argv[1]), int(sys.argv[2])))
