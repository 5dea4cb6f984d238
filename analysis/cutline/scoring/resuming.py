"""Which set-up a stopped job goes on with, when its model may have been edited since."""

from dataclasses import replace
from itertools import islice

from cutline.schema.errors import InputError
from cutline.schema.options import Option
from cutline.schema.results import Notice
from cutline.scoring.cache import Cache
from cutline.scoring.jobs import Job, Order
from cutline.scoring.model_cache import ModelCache
from cutline.scoring.plan import chunks
from cutline.scoring.setups import saved_setups
from cutline.scoring.variants import items
from cutline.store.workspace import Workspace

SETUPS = ("current", "original")
_CHUNKS_SEARCHED = 20


def setup_was_edited(workspace: Workspace, number: int) -> bool:
    """Whether the saved set-up of the job's model would now give other answers than the job's own."""
    order = Job(workspace.root, number).order()
    saved = saved_setups(workspace.settings).get(order.setup.name, order.setup)
    return not order.one_off and saved != order.setup and saved.identity() != order.setup.identity()


def order_to_resume(workspace: Workspace, job: Job, choice: str | None) -> tuple[Order, tuple[Notice, ...]]:
    """The current set-up, unless that would pay again for answers in hand: then the user has to choose."""
    if choice not in (None, *SETUPS):
        raise InputError(f"There is no set-up {choice!r}.", remedy=f"Choose from {', '.join(SETUPS)}.")
    order = job.order()
    saved = saved_setups(workspace.settings).get(order.setup.name)
    if saved is None:
        return order, ()
    if saved.identity() == order.setup.identity():  # at most its key, time-out or the like is corrected
        return replace(order, setup=saved), ()
    if choice == "original":
        return order, ()
    if choice is None and order.one_off:
        message = f"Job {job.number} keeps its own set-up. For the saved one, resume with {Option('setup', 'current')}."
        return order, (Notice("own_setup", message),)
    changed = f"The set-up of {saved.name} has changed since job {job.number} began"
    if choice is None and _has_answers(workspace, job):
        raise InputError(
            f"{changed}, and the answers so far came from the original one.",
            remedy=f"Resume with {Option('setup', 'current')} to score every case afresh, or with "
            f"{Option('setup', 'original')} to pay only for the rest.",
        )
    return order.with_setup(saved, job), (Notice("setup_changed", f"{changed}, so it now uses the current one."),)


def _has_answers(workspace: Workspace, job: Job) -> bool:
    order = job.order()
    with Cache(workspace.root) as cache:
        held = ModelCache(cache, order.setup)
        first = islice(chunks(items(job.cases, order.variants, held.identity)), _CHUNKS_SEARCHED)
        return any(reply.problem is None for chunk in first for reply in held.find(chunk).values())
