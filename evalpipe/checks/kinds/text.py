"""Checks on what the text says. Text that reads the same is the same, except to a pattern."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from evalpipe.checks.item_values import filler, names_in, require_known
from evalpipe.checks.kind import REFERENCE, Finding, Loaded, kind
from evalpipe.checks.spelling import folded, folded_to_find
from evalpipe.checks.subject import Subject, as_text, shown, unpacked
from evalpipe.config.base import Json, Share, Text
from evalpipe.errors import EvalpipeError

if TYPE_CHECKING:
    from regex import Pattern as Compiled

    from evalpipe.checks.batch import Scope

PATTERN_SECONDS = 1
_PRIVATE_USE = 0xF0000
_CASE = "[, ignoring case{ignore_case?}]"
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"


def _as_list(value: Any) -> Any:
    value = unpacked(value)
    return value if isinstance(value, list) else [value]


def _load_pattern(scope: "Scope", written: str) -> "Pattern":
    import regex

    require_known(scope, written)
    fill, fixed = filler(written, regex.escape), not names_in(written)

    @lru_cache(maxsize=256)
    def compile_once(source: str, ignore_case: bool) -> "Compiled[str]":
        return regex.compile(source, regex.IGNORECASE if ignore_case else 0)

    try:
        if fixed:
            compile_once(written, False)
    except regex.error as error:
        raise EvalpipeError(f'{scope.where}: "{written}" is not a regular expression ({error}). Correct it.') from None
    return lambda subject, ignore_case: compile_once(written if fixed else fill(subject), ignore_case)


Count = Annotated[int, Field(ge=0)]
Values = Annotated[list[Json], BeforeValidator(_as_list), Field(min_length=1)]
Phrases = Annotated[list[Text], BeforeValidator(_as_list), Field(min_length=1)]
Pattern = Annotated[Callable[[Subject, bool], "Compiled[str]"], Loaded(Text, _load_pattern)]


def same(actual: Any, wanted: Any, ignore_case: bool = False) -> bool:
    """Return whether two values are equal. JSON is compared by value, and text without the space around it.

    >>> same(" 1.50", 1.5), same('{"b": 1, "a": 2.0}', {"a": 2, "b": 1}), same("007", "7"), same(True, 1)
    (True, True, False, False)
    """
    if type(actual) is type(wanted) is str and actual == wanted:
        return True
    actual, wanted = unpacked(actual), unpacked(wanted)
    if isinstance(actual, dict) and isinstance(wanted, dict):
        return actual.keys() == wanted.keys() and all(same(actual[key], wanted[key], ignore_case) for key in actual)
    if isinstance(actual, list) and isinstance(wanted, list):
        return len(actual) == len(wanted) and all(same(a, b, ignore_case) for a, b in zip(actual, wanted, strict=True))
    if type(actual) in (int, float) or type(wanted) in (int, float):
        return _numeric(actual) == _numeric(wanted)
    return folded(as_text(actual), ignore_case).strip() == folded(as_text(wanted), ignore_case).strip()


def _numeric(value: Any) -> float | None:
    if isinstance(value, str) and (number := re.fullmatch(r"\s*-?\d{1,99}(\.\d+)?\s*", value)):
        return float(value) if number[1] else int(value)
    return value if type(value) in (int, float) else None


def _present(subject: Subject, values: list[str], ignore_case: bool) -> list[str]:
    """Return the values that the output holds. A field that is a list holds a value if it has it as an entry."""
    if isinstance(subject.value, list):
        return [value for value in values if any(same(entry, value, ignore_case) for entry in subject.value)]
    # JSON may spell any letter as an escape.
    text = f"{subject.text}\0{subject.prose}" if "\\" in subject.text else subject.text
    pairs = [folded_to_find(value, text, ignore_case) for value in values]
    return [value for value, (wanted, within) in zip(values, pairs, strict=True) if wanted in within]


@kind("to equal {value}" + _CASE)
def equals(subject: Subject, value: Json = REFERENCE, ignore_case: bool = False) -> Finding:
    """It is the value. Space around text does not count, JSON is compared by value, and `5` equals `"5"`."""
    return same(subject.value, value, ignore_case)


@kind("to be one of {values}" + _CASE)
def one_of(subject: Subject, values: Values, ignore_case: bool = False) -> Finding:
    """It equals one of the values."""
    if type(subject.value) is str and subject.value in values:
        return True
    return any(same(subject.value, value, ignore_case) for value in values)


@kind("to contain {value}" + _CASE)
def contains(subject: Subject, value: Text = REFERENCE, ignore_case: bool = False) -> Finding:
    """It holds the text, as written or with JSON's escapes read. A field that is a list has it as an entry."""
    return bool(_present(subject, [value], ignore_case))


