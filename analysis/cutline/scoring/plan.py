"""What a job would do, worked out before anything is sent or stored."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from itertools import islice
from pathlib import Path
from typing import TypeVar
from zlib import crc32

from cutline.schema.display import Shown
from cutline.schema.errors import InputError
from cutline.schema.options import Action, Option
from cutline.schema.prices import Price
from cutline.schema.results import DETAIL, Notice
from cutline.schema.wording import plural
from cutline.scoring.backends import backend_class, require_extra
from cutline.scoring.cache import Cache
from cutline.scoring.cases import Cases
from cutline.scoring.health import SAMPLE
from cutline.scoring.model_cache import ModelCache
from cutline.scoring.setups import ModelSetup
from cutline.scoring.spending import actual_cost, dollars, guessed_cost
from cutline.scoring.variants import REVERSED, Item, Variant, items
from cutline.store.workspace import Workspace

T = TypeVar("T")

#: Requests looked up in the cache at a time.
CHUNK = 500


def chunks(values: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    stream = iter(values)
    return iter(lambda: list(islice(stream, size)), [])


@dataclass(frozen=True)
class Count:
    by_variant: Counter[str]
    new: int
    cost: float | None
    ratio: float | None  # of real to guessed cost among the cached requests; it scales `cost`
    answered: Item | None  # a cached request with a usable answer
    sample: list[Item]  # a few new requests from all over the job
    estimated: int  # the cached requests whose scores are only estimates

    @property
    def total(self) -> int:
        return self.by_variant.total()


def count_requests(
    cache: ModelCache,
    cases: Path,
    variants: Sequence[Variant],
    price: Price,
    *,
    pause: Callable[[], None] = lambda: None,
) -> Count:
    """A request that comes twice is new only once. `pause` is called between chunks."""
    by_variant, new = Counter[str](), set[bytes]()
    characters = questions = 0
    estimated = set[bytes]()
    guessed = actual = 0.0
    answered: Item | None = None
    sample: list[Item] = []
    for chunk in chunks(items(cases, variants, cache.identity)):
        pause()
        found = cache.find(chunk)
        estimated.update(key for key, reply in found.items() if reply.reread == "estimated")
        by_variant.update(item.variant for item in chunk)
        for item in chunk:
            if item.key not in found and item.key not in new:
                new.add(item.key)
                sample.append(item)
                characters, questions = characters + item.characters, questions + len(item.request.questions)
        sample = nsmallest(SAMPLE, sample, key=lambda item: crc32(item.id.encode()))  # scattered, yet repeatable
        held = [item for item in chunk if item.key in found]
        answered = answered or next((item for item in held if found[item.key].problem is None), None)
        for item in held[:50]:
            guess = item.estimated_cost(price)
            if guess and (cost := actual_cost(price, found[item.key])) is not None:
                guessed, actual = guessed + guess, actual + cost
    if not new:
        return Count(by_variant, 0, 0.0, None, answered, [], len(estimated))
    mean = guessed_cost(price, characters=characters / len(new), questions=questions / len(new))
    ratio = actual / guessed if actual else None
    cost = None if mean is None else mean * len(new) * (ratio or 1)
    return Count(by_variant, len(new), cost, ratio, answered, sample, len(estimated))


@dataclass(frozen=True)
class Plan(Shown):
    summary: str
    model: str
    n: int
    requests: int
    cached: int
    new: int
    estimated_cost: float | None
    max_cost: float | None
    warnings: tuple[Notice, ...]
    setup: ModelSetup = field(metadata=DETAIL)
    cases: Cases = field(metadata=DETAIL)
    variants: tuple[Variant, ...] = field(metadata=DETAIL)
    scheduler: str | None = field(metadata=DETAIL)
    rescore: bool = field(metadata=DETAIL)


def plan_job(
    workspace: Workspace,
    cases: Cases,
    setup: ModelSetup,
    variants: tuple[Variant, ...],
    *,
    max_cost: float | None = None,
    scheduler: str | None = None,
    rescore: bool = False,
) -> Plan:
    price = workspace.settings.price(setup.name)
    check_limits(setup, price, max_cost=max_cost, scheduler=scheduler)
    with Cache(workspace.root) as cache:
        count = count_requests(ModelCache(cache, setup, rescore=rescore), cases.path, variants, price)
    warnings = [*cases.warnings, *_left_out(count, variants, cases.n)]
    if count.new and not scheduler:
        require_extra(setup.kind.extra, purpose=f"The {setup.backend} back end")
    if count.new:
        warnings += backend_class(setup).foresee(setup, (item.request for item in items(cases.path, variants[:1], "")))
    if count.new < count.total:
        warnings += backend_class(setup).reuse_notices(setup)
    if count.estimated:
        warnings.append(_estimated_notice(count.estimated))
    if max_cost is not None and (count.cost or 0) > max_cost:
        message = f"The estimate is over the cap of {dollars(max_cost)}, so the job will probably stop part of the way."
        warnings.append(Notice("over_cap", message))
    summary = _summary(count, setup, price, cases.n)
    figures = cases.n, count.total, count.total - count.new, count.new, count.cost, max_cost
    return Plan(summary, setup.name, *figures, tuple(warnings), setup, cases, variants, scheduler, rescore)


def check_limits(setup: ModelSetup, price: Price, *, max_cost: float | None, scheduler: str | None) -> None:
    if max_cost is not None and not 0 <= max_cost < math.inf:
        raise InputError(f"{max_cost} is not a spending cap.", remedy="Give a number of dollars, 0 or more.")
    if max_cost is not None and guessed_cost(price, characters=1, questions=1) is None:
        raise InputError(
            f"A spending cap needs the price of {setup.name}.",
            remedy=f"Set both token prices (0 if free), or one per call, with {Action.EDIT_MODEL} or {Action.PRICE}.",
        )
    if scheduler and not setup.is_local:
        raise InputError(
            f"{setup.name} is served over HTTP, so a cluster cannot run it.", remedy=f"Raise {Option('concurrency')}."
        )
    if scheduler:
        require_extra("cluster", purpose="Scoring on a cluster")


def _estimated_notice(count: int) -> Notice:
    return Notice(
        "scores_estimated",
        f"In {plural(count, 'cached request')}, an earlier release gave 0 to a label that the host had not listed. "
        "Those scores are now worked out from the listed labels' own probability, which is exact if the host lists one "
        f"token and otherwise understates how sure the model was. To pay for them again, use {Option('rescore')}.",
    )


def _left_out(count: Count, variants: Sequence[Variant], n: int) -> Iterator[Notice]:
    for variant in variants:
        if skipped := n - count.by_variant[variant.name]:
            lack = "no choice question to reverse" if variant.name == REVERSED else f"no question {variant.question!r}"
            yield Notice(
                "variant_skipped", f"{skipped:,} of {n:,} cases have {lack}, so {variant.name} leaves them out."
            )


def _summary(count: Count, setup: ModelSetup, price: Price, n: int) -> str:
    opening = f"{plural(n, 'case')} for {setup.name}"
    if not count.new:
        return f"{opening}: everything is cached, so nothing will be sent or paid for."
    work = f"{opening}: {plural(count.new, 'new request')} and {count.total - count.new:,} cached"
    if count.cost is None:
        return (
            f"{work}, with no host to pay." if setup.is_local else f"{work}. The cost is unknown until it has a price."
        )
    basis = "the tokens of the cached requests" if count.ratio else "the length of the text"
    basis = f", going by {basis}" if price.input or price.output else ""
    return f"{work}, for about {dollars(count.cost)}{' at example prices' if price.example else ''}{basis}."
