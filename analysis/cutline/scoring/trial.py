"""What a model says about a single case, and what the rule saved for that question decides."""

from dataclasses import dataclass, replace
from functools import lru_cache
from json import dumps, loads
from threading import Lock
from typing import Any

from cutline.policy import Policy, Rule
from cutline.schema.display import Shown
from cutline.schema.errors import InputError
from cutline.schema.results import Notice, percent
from cutline.schema.tables import BASE_VARIANT, NO, YES
from cutline.scoring.backends import Backend, backend_class, open_backend
from cutline.scoring.cache import Cache
from cutline.scoring.cases import checked_request
from cutline.scoring.messages import Answer, Reply, Request
from cutline.scoring.model_cache import ModelCache
from cutline.scoring.questions import rules_for
from cutline.scoring.remedies import remedy
from cutline.scoring.setups import ModelSetup, remember_limits, saved_setup
from cutline.scoring.spending import actual_cost
from cutline.scoring.variants import Item
from cutline.store.workspace import Workspace


@dataclass(frozen=True)
class Verdict:
    """What a saved rule decides."""

    rule: str
    action: str
    reason: str


@dataclass(frozen=True)
class Trial(Shown):
    summary: str
    model: str
    version: str | None
    probabilities: dict[str, dict[str, float]]  # by question, then option; a refused question is left out
    decisions: tuple[Verdict, ...]
    cached: bool
    input_tokens: float | None
    latency_ms: float | None
    cost: float | None
    warnings: tuple[Notice, ...]


def try_case(
    workspace: Workspace, model: str, state: Any, questions: dict[str, Any], *, track: str | None = None
) -> Trial:
    """Ask about one case, and apply the track's rules for that question. The reply is cached, but not imported."""
    setup, request = saved_setup(workspace.settings, model), checked_request(state, questions)
    with Cache(workspace.root) as opened:
        cache = ModelCache(opened, setup)
        item = Item.of(request, cache.identity, place=("", "", BASE_VARIANT))
        held = cache.find([item]).get(item.key)
        reply, adapted = (held, {}) if held else _ask(setup, request)
        cache.keep([item], [reply])
    if reply.error:
        raise InputError(f"{model} gave no usable reply: {reply.error.rstrip('.')}.", remedy=remedy(setup, reply.error))
    rules, warnings = rules_for(workspace, model, track, request.typed()) if track else ([], [])
    verdicts = tuple(_verdict(rule, name, reply, model=model, track=track) for rule, name in rules)
    warnings += backend_class(setup).foresee(setup, [request])
    warnings += remember_limits(workspace.settings, setup, adapted)
    if reply.truncated:
        warnings.append(Notice("truncated", "The text was too long, and the model saw only part of it."))
    if reply.problem and (advice := remedy(setup, reply.problem)):
        warnings.append(Notice("unanswered", advice))
    said = "; ".join(_described(answer) for answer in reply.answers.values())
    decided = "".join(f" The saved threshold decides: {verdict.action}." for verdict in verdicts)
    shares = {name: _shares(answer) for name, answer in reply.answers.items() if not answer.error}
    measured = reply.input_tokens, reply.latency_ms, actual_cost(workspace.settings.price(model), reply)
    summary = f"{model} {said}.{decided}"
    return Trial(summary, model, reply.version, shares, verdicts, held is not None, *measured, tuple(warnings))


_local_model_lock = Lock()


def _ask(setup: ModelSetup, request: Request) -> tuple[Reply, dict[str, Any]]:
    """Also the settings that had to change for the host to answer."""
    if setup.is_local:
        with _local_model_lock:
            return _loaded(dumps(vars(setup)), setup.identity()).answer([request])[0], {}
    backend = open_backend(replace(setup, settings=setup.settings | {"retries": min(1, setup.setting("retries"))}))
    try:
        return backend.answer([request])[0], backend.adapted
    finally:
        backend.close()


@lru_cache(maxsize=1)
def _loaded(setup: str, identity: str) -> Backend:
    """The last local model tried stays in memory; `identity` reloads it when its folder changes."""
    return open_backend(ModelSetup(**loads(setup)))


def _verdict(rule: Rule, question: str, reply: Reply, *, model: str, track: str | None) -> Verdict:
    response = {"model": reply.version, "answers": {question: reply.answers[question].as_served()}}
    decision = Policy((_on_probabilities(rule),)).decide(response, track=track, model=model)
    return Verdict(decision.rule, decision.action, decision.reason)


def _shares(answer: Answer) -> dict[str, float]:
    return answer.probabilities or ({} if answer.p is None else {YES: answer.p, NO: 1 - answer.p})


def _described(answer: Answer) -> str:
    if answer.error:
        return f"gives no answer ({answer.error})"
    if answer.type == "noul":
        return f"puts the chance of yes at {percent(answer.p)}"
    shares = _shares(answer)
    top = answer.choice or max(shares, key=shares.__getitem__)
    return f"picks {'level ' if answer.type == 'score' else ''}{top} ({percent(shares.get(top))})"


def _on_probabilities(rule: Rule) -> Rule:
    """The rule for Cutline's own scoring, which gives probabilities whatever scale the tuning data was on."""
    reading = {track: facts | {"scales": {}} for track, facts in rule.options.get("reading", {}).items()}
    return replace(rule, options=rule.options | {"reading": reading})
