"""Where each provider's credentials come from, when the configuration names no variable."""

import os
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Credentials:
    keys: tuple[str, ...]
    """The variables that may hold a key, in the order in which LiteLLM reads them."""
    chain: str | None = None
    """How to give credentials to a provider that needs no key, as a sentence for an error."""
    chain_variables: tuple[str, ...] = ()
    """The variables through which a CI runner gives those."""

    @property
    def key_variable(self) -> str | None:
        """The first of the variables that is set, or else the usual one, which is the last."""
        usual = self.keys[-1] if self.keys else None
        return next((name for name in self.keys if os.environ.get(name, "").strip()), usual)


_AWS = Credentials(
    ("AWS_BEARER_TOKEN_BEDROCK",),
    "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use a role, and check AWS_REGION.",
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"),
)
_OWN = {
    "bedrock": _AWS,
    "bedrock_converse": _AWS,
    "sagemaker": replace(_AWS, keys=()),
    "sagemaker_chat": replace(_AWS, keys=()),
    "azure": Credentials(
        ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY"),
        "Set AZURE_API_KEY or AZURE_AD_TOKEN. For a service principal, a managed identity or `az login`, "
        "install evalpipe[azure].",
        ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"),
    ),
    "vertex_ai": Credentials(
        (),
        "Set GOOGLE_APPLICATION_CREDENTIALS or run `gcloud auth application-default login`, "
        "and check VERTEXAI_PROJECT.",
        ("VERTEXAI_CREDENTIALS", "VERTEXAI_PROJECT", "VERTEXAI_LOCATION"),
    ),
    "gemini": Credentials(("GOOGLE_API_KEY", "GEMINI_API_KEY")),
    "cohere_chat": Credentials(("COHERE_API_KEY",)),
}


def credentials_of(provider: str) -> Credentials:
    return _OWN.get(provider) or Credentials((f"{provider.upper()}_API_KEY",))
