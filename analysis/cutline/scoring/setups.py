"""A model, set up once by name: its back end, where it is, and its settings. Never its key."""

import hashlib
import ipaddress
import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from cutline.schema.errors import InputError
from cutline.schema.options import Action, Option
from cutline.store.settings import Settings

DEFAULT_CONCURRENCY = 16
MAX_CONCURRENCY = 256


@dataclass(frozen=True)
class Setting:
    """One `--set NAME=VALUE`. Only those that `shape` the answers are part of the model's identity."""

    default: str | int | float
    help: str
    shapes: bool = True
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kind:
    """What is known of a back end without importing it."""

    title: str
    implementation: str
    settings: dict[str, Setting]
    source: str = ""  # the default model id
    url: str = ""  # the default address; only back ends that speak HTTP have one
    key_variable: str = ""  # sent to the default address's host, and to no other unless the user says so
    extra: str = ""
    recipe: int = 1  # raised when a prompt or formula changes, so that older cached replies are not reused


_HTTP = {
    "timeout": Setting(60.0, "seconds to wait for one reply", shapes=False),
    "retries": Setting(5, "further tries after throttling, a time-out or a server error", shapes=False),
}
_LOCAL = {
    "revision": Setting("", "a commit, tag or branch on the model hub"),
    "device": Setting("", "cpu, cuda, cuda:1 or mps; a GPU if there is one when left empty", shapes=False),
}
_RELATEDNESS = {
    "max_tokens": Setting(512, "longer texts are cut"),
    "compare": Setting("", "two fields of the state, as in query,passage, to compare for a yes/no question"),
}

KINDS: dict[str, Kind] = {
    "systemone": Kind(
        "System One over HTTP (Jev, laya-serve and others)",
        "systemone:SystemOne",
        _HTTP,
        url="https://api.typesafe.ai/v1/systemone",
        key_variable="TYPESAFE_API_KEY",
        source="jev-latest",
    ),
    "decisions": Kind(
        "OpenAI Decisions API",
        "decisions:Decisions",
        _HTTP,
        url="https://api.openai.com/v1/decisions",
        key_variable="OPENAI_API_KEY",
    ),
    "chat": Kind(
        "OpenAI-compatible chat model, read from log-probabilities",
        "chat:Chat",
        _HTTP
        | {
            "min_label_mass": Setting(0.0, "leave an answer unscored when its labels hold less probability than this"),
            "limit_field": Setting(
                "max_completion_tokens",
                "the name under which the host takes the one-token limit",
                shapes=False,
                choices=("max_completion_tokens", "max_tokens"),
            ),
        },
        url="https://api.openai.com/v1/chat/completions",
        key_variable="OPENAI_API_KEY",
    ),
    "laya": Kind(
        "Laya, in this process",
        "laya:Laya",
        _LOCAL
        | {
            "subfolder": Setting("", "the checkpoint within a bundle: multilingual or typed-decisions"),
            "max_len": Setting(0, "tokens for the question and state together; 0 keeps the checkpoint's"),
            "head_max_len": Setting(0, "tokens for the question and its options; 0 keeps the checkpoint's"),
        },
        source="convaiinnovations/laya",
        extra="laya",
    ),
    "embedding": Kind(
        "Local embedding similarity",
        "relatedness:Embedding",
        _LOCAL
        | _RELATEDNESS
        | {
            "scale": Setting(20.0, "logits per unit of cosine"),
            "midpoint": Setting(0.35, "the cosine at which p(yes) is 0.5"),
            "pooling": Setting("mean", "how token vectors become one", choices=("mean", "cls")),
        },
        source="sentence-transformers/all-MiniLM-L6-v2",
        extra="local",
    ),
    "cross-encoder": Kind(
        "Local cross-encoder (reranker or entailment model)",
        "relatedness:CrossEncoder",
        _LOCAL
        | _RELATEDNESS
        | {"first": Setting("state", "which text the model reads as the query", choices=("state", "question"))},
        source="cross-encoder/ms-marco-MiniLM-L6-v2",
        extra="local",
    ),
    "instruct": Kind(
        "Local instruction-tuned model, read from option likelihoods",
        "instruct:Instruct",
        _LOCAL | {"max_tokens": Setting(1024, "the state is cut to keep the prompt within this")},
        source="google/flan-t5-base",
        extra="local",
    ),
}


