"""Defines the SQL function behind the attribute `detected_language`."""

from typing import Any

from evalpipe.languages import language_identifier
from evalpipe.store.engine import Connection, define_function

# Below this, a guess at a few words is more often wrong than right.
_LEAST_CONFIDENCE = 0.3


def define_language_of(connection: Connection) -> None:
    define_function(connection, "language_of", _languages, texts=1, returns="varchar")


def language_of(text: str) -> str | None:
    code, confidence = language_identifier().classify(text)
    return code if confidence >= _LEAST_CONFIDENCE else None


def _languages(texts: Any) -> Any:
    """DuckDB evaluates a function's annotations, so these cannot name pyarrow, which is imported late."""
    import pyarrow as pa

    return pa.array([language_of(text or "") for text in texts.to_pylist()], pa.string())
