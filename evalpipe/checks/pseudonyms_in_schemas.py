"""A pseudonym has not the form of the value that it stands for, and a schema must not fail an output for that."""

from collections.abc import Collection

from jsonschema_rs import ValidationError, ValidationErrorKind, is_valid

from evalpipe.privacy.pseudonym_forms import kind_of

_MAY_BE_NUMBERS = ("phone", "card", "national_id")


def is_excused(error: ValidationError, own_kinds: Collection[str]) -> bool:
    """Whether the real value might have passed. `own_kinds` are the names of the project's patterns."""
    kind = kind_of(error.instance, own_kinds) if isinstance(error.instance, str) else None
    match error.kind:
        case ValidationErrorKind.AnyOf(branches) | ValidationErrorKind.OneOfNotValid(branches):
            return any(all(is_excused(inner, own_kinds) for inner in branch) for branch in branches)
        case ValidationErrorKind.Type(types):
            return kind in (*_MAY_BE_NUMBERS, *own_kinds) and ("integer" in types or "number" in types)
        case ValidationErrorKind.Pattern(pattern) if kind:
            return kind == "email" or not _asks_for_an_email(pattern)
        case ValidationErrorKind.MinLength() | ValidationErrorKind.MaxLength():
            return kind is not None
    return False


def _asks_for_an_email(pattern: str) -> bool:
    return is_valid({"pattern": pattern}, "jo@example.org") and not is_valid({"pattern": pattern}, "jo.example.org")