@dataclass(frozen=True)
class ModelSetup:
    """`source` is the model id sent to a host (by default the name), or a local model's hub name or folder."""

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
        backend: str,
        source: str | None = None,
        url: str | None = None,
        key_variable: str | None = None,
        concurrency: int | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Self:
        """Check a user's choices and fill in the back end's defaults."""
        if not name.strip():
            raise InputError("The model has no name.", remedy="Give it a short one; results are stored under it.")
        if backend not in KINDS:
            raise InputError(f"There is no back end {backend!r}.", remedy=f"Choose from {', '.join(KINDS)}.")
        kind = KINDS[backend]
        values = {key: _setting(backend, key, value) for key, value in (settings or {}).items()}
        lanes = checked_concurrency(DEFAULT_CONCURRENCY if concurrency is None else concurrency)
        if not kind.url:
            if url or key_variable:
                raise InputError(f"The {backend} back end runs on this machine.", remedy="Leave out the URL and key.")
            return cls(name.strip(), backend, _local_source(source or kind.source), settings=values)
        url = _checked_url(url or kind.url, example=kind.url)
        at_home = origin(url) == origin(kind.url)
        names_a_version = name.startswith("jev-")
        source = source or (kind.source if at_home and not names_a_version else "") or name.strip()
        variable = key_variable or (kind.key_variable if at_home else "")
        if variable:
            _check_key_route(variable, url)
        return cls(name.strip(), backend, source, url, variable, lanes, values)

    @property
    def kind(self) -> Kind:
        return KINDS[self.backend]

    @property
    def is_local(self) -> bool:
        return not self.kind.url

    def setting(self, name: str) -> Any:
        return self.settings.get(name, self.kind.settings[name].default)

    def identity(self) -> str:
        """A digest of all that decides the answers. The name, key, device and concurrency are not part of it."""
        shaping = {name: self.setting(name) for name, setting in self.kind.settings.items() if setting.shapes}
        files = folder_stamp(self.source) if self.is_local else None
        facts = [self.backend, self.kind.recipe, self.url, self.source, files, shaping]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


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


def folder_stamp(source: str) -> str | None:
    """Changes when a model's folder is written to, as by further training; None for a name on the hub."""
    folder = Path(source)
    if not folder.is_absolute() or not folder.is_dir():
        return None
    paths = (path for pattern in ("*", "*/*", "*/*/*") for path in folder.glob(pattern) if path.is_file())
    files = [(path.relative_to(folder).as_posix(), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    visible = sorted(file for file in files if not file[0].startswith("."))
    return hashlib.sha256(json.dumps(visible).encode()).hexdigest()[:12]


def origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_concurrency(lanes: int) -> int:
    if not 1 <= lanes <= MAX_CONCURRENCY:
        raise InputError(f"A concurrency of {lanes} is out of range.", remedy=f"Give 1 to {MAX_CONCURRENCY}.")
    return lanes


def _local_source(source: str) -> str:
    folder = Path(source).expanduser()
    if folder.is_dir():
        return str(folder.resolve())
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", source):
        raise InputError(f"There is no folder {source}.", remedy="Give a model's folder, or its name on the hub.")
    return source


def _checked_url(url: str, *, example: str) -> str:
    """The URL is never quoted back: a mistaken one may hold a key."""
    remedy = f"Give the full address that requests are posted to, such as {example}."
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", url.strip()):
        raise InputError("The URL is not an http or https address.", remedy=remedy)
    named_secret = any(re.search("key|token|secret|password|^sig", name, re.I) for name, _ in parse_qsl(parts.query))
    if parts.username or parts.password or named_secret:
        raise InputError(
            "The URL holds a credential, which would be saved in the workspace.",
            remedy=f"Put it in an environment variable and name that with {Option('key_variable')}.",
        )
    if parts.path in ("", "/", "/v1", "/v1/"):
        parts = parts._replace(path=urlsplit(example).path)
    return parts._replace(fragment="").geturl()


def _check_key_route(variable: str, url: str) -> None:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", variable):
        raise InputError(
            "That is not the name of an environment variable.",
            remedy="Give the name in capitals, such as MY_API_KEY, and never the key itself.",
        )
    parts = urlsplit(url)
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise InputError(f"The key would travel to {parts.hostname} unencrypted.", remedy="Use an https address.")


def _setting(backend: str, name: str, value: Any) -> Any:
    known = KINDS[backend].settings
    if name not in known:
        raise InputError(f"The {backend} back end has no setting {name!r}.", remedy=f"It has {', '.join(known)}.")
    setting = known[name]
    if isinstance(setting.default, str):
        if setting.choices and value not in setting.choices:
            raise InputError(f"{name} cannot be {value!r}.", remedy=f"Choose from {', '.join(setting.choices)}.")
        if name == "compare" and value and len(str(value).split(",")) != 2:
            raise InputError(f"compare cannot be {value!r}.", remedy="Name two fields, as in compare=query,passage.")
        return str(value)
    lowest = {"midpoint": -1, "timeout": 0.01, "scale": 0.01, "max_tokens": 16}.get(name, 0)
    try:
        amount = type(setting.default)(value)
    except ValueError:
        amount = math.nan
    if not lowest <= amount < math.inf:
        form = "a whole number" if isinstance(setting.default, int) else "a number"
        raise InputError(f"{name} cannot be {value!r}.", remedy=f"Give {form}, at least {lowest}.")
    return amount
