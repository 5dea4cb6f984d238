"""The back ends and their settings, as far as they are known without importing them."""

import math
from dataclasses import dataclass, replace
from typing import Any

from cutline.schema.errors import InputError
from cutline.scoring.limits import LIMIT_FIELDS
from cutline.scoring.parameters import checked_parameters

MAX_CONCURRENCY = 256
#: Below this, a model is about to say something else, and its labels' ratio is noise that would pass for certainty.
LEAST_LABEL_MASS = 0.01


@dataclass(frozen=True)
class Setting:
    """One setting of a back end. Only those that `shape` the answers are part of the model's identity."""

    default: str | int | float | dict[str, Any]
    help: str
    shapes: bool = True
    choices: tuple[str, ...] = ()
    lowest: float = 0
    added: bool = False  # newer than some caches, so it joins the identity only once it is changed


@dataclass(frozen=True)
class Kind:
    """A back end."""

    title: str
    implementation: str
    settings: dict[str, Setting]
    source: str = ""  # the default model id
    url: str = ""  # the default address; only back ends that speak HTTP have one
    key_variable: str = ""  # sent to the default address's host, and to no other unless the user says so
    extra: str = ""
    recipe: int = 1  # raised when a prompt or formula changes, so that older cached replies are not reused


_HTTP = {
    "parameters": Setting({}, "further fields of each request, as a JSON object", added=True),
    "timeout": Setting(60.0, "seconds to wait for one reply", shapes=False, lowest=0.01),
    "retries": Setting(5, "further tries after throttling, a time-out or a server error", shapes=False),
    "key_header": Setting(
        "Authorization", "the header that carries the key", shapes=False, choices=("Authorization", "api-key")
    ),
}
_LOCAL = {
    "revision": Setting("", "a commit, tag or branch on the model hub"),
    "device": Setting("", "cpu, cuda, cuda:1 or mps; a GPU if there is one when left empty", shapes=False),
    "dtype": Setting(
        "float32",
        "half precision is faster on a GPU, but moves scores and makes ties",
        choices=("float32", "bfloat16", "float16"),
        added=True,
    ),
}
_MAX_TOKENS = Setting(0, "longer texts are cut; 0 keeps the model's own limit", lowest=16)
_RELATEDNESS = {
    "max_tokens": _MAX_TOKENS,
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
        "Chat model (OpenAI, Azure, OpenRouter, Ollama, vLLM, llama.cpp)",
        "chat:Chat",
        _HTTP
        | {
            "min_label_mass": Setting(0.0, "leave an answer unscored when its labels hold less; 0.01 always applies"),
            "candidates": Setting(20, "how many of the likeliest tokens to ask for", shapes=False, lowest=1),
            "reply_tokens": Setting(1, "the limit on the reply's tokens", shapes=False, lowest=1),
            "limit_field": Setting(
                LIMIT_FIELDS[0], "the name under which the host takes that limit", shapes=False, choices=LIMIT_FIELDS
            ),
        },
        url="https://api.openai.com/v1/chat/completions",
        key_variable="OPENAI_API_KEY",
    ),
    "classifier": Kind(
        "Local text classifier (a guard, toxicity or sentiment model)",
        "classifier:Classifier",
        {"label": Setting("", "the model's label that means yes; several with commas"), "max_tokens": _MAX_TOKENS}
        | _LOCAL,
        extra="local",
        recipe=2,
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
            "scale": Setting(20.0, "logits per unit of cosine", lowest=0.01),
            "midpoint": Setting(0.35, "the cosine at which p(yes) is 0.5", lowest=-1),
            "pooling": Setting("mean", "how token vectors become one", choices=("mean", "cls")),
        },
        source="sentence-transformers/all-MiniLM-L6-v2",
        extra="local",
    ),
    "cross-encoder": Kind(
        "Local cross-encoder (reranker, or zero-shot entailment model)",
        "relatedness:CrossEncoder",
        _LOCAL
        | _RELATEDNESS
        | {
            "first": Setting("state", "which text the model reads as the query", choices=("state", "question")),
            "template": Setting("This example is {}.", "an entailment model's hypothesis for an option", added=True),
            "label": Setting("", "for a reranker with several labels, the one that means related", added=True),
        },
        source="cross-encoder/ms-marco-MiniLM-L6-v2",
        extra="local",
        recipe=3,
    ),
    "instruct": Kind(
        "Local instruction-tuned model, read from option likelihoods",
        "instruct:Instruct",
        _LOCAL
        | {
            "max_tokens": replace(_MAX_TOKENS, default=1024, help="the state is cut to keep the prompt within this"),
            "min_label_mass": Setting(
                LEAST_LABEL_MASS, "leave an answer unscored when its labels hold less", added=True
            ),
        },
        source="google/flan-t5-base",
        extra="local",
        recipe=2,
    ),
    "function": Kind(
        "A Python function of your own",
        "function:Function",
        {
            "version": Setting("", "change it to score afresh when weights or data behind the function change"),
            "threads": Setting(1, "calls at once", shapes=False, lowest=1),
        },
    ),
}


def checked_setting(backend: str, name: str, value: Any) -> Any:
    """The value in the setting's own type."""
    known = KINDS[backend].settings
    if name not in known:
        raise InputError(f"The {backend} back end has no setting {name!r}.", remedy=f"It has {', '.join(known)}.")
    setting = known[name]
    if isinstance(setting.default, dict):
        return checked_parameters(value)
    if isinstance(setting.default, str):
        if setting.choices and value not in setting.choices:
            raise InputError(f"{name} cannot be {value!r}.", remedy=f"Choose from {', '.join(setting.choices)}.")
        if name == "compare" and value and len(str(value).split(",")) != 2:
            raise InputError(f"compare cannot be {value!r}.", remedy="Name two fields, as in compare=query,passage.")
        if name == "template" and "{}" not in str(value):
            raise InputError(f"template cannot be {value!r}.", remedy="Put {} where the option goes.")
        return str(value)
    try:
        amount = type(setting.default)(value)
    except (ValueError, TypeError, OverflowError):
        amount = math.nan
    if amount != setting.default and not setting.lowest <= amount < math.inf:
        form = "a whole number" if isinstance(setting.default, int) else "a number"
        raise InputError(f"{name} cannot be {value!r}.", remedy=f"Give {form}, at least {setting.lowest}.")
    return amount
