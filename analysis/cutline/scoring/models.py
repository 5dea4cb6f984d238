"""The models that can score: listing, adding, editing and removing their set-ups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cutline.schema.display import Shown
from cutline.schema.options import Action, Option
from cutline.schema.prices import Price
from cutline.schema.results import Notice
from cutline.schema.wording import plural
from cutline.scoring.addresses import origin
from cutline.scoring.backends import require_extra
from cutline.scoring.keys import find_key
from cutline.scoring.messages import ScoringError
from cutline.scoring.setups import ModelSetup, save_setup, saved_setup, saved_setups
from cutline.store.workspace import Workspace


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
class Models(Shown):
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
    backend: str | None = None,
    preset: str | None = None,
    source: str | None = None,
    url: str | None = None,
    key_variable: str | None = None,
    concurrency: int | None = None,
    settings: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    price: Price | None = None,
) -> Models:
    """Set a model up, or replace the set-up of that name. Nothing is loaded or sent.

    A `preset` names a host of chat models. `parameters` go into the body of every request to a host.
    """
    setup = ModelSetup.create(
        name,
        backend=backend,
        preset=preset,
        source=source,
        url=url,
        key_variable=key_variable,
        concurrency=concurrency,
        settings=settings,
        parameters=parameters,
    )
    return _save(workspace, setup, price)


def edit_model(workspace: Workspace, name: str, **changes: Any) -> Models:
    """Change a saved set-up, and keep what is not named. `changes` are options of `add_model`."""
    earlier, price = saved_setup(workspace.settings, name), changes.pop("price", None)
    setup = setup_for(workspace, name, **changes)
    if price and price.known and not (held := workspace.settings.price(name)).example:
        price = replace(held, **{part: amount for part, amount in vars(price).items() if amount is not None})
    saved = _save(workspace, setup, price)
    warnings = saved.warnings
    if earlier.key_variable and not setup.key_variable and changes.get("key_variable") is None:
        message = (
            f"{earlier.key_variable} is not sent to the new host unless you name it with {Option('key_variable')}."
        )
        warnings += (Notice("key_dropped", message),)
    return replace(saved, summary=f"{name} is changed.", warnings=warnings)


def _save(workspace: Workspace, setup: ModelSetup, price: Price | None) -> Models:
    earlier = saved_setups(workspace.settings).get(setup.name)
    save_setup(workspace.settings, setup.name, setup)
    if price and price.known:
        workspace.settings.set_price(setup.name, price)
    info = _info(workspace, setup)
    warnings = [Notice("not_ready", info.problem)] if info.problem else []
    if info.price.lacks_a_token_price:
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
    if "preset" in given or (backend and (saved is None or saved.backend != backend)):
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
