"""Holds a value to a JSON schema. Its patterns run in linear time or under a limit on backtracking."""

from collections.abc import Callable, Collection
from typing import Any

import jsonschema_rs

from evalpipe.checks.pseudonyms_in_schemas import is_excused
from evalpipe.errors import EvalpipeError

Schema = Callable[[Any], str | None]
"""What is wrong with a value, or None if it fits."""


def compiled(documents: dict[str, Any], where: str, own_kinds: Collection[str]) -> Schema:
    """`documents` come from `load_schemas`."""
    address, root = next(iter(documents.items()))
    absent = []

    def retrieve(uri: str) -> Any:
        if uri not in documents:
            absent.append(uri)
        return documents[uri]

    try:
        validator = jsonschema_rs.validator_for(root, retriever=retrieve, base_uri=address, validate_formats=False)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        if absent:
            raise EvalpipeError(
                f'{where}: the schema refers to "{absent[0]}", which is neither in it nor in a file beside it. '
                "Nothing is fetched from a network: save that schema in the project and refer to its path."
            ) from None
        problem = _located(error) if isinstance(error, jsonschema_rs.ValidationError) else str(error)
        raise EvalpipeError(f"{where}: this is not a valid JSON schema ({problem}). Correct it there.") from None

    def fault(value: Any) -> str | None:
        if validator.is_valid(value):
            return None
        errors = list(validator.iter_errors(value))
        if any(isinstance(error.kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded) for error in errors):
            raise TimeoutError("a pattern of the schema backtracked a million times")
        return next((_located(error) for error in errors if not is_excused(error, own_kinds)), None)

    return fault


def _located(error: jsonschema_rs.ValidationError) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.instance_path)
    # The message opens with the whole value, which can push the rule out of sight.
    message = error.message if len(error.message) <= 180 else f"{error.message[:60]}...{error.message[-120:]}"
    return f"at ${path}: {message}"
