"""Finds cards, IBANs, national ids and phone numbers, and leaves order numbers, prices and dates alone."""

import importlib
import re
from collections.abc import Iterator

from evalpipe.privacy.cues import Cue, cue_before
from evalpipe.privacy.mention import Mention
from evalpipe.privacy.phones import (
    EXTENSION,
    international_phones,
    international_value,
    is_national_phone,
    national_value,
    north_american_phones,
    numbers_joined_to_words,
)

# A number that is joined to a word or to more digits is a piece of something else: ORD-4673395, 0.4673395.
_START = r"(?<![A-Za-z0-9_#$€£¥₺₹])(?<![A-Za-z0-9][-/])(?<!\d[.,:])"
_END = r"(?![A-Za-z0-9_]|[-/][A-Za-z0-9]|[.:]\d)"

_IBAN = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]{2}\d\d(?=((?:[\s-]{0,3}[A-Za-z0-9]){11,30}))")
_CARD = re.compile(
    r"(?<![0-9#])(?<!\d[-.])"
    r"(?=(\d{12,19}|\d{4}([ .-])(?:\d{4}\2\d{4}\2\d{4}\2\d{1,3}|\d{4}\2\d{4}\2\d{1,4}"
    r"|\d{4,6}\2\d{4,5}|\d{3}\2\d{3}\2\d{3}))"
    r"(?![A-Za-z0-9_]|[-.]\d))"
)
# A pasted card may have wide or uneven gaps, or line breaks. Only the layouts that are printed on cards count then.
_PASTED_CARD = re.compile(
    r"(?<![0-9#])(?<!\d[-.])"
    r"(?=((\d{4}(?:(?:[\s-]{1,5}\d{4}){3}|[\s-]{1,5}\d{6}[\s-]{1,5}\d{4,5}))(?:[\s-]{1,5}\d{3})?)"
    r"(?![A-Za-z0-9_]|[-.]\d))"
)
_JOINED_TO_A_WORD = re.compile(r"(?<=[A-Za-z_])|(?<=[A-Za-z]-)")
_ISSUED_CARD = re.compile(
    r"""4(?:\d{12}|\d{15}|\d{18})                            # Visa
      | (?:5[1-5]|2[2-7])\d{14}                              # Mastercard
      | 3[47]\d{13}                                          # American Express
      | 3[0689]\d{12,17}                                     # Diners Club
      | (?:35|6[02-5]|81)\d{14,17}                           # JCB, Discover, UnionPay, RuPay
      | (?:220[0-4]|506[01]|508\d|82\d\d|9792)\d{12,15}      # Mir, Verve, RuPay, Troy
      | (?:5018|5020|5038|5893|6304|6759|676[1-3])\d{8,15}   # Maestro""",
    re.VERBOSE,
)
_ID_LAYOUTS = {
    "us.ssn": r"\d{3}-\d\d-\d{4}",
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "es.dni": r"\d{8}-?[A-Z]",
    "es.nie": r"[XYZ]-?\d{7}-?[A-Z]",
    "it.codicefiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "fr.nir": r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
    "cn.ric": r"\d{6}(?:19|20)\d{9}[\dX]",
    "kr.rrn": r"\d{6}-[1-4]\d{6}",
    "se.personnummer": r"(?:19|20)?\d\d[01]\d[0-3]\d-\d{4}",
}
_LAID_OUT_ID = re.compile(_START + "(?:" + "|".join(f"({layout})" for layout in _ID_LAYOUTS.values()) + ")" + _END)
_LETTERED_ID = re.compile(
    _START + r"(?:[A-Z]{2}(?: \d\d){3} [A-D]|(?=[A-Za-z]{0,3}\d)(?=\d{0,17}[A-Za-z])[A-Za-z0-9]{7,18})" + _END
)
_NUMBER = re.compile(_START + r"((?:\(\d{1,5}\)[ -]?)?\d++(?:(?:[ ./-]| ?\(\d{1,5}\) ?)\d++)*+)" + EXTENSION.pattern)
_NUMBER_END = re.compile(
    _END + r"(?!,\d\d?(?!\d)| ?(?:[%$€£¥₺₹円元원]|(?:USD|EUR|GBP|TRY|TL|JPY|IDR|kr|zł|euros?|dollars|times)\b))"
)
_DATE_OR_AMOUNT = re.compile(
    r"""(?:(?:19|20)\d\d([-./])\d\d?\1\d\d?|[0-3]?\d([-./ ])[0-3]?\d\2(?:19|20)\d\d|\d\d?([-./])\d\d?\3\d\d(?=\ |$))
        (?:[ -].*)?
      | (?:19|20)\d\d[-/ ](?:19|20)\d\d | (?:[01]\d|2[0-3])[03]0-(?:[01]\d|2[0-4])[03]0
      | \d\d?\.\d\d-\d\d?\.\d\d | [\d ]+\.\d\d? | \d+\.\d+ | [1-9]\d{0,2}(?:[ .]\d{3})*[ .]000""",
    re.VERBOSE,
)
_LONGEST_PHONE = 24


def compact(written: str) -> str:
    return re.sub(r"[\W_]", "", written).upper()


