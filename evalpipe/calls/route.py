"""Where a LiteLLM model name leads: which provider, at which address, with which key."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from evalpipe.calls.credentials import credentials_of
from evalpipe.calls.headers import EXTRA_HEADERS, credentials_in, sent_headers
from evalpipe.calls.prices import listing
from evalpipe.calls.secrets import public, secrets_in
from evalpipe.config.base import expand
from evalpipe.config.callables import Callee
from evalpipe.errors import EvalpipeError

# The providers that are called without LiteLLM, with the address that they have by default.
_DIRECT = {
    "openai": "https://api.openai.com/v1",
    "ollama": "http://localhost:11434",
    "ollama_chat": "http://localhost:11434",
    "hosted_vllm": None,
    "litellm_proxy": None,
    "llamafile": None,
    "lm_studio": None,
}


@dataclass(frozen=True)
class Route:
    where: str
    model: str
    """The model's name as evalpipe.yaml has it."""
    provider: str
    name: str
    """The model's name at its provider."""
    api_base: str | None
    """The address as it is written in the configuration or in the provider's environment variable."""
    api_key_env: str | None
    extra_headers: Mapping[str, str]
    """The headers as they are written under `decoding`."""

    @property
    def direct(self) -> bool:
        return self.provider in _DIRECT

    @property
    def is_ollama(self) -> bool:
        return self.provider in ("ollama", "ollama_chat")

    @property
    def states_cost(self) -> bool:
        """Whether a reply's `usage.cost` is known to be US dollars. Other gateways give that name to other units."""
        return "openrouter" in f"{self.provider} {self.api_base}"

    def require_batches(self) -> None:
        if self.provider not in ("openai", "anthropic"):
            raise EvalpipeError(
                f"{self.where}: --batch works with OpenAI's and Anthropic's models, not {self.model}. Leave it out."
            )

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or credentials_of(self.provider).key_variable

    @property
    def credential_variables(self) -> list[str]:
        """The variables through which a CI runner can give this model's credentials."""
        chain = () if self.api_key_env else credentials_of(self.provider).chain_variables
        return [name for name in (self.key_variable, *chain) if name]

    @property
    def credential_chain(self) -> str | None:
        """How to give credentials, if the provider's own chain is to find them since no key is set."""
        return None if self.key() else credentials_of(self.provider).chain

    @property
    def identity(self) -> tuple[str, str, str | None]:
        """Return the parts of the route that can change an answer."""
        address = self.api_base and public(self.api_base, self.where).rstrip("/")
        # What was stored from Ollama's other endpoint may rest on a cut prompt, and must not pass for this one's.
        return self.provider, self.name, f"{address or ''}/api/chat" if self.is_ollama else address

    def key(self) -> str | None:
        key = os.environ.get(self.key_variable or "", "").strip()
        if not key and (self.api_key_env or (self.provider == "openai" and self.api_base is None)):
            raise EvalpipeError(
                f"{self.where} needs a key in {self.key_variable}, which is not set. "
                "Set that environment variable, or name another with api_key_env."
            )
        if not (key.isascii() and key.isprintable()):
            raise EvalpipeError(f"{self.where}: {self.key_variable} holds characters that no key has. Set it again.")
        return key or None

    def headers(self) -> dict[str, str]:
        """Return the configured headers, as they are sent."""
        return sent_headers(self.extra_headers, f"{self.where}.decoding.{EXTRA_HEADERS}")

    def credentials(self) -> list[str]:
        """Return the values in the key, the address and the headers that must never be stored."""
        in_headers = credentials_in(self.extra_headers, f"{self.where}.decoding.{EXTRA_HEADERS}")
        return [self.key() or "", *secrets_in(self.api_base or ""), *in_headers]

    def address(self) -> str | None:
        """Return the base URL, or None to leave it to LiteLLM."""
        base = expand(self.api_base, self.where) if self.api_base else _DIRECT.get(self.provider)
        if base is None:
            if self.direct:
                raise EvalpipeError(f"{self.where}: {self.provider} has no address of its own. Add api_base.")
            return None
        if not base.startswith(("http://", "https://")):
            raise EvalpipeError(f"{self.where}: api_base is not a URL. Start it with http:// or https://.")
        base = base.rstrip("/")
        return base.removesuffix("/v1") if self.is_ollama else base


def route_to(callee: Callee, where: str) -> Route:
    model = expand(callee.model or "", where)
    provider, slash, name = model.partition("/")
    if not slash:
        provider, name = listing(model).get("litellm_provider", "openai"), model
        if provider == "openai" and not listing(model) and not callee.api_base:
            raise EvalpipeError(f'{where}: the model "{model}" has no known provider. Write it as provider/{model}.')
    prefix = provider.removesuffix("_chat").upper()
    api_base = callee.api_base or os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")
    headers = callee.decoding.get(EXTRA_HEADERS, {})
    return Route(where, model, provider, name, api_base or None, callee.api_key_env, headers)
