"""Personal values made of digits: cards, IBANs, national ids and phones. Order numbers, prices and dates are not."""

import importlib
import re
from collections.abc import Iterator

from evalpipe.privacy.cues import Cue, cue_before
from evalpipe.privacy.found import Found
from evalpipe.privacy.phones import (
    EXTENSION,
    international_phones,
    international_value,
    is_national_phone,
    national_value,
)

# A number that is joined to a word or to more digits is a piece of something else: ORD-4673395, 0.4673395.
_START = r"(?<![A-Za-z0-9_#$€£¥₺₹])(?<![A-Za-z0-9][-/])(?<!\d[.,:])"
_END = r"(?![A-Za-z0-9_]|[-/][A-Za-z0-9]|[.:]\d)"

_IBAN = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]{2}\d\d(?=((?:[ -]?[A-Za-z0-9]){11,30}))")
_CARD = re.compile(
    r"(?<![A-Za-z0-9_#])(?<![A-Za-z0-9]-)(?<!\d\.)"
    r"(?=(\d{12,19}|\d{4}([ .-])(?:\d{4}\2\d{4}\2\d{1,4}|\d{6}\2\d{4,5}))(?![A-Za-z0-9_]|[-.]\d))"
)
_ISSUED_CARD = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[025])\d{14}|3[47]\d{13}|3[068]\d{12}")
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


def numbers(text: str, label: str) -> Iterator[Found]:
    """Possibly overlapping, the best evidence first."""
    yield from _ibans(text)
    yield from international_phones(text)
    yield from _cards(text, label)
    yield from _national_ids(text, label)
    for match in _NUMBER.finditer(text):
        if match.end() - match.start() >= 6 and _NUMBER_END.match(text, match.end()):
            yield from _plain_number(match, label)


def _valid(module: str, written: str) -> bool:
    return bool(importlib.import_module(f"stdnum.{module}").is_valid(written))


def _ibans(text: str) -> Iterator[Found]:
    for match in _IBAN.finditer(text):
        # The words that follow an IBAN look like more of its groups.
        for group in re.finditer(r"\w+", match[1]):
            value = compact(match[0] + match[1][: group.end()])
            if len(value) >= 15 and _is_iban(value):
                yield Found("iban", match.start(), match.end() + group.end(), value)
                break


def _is_iban(value: str) -> bool:
    from stdnum import iban

    return bool(iban.is_valid(value, check_country=False))


def _cards(text: str, label: str) -> Iterator[Found]:
    for match in _CARD.finditer(text):
        value = compact(match[1])
        if not _valid("luhn", value) or len(set(value)) == 1:
            continue
        # One order number in ten passes Luhn's test too.
        cue = cue_before(text, match.start(), label)
        if cue.kind == "card" or (_ISSUED_CARD.fullmatch(value) and (match[2] or cue != Cue("other", direct=True))):
            yield Found("card", match.start(), match.end(1), value)


def _national_ids(text: str, label: str) -> Iterator[Found]:
    for match in _LAID_OUT_ID.finditer(text):
        module = list(_ID_LAYOUTS)[(match.lastindex or 1) - 1]
        if _valid(module, match[0]) and cue_before(text, match.start(), label).kind not in ("other", "phone"):
            yield Found("national_id", *match.span(), compact(match[0]))
    for match in _LETTERED_ID.finditer(text):
        if sum(map(str.isdigit, match[0])) >= 5:
            certain = cue_before(text, match.start(), label) == Cue("national_id", direct=True)
            yield Found("national_id", *match.span(), compact(match[0]), certain)


def _plain_number(match: re.Match[str], label: str) -> Iterator[Found]:
    written, text = match[1], match.string
    digits = compact(written)
    if len(digits) < 6 or _DATE_OR_AMOUNT.fullmatch(written[: 2 * _LONGEST_PHONE]):
        return
    cue = cue_before(text, match.start(), label)
    if cue == Cue("national_id", direct=True) and len(digits) <= 18:
        yield Found("national_id", *match.span(1), digits)
        return
    if len(written) <= _LONGEST_PHONE:
        dialled = digits.startswith("00") and cue.kind != "other" and (written != digits or cue.kind == "phone")
        if dialled and (value := international_value("+" + written[2:], strict=cue.kind != "phone")):
            yield Found("phone", *match.span(), value)
        elif is_national_phone(written, digits, cue):
            yield Found("phone", *match.span(), national_value(digits))
    # A phone number may run into its neighbour: "201-948-1927 201-948-1928", "201-948-1927 24 hours a day".
    for piece in re.finditer(r"(?<!\S)(?:\(\d{3}\) )?[\d.-]{8,14}(?!\S)", written) if " " in written else ():
        if not _DATE_OR_AMOUNT.fullmatch(piece[0]) and is_national_phone(piece[0], compact(piece[0]), cue):
            start = match.start() + piece.start()
            yield Found("phone", start, start + len(piece[0]), national_value(compact(piece[0])))
    if len(digits) <= 19:
        yield Found("phone", *match.span(1), national_value(digits), certain=False)
        yield Found("card", *match.span(1), digits, certain=False)
        yield Found("national_id", *match.span(1), digits, certain=False)