def numbers(text: str, label: str) -> Iterator[Mention]:
    """Yield the personal numbers in the text, the best evidence first. They may overlap."""
    yield from _ibans(text)
    yield from international_phones(text)
    yield from _cards(text, label)
    yield from _national_ids(text, label)
    for match in _NUMBER.finditer(text):
        if match.end() - match.start() >= 6 and _NUMBER_END.match(text, match.end()):
            yield from _plain_number(match, label)
    yield from north_american_phones(text, label)
    yield from _phones_joined_to_words(text, label)


def _valid(module: str, written: str) -> bool:
    return bool(importlib.import_module(f"stdnum.{module}").is_valid(written))


def _ibans(text: str) -> Iterator[Mention]:
    for match in _IBAN.finditer(text):
        # The words that follow an IBAN look like more of its groups.
        for group in re.finditer(r"\w+", match[1]):
            value = compact(match[0] + match[1][: group.end()])
            if len(value) >= 15 and _is_iban(value):
                yield Mention("iban", match.start(), match.end() + group.end(), value)
                break


def _is_iban(value: str) -> bool:
    from stdnum import iban

    return bool(iban.is_valid(value, check_country=False))


def _cards(text: str, label: str) -> Iterator[Mention]:
    # A fifth group may be the security code or the month of expiry, so the first four are tried too.
    pasted = [(match, match[2]) for match in _PASTED_CARD.finditer(text)]
    regular = [(match, match[1][:19] if match[2] else match[1]) for match in _CARD.finditer(text)]
    for match, first_four in pasted + regular:
        for written in dict.fromkeys([match[1], first_four]):
            if _is_card(written, text, match.start(), label):
                yield Mention("card", match.start(), match.start() + len(written), compact(written))
                break


def _is_card(written: str, text: str, start: int, label: str) -> bool:
    digits = compact(written)
    if not _valid("luhn", digits) or len(set(digits)) == 1:
        return False
    cue = cue_before(text, start, label)
    if _JOINED_TO_A_WORD.match(text, start):
        return cue == Cue("card", direct=True)
    if cue.kind == "card":
        return True
    # One order number or barcode in ten passes Luhn's test too.
    is_barcode = len(digits) == 13 and _valid("ean", digits)
    is_other = is_barcode or (written == digits and cue == Cue("other", direct=True))
    return bool(_ISSUED_CARD.fullmatch(digits)) and not is_other


def _national_ids(text: str, label: str) -> Iterator[Mention]:
    for match in _LAID_OUT_ID.finditer(text):
        module = list(_ID_LAYOUTS)[(match.lastindex or 1) - 1]
        if _valid(module, match[0]) and cue_before(text, match.start(), label).kind not in ("other", "phone"):
            yield Mention("national_id", *match.span(), compact(match[0]))
    for match in _LETTERED_ID.finditer(text):
        if sum(map(str.isdigit, match[0])) >= 5:
            certain = cue_before(text, match.start(), label) == Cue("national_id", direct=True)
            yield Mention("national_id", *match.span(), compact(match[0]), certain)


def _phones_joined_to_words(text: str, label: str) -> Iterator[Mention]:
    for match in numbers_joined_to_words(text):
        written, digits = match[0], compact(match[0])
        if len(written) > _LONGEST_PHONE or _DATE_OR_AMOUNT.fullmatch(written):
            continue
        # Without a cue or a space in it, it is more likely a code, such as AB-0123-456789.
        cue = cue_before(text, match.start(), label)
        if (" " in written or cue == Cue("phone", direct=True)) and is_national_phone(written, digits, cue):
            yield Mention("phone", *match.span(), national_value(digits))


def _plain_number(match: re.Match[str], label: str) -> Iterator[Mention]:
    written, text = match[1], match.string
    digits = compact(written)
    if len(digits) < 6 or _DATE_OR_AMOUNT.fullmatch(written[: 2 * _LONGEST_PHONE]):
        return
    cue = cue_before(text, match.start(), label)
    if cue == Cue("national_id", direct=True) and len(digits) <= 18:
        yield Mention("national_id", *match.span(1), digits)
        return
    if len(written) <= _LONGEST_PHONE:
        dialled = digits.startswith("00") and cue.kind != "other" and (written != digits or cue.kind == "phone")
        if dialled and (value := international_value("+" + written[2:], strict=cue.kind != "phone")):
            yield Mention("phone", *match.span(), value)
        elif is_national_phone(written, digits, cue):
            yield Mention("phone", *match.span(), national_value(digits))
    # A phone number may run into its neighbour: "201-948-1927 201-948-1928", "201-948-1927 24 hours a day".
    for piece in re.finditer(r"(?<!\S)(?:\(\d{3}\) )?[\d.-]{8,14}(?!\S)", written) if " " in written else ():
        if not _DATE_OR_AMOUNT.fullmatch(piece[0]) and is_national_phone(piece[0], compact(piece[0]), cue):
            start = match.start() + piece.start()
            yield Mention("phone", start, start + len(piece[0]), national_value(compact(piece[0])))
    if len(digits) <= 19:
        yield Mention("phone", *match.span(1), national_value(digits), certain=False)
        yield Mention("card", *match.span(1), digits, certain=False)
        yield Mention("national_id", *match.span(1), digits, certain=False)
