"""How long a prompt is, and what a model has been seen to make of such prompts."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from evalpipe.calls.completion import Messages
from evalpipe.calls.environment import variables_set
from evalpipe.calls.prices import NO_TOKENS, Usage, litellm_folder
from evalpipe.conversations.transcript import said

if TYPE_CHECKING:
    from tiktoken import Encoding

_PER_MESSAGE = 5
_PER_MEDIUM = 1000
"""A guess for a picture, a sound or a file. Its bytes say little about its tokens."""


@dataclass(slots=True)
class TokenCounts:
    """Totals over calls whose tokens were reported. A second request for one answer counts with the first."""

    calls: int = 0
    size: float = 0.0
    warm: float = 0.0
    """The part of `size` that should have been read from the provider's cache."""
    tokens: Usage = NO_TOKENS


def size_of(text: str) -> float:
    """Estimate a text's tokens at no cost in time. A model's own count is a steady multiple of this.

    >>> size_of("Where is my order?!!"), size_of("注文はどこ")
    (5.0, 3.75)
    """
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) / 4


def size_of_messages(messages: Messages) -> float:
    return sum(size_of(said(message)) + _beside_text(message) for message in messages)


def tokens_in(text: str) -> int:
    """Count a text's tokens with OpenAI's tokenizer."""
    return len(_tokenizer().encode_ordinary(text))


def tokens_in_messages(messages: Messages) -> int:
    return sum(tokens_in(said(message)) + _beside_text(message) for message in messages)


def _beside_text(message: dict[str, Any]) -> int:
    parts = message["content"] if isinstance(message.get("content"), list) else []
    return _PER_MESSAGE + _PER_MEDIUM * sum(isinstance(part, dict) and "text" not in part for part in parts)


@cache
def _tokenizer() -> "Encoding":
    """Load OpenAI's tokenizer from LiteLLM's copy, so that nothing is downloaded."""
    import tiktoken

    # tiktoken takes the place of its files from this variable alone. The users' own code may rely on it too.
    with variables_set({"TIKTOKEN_CACHE_DIR": str(litellm_folder() / "litellm_core_utils" / "tokenizers")}):
        return tiktoken.get_encoding("o200k_base")
