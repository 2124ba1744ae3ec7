"""Rewrites numbers as people write them into plain digits, so that one pattern can read them."""

import re
import unicodedata
from decimal import Decimal

_POWERS_OF_WORDS = {
    2: "hundred",
    3: "thousand tausend duizend",
    5: "lakh lakhs",
    6: "million millions mn mln mio millionen millón millones milhão milhões milione milioni miljoen milion milyon",
    7: "crore crores",
    9: "billion billions bn mrd milliard milliards milliarde milliarden miliardo miliardi miljard miliard milyar",
    12: "trillion trillions tn",
}
_WORDS = {word: power for power, words in _POWERS_OF_WORDS.items() for word in words.split()}
_CHARACTERS = {"百": 2, "千": 3, "万": 4, "萬": 4, "億": 8, "亿": 8, "兆": 12}
_POWERS = _WORDS | _CHARACTERS | {"k": 3, "m": 6, "b": 9}
_SCALE = rf"(?i:{'|'.join(_WORDS)})\b|[{''.join(_CHARACTERS)}](?![克米瓦分])"
_MARKS = str.maketrans(dict.fromkeys("−–‒‐‑﹣－", "-") | {"．": ".", "٫": ".", "٬": ","})
_QUANTITY = re.compile(
    r"(?<![A-Za-z\d.,])(?<![A-Za-z]-)(?<!\d[\u00a0\u202f'])(?P<currency>[$€£¥₹] ?)?(?=\.?[\d¼-¾⅐-⅞])"
    r"(?P<digits>(?:[1-9]\d{0,2}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{1,30})?(?![\d⁄]|[.,]\d)|\.\d{1,30}(?!\d))?"
    r"(?: ?(?P<fraction>[¼-¾⅐-⅞]|\d{1,9}⁄[1-9]\d{0,8})|(?P<half> and a half\b))?"
    rf"(?(digits)|(?(fraction)|(?!)))(?P<scales>(?:[\s-]?(?:{_SCALE})){{1,3}})?"
    # Without a currency, 5m is a length.
    r"(?P<letter>(?(currency)[kKmMbB]|[kKMB])(?![A-Za-z\d]))?"
)


def in_digits(text: str) -> str:
    """Write out fractions and scales such as million, and use ASCII signs.

    >>> in_digits("–8, 3½, $1.2bn, 5 million and 5m")
    '-8, 3.5, $1200000000, 5000000 and 5m'
    """
    return _QUANTITY.sub(_written_out, text.translate(_MARKS))


def _written_out(quantity: re.Match[str]) -> str:
    if not any(quantity.group("fraction", "half", "scales", "letter")):
        return quantity[0]
    value = Decimal((quantity["digits"] or "0").replace(",", ""))
    if fraction := "½" if quantity["half"] else quantity["fraction"]:
        numerator, denominator = unicodedata.normalize("NFKC", fraction).split("⁄")
        value += Decimal(numerator) / Decimal(denominator)
    scales = [*re.findall(_SCALE, quantity["scales"] or ""), quantity["letter"] or ""]
    power = sum(_POWERS.get(scale.replace("İ", "i").casefold(), 0) for scale in scales)
    return f"{quantity['currency'] or ''}{value.scaleb(power).normalize():f}"
