"""Which models can score, and what one of them says about a single case."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from json import dumps, loads
from threading import Lock
from typing import Any

from cutline.policy import Policy, Rule
from cutline.policy.kinds import KINDS as RULE_KINDS
from cutline.schema.errors import InputError
from cutline.schema.options import Action
from cutline.schema.prices import Price
from cutline.schema.results import Notice, percent
from cutline.schema.tables import BASE_VARIANT, DEFAULT_QUESTION, NO, YES
from cutline.schema.wording import plural
from cutline.scoring.backends import Backend, backend_class, open_backend, require_extra
from cutline.scoring.cache import Cache, cache_key
from cutline.scoring.cases import checked_request, read_records
from cutline.scoring.jobs import all_jobs
from cutline.scoring.keys import find_key
from cutline.scoring.messages import Answer, Reply, Request, ScoringError, as_text
from cutline.scoring.setups import ModelSetup, origin, save_setup, saved_setup, saved_setups
from cutline.scoring.spending import actual_cost
from cutline.store.workspace import Workspace

_CASES_SEARCHED = 2000


@dataclass(frozen=True)
class ModelInfo:
    name: str
    backend: str
    source: str
    url: str | None
    key_variable: str | None
    concurrency: int | None
    settings: dict[str, Any]
    price: Price
    problem: str | None  # why it cannot score now: a missing key or extra


@dataclass(frozen=True)
class Models:
    summary: str
    models: tuple[ModelInfo, ...]
    warnings: tuple[Notice, ...] = ()


def list_models(workspace: Workspace) -> Models:
    models = tuple(_info(workspace, setup) for setup in saved_setups(workspace.settings).values())
    summary = (
        f"{plural(len(models), 'model')} set up." if models else f"No model is set up. Add one with {Action.ADD_MODEL}."
    )
    return Models(summary, models)


def add_model(
    workspace: Workspace,
    name: str,
    *,
    backend: str,
    source: str | None = None,
    url: str | None = None,
    key_variable: str | None = None,
    concurrency: int | None = None,
    settings: Mapping[str, Any] | None = None,
    price: Price | None = None,
) -> Models:
    """Set a model up, or replace the set-up of that name. Nothing is loaded or sent."""
    setup = ModelSetup.create(
        name,
        backend=backend,
        source=source,
        url=url,
        key_variable=key_variable,
        concurrency=concurrency,
        settings=settings,
    )
    earlier = saved_setups(workspace.settings).get(setup.name)
    save_setup(workspace.settings, setup.name, setup)
    if price and price.known:
        workspace.settings.set_price(setup.name, price)
    info = _info(workspace, setup)
    warnings = [Notice("not_ready", info.problem)] if info.problem else []
    if (info.price.input is None) != (info.price.output is None):
        warnings.append(Notice("half_priced", "Only one token price is set. Give 0 for the other if it is free."))
    if setup.name in workspace.catalog().models and (earlier is None or earlier.identity() != setup.identity()):
        message = f"The workspace already has answers from {setup.name}; scoring those cases again will replace them."
        warnings.append(Notice("name_in_use", message))
    return Models(f"{setup.name} is set up.", (info,), tuple(warnings))


def remove_model(workspace: Workspace, name: str) -> Models:
    """Forget a set-up. The model's answers, price and cached replies stay."""
    saved_setup(workspace.settings, name)
    save_setup(workspace.settings, name, None)
    return replace(list_models(workspace), summary=f"{name} is no longer set up. Its answers stay.")


def setup_for(workspace: Workspace, name: str, *, backend: str | None = None, **given: Any) -> ModelSetup:
    """The saved set-up with any `ModelSetup.create` options changed for one run; with `backend`, a one-off set-up.

    A saved key does not follow the model to another host.
    """
    given = {option: value for option, value in given.items() if value not in (None, {})}
    saved = saved_setups(workspace.settings).get(name)
    if backend and (saved is None or saved.backend != backend):
        return ModelSetup.create(name, backend=backend, **given)
    if saved is None and "url" in given:
        return ModelSetup.create(name, backend="systemone", **given)
    saved = saved_setup(workspace.settings, name)
    if not given:
        return saved
    kept: dict[str, Any] = {"source": saved.source, "url": saved.url, "concurrency": saved.concurrency}
    setup = ModelSetup.create(
        name, backend=saved.backend, **kept | given | {"settings": saved.settings | given.get("settings", {})}
    )
    keeps_key = "key_variable" not in given and origin(setup.url) == origin(saved.url)
    return replace(setup, key_variable=saved.key_variable) if keeps_key else setup


def _info(workspace: Workspace, setup: ModelSetup) -> ModelInfo:
    problem = None
    try:
        require_extra(setup.kind.extra, purpose=f"The {setup.backend} back end")
        find_key(setup)
    except ScoringError as error:
        problem = str(error)
    where = setup.source, setup.url or None, setup.key_variable or None, None if setup.is_local else setup.concurrency
    return ModelInfo(setup.name, setup.backend, *where, setup.settings, workspace.settings.price(setup.name), problem)


@dataclass(frozen=True)
class Verdict:
    """What a saved rule decides."""

    rule: str
    action: str
    reason: str


