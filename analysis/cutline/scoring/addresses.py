"""The address that requests are posted to, and where a key may travel."""

import ipaddress
import re
from urllib.parse import parse_qsl, urlsplit

from cutline.schema.errors import InputError
from cutline.schema.options import Option

#: The end of a base URL, as vendors' clients take it: /v1, /api/v1, /v1beta/openai, /openai/deployments/NAME.
_BASE = re.compile(r"(/v\d+((alpha|beta)\d*)?(/openai)?|/openai/deployments/[^/]+)/?$")


def origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_url(url: str, *, example: str) -> str:
    """A bare host or a base URL is completed as in `example`. The URL is never quoted back: it may hold a key."""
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
    usual = urlsplit(example).path
    if parts.path in ("", "/"):
        parts = parts._replace(path=usual)
    elif _BASE.search(parts.path):
        parts = parts._replace(path=parts.path.rstrip("/") + usual.partition("/v1")[2])
    return parts._replace(fragment="").geturl()


def check_key_route(variable: str, url: str) -> None:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", variable):
        raise InputError(
            "That is not the name of an environment variable.",
            remedy="Give the name in capitals, such as MY_API_KEY, and never the key itself.",
        )
    parts = urlsplit(url)
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise InputError(f"The key would travel to {parts.hostname} unencrypted.", remedy="Use an https address.")
