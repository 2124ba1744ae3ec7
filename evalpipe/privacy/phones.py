"""Finds phone numbers. One with a country code is plain to see, and a national one needs a typical layout or a cue."""

import re
from collections.abc import Iterator
from itertools import product

from evalpipe.privacy.cues import Cue, cue_before
from evalpipe.privacy.mention import Mention

_INTERNATIONAL = re.compile(r"(?<![0-9+])\(?\+ ?[1-9]\d{0,14}(?:[ .()/-]{1,3}\d{1,12}){0,7}(?!\d)")
EXTENSION = re.compile(r"(?: ?(?:x|ext\.? ?)\d{1,5})?")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}")
# No digit may continue it, unless that begins another such number.
_NORTH_AMERICAN_IN_TEXT = re.compile(
    rf"(?<![\d#$€£¥₺₹])(?:(?<!\d[.-])|(?<=-\d{{4}}-)(?=\d{{3}}-))({_NORTH_AMERICAN.pattern}){EXTENSION.pattern}"
    r"(?!\d|[.-](?!\d{3}-\d{3}-\d{4})\d)"
)
_BESIDE_A_WORD = re.compile(r"(?<![\d#$€£¥₺₹])(?<!\d[ .,:/-])(?:\(\d{1,5}\) ?)?\d++(?:[ .-]\d++)*+")
_WORD_BEFORE = re.compile(r"(?<![\w/-])[A-Za-z][A-Za-z_/-]+\Z")
_WORD_AFTER = re.compile(r"[-/_]?[^\W\d](?:[^\W\d]|[/-]){1,30}+(?!\w)")
_AREA_CODE = re.compile(r"(?:0[1-9]\d{0,3}[ ./-]|(?:8 ?)?\(\d{2,5}\)).*")
_REGIONS = ("US", "GB", "DE", "FR", "ES", "IT", "NL", "PL", "TR", "BR", "JP", "IN", "CN", "KR", "RU", "AU")
_TRUNK_ZERO_REGIONS = ("GB", "DE", "FR", "NL", "TR", "JP", "KR", "AU")
# No trunk prefix or country code reaches into a number's last ten digits once its leading zeros are gone.
_IDENTIFYING_DIGITS = 10


def national_value(digits: str) -> str:
    return digits.lstrip("0")[-_IDENTIFYING_DIGITS:]


def international_value(written: str, *, strict: bool) -> str | None:
    """Normalise a number such as +44 20 7946 0958. It must be in use or, unless `strict`, have a possible length."""
    import phonenumbers

    try:
        number = phonenumbers.parse(written)
    except phonenumbers.NumberParseException:
        return None
    possible = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    if possible and (not strict or phonenumbers.is_valid_number(number)):
        return national_value(str(number.national_number))
    return None


def international_phones(text: str) -> Iterator[Mention]:
    for match in _INTERNATIONAL.finditer(text) if "+" in text else ():
        written = match[0]
        if re.fullmatch(r"\(?\+ ?\d+\.\d{1,7}(?: .*)?", written):  # a signed amount or a coordinate
            continue
        # The last groups may belong to what follows: "+44 20 7946 0958 24 hours a day".
        ends = [group.end() for group in re.finditer(r"\d+", written)][::-1]
        # After a letter the plus may be a sum, so the number must be one that is in use.
        after_a_letter = re.match("[A-Za-z]", text[match.start() - 1 : match.start()])
        for strict, end in product((True,) if after_a_letter else (True, False), ends):
            digits = sum(map(str.isdigit, written[:end]))
            if digits >= (8 if strict else 10) and (value := international_value(written[:end], strict=strict)):
                bracketed = written[0] == "(" and ")" not in written[:end]
                extension = EXTENSION.match(text, match.start() + end)
                yield Mention("phone", match.start() + bracketed, (extension or match).end(), value)
                break


def north_american_phones(text: str, label: str) -> Iterator[Mention]:
    """Yield the numbers in the North American layout, which is telling enough whatever stands next to it."""
    for match in _NORTH_AMERICAN_IN_TEXT.finditer(text):
        digits = re.sub(r"\D", "", match[1])
        if is_national_phone(match[1], digits, cue_before(text, match.start(), label)):
            yield Mention("phone", *match.span(), national_value(digits))


def numbers_joined_to_words(text: str) -> Iterator[re.Match[str]]:
    """Yield the numbers that touch a word, as in `Tel030 901820` or `030 901820-Büro`, but no piece of an id."""
    for match in _BESIDE_A_WORD.finditer(text):
        start, end = match.span()
        if end - start < 7:
            continue
        joined_before, joined_after = text[start - 1 : start], text[end : end + 1]
        before = _WORD_BEFORE.search(text, max(0, start - 32), start) if _is_joint(joined_before) else None
        after = _WORD_AFTER.match(text, end) if _is_joint(joined_after) else None
        if (before or after) and bool(before) == _is_joint(joined_before) and bool(after) == _is_joint(joined_after):
            yield match


def _is_joint(character: str) -> bool:
    return character.isascii() and (character.isalpha() or character in ("-", "/", "_"))


def is_national_phone(written: str, digits: str, cue: Cue) -> bool:
    if not 7 <= len(digits) <= 13 or cue == Cue("other", direct=True):
        return False
    if cue == Cue("phone", direct=True):
        return True
    if _NORTH_AMERICAN.fullmatch(written):
        return digits[-10] not in "01"
    if written != digits:
        telling = len(digits) >= 9 if cue.kind == "phone" else len(digits) >= 10 and _AREA_CODE.fullmatch(written)
        return bool(telling) and _in_use(digits, _REGIONS)
    has_trunk_zero = cue.kind != "other" and bool(re.fullmatch(r"0[1-9]\d{8,10}", digits))
    return has_trunk_zero and _in_use(digits, _TRUNK_ZERO_REGIONS, mobile=cue.kind != "phone")


def _in_use(digits: str, regions: tuple[str, ...], *, mobile: bool = False) -> bool:
    import phonenumbers

    for region in regions:
        try:
            use = phonenumbers.number_type(phonenumbers.parse(digits, region))
        except phonenumbers.NumberParseException:
            continue
        if use == phonenumbers.PhoneNumberType.MOBILE or (not mobile and use != phonenumbers.PhoneNumberType.UNKNOWN):
            return True
    return False
