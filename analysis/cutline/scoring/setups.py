"""A model, set up once by name: its back end, where it is, and its settings. Never its key."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from cutline.schema.errors import InputError
from cutline.schema.options import Action, Option
from cutline.schema.paths import typed_path
from cutline.schema.results import Notice
from cutline.schema.wording import listed
from cutline.scoring import functions
from cutline.scoring.addresses import check_key_route, checked_url
from cutline.scoring.kinds import KINDS, MAX_CONCURRENCY, Kind, checked_setting
from cutline.scoring.limits import limit_words
from cutline.scoring.parameters import with_changes
from cutline.scoring.presets import Preset, preset_named
from cutline.scoring.stamps import folder_stamp
from cutline.store.settings import Settings

DEFAULT_CONCURRENCY = 16


@dataclass(frozen=True)
class ModelSetup:
    """`source` is the model id sent to a host (by default the name), a hub name, a folder, or a function's place."""

    name: str
    backend: str
    source: str = ""
    url: str = ""
    key_variable: str = ""
    concurrency: int = DEFAULT_CONCURRENCY
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def create(
        cls,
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
    ) -> Self:
        """Check a user's choices, and fill in the defaults of the preset or else the back end."""
        if not (name := name.strip()):
            raise InputError("The model has no name.", remedy="Give it a short one; results are stored under it.")
        host, backend = (preset_named(preset, backend=backend), "chat") if preset else (None, backend)
        if backend not in KINDS:
            problem = f"There is no back end {backend!r}." if backend else "The model needs a back end or a preset."
            raise InputError(problem, remedy=f"Choose {Option('backend')} from {', '.join(KINDS)}.")
        kind = KINDS[backend]
        values = {key: checked_setting(backend, key, value) for key, value in (settings or {}).items()}
        concurrency = checked_concurrency(DEFAULT_CONCURRENCY if concurrency is None else concurrency)
        if not kind.url:
            if url or key_variable or parameters:
                remedy = "Leave out the URL, the key and the provider parameters."
                raise InputError(f"The {backend} back end runs on this machine.", remedy=remedy)
            locate = functions.checked_source if backend == "function" else _local_source
            return cls(name, backend, locate(source or kind.source), settings=values)
        host = host or Preset(kind.title, kind.url, kind.key_variable)
        if host.domains and url in (None, "", host.url):
            remedy = f"Give yours with {Option('url')}, as in {host.url}."
            raise InputError(f"{host.title} has an address for each resource.", remedy=remedy)
        url = checked_url(url or host.url, example=host.url)
        at_home, names_a_version = host.is_home(url), name.startswith("jev-")
        source = source or (kind.source if at_home and not names_a_version else "") or name
        variable = key_variable or (host.key_variable if at_home else "")
        if variable:
            check_key_route(variable, url)
        if sent := with_changes(host.parameters_for(source) | values.pop("parameters", {}), parameters or {}):
            values["parameters"] = checked_setting(backend, "parameters", sent)
        return cls(name, backend, source, url, variable, concurrency, host.settings_for(source) | values)

    @property
    def kind(self) -> Kind:
        return KINDS[self.backend]

    @property
    def is_local(self) -> bool:
        return not self.kind.url

    def setting(self, name: str) -> Any:
        return self.settings.get(name, self.kind.settings[name].default)

    def stamp(self) -> str | None:
        """A digest of the model's own files or code; None for a name on the hub or at a host."""
        if self.backend == "function":
            return functions.function_stamp(self.source)
        return folder_stamp(self.source) if self.is_local else None

    def identity(self) -> str:
        """A digest of all that decides the answers. The name, key, concurrency and a folder's path are left out."""
        stamp = self.stamp()
        return _digest(self.backend, self.kind.recipe, self.url, "" if stamp else self.source, stamp, self._shaping())

    def _shaping(self) -> dict[str, Any]:
        shaping = {
            name: self.setting(name)
            for name, setting in self.kind.settings.items()
            if setting.shapes and not (setting.added and self.setting(name) == setting.default)
        }
        # A GPU rounds differently, so one that is named has keys of its own.
        names_a_gpu = self.settings.get("device", "") not in ("", "cpu")
        return shaping | ({"dtype": self.setting("dtype")} if names_a_gpu else {})


def function_model(
    function: Callable[..., Any], name: str | None = None, *, version: str = "", threads: int = 1
) -> ModelSetup:
    """A function as a model, for jobs in this process.

    It takes a case's text, and the question too if it requires a second argument. It returns p(yes), a probability
    for each option, or None for no answer. Its replies are cached until its code or the values that it uses change;
    with a `version`, until its code, its name or that version does.
    """
    name = (name or getattr(function, "__name__", "")).strip()
    if not callable(function) or not name or name == "<lambda>":
        remedy = "Give it one with function_model(function, name)."
        raise InputError("The model is not a function with a name.", remedy=remedy)
    source = functions.hold(function, owner=name if version else None)
    settings = {"version": str(version), "threads": checked_concurrency(threads)}
    return ModelSetup(name, "function", source, settings=settings)


def saved_setups(settings: Settings) -> dict[str, ModelSetup]:
    return {name: ModelSetup(**record) for name, record in sorted(settings.section("models").items())}


def saved_setup(settings: Settings, name: str) -> ModelSetup:
    setups = saved_setups(settings)
    if name not in setups:
        known = f" Those set up are {', '.join(setups)}." if setups else ""
        raise InputError(f"No model is set up as {name!r}.{known}", remedy=f"Add it with {Action.ADD_MODEL}.")
    return setups[name]


def save_setup(settings: Settings, name: str, setup: ModelSetup | None) -> None:
    settings.put("models", name, None if setup is None else asdict(setup))


def remember_limits(settings: Settings, setup: ModelSetup, adapted: Mapping[str, Any]) -> tuple[Notice, ...]:
    """Keep what a host's refusals taught in the model's saved set-up, if that is the one that was used."""
    if not adapted:
        return ()
    saved = saved_setups(settings).get(setup.name)
    if saved and saved.identity() == setup.identity():
        save_setup(settings, setup.name, replace(saved, settings=saved.settings | dict(adapted)))
        kept = f"The set-up of {setup.name} now says so."
    else:
        options = " ".join(str(Option("settings", f"{name}={value}")) for name, value in sorted(adapted.items()))
        kept = f"To start that way next time, add {options}."
    message = f"The host {listed(limit_words(adapted))}, so the requests were changed to suit it. {kept}"
    return (Notice("limits_adapted", message),)


def checked_concurrency(concurrency: int) -> int:
    if not 1 <= concurrency <= MAX_CONCURRENCY:
        raise InputError(f"A concurrency of {concurrency} is out of range.", remedy=f"Give 1 to {MAX_CONCURRENCY}.")
    return concurrency


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _local_source(source: str) -> str:
    remedy = "Give a model's folder, or its name on the hub, as the source."
    if not source:
        raise InputError("No model is named.", remedy=remedy)
    folder = typed_path(source)
    if folder.is_dir():
        return str(folder.resolve())
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", source):
        raise InputError(f"There is no folder {source}.", remedy=remedy)
    return source
