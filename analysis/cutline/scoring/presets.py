"""Starting values for the hosts of chat models. A preset fills in a set-up, and is not kept in it."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from cutline.schema.errors import InputError
from cutline.scoring.addresses import origin
from cutline.scoring.limits import ROOMY

#: OpenAI's models that give log-probabilities only with reasoning off. Older ones refuse the parameter.
_REASONING_MODEL = re.compile(r"gpt-(5\.\d|[6-9])")
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
_MAX_TOKENS = {"limit_field": "max_tokens"}


@dataclass(frozen=True)
class Preset:
    title: str
    url: str
    key_variable: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    domains: tuple[str, ...] = ()  # where each customer has a host of their own; `url` is then only an example
    serves_openai: bool = False

    def is_home(self, url: str) -> bool:
        """Whether the preset's key may go to this address."""
        if self.domains:
            return (urlsplit(url).hostname or "").endswith(self.domains)
        return origin(url) == origin(self.url)

    def parameters_for(self, source: str) -> dict[str, Any]:
        return self.parameters | ({"reasoning_effort": "none"} if self._is_recent_gpt(source) else {})

    def settings_for(self, source: str) -> dict[str, Any]:
        return self.settings | ({"candidates": 5, "reply_tokens": ROOMY} if self._is_recent_gpt(source) else {})

    def _is_recent_gpt(self, source: str) -> bool:
        return self.serves_openai and _REASONING_MODEL.search(source) is not None


PRESETS = {
    "openai": Preset("OpenAI", "https://api.openai.com/v1/chat/completions", "OPENAI_API_KEY", serves_openai=True),
    "azure": Preset(
        "Azure OpenAI",
        "https://RESOURCE.openai.azure.com/openai/v1/chat/completions",
        "AZURE_OPENAI_API_KEY",
        {"key_header": "api-key"},
        {"top_logprobs": 5},
        domains=(".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"),
        serves_openai=True,
    ),
    "openrouter": Preset(
        "OpenRouter",
        "https://openrouter.ai/api/v1/chat/completions",
        "OPENROUTER_API_KEY",
        _MAX_TOKENS,
        {"provider": {"require_parameters": True}},
        serves_openai=True,
    ),
    "ollama": Preset(
        "Ollama", "http://127.0.0.1:11434/v1/chat/completions", "", _MAX_TOKENS, {"reasoning_effort": "none"}
    ),
    "vllm": Preset("vLLM", "http://127.0.0.1:8000/v1/chat/completions", "", _MAX_TOKENS, _NO_THINKING),
    "llama.cpp": Preset(
        "llama.cpp",
        "http://127.0.0.1:8080/v1/chat/completions",
        "",
        _MAX_TOKENS,
        _NO_THINKING | {"cache_prompt": False},  # its prompt cache makes a score depend on the request before
    ),
}


def preset_named(name: str, *, backend: str | None) -> Preset:
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}.", remedy=f"Choose from {', '.join(PRESETS)}.")
    if backend not in (None, "chat"):
        raise InputError(f"Presets are for chat models, not for {backend}.", remedy="Leave one of the two out.")
    return PRESETS[name]
