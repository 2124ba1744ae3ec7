"""What a workbook's numbers, dates and truth values look like in their cells: 15% where the file holds 0.15."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

_BUILT_IN = {
    "0": "General",
    "1": "0",
    "2": "0.00",
    "3": "#,##0",
    "4": "#,##0.00",
    "9": "0%",
    "10": "0.00%",
    "20": "h:mm",
    "21": "h:mm:ss",
    "49": "@",
}
"""The numbered formats that do not follow the region's way of writing dates and money (ECMA-376, 18.8.30)."""
_NUMBER = re.compile(r"(?P<grouped>#,##)?(?P<whole>0+)(\.(?P<decimals>0+))?(?P<percent>%?)")
_DATE = re.compile(r"(yyyy|mm?|dd?|[-./])+")
_TIME = re.compile(r"hh?:mm(:ss)?")
_DAY_ZERO, _DAYS_TO_1904 = datetime(1899, 12, 30), 1462  # noqa: DTZ001 (a cell has no time zone)


@dataclass(frozen=True)
class FormattedCell:
    name: str
    """Such as C3."""
    row: int
    place: int
    """Its column's place, from 0."""
    shown: str | None
    """None where that depends on the reader's region, or the format is not known here."""


def formatted_cells(file: Path, sheet: str) -> Iterator[FormattedCell]:
    """Yield the sheet's cells that may show something other than their value."""
    with ZipFile(file) as archive:

        def found(part: str, path: str) -> list[ElementTree.Element]:
            return ElementTree.fromstring(archive.read(part)).findall(path) if part in archive.namelist() else []

        targets = {link.get("Id"): link.get("Target", "") for link in found("xl/_rels/workbook.xml.rels", "*")}
        listed = (entry for entry in found("xl/workbook.xml", ".//{*}sheet") if entry.get("name") == sheet)
        parts = [targets[link] for entry in listed for key, link in entry.items() if key.endswith("}id")]
        own = found("xl/styles.xml", "{*}numFmts/*")
        codes = _BUILT_IN | {entry.get("numFmtId", ""): entry.get("formatCode", "") for entry in own}
        styles = [codes.get(style.get("numFmtId", "0"), "") for style in found("xl/styles.xml", "{*}cellXfs/*")]
        from_1904 = any(entry.get("date1904") in ("1", "true") for entry in found("xl/workbook.xml", "{*}workbookPr"))
        cells = [cell for part in parts for cell in found(f"xl/{part.removeprefix('/xl/')}", "{*}sheetData/*/{*}c")]
    for cell in cells:
        value, address = cell.findtext("{*}v"), re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))
        kind, style = cell.get("t", "n"), int(cell.get("s", "0"))
        code = styles[style] if style < len(styles) else "General"
        if value and address and (kind == "b" or (kind == "n" and code.lower() not in ("general", "@"))):
            text = ("TRUE" if value == "1" else "FALSE") if kind == "b" else _shown(value, code, from_1904)
            place = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(address[1]))) - 1
            yield FormattedCell(address[0], int(address[2]), place, text)


def _shown(value: str, code: str, from_1904: bool = False) -> str | None:
    """
    >>> _shown("0.15", "0%"), _shown("1234", "00000"), _shown("1234.565", "#,##0.00"), _shown("0.375", "h:mm")
    ('15%', '01234', '1,234.57', '9:00')
    >>> _shown("45296", "d.m.yyyy"), _shown("45296", "mmm-yy")
    ('5.1.2024', None)
    """
    code, number = code.replace("\\", "").removesuffix(";@").lower(), Decimal(f"{float(value):.15g}")
    if (form := _NUMBER.fullmatch(code)) and abs(number) < 10**15:
        decimals = len(form["decimals"] or "")
        rounded = (number * (100 if form["percent"] else 1)).scaleb(decimals).to_integral_value(ROUND_HALF_UP)
        width = len(form["whole"]) + decimals + bool(decimals)
        digits = f"{abs(rounded).scaleb(-decimals):0{width}{',' if form['grouped'] else ''}.{decimals}f}"
        return f"{'-' * (rounded < 0)}{digits}{form['percent']}"
    is_date = _DATE.fullmatch(code) and "mmm" not in code and "ddd" not in code and number > 60
    if not (is_date or _TIME.fullmatch(code)) or not 0 <= number < 10**6:
        return None
    at = _DAY_ZERO + timedelta(days=_DAYS_TO_1904 * from_1904, seconds=round(number * 86400))
    fields = {"y": at.year, "m": at.month if is_date else at.minute, "d": at.day, "h": at.hour, "s": at.second}
    return re.sub(r"([a-z])\1*", lambda run: str(fields[run[1]]).zfill(len(run[0])), code)
