"""From the reason that a request or an answer failed to the setting that would fix it."""

import re

from cutline.schema.options import Action, Option
from cutline.scoring.kinds import LEAST_LABEL_MASS
from cutline.scoring.limits import limits_of, within_limit
from cutline.scoring.setups import ModelSetup


def _parameter(pair: str) -> Option:
    return Option("parameters", pair)


def _setting(pair: str) -> Option:
    return Option("settings", pair)


#: Today's wording, then two that cached replies may hold.
_NO_LABEL = r"^the possible answers hold|^the labels hold|^no label among"
_NO_THINKING = (
    f"If it thinks before it answers, turn that off with {_parameter('reasoning_effort=none')} (OpenAI, Ollama) or "
    f"{_parameter('chat_template_kwargs.enable_thinking=false')} (vLLM, llama.cpp). Otherwise choose a model that "
    "follows instructions."
)
#: Causes that a provider parameter of the user's does not explain. The first pattern that matches gives the remedy.
_PLAIN = {
    r"flagged this input|^refused$": "The host or the model declines these texts, so score them with another model.",
    r"refused the (key|request)": f"Check the key that {Option('key_variable')} names, and that it may use this model.",
    r"context.?(length|size|window)|too (long|large)|max_tokens_exceeded|^HTTP 413": (
        "Shorten the texts or the question, or choose a model that takes more."
    ),
    r"^HTTP 402": f"Lower {Option('concurrency')}, or add credit.",
    r"^HTTP 429": f"Lower {Option('concurrency')}, or wait for the limit to lift.",
    r"Timeout:": f"Check that the host is up, or allow more seconds with {_setting('timeout=SECONDS')}.",
    r"^HTTP 5|^\w+Error:": "Resume once the host has recovered.",
    r"^malformed reply": f"Check that {Option('url')} is an address of this kind of model.",
}
_CHAT = {
    r"top_logprobs": f"Set {_setting('candidates=5')}, or the most that the host allows.",
    r"reads at most": "Offer fewer options.",
    r"output limit was reached": f"The model wrote nothing within {_setting('reply_tokens=N')}. {_NO_THINKING}",
    r"log.?prob": (
        f"Newer OpenAI models need {_parameter('reasoning_effort=none')}, and OpenRouter "
        f"{_parameter('provider.require_parameters=true')}. If that does not help, this model offers none: change "
        f"{Option('source')}."
    ),
}
_LOCAL = {
    _NO_LABEL: "Choose an instruction-tuned model that answers without thinking first.",
    r"which label means yes|has no label": f"Name one of them with {_setting('label=LABEL')}.",
    r"leaves no room": f"Shorten the question, or raise {_setting('max_tokens=N')}.",
    r"lacks the fields": f"Change {_setting('compare=FIELDS')}, or give the cases those fields.",
    r"^the function": "Fix the function.",
}


def remedy(setup: ModelSetup, cause: str) -> str:
    """Empty where the cause says all that is known."""
    if setup.is_local:
        return _first(_LOCAL, cause)
    if re.search(_NO_LABEL, cause):
        is_raised = setup.settings.get("min_label_mass", 0) > LEAST_LABEL_MASS
        return f"Lower {_setting('min_label_mass=SHARE')}. {_NO_THINKING}" if is_raised else _NO_THINKING
    return (
        (_refused_limit(setup, cause) if setup.backend == "chat" else "")
        or _first(_PLAIN, cause)
        or _refused_parameter(setup, cause)
        or (_first(_CHAT, cause) if setup.backend == "chat" else "")
        or (f"Check {Option('source')}." if re.search(r"\b(model|deployment)\b", cause, re.I) else "")
        or f"Check the model's set-up with {Action.EDIT_MODEL}."
    )


def _refused_limit(setup: ModelSetup, cause: str) -> str:
    """A job changes a limit itself, unless a provider parameter fixes it."""
    limits, fixed = limits_of(setup.setting)
    for name, value in within_limit(cause, limits).items():
        if name in fixed:
            pair = f"{fixed[name]}={'null' if name == 'limit_field' else value}"
            return f"Set {_parameter(pair)}."
    return ""


def _refused_parameter(setup: ModelSetup, cause: str) -> str:
    sent = [name for name, value in setup.setting("parameters").items() if value is not None]
    named = [name for name in sent if name != "top_logprobs" and re.search(rf"\b{re.escape(name)}\b", cause)]
    if named:
        return f"Change that parameter, or leave it out with {_parameter(f'{named[0]}=null')}."
    if setup.backend == "chat" and (field := setup.setting("limit_field")) in cause and "output limit" not in cause:
        other = "max_completion_tokens" if field == "max_tokens" else "max_tokens"
        return f"Try {_setting(f'limit_field={other}')}."
    return ""


def _first(remedies: dict[str, str], cause: str) -> str:
    return next((text for pattern, text in remedies.items() if re.search(pattern, cause, re.I)), "")