@kind("to contain one of {values}" + _CASE)
def contains_any(subject: Subject, values: Phrases, ignore_case: bool = False) -> Finding:
    """It holds at least one of the values."""
    present = _present(subject, values, ignore_case)
    return (True, shown(present[0])) if present else False


@kind("to contain all of {values}" + _CASE)
def contains_all(subject: Subject, values: Phrases, ignore_case: bool = False) -> Finding:
    """It holds every one."""
    present = _present(subject, values, ignore_case)
    return len(present) == len(values) or (False, f"no {shown(next(v for v in values if v not in present))}")


@kind("to contain none of {values}" + _CASE)
def contains_none(subject: Subject, values: Phrases, ignore_case: bool = False) -> Finding:
    """It holds none."""
    present = _present(subject, values, ignore_case)
    return (False, shown(present[0])) if present else True


@kind("to start with {value}" + _CASE)
def starts_with(subject: Subject, value: Text = REFERENCE, ignore_case: bool = False) -> Finding:
    """It starts with the value, after any space."""
    wanted, text = folded_to_find(value, subject.text, ignore_case)
    return text.lstrip().startswith(wanted.lstrip() or wanted)


@kind("to end with {value}" + _CASE)
def ends_with(subject: Subject, value: Text = REFERENCE, ignore_case: bool = False) -> Finding:
    """It ends with the value, before any space."""
    text = subject.text.rstrip()
    wanted, within = folded_to_find(value, text, ignore_case)
    holds = within.rstrip().endswith(wanted.rstrip() or wanted)
    return holds, f'"{"..." * (len(text) > 60)}{text[-60:]}"'


@kind("to match {pattern}" + _CASE)
def regex(subject: Subject, pattern: Pattern, ignore_case: bool = False) -> Finding:
    """The pattern is found anywhere. The syntax is Python's, with Unicode properties; a match may take 1 s."""
    match = pattern(subject, ignore_case).search(subject.text, timeout=PATTERN_SECONDS)
    return (True, f'"{match[0][:80]}"') if match else False


@kind("to have a length[ of at least {min}][ up to {max}]", needs_one_of=("min", "max"))
def length(
    subject: Subject,
    max: Count | None = None,
    min: Count | None = None,
    unit: Literal["characters", "words"] = "characters",
) -> Finding:
    """It is that long, or a list has that many entries. A Chinese or Japanese character is a word."""
    if isinstance(subject.value, list):
        count, counted = len(subject.value), "entries"
    else:
        count, counted = len(subject.text.strip()) if unit == "characters" else _count_words(subject.text), unit
    return (min is None or count >= min) and (max is None or count <= max), f"{count} {counted}"


def _count_words(text: str) -> int:
    """Count the words. Chinese and Japanese have no spaces, and are counted by the character.

    >>> _count_words("Wait - it's fine."), _count_words("明日は OK")
    (3, 4)
    """
    return len(_word().findall(text))


@cache
def _word() -> re.Pattern[str]:
    return re.compile(rf"[{_UNSPACED}]|\w[^\s{_UNSPACED}]*")


@kind("to be near {to}[, within {max} edits][, differing in at most {max_share}]", needs_one_of=("max", "max_share"))
def edit_distance(
    subject: Subject,
    max: Count | None = None,
    max_share: Share | None = None,
    to: Text = REFERENCE,
    ignore_case: bool = False,
) -> Finding:
    """The Levenshtein distance is at most `max`, and at most `max_share` of the longer text."""
    texts = [folded(text.strip(), ignore_case) for text in _with_pseudonyms_apart(subject.text, to)]
    edits, longest = _levenshtein()(*texts), sorted(map(len, texts))[1]
    holds = (max is None or edits <= max) and (max_share is None or not edits or edits / longest <= max_share)
    return holds, f"{shown(subject.text)}, at a distance of {edits}"


def _with_pseudonyms_apart(*texts: str) -> list[str]:
    """Give each pseudonym a character of its own, since Name-001 is one edit from Name-002 and another person."""
    from evalpipe.privacy.pseudonym_forms import with_pseudonyms_as

    characters: dict[str, str] = {}

    def spelled_apart(pseudonym: str) -> str:
        return characters.setdefault(pseudonym.lower(), chr(_PRIVATE_USE + len(characters))) * len(pseudonym)

    return [with_pseudonyms_as(text, spelled_apart) for text in texts]


@cache
def _levenshtein() -> Callable[[str, str], int]:
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.distance
