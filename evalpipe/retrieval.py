"""Computed dimensions for a retriever: how well the system's context holds the documents that the item needs."""

from collections.abc import Mapping
from typing import Any

from evalpipe.checks.documents import documents_in
from evalpipe.checks.subject import steps_of, unpacked, values_at


def recall_at_k(item: Mapping[str, Any], output: str, k: int = 5, relevant: str = "reference") -> float:
    """The share of the relevant documents that are among the first k.

    >>> recall_at_k({"reference": ["a", "d"], "context": [{"id": "c"}, {"id": "a"}, {"id": "d"}]}, "", k=2)
    0.5
    """
    ranks = _ranks(item, relevant, k)
    return sum(rank is not None for rank in ranks) / len(ranks)


def reciprocal_rank(item: Mapping[str, Any], output: str, k: int | None = None, relevant: str = "reference") -> float:
    """One over the rank of the first relevant document, or 0 if none is among the first k.

    >>> reciprocal_rank({"reference": {"ids": ["d", "a"]}, "context": ["c", "a", "d"]}, "", relevant="reference.ids")
    0.5
    """
    return max((1 / rank for rank in _ranks(item, relevant, k) if rank), default=0.0)


def _ranks(item: Mapping[str, Any], relevant: str, k: int | None) -> list[int | None]:
    """Each relevant document's best rank. What cannot be scored raises, and so is missing evidence."""
    if k is not None and (type(k) is not int or k < 1):
        raise ValueError("k must be a whole number from 1 up")
    if item["context"] is None:
        raise ValueError("there is no context: have the system return its documents, or an empty list")
    retrieved = documents_in(item["context"])[:k]
    wanted = documents_in(_at(item, relevant))
    if not wanted or not all(wanted):
        raise ValueError(f"{relevant} names no documents: point options.relevant at their ids, or use when")
    if not all(retrieved):
        raise ValueError("a document of the context has no id")
    return [
        next((place + 1 for place, names in enumerate(retrieved) if name in names), None)
        for name in dict.fromkeys(names[0] for names in wanted)
    ]


def _at(item: Mapping[str, Any], path: str) -> Any:
    first, *rest = steps_of(path)
    try:
        found = values_at(unpacked(item[str(first)]), tuple(rest))
    except LookupError:
        return None
    return found[0] if len(found) == 1 else found
