"""The documents of a context, by the names that a citation or a list of relevant ones would use."""

from typing import Any

from evalpipe.checks.subject import as_text, unpacked

_NAMING_KEYS = ("id", "doc_id", "document_id", "source", "url", "title")


def documents_in(context: Any) -> list[list[str]]:
    """Each document's names, best rank first. A document that is plain text is its own name.

    >>> documents_in([{"id": 7, "metadata": {"source": "faq.md"}, "text": "..."}, "kb-2"])
    [['7', 'faq.md'], ['kb-2']]
    """
    context = unpacked(context)
    return [_names(one) for one in (context if isinstance(context, list) else [context] if context else [])]


def _names(document: Any) -> list[str]:
    if not isinstance(document, dict):
        return [as_text(document)]
    holders = [holder for holder in (document, document.get("metadata")) if isinstance(holder, dict)]
    return [as_text(holder[key]) for holder in holders for key in _NAMING_KEYS if holder.get(key) is not None]