@dataclass(frozen=True)
class Trial:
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
    """Ask about one case and apply the track's saved rules. The reply is cached, but not imported."""
    setup, request = saved_setup(workspace.settings, model), checked_request(state, questions)
    key = cache_key(setup.identity(), request.text())
    with Cache(workspace.root) as cache:
        held = cache.find([key]).get(key)
        reply = held or _ask(setup, request)
        cache.keep([(key, reply)])
    if reply.error:
        raise InputError(f"{model} gave no usable reply: {reply.error}.")
    response = {"model": reply.version, "answers": {name: answer.as_served() for name, answer in reply.answers.items()}}
    verdicts = _verdicts(workspace, response, model, track) if track else ()
    warnings = backend_class(setup).foresee(setup, [request])
    if reply.truncated:
        warnings.append(Notice("truncated", "The text was too long, and the model saw only part of it."))
    if track and not verdicts:
        warnings.append(Notice("no_rule", f"No threshold is saved for {model} on this question of {track}."))
    said = "; ".join(_said(answer) for answer in reply.answers.values())
    decided = "".join(f" The saved threshold decides: {verdict.action}." for verdict in verdicts)
    shares = {name: _shares(answer) for name, answer in reply.answers.items() if not answer.error}
    measured = reply.input_tokens, reply.latency_ms, actual_cost(workspace.settings.price(model), reply)
    summary = f"{model} {said}.{decided}"
    return Trial(summary, model, reply.version, shares, verdicts, held is not None, *measured, tuple(warnings))


@dataclass(frozen=True)
class SavedQuestion:
    """A question with a saved threshold, in the words it was last asked in, as far as they are known."""

    track: str
    name: str
    type: str
    instructions: str
    options: str  # one a line, as they are typed


def saved_questions(workspace: Workspace, model: str) -> tuple[SavedQuestion, ...]:
    found = []
    for rule in _own_rules(workspace, model):
        for track in rule.tracks:
            name = rule.question or DEFAULT_QUESTION
            asked = _last_asked(workspace, track, name) or {"type": rule.question_type or "noul"}
            criteria = asked.get("criteria") if asked["type"] != "noul" else None
            lines = list(map(as_text, criteria)) if isinstance(criteria, list) else []
            if isinstance(criteria, dict):
                lines = [f"{key} = {as_text(text)}" if text else key for key, text in criteria.items()]
            options = "\n".join(" ".join(line.split()) for line in lines)
            found.append(SavedQuestion(track, name, asked["type"], as_text(asked.get("instructions")), options))
    return tuple(dict.fromkeys(found))


def _last_asked(workspace: Workspace, track: str, name: str) -> dict[str, Any] | None:
    """A job's copy of the cases has the options' descriptions, which the workspace's tables do not keep."""
    for job in all_jobs(workspace.root):
        if track in (order := job.order()).tracks and order.variants[0].name == BASE_VARIANT:
            for case in islice(read_records(job.cases), _CASES_SEARCHED):
                if case["track"] == track and name in case["questions"]:
                    return dict(case["questions"][name])
    query = (
        "SELECT type, instructions, options FROM questions WHERE track = ? AND question = ? AND type NOTNULL LIMIT 1"
    )
    with workspace.connect([track]) as connection:
        rows = connection.execute(query, [track, name]).fetchall()
    return dict(zip(("type", "instructions", "criteria"), rows[0], strict=True)) if rows else None


def _own_rules(workspace: Workspace, model: str) -> list[Rule]:
    """The saved rules that decide from this model's response alone."""
    slots = [rule.slot for rule in workspace.settings.rules() if RULE_KINDS[rule.kind].on_trial]
    return [rule for slot in slots if (rule := workspace.settings.rule_for(*slot, model))]


_one_at_a_time = Lock()


def _ask(setup: ModelSetup, request: Request) -> Reply:
    if setup.is_local:
        with _one_at_a_time:
            return _loaded(dumps(vars(setup)), setup.identity()).answer([request])[0]
    backend = open_backend(replace(setup, settings=setup.settings | {"retries": min(1, setup.setting("retries"))}))
    try:
        return backend.answer([request])[0]
    finally:
        backend.close()


@lru_cache(maxsize=1)
def _loaded(setup: str, identity: str) -> Backend:
    """The last local model tried stays in memory; `identity` reloads it when its folder changes."""
    return open_backend(ModelSetup(**loads(setup)))


def _verdicts(workspace: Workspace, response: dict[str, Any], model: str, track: str) -> tuple[Verdict, ...]:
    asked = (None, *response["answers"])
    rules = [rule for rule in _own_rules(workspace, model) if track in rule.tracks and rule.question in asked]
    decisions = [Policy((_on_probabilities(rule),)).decide(response, track=track, model=model) for rule in rules]
    return tuple(Verdict(decision.rule, decision.action, decision.reason) for decision in decisions)


def _shares(answer: Answer) -> dict[str, float]:
    return answer.probabilities or ({} if answer.p is None else {YES: answer.p, NO: 1 - answer.p})


def _said(answer: Answer) -> str:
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
