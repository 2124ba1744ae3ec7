"""Holds a value to a JSON schema. Its patterns run in linear time or under a limit on backtracking."""

from collections.abc import Callable, Collection
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError, ValidationErrorKind, is_valid

from evalpipe.errors import EvalpipeError
from evalpipe.privacy.pseudonym_forms import kind_of

_MAY_BE_NUMBERS = ("phone", "card", "national_id")

Schema = Callable[[Any], str | None]
"""A schema returns what is wrong with a value, or None if the value fits."""


def compiled(documents: dict[str, Any], where: str, pattern_names: Collection[str]) -> Schema:
    """Compile the documents that `load_schemas` returned."""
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
        problem = _located(error) if isinstance(error, ValidationError) else str(error)
        raise EvalpipeError(f"{where}: this is not a valid JSON schema ({problem}). Correct it there.") from None

    def fault(value: Any) -> str | None:
        if validator.is_valid(value):
            return None
        errors = list(validator.iter_errors(value))
        if any(isinstance(error.kind, ValidationErrorKind.BacktrackLimitExceeded) for error in errors):
            raise TimeoutError("a pattern of the schema backtracked a million times")
        return next((_located(error) for error in errors if not _is_excused(error, pattern_names)), None)

    return fault


def _located(error: ValidationError) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.instance_path)
    # The message opens with the whole value, which can push the rule out of sight.
    message = error.message if len(error.message) <= 180 else f"{error.message[:60]}...{error.message[-120:]}"
    return f"at ${path}: {message}"


def _is_excused(error: ValidationError, pattern_names: Collection[str]) -> bool:
    """Return whether the error is about a pseudonym whose real value might have passed.

    A pseudonym lacks the form of the value that it stands for. `pattern_names` are those of the project's privacy
    patterns.
    """
    kind = kind_of(error.instance, pattern_names) if isinstance(error.instance, str) else None
    match error.kind:
        case ValidationErrorKind.AnyOf(branches) | ValidationErrorKind.OneOfNotValid(branches):
            return any(all(_is_excused(inner, pattern_names) for inner in branch) for branch in branches)
        case ValidationErrorKind.Type(types):
            return kind in (*_MAY_BE_NUMBERS, *pattern_names) and ("integer" in types or "number" in types)
        case ValidationErrorKind.Pattern(pattern) if kind:
            return kind == "email" or not _asks_for_an_email(pattern)
        case ValidationErrorKind.MinLength() | ValidationErrorKind.MaxLength():
            return kind is not None
    return False


def _asks_for_an_email(pattern: str) -> bool:
    return is_valid({"pattern": pattern}, "jo@example.org") and not is_valid({"pattern": pattern}, "jo.example.org")
