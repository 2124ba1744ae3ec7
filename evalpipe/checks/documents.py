"""Finds the documents of a context, by the names that a citation or a list of relevant ones would use."""

from typing import Any

from evalpipe.checks.spelling import folded
from evalpipe.checks.subject import as_text, leaves, unpacked
from evalpipe.traffic.passages import TEXT_KEYS

_NAMING_KEYS = ("id", "doc_id", "document_id", "source", "url", "title")


def documents_in(context: Any) -> list[list[str]]:
    """Return each document's names, best rank first. A document that is plain text is its own name.

    >>> documents_in([{"id": 7, "metadata": {"source": "faq.md"}, "text": "..."}, "kb-2"])
    [['7', 'faq.md'], ['kb-2']]
    """
    return [_names(document) for document in _listed(context)]


def empty_places(context: Any) -> set[int]:
    """Return the indices of the passages with nothing to read. A document that is given by name alone is not empty.

    >>> empty_places([" ", "Yes", {"id": 7, "text": ""}, {"id": 8}, None])
    {0, 2, 4}
    """
    return {place for place, document in enumerate(_listed(context)) if _is_empty(document)}


def _listed(context: Any) -> list[Any]:
    context = unpacked(context)
    return context if isinstance(context, list) else [context] if context else []


def _is_empty(document: Any) -> bool:
    if isinstance(document, dict):
        document = next((document[key] for key in TEXT_KEYS if document.get(key) is not None), document)
    return not any(folded(text, ignore_case=False).strip() for text in leaves(document))


def _names(document: Any) -> list[str]:
    if not isinstance(document, dict):
        return [as_text(document)]
    holders = [holder for holder in (document, document.get("metadata")) if isinstance(holder, dict)]
    return [as_text(holder[key]) for holder in holders for key in _NAMING_KEYS if holder.get(key) is not None]
