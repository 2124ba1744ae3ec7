"""The part of an input that its topic is taken from."""

from typing import Any

from evalpipe.conversations.messages import text_of

_HEAD, _TAIL = 400, 800


def asked_in(sent: str | list[dict[str, Any]]) -> str:
    """Return what the user has said so far. The last turn alone is often no more than "yes, please".

    >>> asked_in([{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Refund?"}])
    'Refund?'
    """
    if isinstance(sent, str):
        return sent
    return "\n".join(text_of(message.get("content")) for message in sent if message.get("role") == "user")


def gist(text: str) -> str:
    """Shorten a long text to its start and its end, without the words that the cuts go through.

    >>> gist("a" * 398 + " middle " * 200 + "z" * 798) == "a" * 398 + " " + "z" * 798
    True
    """
    if len(text) <= _HEAD + _TAIL:
        return text
    head, tail = text[:_HEAD], text[-_TAIL:]
    return f"{head.rpartition(' ')[0] or head} {tail.partition(' ')[2] or tail}"
