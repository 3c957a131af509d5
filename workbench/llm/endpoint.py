"""Which server is asked, with which key. Arguments come first, then the environment."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from workbench.core.errors import InputError, require_choice

SHORTEST_SECRET = 8
"""A shorter key is a placeholder, such as "ollama", and masking it would only garble text."""


@dataclass(frozen=True)
class Dialect:
    """How one provider's Chat Completions differ from the others'."""

    base_url: str
    key_variable: str | None
    cap_field: str
    takes_schema: bool


DIALECTS = {
    "openai": Dialect("https://api.openai.com/v1", "OPENAI_API_KEY", "max_completion_tokens", True),
    "anthropic": Dialect("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "max_tokens", False),
    "local": Dialect("http://localhost:11434/v1", None, "max_tokens", True),
}


@dataclass(frozen=True)
class Endpoint:
    provider: str
    name: str
    base_url: str
    key_source: str
    key: str = field(repr=False)

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.provider]

    @property
    def is_official(self) -> bool:
        return _origin(self.base_url) == _origin(self.dialect.base_url)

    def masked(self, text: str) -> str:
        return text.replace(self.key, "[key]") if len(self.key) >= SHORTEST_SECRET else text


def setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def find_endpoint(
    provider: str | None, name: str | None, base_url: str | None, api_key: str | None
) -> Endpoint:
    """The LLM_ variables describe one server, so none is borrowed for a different one."""
    if not all(isinstance(given, str | None) for given in (provider, name, base_url, api_key)):
        raise InputError("A model's provider, name, base_url and api_key must be text.")
    set_provider, set_url = setting("LLM_PROVIDER").lower(), setting("LLM_BASE_URL")
    provider = provider or set_provider or ("local" if base_url or set_url else "openai")
    require_choice("provider", provider, DIALECTS)
    dialect = DIALECTS[provider]
    same_provider = set_provider in ("", provider)
    usual_url = (set_url if same_provider else "") or dialect.base_url
    url = (base_url or usual_url).rstrip("/")
    origin = _origin(url)
    keys = {"the api_key argument": (api_key or "").strip()}
    if same_provider and (not (set_provider or set_url) or origin == _origin(usual_url)):
        keys["LLM_API_KEY"] = setting("LLM_API_KEY")
    if dialect.key_variable and origin == _origin(dialect.base_url):
        keys[dialect.key_variable] = setting(dialect.key_variable)
    source, key = next(((source, key) for source, key in keys.items() if key), ("", ""))
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key in {source} holds a character that no key has. Copy it again.")
    name = name or (setting("LLM_MODEL") if same_provider else "")
    return Endpoint(provider, name, url, source, key)


def _origin(url: str) -> tuple[str, str, int | None]:
    try:
        parts = urlsplit(url)
        plain = not (parts.username or parts.password or parts.query) and url.isprintable()
        if parts.scheme in ("http", "https") and parts.hostname and plain:
            return parts.scheme, parts.hostname, parts.port
    except ValueError:
        pass
    # The address is not quoted, since a password may be in it.
    raise InputError(
        "The base URL must look like http://localhost:11434/v1, with no password or query. "
        "Give a key through LLM_API_KEY."
    )
